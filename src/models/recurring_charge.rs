//! A charge that is posted with each period's rent, such as for parking.

use chrono::NaiveDate;
use diesel::prelude::*;

use super::lease::{Lease, LockedLease};
use crate::clock::Moment;
use crate::db::schema::recurring_charges;
use crate::db::{Backend, Connection, LeaseId, RecurringChargeId};
use crate::rules::calendar::{RentChange, Rents};

#[derive(Queryable, Selectable, Insertable)]
#[diesel(table_name = recurring_charges, check_for_backend(Backend))]
pub struct RecurringCharge {
    pub id: RecurringChargeId,
    pub lease_id: LeaseId,
    /// For a whole period.
    pub amount: i64,
    pub description: String,
    pub category: Option<String>,
    pub starts_on: NaiveDate,
    pub ends_on: Option<NaiveDate>,
    pub created_at: Moment,
}

impl RecurringCharge {
    pub fn all_of(conn: &mut Connection, lease: LeaseId) -> QueryResult<Vec<Self>> {
        let all = recurring_charges::table.filter(recurring_charges::lease_id.eq(lease));
        let all = all.order((recurring_charges::created_at, recurring_charges::id));
        all.select(Self::as_select()).load(conn)
    }

    /// Saves it, in place of any earlier version.
    pub fn put(&self, lease: &mut LockedLease<'_>) -> QueryResult<()> {
        diesel::delete(recurring_charges::table.find(self.id)).execute(lease.conn)?;
        diesel::insert_into(recurring_charges::table).values(self).execute(lease.conn).map(drop)
    }

    /// What it comes to in the period that is due on `due_on`. It is prorated as rent is.
    pub fn amount_due(&self, lease: &Lease, due_on: NaiveDate) -> i64 {
        let start = RentChange { effective_on: self.starts_on, rent: self.amount };
        let last_day = [self.ends_on, lease.ends_on].into_iter().flatten().min();
        Rents { initial: 0, changes: vec![start] }.from(due_on, lease.due_day, last_day)
    }
}
