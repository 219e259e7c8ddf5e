//! Events: what has happened to payments, refunds and ledgers, for other systems to read.
//!
//! An event is written in the transaction that it tells of, so there is never one without the
//! other. But transactions commit in any order, and a reader who went by the order of writing
//! could pass an event that had not committed yet. So an event is *published* after its commit: it
//! is given the next position in its account's list, by one publisher at a time.

use std::time::Duration;

use diesel::prelude::*;
use serde_json::Value;
use uuid::Uuid;

use crate::clock::{DAY, Moment};
use crate::db::schema::{accounts, events};
use crate::db::{AccountId, Backend, Connection, EventId, on_backend};

pub const RETENTION: Duration = DAY.saturating_mul(30);

/// Events published in one transaction. It is more than a page, so a reader always moves on.
const BATCH: i64 = 500;

#[derive(Queryable, Selectable)]
#[diesel(table_name = events, check_for_backend(Backend))]
pub struct Event {
    pub number: i64,
    pub id: EventId,
    /// Such as `payment.succeeded`.
    pub kind: String,
    /// A JSON object.
    pub data: String,
    pub created_at: Moment,
}

impl Event {
    /// The event as it is listed and delivered.
    pub fn json(&self) -> Value {
        let data: Value = serde_json::from_str(&self.data).unwrap_or_default();
        serde_json::json!({ "id": self.id, "type": self.kind, "timestamp": self.created_at, "data": data })
    }
}

#[derive(Insertable)]
#[diesel(table_name = events, treat_none_as_default_value = false)]
pub struct NewEvent {
    id: EventId,
    account_id: AccountId,
    kind: String,
    data: String,
    created_at: Moment,
}

impl NewEvent {
    pub fn new(account_id: AccountId, kind: &str, data: &Value, created_at: Moment) -> Self {
        let (id, kind, data) = (EventId(Uuid::now_v7()), kind.to_owned(), data.to_string());
        Self { id, account_id, kind, data, created_at }
    }

    pub fn insert(&self, conn: &mut Connection) -> QueryResult<()> {
        let insert = diesel::insert_into(events::table).values(self);
        on_backend!(conn, |conn| insert.execute(conn)).map(drop)
    }
}

pub fn any_unpublished(conn: &mut Connection, account: AccountId) -> QueryResult<bool> {
    let waiting =
        events::table.filter(events::account_id.eq(account).and(events::position.is_null()));
    diesel::select(diesel::dsl::exists(waiting)).get_result(conn)
}

/// Locks the account's list of events until the transaction ends, and returns its last position.
pub fn lock_list(conn: &mut Connection, account: AccountId) -> QueryResult<i64> {
    let last = accounts::last_event_position;
    diesel::update(accounts::table.find(account))
        .set(last.eq(last))
        .returning(last)
        .get_result(conn)
}

/// Gives the account's oldest unpublished events their positions, and returns them.
pub fn publish_batch(conn: &mut Connection, account: AccountId) -> QueryResult<Vec<Event>> {
    let last = lock_list(conn, account)?;
    let waiting =
        events::table.filter(events::account_id.eq(account).and(events::position.is_null()));
    let waiting = waiting.order((events::position, events::number)).limit(BATCH);
    let batch: Vec<Event> = waiting.select(Event::as_select()).load(conn)?;
    let (Some(first), Some(newest)) = (batch.first(), batch.last()) else { return Ok(batch) };
    // Positions need only rise, so the whole batch is shifted by one amount.
    let shift = last + 1 - first.number;
    let rows = events::table.filter(events::number.eq_any(batch.iter().map(|event| event.number)));
    diesel::update(rows)
        .set(events::position.eq((events::number + shift).nullable()))
        .execute(conn)?;
    let moved_on = accounts::last_event_position.eq(newest.number + shift);
    diesel::update(accounts::table.find(account)).set(moved_on).execute(conn)?;
    Ok(batch)
}

/// The published events after the one with this id. `None` if that event is not in the list.
pub fn published_after(
    conn: &mut Connection,
    account: AccountId,
    after: Option<EventId>,
    limit: i64,
) -> QueryResult<Option<Vec<Event>>> {
    let ours = events::table.filter(events::account_id.eq(account));
    let position = match after {
        Some(id) => {
            ours.filter(events::id.eq(id)).select(events::position).first(conn).optional()?
        }
        None => Some(Some(0_i64)),
    };
    let Some(position) = position.flatten() else { return Ok(None) };
    let later = ours.filter(events::position.gt(position)).order(events::position).limit(limit);
    later.select(Event::as_select()).load(conn).map(Some)
}

pub fn last_number(conn: &mut Connection) -> QueryResult<i64> {
    let last = events::table.select(events::number).order(events::number.desc()).first(conn);
    Ok(last.optional()?.unwrap_or(0))
}

/// Deletes a batch of expired events. The newest stays, or SQLite would use its number again.
pub fn prune(conn: &mut Connection, now: Moment) -> QueryResult<usize> {
    let oldest = events::table.filter(events::number.lt(last_number(conn)?)).order(events::number);
    let oldest: Vec<(i64, Moment)> =
        oldest.limit(200).select((events::number, events::created_at)).load(conn)?;
    let expired =
        oldest.into_iter().filter(|(_, at)| *at < now - RETENTION).map(|(number, _)| number);
    diesel::delete(events::table.filter(events::number.eq_any(expired))).execute(conn)
}
