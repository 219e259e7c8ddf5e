//! A lease as the API shows it.

use chrono::NaiveDate;
use diesel::prelude::*;
use serde::Serialize;
use utoipa::ToSchema;

use super::{Lease, TimeZone};
use crate::billing::{LateFee, RentChange, Rents};
use crate::clock::Moment;
use crate::db::schema::lease_tenants;
use crate::db::{Connection, LeaseId, UserId};
use crate::money::Currency;

#[derive(Serialize, ToSchema)]
#[schema(as = Lease)]
pub struct LeaseView {
    id: LeaseId,
    unit: String,
    tenant_ids: Vec<UserId>,
    /// The rent in force today.
    rent: i64,
    rent_changes: Vec<RentChange>,
    currency: Currency,
    due_day: i32,
    time_zone: TimeZone,
    starts_on: NaiveDate,
    ends_on: Option<NaiveDate>,
    bill_from: NaiveDate,
    late_fee: Option<LateFee>,
    /// What the tenants owe. Below zero, they are in credit.
    balance: i64,
    /// Payments that are on their way.
    pending: i64,
    /// The balance less what is pending, and at least 0.
    payable: i64,
    created_at: Moment,
}

impl LeaseView {
    pub fn load(conn: &mut Connection, lease: Lease, now: Moment) -> QueryResult<Self> {
        let tenants = lease_tenants::table.filter(lease_tenants::lease_id.eq(lease.id));
        let tenants = tenants.order(lease_tenants::position).select(lease_tenants::tenant_id);
        let rents = Rents::load(conn, &lease)?;
        Ok(Self {
            id: lease.id,
            tenant_ids: tenants.load(conn)?,
            rent: rents.on(lease.today(now)),
            rent_changes: rents.changes,
            currency: lease.currency,
            due_day: lease.due_day,
            time_zone: lease.time_zone,
            starts_on: lease.starts_on,
            ends_on: lease.ends_on,
            bill_from: lease.bill_from,
            late_fee: LateFee::of(&lease),
            balance: lease.balance,
            pending: lease.pending,
            payable: lease.payable(),
            created_at: lease.created_at,
            unit: lease.unit,
        })
    }
}
