//! Killing the service at random moments, for storage that `--via` cannot relay, such as SQLite.
//! One that commits an effect and records its key in two steps
//! forgets the key if it dies between them, and then runs the retry too.

use std::cell::Cell;

use futures_util::future::join_all;
use tokio::sync::Notify;

use super::intents::{Intent, retry_and_judge};
use super::probe::Probe;
use super::service::Service;
use crate::check::report::Case;
use crate::serving::CannotRun;

/// The gap between the two steps is short, so it takes several kills to be likely to hit it.
const KILLS: usize = 8;
const SENDERS: usize = 16;
const MOST_KEYS_PER_SENDER: usize = 4;

pub async fn killed_under_load(
    probe: &Probe,
    case: &mut Case,
    service: &mut Service,
) -> Result<(), CannotRun> {
    let (before, mut intents) = (probe.count().await?, Vec::new());
    for _ in 0..KILLS {
        intents.extend(load_and_kill(probe, service).await);
        service.restart().await?;
    }
    let unanswered = intents.iter().filter(|intent| !intent.has_succeeded()).count();
    case.timeline
        .push(format!("Killed it {KILLS} times, leaving {unanswered} requests unanswered"));
    let fix = "Commit the effect and the key's answer in one transaction, or make the effect \
               itself safe to repeat";
    retry_and_judge(probe, case, before, intents, fix).await
}

/// Sends new keys from many senders, and kills the service while they are at it.
async fn load_and_kill(probe: &Probe, service: &mut Service) -> Vec<Intent> {
    let (ended, killed, under_way) = (Cell::new(0), Cell::new(false), Notify::new());
    let answers_before_kill = fastrand::usize(1..=SENDERS);
    let sender = async || {
        let mut intents = Vec::new();
        while !killed.get() && intents.len() < MOST_KEYS_PER_SENDER {
            let call = probe.new_call();
            let reply = probe.send(&call).await;
            intents.push(Intent::new(call, reply));
            ended.set(ended.get() + 1);
            if ended.get() == answers_before_kill {
                under_way.notify_one();
            }
        }
        intents
    };
    let kill_soon = async {
        under_way.notified().await;
        // The wait is random, so that the kill does not always come at the same step of a request.
        tokio::time::sleep(probe.latency.mul_f64(fastrand::f64())).await;
        service.kill();
        killed.set(true);
    };
    let (intents, ()) = tokio::join!(join_all((0..SENDERS).map(|_| sender())), kill_soon);
    intents.into_iter().flatten().collect()
}
