//! The reports that have a row for each lease: the rent roll and ageing.

use chrono::NaiveDate;
use diesel::prelude::*;
use serde::{Deserialize, Serialize};
use utoipa::openapi::path::{Parameter, ParameterIn};
use utoipa::{IntoParams, ToSchema};

use super::csv::{Cell, Row};
use super::export::{self, Export};
use super::listing::page_by_age;
use crate::clock::Moment;
use crate::db::schema::leases;
use crate::db::{Connection, LeaseId, UserId};
use crate::http::{Access::Manager, Endpoint, Page, Paging, Problem};
use crate::models::lease::{self, Lease};
use crate::models::standing::{OpenItem, Standing, deposit_held};
use crate::models::user::User;
use crate::rules::money::Currency;

pub fn endpoints() -> Vec<Endpoint> {
    let rent_roll = "The rent roll: each lease's tenants, rent, balance and deposit";
    let ageing = "Ageing: each lease's balance, by the days since it fell due";
    let mut all = export::endpoints::<Report<RentRollRow>>(Manager, rent_roll);
    all.extend(export::endpoints::<Report<AgeingRow>>(Manager, ageing));
    all
}

trait LeaseRow: Row + Serialize + ToSchema + Send + Sized + 'static {
    const PATHS: [&'static str; 2];

    fn load(conn: &mut Connection, lease: Lease, today: NaiveDate) -> QueryResult<Self>;
}

/// The query of the report whose rows are `R`.
#[derive(Deserialize)]
#[serde(transparent, bound = "")]
struct Report<R> {
    paging: Paging,
    #[serde(skip)]
    rows: std::marker::PhantomData<R>,
}

impl<R> IntoParams for Report<R> {
    fn into_params(place: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
        Paging::into_params(place)
    }
}

impl<R: LeaseRow> Export for Report<R> {
    type Row = R;
    const PATHS: [&'static str; 2] = R::PATHS;

    fn page(&self, conn: &mut Connection, caller: &User, now: Moment) -> Result<Page<R>, Problem> {
        let paging = &self.paging;
        // A void lease is left out, unless money has reached it since.
        let rows = leases::table
            .filter(leases::account_id.eq(caller.account_id))
            .filter(leases::voided_at.is_null().or(leases::balance.ne(0)))
            .into_boxed();
        let rows = page_by_age!(conn, &caller, rows, leases, paging.cursor.map(LeaseId), paging);
        let rows = rows.select(Lease::as_select()).load(conn)?;
        Ok(paging.limit.page(rows, |lease| lease.id).try_map(|lease| {
            let today = lease.date_at(now);
            R::load(conn, lease, today)
        })?)
    }
}

#[derive(Serialize, ToSchema)]
struct RentRollRow {
    lease_id: LeaseId,
    unit: String,
    tenant_ids: Vec<UserId>,
    tenant_names: Vec<String>,
    starts_on: NaiveDate,
    ends_on: Option<NaiveDate>,
    /// The rent in force today. It is 0 before the lease starts and after it ends.
    rent: i64,
    balance: i64,
    pending: i64,
    /// The deposit that has been paid, and has not been applied or paid back.
    deposit_held: i64,
    currency: Currency,
}

impl LeaseRow for RentRollRow {
    const PATHS: [&'static str; 2] = ["/api/reports/rent-roll", "/api/reports/rent-roll.csv"];

    fn load(conn: &mut Connection, lease: Lease, today: NaiveDate) -> QueryResult<Self> {
        let tenants = lease::tenants(conn, lease.id)?.into_iter();
        let (tenant_ids, tenant_names) = tenants.map(|tenant| (tenant.id, tenant.name)).unzip();
        let is_in_force = lease.starts_on <= today && !lease.has_ended_by(today);
        Ok(Self {
            lease_id: lease.id,
            tenant_ids,
            tenant_names,
            starts_on: lease.starts_on,
            ends_on: lease.ends_on,
            rent: if is_in_force { lease::rents((conn, &lease))?.on(today) } else { 0 },
            balance: lease.balance,
            pending: lease.pending,
            deposit_held: deposit_held(conn, &lease)?,
            currency: lease.currency,
            unit: lease.unit,
        })
    }
}

impl Row for RentRollRow {
    const COLUMNS: &[&str] = &[
        "lease_id",
        "unit",
        "tenant_names",
        "starts_on",
        "ends_on",
        "rent",
        "balance",
        "pending",
        "deposit_held",
        "currency",
    ];

    fn cells(&self) -> Vec<Cell> {
        let mut cells = vec![
            Cell::text(self.lease_id),
            Cell::text(&self.unit),
            Cell::text(self.tenant_names.join(" & ")),
            Cell::text(self.starts_on),
            Cell::optional(self.ends_on),
        ];
        let amounts = [self.rent, self.balance, self.pending, self.deposit_held];
        cells.extend(amounts.map(|amount| Cell::money(self.currency, amount)));
        cells.push(Cell::text(self.currency.as_str()));
        cells
    }
}

/// The four ages and `unapplied` add up to `balance`.
#[derive(Serialize, ToSchema)]
struct AgeingRow {
    lease_id: LeaseId,
    unit: String,
    days_0_30: i64,
    days_31_60: i64,
    days_61_90: i64,
    days_over_90: i64,
    /// Money that has paid nothing yet, as zero or a negative amount.
    unapplied: i64,
    balance: i64,
    currency: Currency,
}

impl LeaseRow for AgeingRow {
    const PATHS: [&'static str; 2] = ["/api/reports/ageing", "/api/reports/ageing.csv"];

    fn load(conn: &mut Connection, lease: Lease, today: NaiveDate) -> QueryResult<Self> {
        let Standing { items, unapplied } = Standing::load(conn, &lease)?;
        let mut row = Self {
            lease_id: lease.id,
            unit: lease.unit,
            days_0_30: 0,
            days_31_60: 0,
            days_61_90: 0,
            days_over_90: 0,
            unapplied: -unapplied,
            balance: lease.balance,
            currency: lease.currency,
        };
        for OpenItem { entry, open } in items {
            match (today - entry.effective_on).num_days() {
                ..=30 => row.days_0_30 += open,
                31..=60 => row.days_31_60 += open,
                61..=90 => row.days_61_90 += open,
                _ => row.days_over_90 += open,
            }
        }
        Ok(row)
    }
}

impl Row for AgeingRow {
    const COLUMNS: &[&str] = &[
        "lease_id",
        "unit",
        "days_0_30",
        "days_31_60",
        "days_61_90",
        "days_over_90",
        "unapplied",
        "balance",
        "currency",
    ];

    fn cells(&self) -> Vec<Cell> {
        let mut cells = vec![Cell::text(self.lease_id), Cell::text(&self.unit)];
        let ages = [self.days_0_30, self.days_31_60, self.days_61_90, self.days_over_90];
        let amounts = ages.into_iter().chain([self.unapplied, self.balance]);
        cells.extend(amounts.map(|amount| Cell::money(self.currency, amount)));
        cells.push(Cell::text(self.currency.as_str()));
        cells
    }
}
