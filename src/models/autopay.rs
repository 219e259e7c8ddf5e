//! The autopay row: one for each tenant who has turned it on for a lease.

use chrono::NaiveDate;
use diesel::dsl::not;
use diesel::prelude::*;

use super::due::{Batch, Due, load_due};
use super::lease::LockedLease;
use super::unplaced;
use crate::clock::Moment;
use crate::db::schema::autopays;
use crate::db::{Backend, Connection, LeaseId, UserId};

#[derive(Clone, Queryable, Selectable, Insertable)]
#[diesel(table_name = autopays, check_for_backend(Backend))]
pub struct Autopay {
    pub lease_id: LeaseId,
    pub tenant_id: UserId,
    pub payment_method: String,
    pub max_amount: i64,
    /// The due date that it pays next, and when it next runs.
    pub next_on: NaiveDate,
    pub run_at: Moment,
    /// The tenant's part of a period.
    pub share: Option<i64>,
    /// A due date before `next_on`. The next run starts there, as more may have become unpaid.
    pub revisit_from: Option<NaiveDate>,
    /// The first due date that it answers for.
    pub first_on: NaiveDate,
}

/// The `run_at` of an autopay whose lease has ended: the start of the year 9000. The row is kept,
/// because the lease may yet be renewed.
pub fn paused() -> Moment {
    Moment::from_unix(221_845_392_000)
}

impl Autopay {
    pub fn is_paused(&self) -> bool {
        self.run_at == paused()
    }

    pub fn all_of(conn: &mut Connection, lease: LeaseId) -> QueryResult<Vec<Self>> {
        let all = autopays::table.filter(autopays::lease_id.eq(lease)).order(autopays::tenant_id);
        all.select(Self::as_select()).load(conn)
    }

    pub fn get(conn: &mut Connection, lease: LeaseId, tenant: UserId) -> QueryResult<Option<Self>> {
        autopays::table.find((lease, tenant)).select(Self::as_select()).first(conn).optional()
    }

    /// The lease's autopay that has been due the longest.
    pub fn next_due(lease: &mut LockedLease<'_>) -> QueryResult<Option<Self>> {
        let due = autopays::lease_id.eq(lease.id).and(autopays::run_at.le(lease.now));
        let due = autopays::table.filter(due).order((autopays::run_at, autopays::tenant_id));
        due.select(Self::as_select()).first(lease.conn).optional()
    }

    /// Saves it, in place of the tenant's earlier one.
    pub fn put(&self, lease: &mut LockedLease<'_>) -> QueryResult<()> {
        delete(lease, self.tenant_id)?;
        diesel::insert_into(autopays::table).values(self).execute(lease.conn).map(drop)
    }
}

/// Has the lease's autopays look again at the period that has `day` in it, and at any later one.
pub fn revisit(lease: &mut LockedLease<'_>, day: NaiveDate) -> QueryResult<()> {
    let due_on = lease.due_date_of(day);
    for it in Autopay::all_of(lease.conn, lease.id)? {
        if due_on < it.next_on && !it.is_paused() {
            let revisit_from = Some(it.revisit_from.map_or(due_on, |from| from.min(due_on)));
            Autopay { revisit_from, run_at: it.run_at.min(lease.now), ..it }.put(lease)?;
        }
    }
    Ok(())
}

pub fn delete(lease: &mut LockedLease<'_>, tenant: UserId) -> QueryResult<()> {
    diesel::delete(autopays::table.find((lease.id, tenant))).execute(lease.conn).map(drop)
}

/// The leases with an autopay to run. One with an unplaced debit waits: its rent may be paid.
pub fn due(conn: &mut Connection, batch: Batch<LeaseId>) -> QueryResult<Vec<Due<LeaseId>>> {
    let on_hold = autopays::lease_id.nullable().eq_any(unplaced::leases_on_hold());
    let ready = autopays::table.filter(not(on_hold));
    let mut due: Vec<_> = load_due!(conn, batch, ready, autopays::run_at, autopays::lease_id)?;
    due.dedup();
    Ok(due)
}

/// The lease and the tenant of each autopay that uses this payment method.
pub fn using(conn: &mut Connection, method: &str) -> QueryResult<Vec<(LeaseId, UserId)>> {
    let using = autopays::table.filter(autopays::payment_method.eq(method));
    using.select((autopays::lease_id, autopays::tenant_id)).load(conn)
}
