//! How most cases end: retry every key as a good client would, then compare answers and count.

use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use reqwest::StatusCode;

use super::probe::{Call, Probe, Reply, SHORTEST_PAUSE};
use crate::check::report::Case;
use crate::serving::CannotRun;

const RETRIES_AT_ONCE: usize = 8;

/// A service may store its answer just after sending it, and until then say that the key is in use.
const TIME_TO_STORE: Duration = Duration::from_secs(10);

/// One key, and the answers that it has had.
pub struct Intent {
    call: Call,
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

    fn is_finished(&self, retried_for: Duration) -> bool {
        self.retry.as_ref().is_some_and(|retry| {
            let never_replays = retry.status == StatusCode::CONFLICT
                && self.has_succeeded()
                && retried_for > TIME_TO_STORE;
            !retry.invites_retry() || never_replays
        })
    }

    /// An earlier success, the retry's answer, and the part in which they differ.
    fn broken_replay(&self) -> Option<(&Reply, &Reply, &'static str)> {
        let retry = self.retry.as_ref().filter(|it| !matches!(it.status.as_u16(), 429 | 503))?;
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

/// Retries each intent, and fails the case unless each had one answer and one effect. `before` is
/// the count from before they were first sent, and `fix` says how to stop a second effect.
pub async fn retry_and_judge(
    probe: &Probe,
    case: &mut Case,
    before: Option<i64>,
    mut intents: Vec<Intent>,
    fix: &str,
) -> Result<(), CannotRun> {
    retry_all(probe, &mut intents).await;
    let keys = i64::try_from(intents.len())?;
    let succeeded = i64::try_from(intents.iter().filter(|it| it.has_succeeded()).count())?;
    case.timeline.push(format!("Retried each key. Keys: {keys}. With a success: {succeeded}"));

    if let Some((earlier, retry, part)) = intents.iter().find_map(Intent::broken_replay) {
        case.timeline.push(format!("One key got {earlier}"));
        case.timeline.push(format!("and then got {retry}"));
        let fix = "Store the first answer's status, body and Location, and send those again";
        case.fail("replay_differs", format!("A retry got another {part}. {fix}."));
    }
    if let Some(open) = intents.iter().find(|intent| !intent.has_succeeded()) {
        let last = open.retry.as_ref().map_or("no answer".into(), Reply::to_string);
        case.note(format!(
            "{} of {keys} keys never got a success, so their clients cannot tell what happened. One \
             last got {last}. If a key stays locked for over {}, raise --patience to see what \
             happens when the lock ends.",
            keys - succeeded,
            humantime::format_duration(probe.target.patience),
        ));
    }

    let Some(effects) = probe.effects_since(before, succeeded).await? else { return Ok(()) };
    case.timeline.push(format!("The count of effects rose by {effects}"));
    if effects > keys {
        case.fail("ran_twice", format!("There were more effects than keys. {fix}."));
    } else if effects > succeeded {
        let wrong = "There were more effects than successes, so some effects have no replay";
        case.fail("effect_without_answer", format!("{wrong}. {fix}."));
    } else if effects < succeeded {
        let fix = "Answer only once the effect is committed";
        case.fail("effect_lost", format!("There were fewer effects than successes. {fix}."));
    }
    Ok(())
}

async fn retry_all(probe: &Probe, intents: &mut [Intent]) {
    let started = Instant::now();
    let mut open: Vec<_> = intents.iter_mut().collect();
    loop {
        let retries =
            open.iter_mut().map(async |intent| intent.retry = probe.send(&intent.call).await);
        stream::iter(retries).buffer_unordered(RETRIES_AT_ONCE).collect::<()>().await;
        open.retain(|intent| !intent.is_finished(started.elapsed()));
        if open.is_empty() || started.elapsed() > probe.target.patience {
            return;
        }
        let asked = open.iter().filter_map(|intent| Some(intent.retry.as_ref()?.pause)).max();
        tokio::time::sleep(asked.unwrap_or(SHORTEST_PAUSE)).await;
    }
}
