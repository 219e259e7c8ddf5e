//! How far the gateway's events have been read.
//!
//! It lives in the database that it describes. So a restored backup brings back an old cursor,
//! and the next sweep reads everything that the backup lacks.

use diesel::QueryResult;
use serde::{Deserialize, Serialize};

use crate::clock::Moment;
use crate::db::{Connection, facts};

const FACT: &str = "sweep_cursor";
const COUNT: &str = "sweeps";
const REREAD_AT: &str = "reread_at";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SweepCursor {
    /// This event and all before it are booked. With none, the gateway had no events to read.
    pub event: Option<String>,
    /// All that the gateway made before this is booked. It is in Unix seconds by its clock.
    pub created: i64,
    /// When the last sweep ended, in Unix microseconds by our clock.
    pub swept_at_us: i64,
}

impl SweepCursor {
    /// `None` if there has been no sweep.
    pub fn load(conn: &mut Connection) -> QueryResult<Option<Self>> {
        Ok(facts::get(conn, FACT)?.and_then(|fact| serde_json::from_str(&fact).ok()))
    }

    /// Returns the new [`count`].
    pub fn save(&self, conn: &mut Connection) -> QueryResult<u64> {
        facts::set(conn, FACT, &serde_json::json!(self).to_string())?;
        facts::change(conn, COUNT, |count: &mut u64| {
            *count += 1;
            *count
        })
    }

    pub fn forget(conn: &mut Connection) -> QueryResult<()> {
        facts::remove(conn, FACT)
    }
}

/// How many sweeps there have been. Only a restore makes it fall.
pub fn count(conn: &mut Connection) -> QueryResult<u64> {
    facts::read(conn, COUNT)
}

/// When the last day's events were last read a second time.
pub fn reread_at(conn: &mut Connection) -> QueryResult<Option<Moment>> {
    facts::read(conn, REREAD_AT)
}

pub fn set_reread_at(conn: &mut Connection, now: Moment) -> QueryResult<()> {
    facts::set(conn, REREAD_AT, &serde_json::json!(now).to_string())
}
