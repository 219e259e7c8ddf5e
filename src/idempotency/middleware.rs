//! The five steps: key, fingerprint, claim, run, store.

use std::panic::AssertUnwindSafe;

use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::StatusCode;
use actix_web::{Error, HttpMessage, HttpResponse};
use futures_util::FutureExt;
use tokio::time::{Instant, sleep};

use super::builder::Settings;
use super::record::{self, Claim, Claimed};
use super::{Attempt, Fingerprint, Key, Outcome, key_in_use, unknown_user};
use crate::http::{Answer, Problem, restore_body};

pub async fn protect(
    settings: &Settings,
    mut request: ServiceRequest,
    handler: impl AsyncFnOnce(ServiceRequest) -> Result<ServiceResponse, Error>,
) -> Result<ServiceResponse, Error> {
    // 1. Key, which belongs to a user. A request with no key runs unprotected.
    let Some(user_id) = (settings.find_user)(&request) else {
        return Ok(request.error_response(unknown_user()));
    };
    let key = match Key::from_headers(request.headers(), settings.key_policy) {
        Ok(Some(key)) => key,
        Ok(None) => return run(settings, &Attempt::new(settings, None), request, handler).await,
        Err(refusal) => return Ok(request.error_response(refusal)),
    };

    // 2. Fingerprint.
    let fingerprint = match restore_body(&mut request, settings.max_body_bytes).await {
        Ok(body) => Fingerprint::of(request.request(), &body),
        Err(refusal) => return Ok(request.error_response(refusal)),
    };

    // 3. Claim. The loser gets a replay, a 409 or a 422.
    let attempt = match record::claim(settings, user_id, key, fingerprint).await {
        Ok(Claimed::Won(claim)) => Attempt::new(settings, Some(claim)),
        Ok(Claimed::Finished(answer)) => {
            return Ok(request.into_response(HttpResponse::from(answer)));
        }
        Err(refusal) => return Ok(request.error_response(refusal)),
    };

    // 4. Run.
    let result = run(settings, &attempt, request, handler).await;

    // 5. Store.
    store_or_release(settings, &attempt, result).await
}

/// Runs the handler while renewing its claim, and turns a panic into a 500.
async fn run(
    settings: &Settings,
    attempt: &Attempt,
    request: ServiceRequest,
    handler: impl AsyncFnOnce(ServiceRequest) -> Result<ServiceResponse, Error>,
) -> Result<ServiceResponse, Error> {
    request.extensions_mut().insert(attempt.clone());
    tokio::select! {
        result = AssertUnwindSafe(handler(request)).catch_unwind() => {
            result.unwrap_or_else(|_| Err(Problem::internal("the handler panicked").into()))
        }
        never = keep_claim(settings, attempt.claim()) => never,
    }
}

/// Never returns: losing the claim does not stop the handler, whose next fence will.
async fn keep_claim<T>(settings: &Settings, claim: Option<&Claim>) -> T {
    let (timeout, give_up) = (settings.claim_timeout, Instant::now() + settings.longest_run);
    while let Some(claim) = claim.cloned() {
        sleep(timeout / 3).await;
        if Instant::now() > give_up {
            break;
        }
        match settings.db.execute(move |conn| claim.renew(conn, timeout)).await {
            Ok(true) => {}
            Ok(false) => break,
            Err(error) => tracing::warn!(%error, "could not renew a claim"),
        }
    }
    std::future::pending().await
}

/// Stores the handler's answer, or frees the key for a retry.
async fn store_or_release(
    settings: &Settings,
    attempt: &Attempt,
    result: Result<ServiceResponse, Error>,
) -> Result<ServiceResponse, Error> {
    // `Attempt::finish` may have stored it already.
    let Some(claim) = attempt.claim().filter(|_| !attempt.is_finished()).cloned() else {
        return result;
    };
    let mismatch = result.as_ref().is_ok_and(|response| Outcome::of(response) == Outcome::Mismatch);
    let (result, answer) = match result {
        Ok(response) if is_final(response.status()) && !mismatch => {
            match Answer::copy_of(response).await {
                Ok((response, answer)) => (Ok(response), Some(answer)),
                Err(problem) => (Err(problem.into()), None),
            }
        }
        other => (other, None),
    };
    let ending = settings.db.execute(move |conn| match answer {
        Some(answer) => claim.store(conn, &answer),
        // The handler knows this key from before it expired. Keeping the wrong fingerprint
        // would lock the rightful request out.
        None if mismatch => claim.withdraw(conn),
        None => claim.release(conn),
    });
    match ending.await {
        Ok(true) => result,
        // A retry took over, and its answer is the one that counts.
        Ok(false) => Ok(result?.error_response(key_in_use())),
        // The claim lapses by itself. The client is best served by what really happened.
        Err(error) => {
            tracing::error!(%error, "could not end a claim");
            result
        }
    }
}

/// Whether an answer settles the request. The others all mean "try again".
pub fn is_final(status: StatusCode) -> bool {
    !matches!(status.as_u16(), 408 | 409 | 425 | 429 | 500..)
}
