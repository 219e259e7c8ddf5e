//! The times for which the books have been paused. While they are, the service starts nothing by
//! itself, because they may lack a cheque or a cancellation, or may be a copy.

use diesel::QueryResult;
use serde::{Deserialize, Serialize};

use crate::clock::Moment;
use crate::db::{Connection, facts};

const FACT: &str = "pauses";

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    ByHand,
    Restored,
    Moved,
    LostMoney,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Pause {
    pub cause: Cause,
    pub since: Moment,
    pub until: Option<Moment>,
}

impl std::fmt::Display for Cause {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let why = match self {
            Self::ByHand => "`rentonce pause` was run",
            Self::Restored => "a backup was restored",
            Self::Moved => "the database is not where it last ran, or is an older copy",
            Self::LostMoney => "they lacked money that they had moved, as a backup or a copy would",
        };
        write!(
            f,
            "the books are paused, because {why}. No autopay, late fee, text or webhook runs. Enter \
             again what was lost and run `rentonce resume`, or on a copy `rentonce resume --as-copy`"
        )
    }
}

/// Oldest first. Only the last can still be going on.
pub fn all(conn: &mut Connection) -> QueryResult<Vec<Pause>> {
    facts::read(conn, FACT)
}

pub fn current(conn: &mut Connection) -> QueryResult<Option<Pause>> {
    Ok(all(conn)?.pop().filter(|last| last.until.is_none()))
}

/// Pauses the books, unless they are paused already.
pub fn begin(conn: &mut Connection, cause: Cause, now: Moment) -> QueryResult<()> {
    facts::change(conn, FACT, |all: &mut Vec<Pause>| {
        if all.last().is_none_or(|last| last.until.is_some()) {
            all.push(Pause { cause, since: now, until: None });
            tracing::error!("{cause}");
        }
    })
}

/// Returns the pause that it ended, if there was one.
pub fn end(conn: &mut Connection, now: Moment) -> QueryResult<Option<Pause>> {
    facts::change(conn, FACT, |all: &mut Vec<Pause>| {
        let current = all.last_mut().filter(|last| last.until.is_none())?;
        current.until = Some(now);
        Some(*current)
    })
}

/// Whether this came before the latest pause. A tenant may have been told of it already, by the
/// books that these were copied from.
pub fn is_old_news(conn: &mut Connection, at: Moment) -> QueryResult<bool> {
    Ok(all(conn)?.last().is_some_and(|last| at <= last.since))
}

/// Pauses for money of ours that moved at this time and has no row. If the operator has resumed
/// since then, they knew that the books were old.
pub fn for_lost_money(conn: &mut Connection, moved_at: Moment, now: Moment) -> QueryResult<()> {
    if all(conn)?.last().and_then(|last| last.until).is_some_and(|resumed| moved_at <= resumed) {
        return Ok(());
    }
    begin(conn, Cause::LostMoney, now)
}
