//! How most cases end: retry every key as a good client would, then count and compare answers.

use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use reqwest::StatusCode;

use super::probe::{Call, Probe};
use super::reply::{Difference, Reply, SHORTEST_PAUSE};
use crate::check::report::Case;
use crate::serving::CannotRun;

const RETRIES_AT_ONCE: usize = 8;

/// A service may store its answer just after sending it, and until then say that the key is in use.
const TIME_TO_STORE: Duration = Duration::from_secs(10);

/// One key, and the answers that it has had.
pub struct Intent {
    pub call: Call,
    /// The successes before the closing retry.
    successes: Vec<Reply>,
    /// The latest answer to the closing retry.
    retry: Option<Reply>,
}

impl Intent {
    pub fn new(call: Call, replies: impl IntoIterator<Item = Reply>) -> Self {
        let successes = replies.into_iter().filter(Reply::is_success).collect();
        Self { call, successes, retry: None }
    }

    pub fn has_succeeded(&self) -> bool {
        self.successes.iter().chain(&self.retry).any(Reply::is_success)
    }

    pub fn last_answer(&self) -> String {
        self.retry.as_ref().map_or("no answer".into(), Reply::to_string)
    }

    fn is_finished(&self, retried_for: Duration) -> bool {
        self.retry.as_ref().is_some_and(|retry| {
            let never_replays = retry.status == StatusCode::CONFLICT
                && self.has_succeeded()
                && retried_for > TIME_TO_STORE;
            !retry.invites_retry() || never_replays
        })
    }

    /// An earlier success, the retry's answer, and how they differ.
    fn broken_replay(&self) -> Option<(&Reply, &Reply, Difference)> {
        let retry = self.retry.as_ref().filter(|it| !it.is_busy())?;
        // A service may answer 202 for as long as the first request is still running.
        let was_running = |earlier: &Reply| {
            earlier.status == StatusCode::ACCEPTED
                && retry.is_success()
                && retry.status != earlier.status
        };
        let mut earlier = self.successes.iter().filter(|earlier| !was_running(earlier));
        earlier.find_map(|earlier| Some((earlier, retry, earlier.difference(retry)?)))
    }
}

/// Retries each intent, and fails the case unless each had one effect and one answer. `before` is
/// the count from before they were first sent, and `fix` says how to stop a second effect.
pub async fn retry_and_judge(
    probe: &Probe,
    case: &mut Case,
    before: Option<i64>,
    mut intents: Vec<Intent>,
    fix: &str,
) -> Result<(), CannotRun> {
    retry_all(probe, &mut intents, probe.target.patience).await;
    let stuck = intents.iter().filter(|intent| !intent.has_succeeded());
    if let (Some(one), count) = (stuck.clone().next(), stuck.count()) {
        case.note(format!(
            "{count} of {} keys never got a success, so their clients cannot tell what happened. One \
             last got {}. If a key stays locked for over {}, raise --patience to see what happens \
             when the lock ends.",
            intents.len(),
            one.last_answer(),
            humantime::format_duration(probe.target.patience),
        ));
    }
    judge(probe, case, before, &intents, fix).await
}

/// It reports only the first thing that is wrong. A second effect also gives a second answer.
pub async fn judge(
    probe: &Probe,
    case: &mut Case,
    before: Option<i64>,
    intents: &[Intent],
    fix: &str,
) -> Result<(), CannotRun> {
    let keys = i64::try_from(intents.len())?;
    let succeeded = i64::try_from(intents.iter().filter(|it| it.has_succeeded()).count())?;
    case.timeline.push(format!("Retried each key. Keys: {keys}. With a success: {succeeded}"));
    // After a 202 a worker may still be at it.
    let is_accepted = |it: &Intent| it.retry.as_ref().is_some_and(|retry| retry.status == 202);
    let effects = if intents.iter().any(is_accepted) {
        probe.effects_within(probe.target.patience, before, succeeded).await?
    } else {
        probe.effects_since(before, succeeded).await?
    };
    let broken_replay = intents.iter().find_map(Intent::broken_replay);
    if let Some((earlier, retry, _)) = &broken_replay {
        case.timeline.extend([format!("One key got {earlier}"), format!("and then got {retry}")]);
    }
    case.timeline.extend(effects.map(|effects| format!("The count of effects rose by {effects}")));

    match (effects, broken_replay) {
        (Some(effects), _) if effects > keys => {
            case.fail("ran_twice", format!("There were more effects than keys. {fix}."));
        }
        (Some(effects), _) if effects > succeeded => {
            let wrong = "An effect was made, and no retry could learn of it";
            case.fail("effect_without_answer", format!("{wrong}. {fix}."));
        }
        (Some(effects), _) if effects < succeeded => {
            let fix = "Answer only once the effect is committed";
            case.fail("effect_lost", format!("There were fewer effects than successes. {fix}."));
        }
        (_, Some((.., difference))) => {
            case.fail("replay_differs", explain(difference, effects.is_some()));
        }
        (_, None) => {}
    }
    Ok(())
}

fn explain(difference: Difference, ran_once: bool) -> String {
    let doubt =
        if ran_once { "It ran once" } else { "It may have run again, which a count would show" };
    let fix = "Store the first answer's status, body and Location, and send those again";
    match difference {
        Difference::Part(part) => format!("A retry got another {part}. {doubt}. {fix}."),
        Difference::Members(members) => {
            let flags: Vec<_> =
                members.iter().take(10).map(|it| format!("--ignore {it}")).collect();
            let (members, flags) = (members[..flags.len()].join(", "), flags.join(" "));
            format!("A retry's answer differs in {members}. {doubt}. If that is meant, add {flags}")
        }
    }
}

pub async fn retry_all(probe: &Probe, intents: &mut [Intent], patience: Duration) {
    let started = Instant::now();
    let mut open: Vec<_> = intents.iter_mut().collect();
    loop {
        let retries =
            open.iter_mut().map(async |intent| intent.retry = probe.send(&intent.call).await);
        stream::iter(retries).buffer_unordered(RETRIES_AT_ONCE).collect::<()>().await;
        open.retain(|intent| !intent.is_finished(started.elapsed()));
        if open.is_empty() || started.elapsed() > patience {
            return;
        }
        let asked = open.iter().filter_map(|intent| Some(intent.retry.as_ref()?.pause)).max();
        tokio::time::sleep(asked.unwrap_or(SHORTEST_PAUSE)).await;
    }
}
