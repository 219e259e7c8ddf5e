//! The lease row.

use chrono::NaiveDate;
use diesel::dsl::{Eq, Filter, Select, exists};
use diesel::prelude::*;

use super::TimeZone;
use crate::accounts::{Role, User};
use crate::clock::Moment;
use crate::db::schema::{lease_tenants, leases};
use crate::db::{AccountId, Connection, LeaseId, UserId, update};
use crate::http::Problem;
use crate::money::Currency;

#[derive(Clone, PartialEq, Queryable, Insertable)]
#[diesel(table_name = leases)]
pub struct Lease {
    pub id: LeaseId,
    pub account_id: AccountId,
    pub unit: String,
    /// The rent before any dated change.
    pub rent: i64,
    pub currency: Currency,
    pub due_day: i32,
    pub time_zone: TimeZone,
    pub starts_on: NaiveDate,
    pub ends_on: Option<NaiveDate>,
    pub bill_from: NaiveDate,
    pub grace_days: Option<i32>,
    pub fee_flat: Option<i64>,
    pub fee_basis_points: Option<i32>,
    pub fee_cap: Option<i64>,
    /// The sum of the entries.
    pub balance: i64,
    /// The sum of the payments that are pending or processing.
    pub pending: i64,
    pub entry_count: i64,
    pub unbilled_from: NaiveDate,
    pub bill_at: Option<Moment>,
    pub created_at: Moment,
}

impl Lease {
    /// A lease that the user may see. Any other is a 404.
    pub fn find(conn: &mut Connection, user: &User, id: LeaseId) -> Result<Self, Problem> {
        check_access(conn, user, id)?;
        Ok(leases::table.find(id).first(conn)?)
    }

    /// What is owed and not already on its way.
    pub fn payable(&self) -> i64 {
        (self.balance - self.pending).max(0)
    }

    pub fn today(&self, now: Moment) -> NaiveDate {
        self.time_zone.date_at(now)
    }

    pub fn has_ended_by(&self, day: NaiveDate) -> bool {
        self.ends_on.is_some_and(|last_day| last_day < day)
    }
}

/// A manager sees their account's leases, and a tenant their own.
pub fn can_access(conn: &mut Connection, user: &User, id: LeaseId) -> QueryResult<bool> {
    match user.role {
        Role::Manager => {
            let lease = leases::table.find(id).filter(leases::account_id.eq(user.account_id));
            diesel::select(exists(lease)).get_result(conn)
        }
        Role::Tenant => {
            diesel::select(exists(lease_tenants::table.find((user.id, id)))).get_result(conn)
        }
    }
}

/// Someone else's lease is a 404, the same as one that does not exist.
pub fn check_access(conn: &mut Connection, user: &User, id: LeaseId) -> Result<(), Problem> {
    if can_access(conn, user, id)? { Ok(()) } else { Err(Problem::not_found("lease")) }
}

type IdsOfTenant = Select<
    Filter<lease_tenants::table, Eq<lease_tenants::tenant_id, UserId>>,
    lease_tenants::lease_id,
>;

/// A subquery for lists.
pub fn ids_of_tenant(tenant: UserId) -> IdsOfTenant {
    lease_tenants::table.filter(lease_tenants::tenant_id.eq(tenant)).select(lease_tenants::lease_id)
}

/// Locks a lease until the transaction ends, runs `work`, and saves what it changed.
///
/// Everything that changes a lease's money comes through here, so it happens one at a time.
/// The lease's payments and refunds are read and written only under this lock, which gives
/// every transaction the same order: key, lease, payment, refund.
pub fn locked<T>(
    conn: &mut Connection,
    id: LeaseId,
    work: impl FnOnce(&mut Connection, &mut Lease) -> Result<T, Problem>,
) -> Result<T, Problem> {
    // An update that changes nothing is a row lock on both backends.
    let lock = update(leases::table, leases::id.eq(id), leases::balance.eq(leases::balance));
    let before: Lease = lock.returning_row().get_result(conn)?;
    let mut lease = before.clone();
    let result = work(conn, &mut lease)?;
    if lease != before {
        let changes = (
            leases::balance.eq(lease.balance),
            leases::pending.eq(lease.pending),
            leases::entry_count.eq(lease.entry_count),
            leases::ends_on.eq(lease.ends_on),
            leases::unbilled_from.eq(lease.unbilled_from),
            leases::bill_at.eq(lease.bill_at),
        );
        update(leases::table, leases::id.eq(id), changes).execute(conn)?;
    }
    Ok(result)
}
