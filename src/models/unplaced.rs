//! Debits and refunds at the gateway that the sweep could not book.

use diesel::dsl::exists;
use diesel::prelude::*;
use serde::Serialize;
use uuid::Uuid;

use super::due::{Batch, Due, load_due};
use crate::clock::Moment;
use crate::db::schema::unplaced;
use crate::db::{Backend, Connection, LeaseId, TransferId, insert_if_absent, text_enum};

text_enum! {
    Reason {
        /// Its lease is not in the database.
        LeaseUnknown = "lease_unknown",
        /// Its payer is not in the database, or it does not say who paid.
        PayerUnknown = "payer_unknown",
        /// Someone may have corrected for it by hand, when no sweep would have booked it.
        BeforeUpgrade = "before_upgrade",
        /// The row with its id is for other money.
        Mismatch = "mismatch",
        /// It is a failure, a refund or a return of a debit that was dealt with by hand.
        ChangedSinceSettled = "changed_since_settled",
        /// Booking it failed, and is tried again from time to time. The log has the cause.
        Failed = "failed",
    }
}

impl Reason {
    /// The lease may be entered again under another id, and would then owe this money again.
    pub const OF_LOST_RECORDS: [Self; 2] = [Self::LeaseUnknown, Self::PayerUnknown];
}

#[derive(Clone, Queryable, Selectable, Insertable, AsChangeset, Serialize)]
#[diesel(table_name = unplaced, check_for_backend(Backend), treat_none_as_default_value = false)]
pub struct Unplaced {
    pub id: String,
    pub gateway_intent: String,
    /// The payment or refund that it says it is.
    pub transfer_id: Option<TransferId>,
    pub lease_id: Option<LeaseId>,
    pub amount: Option<i64>,
    pub currency: Option<String>,
    pub reason: Reason,
    pub created_at: Moment,
    #[serde(skip)]
    pub settled_at: Option<Moment>,
}

impl Unplaced {
    pub fn get(conn: &mut Connection, id: &str) -> QueryResult<Option<Self>> {
        unplaced::table.find(id).select(Self::as_select()).first(conn).optional()
    }

    /// The object that carries this id of ours, settled or not.
    pub fn carrying(conn: &mut Connection, id: Uuid) -> QueryResult<Option<Self>> {
        let rows = unplaced::table.filter(unplaced::transfer_id.eq(TransferId(id)));
        rows.select(Self::as_select()).first(conn).optional()
    }

    /// Lists it for the operator. It replaces an earlier entry only if that was for a failure.
    pub fn list(&self, conn: &mut Connection) -> QueryResult<()> {
        if insert_if_absent!(&mut *conn, unplaced::table, self)? {
            let (id, reason) = (&self.id, self.reason.as_str());
            tracing::error!(
                id,
                reason,
                "money moved that is not booked. See `rentonce unplaced list`"
            );
            return Ok(());
        }
        let failed = unplaced::table.find(&self.id).filter(unplaced::reason.eq(Reason::Failed));
        diesel::update(failed).set(self).execute(conn).map(drop)
    }
}

/// Whether an object that carries this id of ours is listed. Then its money has moved, though no
/// row shows that, and it must not be sent again.
pub fn has_moved(conn: &mut Connection, id: impl Into<Uuid>) -> QueryResult<bool> {
    Ok(Unplaced::carrying(conn, id.into())?.is_some())
}

/// Those whose booking failed, to be tried again.
pub fn failed(conn: &mut Connection, batch: Batch<String>) -> QueryResult<Vec<Due<String>>> {
    let failed = unplaced::settled_at.is_null().and(unplaced::reason.eq(Reason::Failed));
    load_due!(conn, batch, unplaced::table.filter(failed), unplaced::created_at, unplaced::id)
}

/// A page of those that the operator has not settled, in the order of their ids.
pub fn open_after(conn: &mut Connection, id: &str) -> QueryResult<Vec<Unplaced>> {
    let open = unplaced::table.filter(unplaced::settled_at.is_null().and(unplaced::id.gt(id)));
    open.order(unplaced::id).limit(500).select(Unplaced::as_select()).load(conn)
}

pub fn any(conn: &mut Connection) -> QueryResult<bool> {
    diesel::select(exists(unplaced::table.select(unplaced::id))).get_result(conn)
}

pub fn any_of_lost_records(conn: &mut Connection) -> QueryResult<bool> {
    let open = unplaced::settled_at.is_null().and(unplaced::reason.eq_any(Reason::OF_LOST_RECORDS));
    diesel::select(exists(unplaced::table.filter(open).select(unplaced::id))).get_result(conn)
}

/// Takes an object off the list, because it is booked or has moved no money after all.
pub fn remove(conn: &mut Connection, id: &str) -> QueryResult<()> {
    diesel::delete(unplaced::table.find(id)).execute(conn).map(drop)
}

/// Leaves an object to the job that books again what has failed, if it is listed.
pub fn try_again(conn: &mut Connection, id: &str) -> QueryResult<()> {
    let open = unplaced::table.find(id).filter(unplaced::settled_at.is_null());
    diesel::update(open).set(unplaced::reason.eq(Reason::Failed)).execute(conn).map(drop)
}

pub fn mark_settled(conn: &mut Connection, id: &str, now: Moment) -> QueryResult<()> {
    let open = unplaced::table.find(id).filter(unplaced::settled_at.is_null());
    diesel::update(open).set(unplaced::settled_at.eq(now)).execute(conn).map(drop)
}

/// A subquery: the leases that have a debit which is not booked, and so may owe less than we think.
#[diesel::dsl::auto_type(no_type_alias)]
pub fn leases_on_hold() -> _ {
    unplaced::table
        .filter(unplaced::settled_at.is_null())
        .filter(unplaced::lease_id.is_not_null())
        .filter(unplaced::id.eq(unplaced::gateway_intent))
        .select(unplaced::lease_id)
}
