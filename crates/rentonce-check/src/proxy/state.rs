//! The proxy's script and journal, and what it makes of the upstream's answers.

use std::sync::{Mutex, MutexGuard, PoisonError};

use actix_web::http::StatusCode;
use actix_web::http::header::RETRY_AFTER;
use actix_web::web::{Bytes, Data};
use actix_web::{HttpRequest, HttpResponse};
use reqwest::Url;

use super::reading;
use super::upstream::{Upstream, is_replay};
use crate::exchange::{Handled, Stage, told_by};
use crate::fault::{Fault, RequestLine, Step};
use crate::journal::{Journal, Learned, Request, Seen};
use crate::key_place::KeyPlace;
use crate::problem::Problem;
use crate::script::Script;
use crate::serving::CannotRun;

pub struct Proxy {
    upstream: Upstream,
    key_place: KeyPlace,
    script: Mutex<Script>,
    journal: Mutex<Journal>,
}

impl Proxy {
    pub fn new(upstream: &Url, key_place: KeyPlace) -> Result<Self, CannotRun> {
        let (script, journal) = Default::default();
        Ok(Self { upstream: Upstream::new(upstream)?, key_place, script, journal })
    }

    pub(super) fn script(&self) -> MutexGuard<'_, Script> {
        self.script.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn journal(&self) -> MutexGuard<'_, Journal> {
        self.journal.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn entry_for(&self, request: &HttpRequest, body: &[u8]) -> Request {
        let mut entry = Request::new(request, body, &self.key_place);
        (entry.may_be_harmless, entry.names) =
            (entry.key.is_none(), reading::names_in(request, body));
        entry
    }

    pub(super) async fn ask_upstream(
        &self,
        entry: &Request,
        request: &HttpRequest,
        body: Bytes,
    ) -> Handled {
        let is_its_twin = |it: &Request| {
            it.id != entry.id
                && it.key == entry.key
                && it.handled.is_none()
                && it.ended_at.is_none()
        };
        let had_a_twin_running =
            entry.key.is_some() && self.journal().requests.iter().any(is_its_twin);
        let (response, body) = match self.upstream.ask(request, body).await {
            Ok(answer) => answer,
            Err(why) => return bad_gateway(&why),
        };
        // Any other 409 is the API's own refusal, such as of an item that is sold out.
        let is_in_use = had_a_twin_running || response.headers().contains_key(RETRY_AFTER);
        let (outcome, tells) = match response.status().as_u16() {
            _ if is_replay(response.headers()) => (Seen::Replayed, told_by(response.status())),
            401 | 403 => (Seen::Refused, Learned::TurnedAway),
            409 if is_in_use => (Seen::InUse, Learned::Nothing),
            409 => (Seen::Executed, Learned::Outcome),
            _ => (Seen::Executed, told_by(response.status())),
        };
        let subject = reading::subject_of(&response, &body);
        Handled { response, body, outcome, tells, subject, is_committed: true }
    }
}

fn bad_gateway(why: &CannotRun) -> Handled {
    let detail = format!("The proxy could not use the upstream: {why}.");
    let problem = Problem::new(StatusCode::BAD_GATEWAY, "upstream_failed", detail);
    Handled {
        response: HttpResponse::from_error(problem),
        body: Bytes::new(),
        outcome: Seen::Failed,
        tells: Learned::Nothing,
        subject: None,
        is_committed: false,
    }
}

impl Stage for Data<Proxy> {
    async fn reach(&self, step: Step, request: &RequestLine) -> Option<Fault> {
        let fired = self.script().fire(step, Some(request))?;
        fired.wait().await
    }

    fn with_journal(&self, work: impl FnOnce(&mut Journal)) {
        work(&mut self.journal());
    }

    fn note_reading(&self, request: &HttpRequest, answer: &HttpResponse, body: &[u8]) {
        reading::note_reading(&mut self.journal(), request, answer, body);
    }
}
