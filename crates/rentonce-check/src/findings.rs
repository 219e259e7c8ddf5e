//! Naming the mistakes by which a client can pay twice or lose track of a payment.

use std::cmp::Reverse;
use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::journal::{Journal, Learned, Request, Seen};

/// Timers fire a little early.
const SLACK: Duration = Duration::from_millis(50);

pub(super) const SENT_AGAIN_WITH_NO_KEY: &str = "was sent again, so it may have run twice. If its key \
    travels elsewhere, give the proxy --key-header or --key-pointer.";

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Finding {
    pub code: String,
    /// What was wrong, and how to fix it.
    pub detail: String,
}

impl Finding {
    /// A finding whose detail names the request, and goes on with `rest`.
    pub(super) fn about(request: &Request, code: &str, rest: impl fmt::Display) -> Self {
        Self { code: code.into(), detail: format!("{} {rest}", name(request)) }
    }
}

/// The tries that share a user and a key, in order. A request with no key stands alone.
pub(super) type Intent<'a> = Vec<&'a Request>;

pub(super) fn intents(journal: &Journal) -> Vec<Intent<'_>> {
    let mut intents: Vec<Intent<'_>> = Vec::new();
    for request in &journal.requests {
        // HTTP makes these two safe to repeat, so they need no key.
        if request.key.is_none() && matches!(request.line.method.as_str(), "PUT" | "DELETE") {
            continue;
        }
        let same = |first: &Request| {
            first.key.is_some() && (first.user_id, &first.key) == (request.user_id, &request.key)
        };
        match intents.iter_mut().find(|tries| same(tries[0])) {
            Some(tries) => tries.push(request),
            None => intents.push(vec![request]),
        }
    }
    intents
}

pub fn findings(journal: &Journal) -> Vec<Finding> {
    let mut intents = intents(journal);
    intents.retain(|tries| !may_be_harmless(journal, tries[0]));
    let each = intents.iter().flat_map(|tries| {
        [missing_key(tries[0]), body_changed(tries), too_soon(tries), abandoned(tries, &intents)]
    });
    each.flatten().collect()
}

/// Whether a request could be a search. It is not if a request to its route has had a key, or has been
/// answered as one that made something.
pub(super) fn may_be_harmless(journal: &Journal, request: &Request) -> bool {
    let mut of_its_route = journal.requests.iter().filter(|it| it.line.path == request.line.path);
    of_its_route.all(|it| it.may_be_harmless)
}

fn name(request: &Request) -> String {
    let key = request.key.as_ref().map_or("no key".to_owned(), |key| format!("key {key:?}"));
    format!("{} {} with {key}", request.line.method, request.line.path)
}

fn missing_key(request: &Request) -> Option<Finding> {
    let rest = "could move money twice if sent again. Send an Idempotency-Key.";
    (request.key.is_none() && request.needs_key)
        .then(|| Finding::about(request, "missing_key", rest))
}

fn body_changed(tries: &Intent<'_>) -> Option<Finding> {
    let changed = tries.iter().find(|request| {
        request.outcome == Seen::Mismatch || request.fingerprint != tries[0].fingerprint
    })?;
    let rest = "was not the request that the key was first used for. Save the body with the key, \
                and make a new key for a new intent.";
    Some(Finding::about(changed, "body_changed_on_retry", rest))
}

/// A try that came sooner than the last answer before it allowed.
fn too_soon(tries: &Intent<'_>) -> Option<Finding> {
    tries.iter().find_map(|request| {
        let ended = tries.iter().filter_map(|other| Some((other.ended_at?, other)));
        let (at, last) =
            ended.filter(|(at, _)| *at < request.started_at).max_by_key(|(at, _)| *at)?;
        let asked =
            Duration::from_secs(last.retry_after.filter(|_| last.outcome != Seen::Dropped)?);
        let waited = (request.started_at - at).to_std().unwrap_or_default();
        (waited + SLACK < asked).then(|| {
            let rest = format!(
                "came after {} ms, and Retry-After asked for {asked:?}. Wait at least that long.",
                waited.as_millis()
            );
            Finding::about(request, "retried_too_soon", rest)
        })
    })
}

/// An intent that the client stopped trying before it knew the outcome. Only such an intent can
/// have had its key changed, so two equal payments on purpose are never mistaken for a retry.
fn abandoned(tries: &Intent<'_>, intents: &[Intent<'_>]) -> Option<Finding> {
    let last = tries.last()?;
    let learned = tries.iter().map(|request| request.learned).max()?;
    if learned == Learned::Outcome
        || last.outcome == Seen::Mismatch
        || tries.iter().any(|request| request.is_awaited())
        || tries.iter().all(|request| request.learned == Learned::TurnedAway)
    {
        return None;
    }
    let successor = intents.iter().map(|tries| tries[0]).find(|first| {
        (first.user_id, first.fingerprint) == (last.user_id, last.fingerprint)
            && first.started_at > last.started_at
    });
    match successor {
        None if learned >= Learned::Listed => None,
        None => {
            let rest = "has no known outcome. Retry it with the same key, or read its Location.";
            Some(Finding::about(last, "outcome_never_learned", rest))
        }
        // Only a look-up that came first shows that the client knew what it was repeating.
        Some(next) if learned >= Learned::LookedUp(Reverse(next.started_at)) => None,
        Some(next) if next.key.is_some() || last.key.is_some() => {
            let rest = format!(
                "had no known outcome, and was sent again as {}. Make the key once, before the \
                 first try.",
                name(next)
            );
            Some(Finding::about(last, "key_changed_on_retry", rest))
        }
        // `missing_key` has named it already.
        Some(_) if last.needs_key => None,
        Some(_) => Some(Finding::about(last, "missing_key", SENT_AGAIN_WITH_NO_KEY)),
    }
}
