//! A case's runs and requests as a few lines, in the order in which they happened.

use super::run::{Ending, Intent};
use super::scenario::Try;
use crate::journal::Seen;

/// A longer timeline keeps this many lines from each end.
const KEPT_AT_EACH_END: usize = 6;

pub fn timeline(intents: &[Intent]) -> Vec<String> {
    let Some(Intent { journal, .. }) = intents.last() else { return Vec::new() };
    let runs = || intents.iter().flat_map(|intent| &intent.runs);
    let mut keys = Vec::new();
    let tries = journal.requests.iter().chain(&journal.reads);
    let mut events: Vec<_> = tries.map(|it| (it.started_at, describe(it, &mut keys))).collect();
    events.extend(runs().map(|run| {
        let text = match &run.ending {
            Ending::Said { last_line, .. } => {
                format!("The client says {:?}", format!("{last_line:.60}"))
            }
            Ending::Killed | Ending::TookTooLong { .. } => "The check kills the client".into(),
        };
        (run.ended_at, text)
    }));
    events.sort();

    let start = runs().next().map(|run| run.started_at).unwrap_or_default();
    let line = |(at, text): (chrono::DateTime<_>, String)| {
        format!("{:4.1}s {text}", (at - start).as_seconds_f64())
    };
    let mut lines: Vec<_> = events.into_iter().map(line).collect();
    if lines.len() > 2 * KEPT_AT_EACH_END + 1 {
        let middle = KEPT_AT_EACH_END..lines.len() - KEPT_AT_EACH_END;
        lines.splice(middle.clone(), [format!("      ({} more)", middle.len())]);
    }
    lines.push(format!("      Effects: {}", journal.debits.len()));
    lines
}

/// Keys are numbered in the order of their first use, which is easier to follow than their text.
fn describe<'a>(request: &'a Try, keys: &mut Vec<&'a String>) -> String {
    let key = match &request.key {
        Some(key) => {
            let index = keys.iter().position(|known| *known == key).unwrap_or_else(|| {
                keys.push(key);
                keys.len() - 1
            });
            format!(" with key {}", index + 1)
        }
        None if request.method == "GET" => String::new(),
        None => " with no key".into(),
    };
    let answer = match (request.status, request.outcome) {
        (None, _) => "lost before it ran".into(),
        (Some(status), Seen::Dropped) => format!("{status}, which did not reach the client whole"),
        (Some(status), Seen::Replayed) => format!("{status}, replayed"),
        (Some(status), _) => status.to_string(),
    };
    format!("{} {}{key}: {answer}", request.method, request.path)
}
