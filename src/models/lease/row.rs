//! The lease row.

use chrono::NaiveDate;
use diesel::prelude::*;

use crate::clock::Moment;
use crate::db::schema::{lease_tenants, leases};
use crate::db::{AccountId, Backend, Connection, LeaseId, UserId};
use crate::rules::calendar::Period;
use crate::rules::fees::{FeeBasis, LateFee};
use crate::rules::money::Currency;
use crate::rules::time_zone::TimeZone;

#[derive(Clone, PartialEq, Queryable, Selectable, Insertable, AsChangeset)]
#[diesel(table_name = leases, check_for_backend(Backend), treat_none_as_null = true)]
pub struct Lease {
    pub id: LeaseId,
    #[diesel(skip_update)]
    pub account_id: AccountId,
    /// Only `LockedLease::set_unit` saves it, so that a payment does not rewrite its index.
    #[diesel(skip_update)]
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
    /// The first day whose rent is not posted yet, and when billing next has work here.
    pub unbilled_from: NaiveDate,
    pub bill_at: Option<Moment>,
    pub created_at: Moment,
    /// When its periods are next judged for late fees.
    pub fees_at: Option<Moment>,
    /// A period whose grace ended before this moment is not judged again.
    pub fee_rule_since: Option<Moment>,
    pub fee_basis: FeeBasis,
    pub fee_minimum: Option<i64>,
    pub voided_at: Option<Moment>,
    /// The deposit that is charged and not given up, whether or not it is paid.
    pub deposit: i64,
    /// The last due date that the tenants were reminded of.
    pub reminded_of: Option<NaiveDate>,
}

impl Lease {
    pub fn get(conn: &mut Connection, id: LeaseId) -> QueryResult<Option<Self>> {
        leases::table.find(id).select(Self::as_select()).first(conn).optional()
    }

    pub fn insert(&self, conn: &mut Connection, tenants: &[UserId]) -> QueryResult<()> {
        diesel::insert_into(leases::table).values(self).execute(conn)?;
        insert_tenants(conn, self.id, tenants)
    }

    /// What is owed and not already on its way.
    pub fn payable(&self) -> i64 {
        (self.balance - self.pending).max(0)
    }

    pub fn date_at(&self, moment: Moment) -> NaiveDate {
        self.time_zone.date_at(moment)
    }

    /// The due date of the period that has `day` in it.
    pub fn due_date_of(&self, day: NaiveDate) -> NaiveDate {
        Period::containing(day, self.due_day).first_day.max(self.bill_from)
    }

    pub fn has_ended_by(&self, day: NaiveDate) -> bool {
        self.voided_at.is_some() || self.ends_on.is_some_and(|last_day| last_day < day)
    }

    pub fn late_fee(&self) -> Option<LateFee> {
        Some(LateFee {
            grace_days: self.grace_days?,
            flat: self.fee_flat,
            basis_points: self.fee_basis_points,
            cap: self.fee_cap,
            basis: self.fee_basis_points.map(|_| self.fee_basis),
            minimum: self.fee_minimum,
        })
    }

    pub fn set_late_fee(&mut self, fee: Option<LateFee>) {
        self.grace_days = fee.map(|fee| fee.grace_days);
        self.fee_flat = fee.and_then(|fee| fee.flat);
        self.fee_basis_points = fee.and_then(|fee| fee.basis_points);
        self.fee_cap = fee.and_then(|fee| fee.cap);
        self.fee_basis = fee.and_then(|fee| fee.basis).unwrap_or(FeeBasis::Rent);
        self.fee_minimum = fee.and_then(|fee| fee.minimum);
    }

    /// Has its periods judged for late fees by `moment`, if it has a fee.
    pub fn judge_fees_by(&mut self, moment: Moment) {
        if self.grace_days.is_some() {
            self.fees_at = Some(self.fees_at.map_or(moment, |planned| planned.min(moment)));
        }
    }
}

pub(super) fn insert_tenants(
    conn: &mut Connection,
    id: LeaseId,
    tenants: &[UserId],
) -> QueryResult<()> {
    for (position, tenant) in (0..).zip(tenants) {
        let row = (
            lease_tenants::lease_id.eq(id),
            lease_tenants::tenant_id.eq(tenant),
            lease_tenants::position.eq(position),
        );
        diesel::insert_into(lease_tenants::table).values(row).execute(conn)?;
    }
    Ok(())
}
