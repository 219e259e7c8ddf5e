//! Moving a process's clock, and keeping it across restarts.

use diesel::QueryResult;
use rentonce_fake_gateway::ClockTime;
use serde::{Deserialize, Serialize};

use crate::clock::{Clock, Moment};
use crate::db::{Database, facts};

const FACT: &str = "clock";

#[derive(Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = ClockMove)]
pub struct Move {
    #[schema(value_type = String, format = DateTime)]
    pub to: ClockTime,
}

/// The last time that the clock was set. It has run on from there at the real pace.
#[derive(Serialize, Deserialize)]
pub struct Setting {
    pub to: ClockTime,
    offset_us: i64,
}

pub async fn last_setting(db: &Database) -> QueryResult<Option<Setting>> {
    let fact = db.read(|conn| facts::get(conn, FACT)).await?;
    Ok(fact.and_then(|fact| serde_json::from_str(&fact).ok()))
}

/// The database's clock. One that has none yet starts at `start`, or tells the real time.
pub async fn restore(db: &Database, start: Option<ClockTime>) -> QueryResult<Clock> {
    let clock = Clock::default();
    match (last_setting(db).await?, start) {
        (Some(setting), _) => clock.set_offset_us(setting.offset_us),
        (None, Some(start)) => set(db, &clock, start).await?,
        (None, None) => {}
    }
    Ok(clock)
}

pub async fn set(db: &Database, clock: &Clock, to: ClockTime) -> QueryResult<()> {
    let offset_us = to.0.timestamp_micros() - Moment::real().utc().timestamp_micros();
    let fact = serde_json::json!(Setting { to, offset_us }).to_string();
    db.write(move |conn| facts::set(conn, FACT, &fact)).await?;
    clock.set_offset_us(offset_us);
    Ok(())
}
