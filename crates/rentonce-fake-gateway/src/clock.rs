//! The fake gateway's clock. It runs at the real pace from where it was last set.

use std::sync::atomic::{AtomicI64, Ordering::SeqCst};

use chrono::{DateTime, Datelike, TimeDelta, Utc};
use diesel::QueryResult;
use rentonce_check::journal::now;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::db::{Database, facts};
use crate::store;

const FACT: &str = "clock";

/// A time that a clock can be set to.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct ClockTime(pub DateTime<Utc>);

impl std::str::FromStr for ClockTime {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let instant = text.trim().parse::<DateTime<Utc>>().ok();
        // The time zone tables end with this century.
        let instant = instant.filter(|instant| (2000..2100).contains(&instant.year()));
        instant
            .map(Self)
            .ok_or("must be an instant from 2000 to 2099, such as 2027-01-01T09:00:00Z")
    }
}

impl TryFrom<String> for ClockTime {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

pub struct Clock {
    offset_us: AtomicI64,
}

impl Clock {
    /// The clock as it was last set. One that never was starts at `start`, or tells the real time.
    pub async fn restore(db: &Database, start: Option<ClockTime>) -> QueryResult<Self> {
        let fact = db.read(|conn| facts::get(conn, FACT)).await?;
        let offset_us = fact.and_then(|fact| store::parse(&fact)["offset_us"].as_i64());
        let clock = Self { offset_us: offset_us.unwrap_or(0).into() };
        if let (None, Some(start)) = (offset_us, start) {
            clock.set(db, start).await?;
        }
        Ok(clock)
    }

    pub fn now(&self) -> DateTime<Utc> {
        now() + TimeDelta::microseconds(self.offset_us.load(SeqCst))
    }

    pub async fn set(&self, db: &Database, to: ClockTime) -> QueryResult<()> {
        let offset_us = to.0.timestamp_micros() - now().timestamp_micros();
        let fact = json!({ "to": to, "offset_us": offset_us }).to_string();
        db.write(move |conn| facts::set(conn, FACT, &fact)).await?;
        self.offset_us.store(offset_us, SeqCst);
        Ok(())
    }
}
