//! The five steps: key, fingerprint, claim, run, store.

use std::panic::AssertUnwindSafe;

use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::StatusCode;
use actix_web::{Error, HttpMessage, HttpResponse};
use futures_util::FutureExt;
use tokio::time::{Instant, sleep};

use super::builder::{KeyPolicy, Settings};
use super::record::{self, Claim, Claimed};
use super::{Attempt, Fingerprint, Key, Outcome, key_in_use};
use crate::http::{Answer, Problem, restore_body};
use crate::metrics::METRICS;

pub async fn protect(
    settings: &Settings,
    mut request: ServiceRequest,
    handler: impl AsyncFnOnce(ServiceRequest) -> Result<ServiceResponse, Error>,
) -> Result<ServiceResponse, Error> {
    let response = match begin(settings, &mut request).await {
        Err(refusal) => request.error_response(refusal),
        Ok(Begun::Finished(answer)) => request.into_response(HttpResponse::from(answer)),
        Ok(Begun::Run(attempt)) => {
            // 4. Run.
            request.extensions_mut().insert(attempt.clone());
            let result = run(settings, &attempt, handler(request)).await;
            // 5. Store.
            end(settings, &attempt, result).await?
        }
    };
    METRICS.idempotency.get_or_create(&[("outcome", Outcome::of(&response).as_str())]).inc();
    Ok(response)
}

enum Begun {
    Run(Attempt),
    Finished(Answer),
}

async fn begin(settings: &Settings, request: &mut ServiceRequest) -> Result<Begun, Problem> {
    // 1. Key.
    let key = Key::from_headers(request.headers())?;
    if key.is_none() && settings.key_policy == KeyPolicy::Required {
        let detail = "This route needs an Idempotency-Key header.";
        return Err(Problem::new(StatusCode::BAD_REQUEST, "idempotency_key_missing", detail));
    }
    let Some(key) = key else {
        return Ok(Begun::Run(Attempt::new(settings.db.clone(), None)));
    };

    // 2. Fingerprint.
    let body = restore_body(request, settings.max_body_bytes).await?;
    let fingerprint = Fingerprint::of(request.request(), &body);

    // 3. Claim.
    let user_id = (settings.find_user)(request).ok_or_else(|| {
        Problem::new(StatusCode::UNAUTHORIZED, "unauthorized", "A key needs a known user.")
    })?;
    Ok(match record::claim(settings, user_id, key, fingerprint).await? {
        Claimed::Won(claim) => Begun::Run(Attempt::new(settings.db.clone(), Some(claim))),
        Claimed::Finished(answer) => Begun::Finished(answer),
    })
}

/// Runs the handler while renewing its claim, and turns a panic into a 500.
async fn run(
    settings: &Settings,
    attempt: &Attempt,
    handler: impl Future<Output = Result<ServiceResponse, Error>>,
) -> Result<ServiceResponse, Error> {
    tokio::select! {
        result = AssertUnwindSafe(handler).catch_unwind() => {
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
async fn end(
    settings: &Settings,
    attempt: &Attempt,
    result: Result<ServiceResponse, Error>,
) -> Result<ServiceResponse, Error> {
    // With no key there is nothing to store, and `Attempt::finish` may have stored it already.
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
