//! Taking one request through the faults at `arrived` and `committed`, and into the journal.

use std::time::SystemTime;

use actix_web::http::StatusCode;
use actix_web::http::header::{ACCESS_CONTROL_ALLOW_ORIGIN, HeaderValue, HttpDate, RETRY_AFTER};
use actix_web::web::Bytes;
use actix_web::{Error, HttpRequest, HttpResponse};
use tracing::Instrument;

use super::failure::failure;
use super::fault::{Action, ErrorBody, Fault, RequestLine, Step};
use super::journal::{Journal, Learned, Request, Seen, now};
use super::socket;
use crate::problem::Problem;
use rentonce_idempotency::is_final;

/// Where a script and a journal are kept: in a sandbox's scenario, or in the proxy.
pub trait Stage: 'static {
    /// Whether a layer further out lets web pages read each answer. A cut answer never reaches it.
    const IS_OPEN_TO_PAGES: bool = false;

    /// Waits out any hold or delay at this step, and returns any fault that breaks the answer.
    async fn reach(&self, step: Step, request: &RequestLine) -> Option<Fault>;

    fn with_journal(&self, work: impl FnOnce(&mut Journal));

    /// Notes what a client has found out from a request that has no key, such as a read.
    fn note_reading(&self, request: &HttpRequest, answer: &HttpResponse, body: &[u8]);
}

/// The service's own answer, and what it means.
pub struct Handled {
    pub response: HttpResponse,
    pub body: Bytes,
    pub outcome: Seen,
    /// What a client that gets this answer has learned.
    pub tells: Learned,
    /// The id of what the request made.
    pub subject: Option<String>,
    /// Whether the request has reached the step `committed`.
    pub is_committed: bool,
}

/// Answers with `service`, unless a fault steps in.
pub async fn play(
    stage: impl Stage,
    http: HttpRequest,
    request: Request,
    service: impl Future<Output = Result<Handled, Error>> + 'static,
) -> Result<HttpResponse, Error> {
    stage.with_journal(|journal| journal.write(&request));
    let mut exchange = Exchange { stage, http, request };
    let work = async move {
        let response = exchange.answer(service).await?;
        exchange.record_answer(&response);
        Ok(response)
    };
    // A task of its own, so that the journal sees the end of a request whose client has left.
    actix_web::rt::spawn(work.in_current_span()).await.map_err(Problem::internal)?
}

/// A running request. Dropping it writes its end in the journal.
struct Exchange<S: Stage> {
    stage: S,
    http: HttpRequest,
    request: Request,
}

impl<S: Stage> Exchange<S> {
    async fn answer(
        &mut self,
        service: impl Future<Output = Result<Handled, Error>>,
    ) -> Result<HttpResponse, Error> {
        if let Some(fault) = self.stage.reach(Step::Arrived, &self.request.line).await {
            return Ok(self.spoil(&fault, HttpResponse::BadGateway().finish(), &[]));
        }
        let Handled { response, body, outcome, tells, subject, is_committed } = service.await?;
        let request = &mut self.request;
        (request.outcome, request.handled) = (outcome, Some(outcome));
        (request.status, request.subject) = (Some(response.status().as_u16()), subject);
        request.may_be_harmless &= !matches!(response.status().as_u16(), 201 | 202 | 303);

        if is_committed && let Some(fault) = self.stage.reach(Step::Committed, &request.line).await
        {
            return Ok(self.spoil(&fault, response, &body));
        }
        request.learned = tells;
        if (request.line.is_read() || request.key.is_none()) && !socket::is_closed(&self.http) {
            self.stage.note_reading(&self.http, &response, &body);
        }
        Ok(response)
    }

    fn record_answer(&mut self, response: &HttpResponse) {
        self.request.retry_after = retry_after(response);
        if socket::is_closed(&self.http) {
            (self.request.outcome, self.request.learned) = (Seen::Dropped, Learned::Nothing);
        }
    }

    fn spoil(&mut self, fault: &Fault, mut response: HttpResponse, body: &[u8]) -> HttpResponse {
        self.request.outcome = Seen::Dropped;
        match fault.action {
            Action::Fail => {
                let (status, is_page) = (fault.status(), fault.body == Some(ErrorBody::Html));
                (self.request.outcome, self.request.status) = (Seen::Failed, Some(status.as_u16()));
                // A page comes from a proxy, which cannot know what became of an earlier try.
                let most = if is_page { Learned::TurnedAway } else { Learned::Outcome };
                self.request.learned = told_by(status).min(most);
                return failure(fault);
            }
            Action::Truncate => {
                if S::IS_OPEN_TO_PAGES {
                    response
                        .headers_mut()
                        .insert(ACCESS_CONTROL_ALLOW_ORIGIN, HeaderValue::from_static("*"));
                }
                socket::truncate(&self.http, &response, body);
            }
            _ => socket::close(&self.http),
        }
        response
    }
}

impl<S: Stage> Drop for Exchange<S> {
    fn drop(&mut self) {
        self.request.ended_at = Some(now());
        if self.request.outcome == Seen::Running {
            self.request.outcome = Seen::Failed;
        }
        self.stage.with_journal(|journal| journal.write(&self.request));
    }
}

/// What a status alone tells a client.
pub fn told_by(status: StatusCode) -> Learned {
    match status.as_u16() {
        401 | 403 => Learned::TurnedAway,
        _ if is_final(status) => Learned::Outcome,
        _ => Learned::Nothing,
    }
}

/// `Retry-After` in seconds. The header holds either a number or a date.
fn retry_after(response: &HttpResponse) -> Option<u64> {
    let value = response.headers().get(RETRY_AFTER)?.to_str().ok()?;
    value.parse().ok().or_else(|| {
        let date = SystemTime::from(value.parse::<HttpDate>().ok()?);
        Some(date.duration_since(SystemTime::now()).unwrap_or_default().as_secs())
    })
}
