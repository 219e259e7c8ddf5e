//! Step 3: getting the claim on a key, and keeping it while the handler runs.

use std::pin::pin;
use std::time::SystemTime;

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
    user_id: String,
    key: Key,
    fingerprints: Fingerprints,
) -> Result<RunOrReplay, Refusal> {
    let claim = Claim {
        user_id,
        key,
        fingerprint: fingerprints.stored,
        token: Uuid::new_v4(),
        deadline: SystemTime::now() + settings.claim_timeout,
        created_at: (settings.clock)(),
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
        let running = seen.is_claimed && seen.deadline > SystemTime::now();
        let expired = seen.created_at + settings.retention < (settings.clock)() && !running;
        if !expired {
            if !fingerprints.include(&seen.fingerprint) {
                return Err(Refusal::KeyReused);
            } else if let Some(answer) = seen.answer {
                return Ok(RunOrReplay::Replay(answer));
            } else if running {
                return Err(Refusal::KeyInUse);
            }
        }
        let claim = Claim { deadline: SystemTime::now() + settings.claim_timeout, ..claim.clone() };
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
    let left = claim.deadline.duration_since(SystemTime::now()).unwrap_or_default();
    let mut pause = left.saturating_sub(settings.claim_timeout / 3 * 2);
    loop {
        sleep(pause).await;
        pause = settings.claim_timeout / 3;
        if Instant::now() > give_up {
            return;
        }
        match settings.store.renew(claim, SystemTime::now() + settings.claim_timeout).await {
            Ok(true) => {}
            Ok(false) => return,
            Err(error) => tracing::warn!(%error, "could not renew a claim"),
        }
    }
}
