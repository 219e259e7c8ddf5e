//! The cases in which the same request comes again: later, at once, elsewhere, or after a hang-up.

use std::collections::BTreeSet;

use futures_util::future::join_all;

use super::intents::{Intent, retry_and_judge};
use super::probe::{Call, Probe};
use crate::check::count;
use crate::check::report::Case;
use crate::serving::CannotRun;

const KEYS: usize = 8;
const COPIES: usize = 16;

pub async fn replay(probe: &Probe, case: &mut Case) -> Result<(), CannotRun> {
    let (before, call) = (probe.count().await?, probe.new_call());
    let first = probe.must_succeed(&call, "--body").await?;
    let second = probe.ask(&call).await.filter(|it| it.is_success() && it.status != first.status);
    if let Some(second) = second {
        let statuses = (second.status.as_u16(), first.status.as_u16());
        case.note(format!("A retry got {} for a {}. That is safe.", statuses.0, statuses.1));
    }
    let fix = "Look the key up before running the request. If the key travels elsewhere, say so with \
               --key-header or {{key}}";
    retry_and_judge(probe, case, before, vec![Intent::new(call, [first])], fix).await?;
    if before.is_none() {
        case.note(format!("For want of {}, the cases only compared answers.", count::FLAGS));
    }
    Ok(())
}

pub async fn many_at_once(probe: &Probe, case: &mut Case) -> Result<(), CannotRun> {
    let fix = "Claim the key in one atomic step, such as an insert under a unique index. Looking \
               first and inserting afterwards lets two requests through";
    let refusals = send_copies(probe, case, &[&probe.target.url], fix).await?;
    if refusals.is_empty() && case.passed {
        case.note("No copy got a 409. The service makes copies wait, or none overlapped.");
    } else if let Some(status) = refusals.iter().find(|status| **status != 409) {
        case.note(format!("A copy got {status}. The usual answer while a key is in use is 409."));
    }
    Ok(())
}

pub async fn replica(probe: &Probe, case: &mut Case) -> Result<(), CannotRun> {
    let replica = probe.target.replica.clone().unwrap_or_default();
    let before = probe.count().await?;
    probe.must_succeed(&Call { url: replica.clone(), ..probe.new_call() }, "--replica").await?;
    if probe.effects_since(before, 1).await? == Some(0) {
        return Err("a request to --replica did not raise the count. The two must share it".into());
    }
    let fix = "Keep the keys and their locks in storage that every instance shares, not in memory";
    send_copies(probe, case, &[&probe.target.url, &replica], fix).await.map(drop)
}

/// Returns the statuses with which copies were refused.
async fn send_copies(
    probe: &Probe,
    case: &mut Case,
    urls: &[&String],
    fix: &str,
) -> Result<BTreeSet<u16>, CannotRun> {
    let (before, mut intents, mut refusals) = (probe.count().await?, Vec::new(), BTreeSet::new());
    for _ in 0..KEYS {
        let call = probe.new_call();
        let send =
            async |url: &&String| probe.send(&Call { url: (*url).clone(), ..call.clone() }).await;
        let replies = join_all(urls.iter().cycle().take(COPIES).map(send)).await;
        let refused = replies.iter().flatten().filter(|reply| !reply.is_success());
        refusals.extend(refused.map(|reply| reply.status.as_u16()).filter(|status| *status != 429));
        intents.push(Intent::new(call, replies.into_iter().flatten()));
    }
    case.timeline.push(format!("Sent {COPIES} copies at once, for each of {KEYS} keys"));
    retry_and_judge(probe, case, before, intents, fix).await.map(|()| refusals)
}

pub async fn disconnect(probe: &Probe, case: &mut Case) -> Result<(), CannotRun> {
    const POINTS: u32 = 12;
    let (before, mut intents) = (probe.count().await?, Vec::new());
    // Each hangs up a little later than the last, so that between them they meet every step.
    for point in 1..=POINTS {
        let call = probe.new_call();
        let reply = tokio::time::timeout(probe.latency * point / POINTS, probe.send(&call)).await;
        intents.push(Intent::new(call, reply.ok().flatten()));
    }
    let unanswered = intents.iter().filter(|intent| !intent.has_succeeded()).count();
    case.timeline
        .push(format!("Hung up on {unanswered} of {POINTS} requests before their answers"));
    let fix = "Finish the request and store its answer even when the client has gone";
    retry_and_judge(probe, case, before, intents, fix).await
}
