//! Step 3: getting the claim on a key, and keeping it while the handler runs.

use std::pin::pin;
use std::time::Duration;

use futures_util::future::{Either, select};
use tokio::time::{Instant, sleep};
use uuid::Uuid;

use crate::answer::Answer;
use crate::fingerprint::Fingerprints;
use crate::key::Key;
use crate::refusal::Refusal;
use crate::settings::Settings;
use crate::store::{Claim, Claimed, Store};

/// A claim that was won.
pub struct Held {
    pub claim: Claim,
    pub fingerprints: Fingerprints,
    /// Whether an earlier request held the key and left no answer.
    pub taken_over: bool,
}

pub enum RunOrReplay {
    Run(Held),
    Replay(Answer),
}

/// Claims a key, or finds its answer. A running key is a 409, and another request's is a 422.
pub async fn claim<S: Store>(
    settings: &Settings<S>,
    user_id: &str,
    key: &Key,
    fingerprints: Fingerprints,
) -> Result<RunOrReplay, Refusal> {
    let started = Instant::now();
    loop {
        match claim_or_refuse(settings, user_id, key, fingerprints).await {
            Err(Refusal::KeyInUse) if started.elapsed() < settings.key_source.patience() => {
                sleep(Duration::from_millis(20) + started.elapsed() / 4).await;
            }
            result => return result,
        }
    }
}

async fn claim_or_refuse<S: Store>(
    settings: &Settings<S>,
    user_id: &str,
    key: &Key,
    fingerprints: Fingerprints,
) -> Result<RunOrReplay, Refusal> {
    let now = async || settings.now().await.map_err(Refusal::unavailable);
    let claim = Claim {
        user_id: user_id.to_owned(),
        key: key.clone(),
        fingerprint: fingerprints.stored,
        token: Uuid::new_v4(),
        deadline: now().await? + settings.claim_timeout,
        created_at: settings.time_for_retention(now().await?),
    };
    // A lost race means that someone else has just changed the record, so a few looks are enough.
    for _ in 0..4 {
        let seen = match settings.store.claim(&claim).await.map_err(Refusal::unavailable)? {
            Claimed::Won => {
                return Ok(RunOrReplay::Run(Held { claim, fingerprints, taken_over: false }));
            }
            Claimed::Found(seen) => seen,
            Claimed::Raced => continue,
        };
        let now = now().await?;
        let running = seen.is_claimed && seen.deadline > now;
        let expired =
            seen.created_at + settings.retention < settings.time_for_retention(now) && !running;
        if !expired {
            if !fingerprints.include(&seen.fingerprint) {
                return Err(Refusal::KeyReused);
            } else if let Some(answer) = seen.answer {
                return Ok(RunOrReplay::Replay(answer));
            } else if running {
                return Err(Refusal::KeyInUse);
            }
        }
        let claim = Claim { deadline: now + settings.claim_timeout, ..claim.clone() };
        if settings.store.take_over(&claim, &seen).await.map_err(Refusal::unavailable)? {
            return Ok(RunOrReplay::Run(Held { claim, fingerprints, taken_over: !expired }));
        }
    }
    Err(Refusal::KeyInUse)
}

/// Renews the claim while `work` runs. Losing the claim does not stop the work: its next fence will.
pub async fn renewing<S: Store, T>(
    settings: &Settings<S>,
    claim: &Claim,
    work: impl Future<Output = T>,
) -> T {
    match select(pin!(work), pin!(renew_until_lost(settings, claim))).await {
        Either::Left((result, _)) => result,
        Either::Right(((), work)) => work.await,
    }
}

async fn renew_until_lost<S: Store>(settings: &Settings<S>, claim: &Claim) {
    let give_up = Instant::now() + settings.longest_run;
    // The wait for a connection may have used up some of the claim's time already.
    let now = settings.now().await.unwrap_or(claim.deadline);
    let left = claim.deadline.duration_since(now).unwrap_or_default();
    let mut pause = left.saturating_sub(settings.claim_timeout / 3 * 2);
    loop {
        sleep(pause).await;
        pause = settings.claim_timeout / 3;
        if Instant::now() > give_up {
            return;
        }
        let renewal = async {
            settings.store.renew(claim, settings.now().await? + settings.claim_timeout).await
        };
        match renewal.await {
            Ok(true) => {}
            Ok(false) => return,
            Err(error) => tracing::warn!(%error, "could not renew a claim"),
        }
    }
}
