//! Naming a client's mistakes from its requests.

use std::time::Duration;

use serde::Serialize;

use super::journal::{Request, Seen};
use crate::idempotency::Outcome;

/// Timers fire a little early.
const SLACK: Duration = Duration::from_millis(50);

#[derive(Serialize)]
pub struct Finding {
    code: &'static str,
    detail: String,
}

/// The tries that share a user and a key, in order. A request with no key stands alone.
type Intent<'a> = Vec<&'a Request>;

pub fn findings(requests: &[Request]) -> Vec<Finding> {
    let mut intents: Vec<Intent<'_>> = Vec::new();
    for request in requests {
        let same = |first: &Request| {
            first.key.is_some() && (first.user_id, &first.key) == (request.user_id, &request.key)
        };
        match intents.iter_mut().find(|tries| same(tries[0])) {
            Some(tries) => tries.push(request),
            None => intents.push(vec![request]),
        }
    }
    let each = intents.iter().flat_map(|tries| {
        [missing_key(tries[0]), body_changed(tries), too_soon(tries), abandoned(tries, &intents)]
    });
    each.flatten().collect()
}

fn name(request: &Request) -> String {
    let key = request.key.as_ref().map_or("no key".to_owned(), |key| format!("key {key:?}"));
    format!("POST {} with {key}", request.path)
}

fn goes_to_gateway(request: &Request) -> bool {
    request.path == "/api/payments" || request.path.ends_with("/refunds")
}

fn missing_key(request: &Request) -> Option<Finding> {
    (request.key.is_none() && goes_to_gateway(request)).then(|| Finding {
        code: "missing_key",
        detail: format!(
            "{} could move money twice if sent again. Send an Idempotency-Key.",
            name(request)
        ),
    })
}

fn body_changed(tries: &Intent<'_>) -> Option<Finding> {
    let refused = |request: &&&Request| request.outcome == Seen::Answered(Outcome::Mismatch);
    let differs = |request: &&&Request| request.fingerprint != tries[0].fingerprint;
    tries.iter().find(|request| refused(request) || differs(request)).map(|request| Finding {
        code: "body_changed_on_retry",
        detail: format!(
            "{} was not the request that the key was first used for. Save the body with the key, \
             and make a new key for a new intent.",
            name(request)
        ),
    })
}

/// A try that came sooner than the last answer before it allowed.
fn too_soon(tries: &Intent<'_>) -> Option<Finding> {
    tries.iter().find_map(|request| {
        let ended = tries.iter().filter_map(|other| Some((other.ended_at?, other)));
        let (at, last) =
            ended.filter(|(at, _)| *at < request.started_at).max_by_key(|(at, _)| *at)?;
        let asked =
            Duration::from_secs(last.retry_after.filter(|_| last.outcome != Seen::Dropped)?);
        let waited = request.started_at.since(at);
        (waited + SLACK < asked).then(|| Finding {
            code: "retried_too_soon",
            detail: format!(
                "{} came after {} ms, and Retry-After asked for {asked:?}.",
                name(request),
                waited.as_millis()
            ),
        })
    })
}

/// An intent that the client stopped trying before it knew the outcome. Only such an intent can
/// have had its key changed, so two equal payments on purpose are never mistaken for a retry.
fn abandoned(tries: &Intent<'_>, intents: &[Intent<'_>]) -> Option<Finding> {
    let last = tries.last()?;
    let settled = |request: &&Request| request.learned || request.outcome == Seen::Running;
    if tries.iter().any(settled) || last.outcome == Seen::Answered(Outcome::Mismatch) {
        return None;
    }
    let successor = intents.iter().map(|tries| tries[0]).find(|first| {
        (first.user_id, first.fingerprint) == (last.user_id, last.fingerprint)
            && first.started_at > last.started_at
    });
    let (code, detail) = match successor {
        None => (
            "outcome_never_learned",
            format!(
                "{} has no known outcome. Retry it with the same key, or read its Location.",
                name(last)
            ),
        ),
        Some(next) if next.key.is_some() || last.key.is_some() => (
            "key_changed_on_retry",
            format!(
                "{} had no known outcome, and was sent again as {}. Make the key once, before the first try.",
                name(last),
                name(next)
            ),
        ),
        Some(_) if goes_to_gateway(last) => return None,
        Some(_) => {
            ("missing_key", format!("{} was sent again, so it may have run twice.", name(last)))
        }
    };
    Some(Finding { code, detail })
}
