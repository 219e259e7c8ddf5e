//! Telling a real difference from a change at the gateway that the sweep has yet to read.
//!
//! The two sides cannot be read at one instant, and the books follow the gateway by some minutes.
//! So a difference is excused if its debit has an event that is newer than the sweep's cursor. The
//! excuse cannot last, because a cursor that does not move fails the audit itself.

use std::collections::HashMap;
use std::time::Duration;

use super::report::Report;
use crate::clock::{HOUR, Moment};
use crate::gateway::{CallError, Event, Gateway};
use crate::models::sweep_cursor::SweepCursor;

/// A server sweeps at least every hour, and so may `jobs run` from cron.
const STALE_AFTER: Duration = HOUR.saturating_mul(2);

/// Far more than minutes of news. Beyond it, a doubt is taken for a difference.
const MAX_DOUBTS: usize = 50_000;

/// A difference that newer news of its debit would explain.
pub struct Doubt {
    pub intent: String,
    /// When the gateway made the object that differs, if it has one.
    pub created: Option<i64>,
    /// Our row was still waiting for its outcome when the audit began.
    pub is_open: bool,
    pub line: String,
}

#[derive(Default)]
pub struct Doubts(Vec<Doubt>);

impl Doubts {
    pub fn add(&mut self, doubt: Doubt, report: &mut Report) {
        if self.0.len() < MAX_DOUBTS {
            self.0.push(doubt);
        } else {
            report.differences.add(doubt.line);
        }
    }
}

pub async fn judge(
    gateway: &Gateway,
    cursor: Option<&SweepCursor>,
    Doubts(doubts): Doubts,
    now: Moment,
    report: &mut Report,
) -> Result<(), CallError> {
    let stale_before = (now - STALE_AFTER).utc().timestamp_micros();
    if cursor.is_some_and(|cursor| cursor.swept_at_us < stale_before) {
        let line =
            "the sweep's cursor is stale: it has not moved for two hours. Is the worker running?";
        report.differences.add(line.into());
    }
    let has_news = match cursor.filter(|_| !doubts.is_empty()) {
        Some(cursor) => with_news(gateway, cursor, &doubts).await?,
        None => None,
    };
    for doubt in &doubts {
        // With no events to go by, only what is new or still open can be told to be in motion.
        let since = cursor.map_or(now.unix(), |cursor| cursor.created);
        let is_new_or_open = doubt.is_open || doubt.created.is_some_and(|created| created >= since);
        let is_unswept =
            has_news.as_ref().map_or(is_new_or_open, |news| news[doubt.intent.as_str()]);
        let findings = if is_unswept { &mut report.unswept } else { &mut report.differences };
        findings.add(doubt.line.clone());
    }
    Ok(())
}

/// Whether each doubt's debit has an event after the cursor. `None` if the key may not read events.
async fn with_news<'a>(
    gateway: &Gateway,
    cursor: &SweepCursor,
    doubts: &'a [Doubt],
) -> Result<Option<HashMap<&'a str, bool>>, CallError> {
    let mut has_news: HashMap<_, _> = doubts.iter().map(|doubt| (&*doubt.intent, false)).collect();
    let mut pages = gateway.pages(Vec::new());
    loop {
        let events: Vec<_> = match pages.next::<Event>().await {
            Err(error) if error.status() == Some(403) => return Ok(None),
            page => page?.unwrap_or_default().into_iter().flatten().collect(),
        };
        let newer = events.iter().position(|event| cursor.event.as_ref() == Some(&event.id));
        for hint in events[..newer.unwrap_or(events.len())].iter().filter_map(Event::hint) {
            if let Some(has_news) = has_news.get_mut(hint.intent_id.as_str()) {
                *has_news = true;
            }
        }
        if newer.is_some() || events.is_empty() {
            return Ok(Some(has_news));
        }
    }
}
