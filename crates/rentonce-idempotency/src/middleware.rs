//! The five steps: key, fingerprint, claim, run, store.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use actix_web::body::to_bytes;
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::header::{HeaderValue, LOCATION};
use actix_web::web::Bytes;
use actix_web::{Error, HttpMessage, HttpResponse};
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use tokio::time::{Instant, sleep};

use crate::answer::{Answer, REPLAYED, is_final};
use crate::attempt::Attempt;
use crate::body;
use crate::claim::{RunOrReplay, claim, renewing};
use crate::fingerprint::Fingerprints;
use crate::key::Key;
use crate::outcome::Outcome;
use crate::pruning;
use crate::refusal::Refusal;
use crate::settings::Settings;
use crate::store::{Claim, Store};

type Reply = Result<ServiceResponse, Error>;
type Handler = Box<dyn FnOnce(ServiceRequest) -> LocalBoxFuture<'static, Reply>>;

pub async fn protect<S: Store>(
    settings: Arc<Settings<S>>,
    mut request: ServiceRequest,
    handler: Handler,
) -> Reply {
    // 1. Key, which belongs to a user. A read, or a request with no key, runs unprotected.
    if !settings.protects(request.method()) {
        return run(&Attempt::new(settings, None), request, handler).await;
    }
    let user_id = match (settings.find_user)(&mut request).await {
        Ok(user_id) => user_id,
        Err(error) => return Ok(request.error_response(error)),
    };
    let (key, body) = match key_and_body(&settings, &mut request).await {
        Ok(Some(both)) => both,
        Ok(None) => return run(&Attempt::new(settings, None), request, handler).await,
        Err(refusal) => return Ok(refuse(&settings, request, refusal)),
    };

    // 2. Fingerprint.
    let fingerprints = Fingerprints::of(request.request(), &body);

    // 3. Claim. The loser gets a replay, a 409 or a 422.
    let held = match claim(&settings, &user_id, &key, fingerprints).await {
        Ok(RunOrReplay::Run(held)) => held,
        Ok(RunOrReplay::Replay(answer)) => {
            return Ok(as_replay(request.into_response(HttpResponse::from(answer))));
        }
        Err(refusal) => return Ok(refuse(&settings, request, refusal)),
    };
    pruning::start_if_due(&settings);

    // 4. Run.
    let (claim, attempt) = (held.claim.clone(), Attempt::new(settings.clone(), Some(held)));
    let reply = renewing(&settings, &claim, run(&attempt, request, handler)).await;

    // 5. Store, unless `Attempt::finish` has.
    if attempt.is_finished() { reply } else { end_claim(&attempt, &claim, reply).await }
}

/// It reads the body only if the key is in it, or has been found.
async fn key_and_body<S>(
    settings: &Settings<S>,
    request: &mut ServiceRequest,
) -> Result<Option<(Key, Bytes)>, Refusal> {
    let Settings { key_source, key_policy, max_body_bytes, body_timeout, .. } = settings;
    if key_source.is_in_the_body() {
        let body = body::copy_request(request, *max_body_bytes, *body_timeout).await?;
        return Ok(key_source.find(request.request(), &body, *key_policy)?.map(|key| (key, body)));
    }
    let Some(key) = key_source.find(request.request(), &[], *key_policy)? else { return Ok(None) };
    Ok(Some((key, body::copy_request(request, *max_body_bytes, *body_timeout).await?)))
}

/// Runs the handler, and turns a panic into a 500.
async fn run<S: Store>(attempt: &Attempt<S>, request: ServiceRequest, handler: Handler) -> Reply {
    request.extensions_mut().insert(attempt.clone());
    let Ok(reply) = AssertUnwindSafe(handler(request)).catch_unwind().await else {
        return Err((attempt.settings().on_refusal)(Refusal::internal("the handler panicked")));
    };
    let response = reply?;
    if attempt.is_replay() && is_final(response.status()) {
        return Ok(as_replay(response));
    }
    Ok(Outcome::Executed.attach(response))
}

/// Stores the handler's answer, or frees the key for a retry.
async fn end_claim<S: Store>(attempt: &Attempt<S>, claim: &Claim, reply: Reply) -> Reply {
    let settings = attempt.settings();
    let (reply, ended) = match reply {
        // The handler knows this key from before it expired. Keeping this request's fingerprint
        // would lock the rightful request out.
        _ if attempt.is_refused() => {
            (overrule(settings, reply, Refusal::KeyReused), settings.store.forget(claim).await)
        }
        Ok(response) if settings.stores(response.status()) => {
            let (response, answer) = renewing(settings, claim, copy(settings, response)).await;
            (Ok(response), store(settings, claim, answer).await)
        }
        _ if may_have_written_unseen(attempt, &reply) => (
            reply,
            store(settings, claim, as_answer(settings, Refusal::OutcomeUnknown).await).await,
        ),
        // The fingerprint stays, since the request may have had an effect.
        _ => (reply, settings.store.release(claim).await),
    };
    match ended {
        Ok(true) => reply,
        // A retry took over, and its answer is the one that counts.
        Ok(false) => overrule(settings, reply, Refusal::KeyInUse),
        // The client is best served by what really happened.
        Err(error) => {
            tracing::error!(%error, "could not end a claim");
            reply
        }
    }
}

/// Whether a plain handler has failed. With 503 it says that it did nothing.
fn may_have_written_unseen<S>(attempt: &Attempt<S>, reply: &Reply) -> bool {
    let status = reply
        .as_ref()
        .map_or_else(|it| it.as_response_error().status_code(), ServiceResponse::status);
    let may_run_again = attempt.is_extracted() || attempt.settings().rerun_failed_handlers;
    status.is_server_error() && status != 503 && !may_run_again
}

async fn store<S: Store>(
    settings: &Arc<Settings<S>>,
    claim: &Claim,
    answer: Answer,
) -> Result<bool, S::Error> {
    let stored = settings.store.store(claim, &answer).await;
    if stored.is_err() {
        actix_web::rt::spawn(store_later(settings.clone(), claim.clone(), answer));
    }
    stored
}

async fn as_answer<S>(settings: &Settings<S>, refusal: Refusal) -> Answer {
    let (head, body) = HttpResponse::from_error((settings.on_refusal)(refusal)).into_parts();
    let headers = settings.headers_to_replay(head.headers().iter());
    Answer { status: head.status(), headers, body: to_bytes(body).await.unwrap_or_default() }
}

/// Returns the response with what its retries will get. If its body cannot be kept, that is a
/// refusal which says so: with nothing stored, a retry would repeat the effect.
async fn copy<S>(settings: &Settings<S>, response: ServiceResponse) -> (ServiceResponse, Answer) {
    let (request, response) = response.into_parts();
    let (head, body) = response.into_parts();
    let (body, copy) =
        body::copy_answer(body, settings.max_answer_bytes, settings.answer_timeout).await;
    let (status, headers) = (head.status(), settings.headers_to_replay(head.headers().iter()));
    let answer = if let Some(body) = copy {
        Answer { status, headers, body }
    } else {
        tracing::warn!("an answer was too large, too slow or broken, so its retries get a refusal");
        let mut refusal = as_answer(settings, Refusal::AnswerNotStored(status)).await;
        refusal.headers.extend(headers.into_iter().filter(|(name, _)| name == LOCATION));
        refusal
    };
    (ServiceResponse::new(request, head.set_body(body)), answer)
}

/// Keeps offering an answer to a store that has failed. If the store is back before the claim
/// lapses, no retry repeats the effect.
async fn store_later<S: Store>(settings: Arc<Settings<S>>, claim: Claim, answer: Answer) {
    let give_up = Instant::now() + settings.longest_run;
    while Instant::now() < give_up {
        sleep((settings.claim_timeout / 10).min(Duration::from_secs(1))).await;
        if settings.store.store(&claim, &answer).await.is_ok() {
            return;
        }
    }
}

fn as_replay(mut response: ServiceResponse) -> ServiceResponse {
    response.headers_mut().insert(REPLAYED, HeaderValue::from_static("true"));
    Outcome::Replayed.attach(response)
}

fn refuse<S>(settings: &Settings<S>, request: ServiceRequest, refusal: Refusal) -> ServiceResponse {
    outcome_of(&refusal).attach(request.error_response((settings.on_refusal)(refusal)))
}

/// Answers with a refusal in place of what the handler said. A handler that gave the 422 itself
/// keeps its own words.
fn overrule<S>(settings: &Settings<S>, reply: Reply, refusal: Refusal) -> Reply {
    let (outcome, error) = (outcome_of(&refusal), (settings.on_refusal)(refusal));
    match reply {
        Ok(response) if outcome == Outcome::Mismatch && response.status() == 422 => {
            Ok(outcome.attach(response))
        }
        Ok(response) => Ok(outcome.attach(response.error_response(error))),
        Err(_) => Err(error),
    }
}

fn outcome_of(refusal: &Refusal) -> Outcome {
    match refusal {
        Refusal::KeyInUse => Outcome::InUse,
        Refusal::KeyReused => Outcome::Mismatch,
        _ => Outcome::Refused,
    }
}
