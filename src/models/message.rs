//! The outbox, which holds texts and webhooks. A row is deleted when its receiver has taken it.

use std::time::Duration;

use diesel::prelude::*;

use super::due::{Batch, Due, load_due};
use crate::clock::{DAY, Moment};
use crate::db::schema::{messages, users};
use crate::db::sql_types::{Integer, Text, Timestamp, Uuid};
use crate::db::{AccountId, Backend, Connection, EndpointId, EventId, MessageId, UserId};
use crate::db::{insert_if_absent, on_backend};

/// After this a text is stale news, and a failed webhook has been on view for long enough.
const SHELF_LIFE: Duration = DAY.saturating_mul(7);

#[derive(Queryable, Selectable, Insertable, AsChangeset)]
#[diesel(table_name = messages, check_for_backend(Backend))]
#[diesel(treat_none_as_default_value = false, treat_none_as_null = true)]
pub struct Message {
    pub id: MessageId,
    pub account_id: AccountId,
    /// Empty on a webhook.
    pub phone: String,
    pub body: String,
    pub send_at: Moment,
    pub tries: i32,
    pub created_at: Moment,
    /// Only a webhook has these two.
    pub endpoint_id: Option<EndpointId>,
    pub event_id: Option<EventId>,
    pub last_error: Option<String>,
    pub given_up: bool,
}

impl Message {
    pub fn new(id: MessageId, account_id: AccountId, body: String, now: Moment) -> Self {
        Self {
            id,
            account_id,
            phone: String::new(),
            body,
            send_at: now,
            tries: 0,
            created_at: now,
            endpoint_id: None,
            event_id: None,
            last_error: None,
            given_up: false,
        }
    }

    pub fn queue(&self, conn: &mut Connection) -> QueryResult<()> {
        insert_if_absent!(conn, messages::table, self).map(drop)
    }

    /// Queues it as a text to this user's phone, if they have one.
    pub fn queue_for(&self, conn: &mut Connection, user: UserId) -> QueryResult<()> {
        let row = (
            self.id.into_sql::<Uuid>(),
            users::account_id,
            users::phone.assume_not_null(),
            self.body.as_str().into_sql::<Text>(),
            self.send_at.into_sql::<Timestamp>(),
            self.tries.into_sql::<Integer>(),
            self.created_at.into_sql::<Timestamp>(),
        );
        let row =
            users::table.filter(users::id.eq(user).and(users::phone.is_not_null())).select(row);
        let columns = (
            messages::id,
            messages::account_id,
            messages::phone,
            messages::body,
            messages::send_at,
            messages::tries,
            messages::created_at,
        );
        let insert = diesel::insert_into(messages::table).values(row).into_columns(columns);
        on_backend!(conn, |conn| insert.on_conflict_do_nothing().execute(conn)).map(drop)
    }

    /// Takes a due message for one try. Until `busy_until` others leave it alone, and with
    /// `at_most_once` they do so for good, unless the try is known not to have reached anyone.
    pub fn take(
        conn: &mut Connection,
        id: MessageId,
        (now, busy_until): (Moment, Moment),
        at_most_once: bool,
    ) -> QueryResult<Option<Self>> {
        let due = messages::send_at.le(now).and(messages::given_up.eq(false));
        let taken = (
            messages::send_at.eq(busy_until),
            messages::tries.eq(messages::tries + 1),
            messages::given_up.eq(at_most_once),
        );
        diesel::update(messages::table.find(id).filter(due)).set(taken).get_result(conn).optional()
    }

    pub fn save(&self, conn: &mut Connection) -> QueryResult<()> {
        diesel::update(messages::table.find(self.id)).set(self).execute(conn).map(drop)
    }

    /// An endpoint's deliveries whose last try failed, in the order of their ids or its reverse.
    pub fn failures(
        conn: &mut Connection,
        endpoint: EndpointId,
        (after, newest_first): (Option<MessageId>, bool),
        limit: i64,
    ) -> QueryResult<Vec<Self>> {
        let failed = messages::endpoint_id.eq(endpoint).and(messages::last_error.is_not_null());
        let page =
            messages::table.filter(failed).select(Self::as_select()).limit(limit).into_boxed();
        match (after, newest_first) {
            (None, false) => page.order(messages::id),
            (None, true) => page.order(messages::id.desc()),
            (Some(after), false) => page.filter(messages::id.gt(after)).order(messages::id),
            (Some(after), true) => page.filter(messages::id.lt(after)).order(messages::id.desc()),
        }
        .load(conn)
    }
}

pub fn delete(conn: &mut Connection, id: MessageId) -> QueryResult<()> {
    diesel::delete(messages::table.find(id)).execute(conn).map(drop)
}

/// The due webhooks of one endpoint or, with none, the due texts.
pub fn due(
    conn: &mut Connection,
    endpoint: Option<EndpointId>,
    batch: Batch<MessageId>,
) -> QueryResult<Vec<Due<MessageId>>> {
    let waiting = messages::table.filter(messages::given_up.eq(false));
    let (at, id) = (messages::send_at, messages::id);
    if let Some(endpoint) = endpoint {
        return load_due!(conn, batch, waiting.filter(messages::endpoint_id.eq(endpoint)), at, id);
    }
    load_due!(conn, batch, waiting.filter(messages::endpoint_id.is_null()), at, id)
}

pub fn prune(conn: &mut Connection, now: Moment) -> QueryResult<usize> {
    diesel::delete(messages::table.filter(messages::created_at.lt(now - SHELF_LIFE))).execute(conn)
}
