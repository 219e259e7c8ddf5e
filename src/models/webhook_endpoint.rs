//! The addresses to which an account's events are delivered.

use diesel::prelude::*;

use crate::clock::Moment;
use crate::db::schema::{messages, webhook_endpoints as endpoints};
use crate::db::{AccountId, Backend, Connection, EndpointId};

#[derive(Queryable, Selectable, Insertable)]
#[diesel(table_name = endpoints, check_for_backend(Backend))]
pub struct WebhookEndpoint {
    pub id: EndpointId,
    pub account_id: AccountId,
    pub url: String,
    pub secret: String,
    /// It is sent the events whose number is higher than this.
    pub after_event: i64,
    pub created_at: Moment,
    /// When it answered 410, which asks for no more deliveries.
    pub disabled_at: Option<Moment>,
}

impl WebhookEndpoint {
    pub fn get(conn: &mut Connection, id: EndpointId) -> QueryResult<Option<Self>> {
        endpoints::table.find(id).select(Self::as_select()).first(conn).optional()
    }

    /// An account has only a few, oldest first.
    pub fn all_of(conn: &mut Connection, account: AccountId) -> QueryResult<Vec<Self>> {
        let all = endpoints::table.filter(endpoints::account_id.eq(account)).order(endpoints::id);
        all.select(Self::as_select()).load(conn)
    }

    pub fn insert(&self, conn: &mut Connection) -> QueryResult<()> {
        diesel::insert_into(endpoints::table).values(self).execute(conn).map(drop)
    }
}

/// Deletes it, with all that waits to be sent to it.
pub fn delete(conn: &mut Connection, id: EndpointId) -> QueryResult<()> {
    diesel::delete(messages::table.filter(messages::endpoint_id.eq(id))).execute(conn)?;
    diesel::delete(endpoints::table.find(id)).execute(conn).map(drop)
}

pub fn disable(conn: &mut Connection, id: EndpointId, now: Moment) -> QueryResult<()> {
    diesel::update(endpoints::table.find(id))
        .set(endpoints::disabled_at.eq(now))
        .execute(conn)
        .map(drop)
}

/// Holds back all of its deliveries until then.
pub fn keep_quiet(conn: &mut Connection, id: EndpointId, until: Moment) -> QueryResult<()> {
    let sooner = endpoints::quiet_until.is_null().or(endpoints::quiet_until.lt(until));
    let endpoint = endpoints::table.find(id).filter(sooner);
    diesel::update(endpoint).set(endpoints::quiet_until.eq(until)).execute(conn).map(drop)
}

/// The enabled endpoints that have something to be sent or that may soon have, with their accounts.
pub fn with_work(conn: &mut Connection, now: Moment) -> QueryResult<Vec<(EndpointId, AccountId)>> {
    use diesel::dsl::exists;

    use crate::db::schema::events;
    let unpublished = events::account_id.eq(endpoints::account_id).and(events::position.is_null());
    let waiting =
        messages::endpoint_id.eq(endpoints::id.nullable()).and(messages::given_up.eq(false));
    let due = messages::table.filter(waiting).filter(messages::send_at.le(now));
    let busy = endpoints::table
        .filter(endpoints::disabled_at.is_null())
        .filter(endpoints::quiet_until.is_null().or(endpoints::quiet_until.le(now)))
        .filter(exists(events::table.filter(unpublished)).or(exists(due)));
    busy.select((endpoints::id, endpoints::account_id)).load(conn)
}
