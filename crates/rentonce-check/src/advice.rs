//! Naming the mistakes that waste a service's time and move no money.

use std::time::Duration;

use super::findings::{Finding, Intent, SENT_AGAIN_WITH_NO_KEY, intents, may_be_harmless};
use super::journal::{Journal, Learned, Request, Seen};

/// A wait this long ends a burst of retries.
const LONG_WAIT: Duration = Duration::from_secs(1);

pub fn advice(journal: &Journal) -> Vec<Finding> {
    let each = |tries: &Intent<'_>| [no_backoff(tries), after_final_answer(tries)];
    intents(journal).iter().flat_map(each).flatten().chain(unprotected_retry(journal)).collect()
}

/// It is only advice, since the request may be a search.
fn unprotected_retry(journal: &Journal) -> Option<Finding> {
    let was_sent_again = |first: &&Request| {
        let is_a_retry =
            |it: &Request| it.fingerprint == first.fingerprint && it.started_at > first.started_at;
        first.learned == Learned::Nothing
            && first.line.method == "POST"
            && journal.requests.iter().any(is_a_retry)
    };
    let first = journal.requests.iter().filter(|it| it.may_be_harmless).find(was_sent_again)?;
    let rest = format!("{SENT_AGAIN_WITH_NO_KEY} If it only reads, that does no harm.");
    may_be_harmless(journal, first).then(|| Finding::about(first, "retried_with_no_key", rest))
}

fn no_backoff(tries: &Intent<'_>) -> Option<Finding> {
    let wait = |pair: &[&Request]| match pair[0].ended_at {
        Some(ended) if ended <= pair[1].started_at && pair[0].learned == Learned::Nothing => {
            (pair[1].started_at - ended).to_std().unwrap_or_default()
        }
        // The two overlapped, or the first had an answer, so this is no retry after a failure.
        _ => LONG_WAIT,
    };
    let waits: Vec<_> = tries.windows(2).map(wait).collect();
    let burst = waits.split(|wait| *wait >= LONG_WAIT).find(|burst| is_hasty(burst))?;
    let rest = format!(
        "was retried {} times, with {} ms of waiting in all. Wait longer after each failure, by a \
         random amount.",
        burst.len(),
        burst.iter().sum::<Duration>().as_millis()
    );
    Some(Finding::about(tries[0], "no_backoff", rest))
}

/// Jitter can make a few waits short by chance, but not many. So the mean wait that counts as too
/// short grows with the number of waits: from 15 ms for three, up to 100 ms for twenty.
fn is_hasty(waits: &[Duration]) -> bool {
    let count = waits.len() as u128;
    count >= 3 && waits.iter().sum::<Duration>().as_millis() < count * (5 * count).min(100)
}

fn after_final_answer(tries: &Intent<'_>) -> Option<Finding> {
    let (request, answer) = tries.iter().find_map(|request| {
        let answers = tries.iter().filter(|earlier| {
            earlier.fingerprint == request.fingerprint
                && earlier.ended_at.is_some_and(|ended| ended < request.started_at)
                && has_final_answer(earlier)
        });
        // A client may have timed out just as a slow answer was sent, so one alone proves nothing.
        let was_quick = |it: &Request| it.ended_at < Some(it.started_at + LONG_WAIT);
        let (_, answer) = answers.enumerate().find(|(index, it)| *index > 0 || was_quick(it))?;
        Some((request, answer.status?))
    })?;
    let rest =
        format!("was sent again after its final answer, a {answer}. Stop at a final answer.");
    Some(Finding::about(request, "retried_after_final_answer", rest))
}

fn has_final_answer(request: &Request) -> bool {
    request.learned == Learned::Outcome
        && matches!(request.outcome, Seen::Executed | Seen::Replayed)
        && request.status.is_some_and(|status| !matches!(status, 202 | 409 | 500..))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_waits_that_stay_short_are_hasty() {
        let hasty = |ms: &[u64]| {
            is_hasty(&ms.iter().copied().map(Duration::from_millis).collect::<Vec<_>>())
        };
        assert!(hasty(&[2, 3, 2]) && hasty(&[50; 20]));
        assert!(!hasty(&[0, 0]) && !hasty(&[100; 20]));
        assert!(!hasty(&[4, 9, 30, 210, 700]), "an unlucky start to a back-off with jitter");
    }
}
