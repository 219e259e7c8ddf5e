//! The two layers that the sandbox puts around the idempotency middleware, to fire faults and
//! keep the journal.

use std::cmp::Reverse;

use actix_web::body::{BoxBody, MessageBody};
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::middleware::Next;
use actix_web::web::{Bytes, Data};
use actix_web::{Error, HttpRequest, HttpResponse};
use serde_json::Value;

use super::state::Sandbox;
use crate::api::auth::Caller;
use crate::db::{AccountId, LeaseId, UserId};
use crate::http::{MAX_BODY_BYTES, restore_body};
use rentonce_check::exchange::{self, Handled, Stage, told_by};
use rentonce_check::failure::{failure, mark_of};
use rentonce_check::fault::{Action, Fault, RequestLine, Step};
use rentonce_check::journal::{Journal, Learned, Request, Seen, now};
use rentonce_check::key_place::KeyPlace;
use rentonce_check::socket;
use rentonce_idempotency::{Outcome, is_final};

/// Between the claim and the handler.
pub async fn inside_claim(
    sandbox: Data<Sandbox>,
    caller: Caller,
    request: ServiceRequest,
    next: Next<BoxBody>,
) -> Result<ServiceResponse, Error> {
    let line = RequestLine::of(request.request());
    match sandbox.gateway.reach(caller.account_id, Step::Claimed, &line).await {
        Some(fault) if fault.action == Action::Fail => {
            return Ok(request.into_response(failure(&fault)));
        }
        // The handler runs on, as it does when a phone loses its signal.
        Some(_) => socket::close(request.request()),
        None => {}
    }
    next.call(request).await
}

/// Between authentication and everything else.
pub async fn outside_claim(
    sandbox: Data<Sandbox>,
    caller: Caller,
    mut request: ServiceRequest,
    next: Next<BoxBody>,
) -> Result<ServiceResponse, Error> {
    let body = restore_body(&mut request, MAX_BODY_BYTES).await?;
    let http = request.request().clone();
    let mut entry = Request::new(&http, &body, &KeyPlace::default());
    entry.user_id = Some(caller.id.0);
    entry.needs_key = http.path() == "/api/payments" || http.path().ends_with("/refunds");

    let visitor = Visitor { sandbox, scenario: caller.account_id, user: caller.id };
    let interpreter = visitor.clone();
    let service = async move { Ok(interpreter.interpret(next.call(request).await?).await) };
    let response = exchange::play(visitor, http.clone(), entry, service).await?;
    Ok(ServiceResponse::new(http, response))
}

/// A user of a scenario.
#[derive(Clone)]
struct Visitor {
    sandbox: Data<Sandbox>,
    scenario: AccountId,
    user: UserId,
}

impl Visitor {
    /// Says what the service's answer means.
    async fn interpret(&self, response: ServiceResponse) -> Handled {
        let line = RequestLine::of(response.request());
        let outcome = match Outcome::of(&response) {
            _ if mark_of(response.response()).is_some() => Seen::Failed,
            _ if line.is_read() => Seen::Executed,
            Outcome::Executed => Seen::Executed,
            Outcome::Replayed => Seen::Replayed,
            Outcome::InUse => Seen::InUse,
            Outcome::Mismatch => Seen::Mismatch,
            Outcome::Refused => Seen::Refused,
        };
        let (response, body) = response.into_parts().1.into_parts();
        // A stream, such as a CSV file, is passed on unread.
        let (response, body) = match body.try_into_bytes() {
            Ok(body) => (response.set_body(BoxBody::new(body.clone())), body),
            Err(stream) => (response.set_body(stream), Bytes::new()),
        };
        let answer = parse(&body);
        let subject =
            ["id", "payment_id", "refund_id"].into_iter().find_map(|name| answer[name].as_str());
        if let ("/api/leases", Some(Ok(lease))) = (line.path.as_str(), subject.map(str::parse)) {
            // If this fails the gateway is down, and queuing faults names the leases again.
            let _ = self.sandbox.gateway.extend(self.scenario, &[LeaseId(lease)], &[]).await;
        }

        let is_settled = is_final(response.status()) && outcome != Seen::Mismatch;
        let has_outcome = is_settled && answer["status"] != "pending";
        Handled {
            tells: if has_outcome { told_by(response.status()) } else { Learned::Nothing },
            subject: subject.map(String::from),
            is_committed: is_settled && outcome != Seen::Refused,
            response,
            body,
            outcome,
        }
    }
}

impl Stage for Visitor {
    const IS_OPEN_TO_PAGES: bool = true;

    async fn reach(&self, step: Step, request: &RequestLine) -> Option<Fault> {
        self.sandbox.gateway.reach(self.scenario, step, request).await
    }

    fn with_journal(&self, work: impl FnOnce(&mut Journal)) {
        self.sandbox.journals.with(self.scenario.0, work);
    }

    /// Notes the outcomes in a payment or refund, or in a page of them.
    fn note_reading(&self, read: &HttpRequest, answer: &HttpResponse, body: &[u8]) {
        let is_about_money =
            ["/api/payments", "/api/refunds"].iter().any(|list| read.path().starts_with(list));
        if !is_about_money || !read.method().is_safe() || !answer.status().is_success() {
            return;
        }
        let body = parse(body);
        let page = body["data"].as_array();
        let objects = page.map_or(std::slice::from_ref(&body), Vec::as_slice);
        for object in objects.iter().filter(|object| object["status"] != "pending") {
            // After a failure a new key is right, however the client came to read of it.
            let asked_for_it = read.query_string().contains("idempotency_key=");
            let learned = match page {
                None => Learned::Outcome,
                Some(_) if asked_for_it || object["status"] == "failed" => {
                    Learned::LookedUp(Reverse(now()))
                }
                Some(_) => Learned::Listed,
            };
            let is =
                |ours: &Option<String>, name| ours.as_ref().is_some_and(|it| object[name] == **it);
            self.with_journal(|journal| {
                journal.learn(learned, |request| {
                    request.user_id == Some(self.user.0)
                        && (is(&request.subject, "id") || is(&request.key, "idempotency_key"))
                });
            });
        }
    }
}

fn parse(body: &[u8]) -> Value {
    serde_json::from_slice(body).unwrap_or_default()
}
