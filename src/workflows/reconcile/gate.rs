//! Asking for a sweep, and keeping requests from acting before one.

use std::time::{Duration, Instant};

use super::adopt::Consent;
use super::follow::refresh;
use super::sweep::sweep_once;
use crate::db::Attempt;
use crate::models::unplaced::{Reason, Unplaced};
use crate::workflows::context::Context;
use crate::workflows::error::{Error, Result};
use crate::workflows::freshness::Swept;

/// How long a request waits for a sweep. Most take one call.
const LONGEST_WAIT: Duration = Duration::from_secs(3);

/// Returns when a sweep that began after this call has ended. Callers that wait together share one.
pub async fn sweep(cx: &Context) -> Result<Swept> {
    let asked = Instant::now();
    let mut last = cx.freshness.last_sweep.clone().lock_owned().await;
    if let Some((_, result)) = last.as_ref().filter(|(began, _)| *began > asked) {
        return result.clone().map_err(Error::BooksBehind);
    }
    // In a task of its own, the sweep goes on when its caller stops waiting.
    let cx = cx.clone();
    let task = actix_web::rt::spawn(async move {
        let began = Instant::now();
        let result = sweep_once(&cx, began).await.map_err(|error| error.to_string());
        if let Ok(swept) = result {
            cx.freshness.note(swept);
        }
        *last = Some((began, result.clone()));
        result
    });
    task.await.map_err(|error| Error::Internal(error.to_string()))?.map_err(Error::BooksBehind)
}

/// A sweep for a request, which goes on without one if it fails or is slow.
pub async fn sweep_briefly(cx: &Context) -> Option<Swept> {
    let result = tokio::time::timeout(LONGEST_WAIT, sweep(cx)).await.ok()?;
    result.inspect_err(|error| tracing::warn!(%error, "a sweep failed")).ok()
}

/// Brings the books up to date for a request that is about to record a transfer.
/// The request may be a retry of one that a restore has lost.
pub async fn prepare(cx: &Context, attempt: &Attempt) -> Result<()> {
    let id = attempt.id();
    cx.db.notice_replacement().await?;
    let swept = match cx.freshness.caught_up(&cx.db) {
        None => sweep_briefly(cx).await,
        caught_up => caught_up,
    };
    if swept.is_some_and(|swept| !swept.any_unplaced) {
        return Ok(());
    }
    let find = || cx.db.read(move |conn| Unplaced::carrying(conn, id));
    // After a mismatch the id has a row, and that row answers the request.
    let Some(found) = find().await?.filter(|found| found.reason != Reason::Mismatch) else {
        return Ok(());
    };
    if found.settled_at.is_some() {
        return Err(Error::KeySettledByHand(attempt.refuse_reused_key()));
    }
    // The retry shows that the client is still waiting for this very transfer.
    refresh(cx, &found.gateway_intent, Some(Consent { object_id: found.id, lease: None })).await?;
    match find().await? {
        Some(still) => Err(Error::BooksBehind(format!("{} is unplaced", still.id))),
        None => Ok(()),
    }
}
