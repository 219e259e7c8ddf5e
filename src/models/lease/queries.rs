//! Reading about leases: their tenants and rents, who may see them, and which have work due.

use std::collections::HashMap;

use diesel::dsl::{Eq, Filter, Select, exists, not};
use diesel::prelude::*;

use super::row::Lease;
use crate::clock::Moment;
use crate::db::schema::{autopays, lease_tenants, leases, payments, rent_changes, users};
use crate::db::{Connection, LeaseId, UserId};
use crate::gateway::NOT_THE_PAYERS_FAULT;
use crate::models::due::{Batch, Due, load_due};
use crate::models::pause;
use crate::models::unplaced;
use crate::models::user::{Role, User};
use crate::rules::calendar::Rents;
use crate::rules::fees::Span;
use crate::rules::money::Currency;

pub fn rents((conn, lease): (&mut Connection, &Lease)) -> QueryResult<Rents> {
    let changes = rent_changes::table
        .filter(rent_changes::lease_id.eq(lease.id))
        .order(rent_changes::effective_on)
        .select((rent_changes::effective_on, rent_changes::rent));
    Ok(Rents { initial: lease.rent, changes: changes.load(conn)? })
}

/// The days on which we kept a tenant waiting, in order: the books were paused, or a payment was
/// waiting for a gateway that never took it.
pub fn days_of_our_delay((conn, lease): (&mut Connection, &Lease)) -> QueryResult<Vec<Span>> {
    let ours = payments::lease_id.eq(lease.id).and(payments::decline_code.eq(NOT_THE_PAYERS_FAULT));
    let mut times: Vec<(Moment, Option<Moment>)> = payments::table
        .filter(ours)
        .select((payments::created_at, payments::settled_at))
        .load(conn)?;
    times.extend(pause::all(conn)?.into_iter().map(|it| (it.since, it.until)));
    times.sort();
    let days = |(since, until): (_, Option<_>)| {
        lease.date_at(since)..=lease.date_at(until.unwrap_or(since))
    };
    Ok(times.into_iter().map(days).collect())
}

pub fn units_and_currencies(
    conn: &mut Connection,
    ids: impl Iterator<Item = LeaseId>,
) -> QueryResult<HashMap<LeaseId, (String, Currency)>> {
    let rows = leases::table.filter(leases::id.eq_any(ids));
    Ok(rows
        .select((leases::id, (leases::unit, leases::currency)))
        .load(conn)?
        .into_iter()
        .collect())
}

pub fn tenant_ids(conn: &mut Connection, id: LeaseId) -> QueryResult<Vec<UserId>> {
    let tenants = lease_tenants::table.filter(lease_tenants::lease_id.eq(id));
    tenants.order(lease_tenants::position).select(lease_tenants::tenant_id).load(conn)
}

pub fn tenants(conn: &mut Connection, id: LeaseId) -> QueryResult<Vec<User>> {
    let tenants = lease_tenants::table.filter(lease_tenants::lease_id.eq(id));
    let tenants = tenants.inner_join(users::table).order(lease_tenants::position);
    tenants.select(User::as_select()).load(conn)
}

/// A manager sees their account's leases, and an active tenant their own.
pub fn can_access(conn: &mut Connection, user: &User, id: LeaseId) -> QueryResult<bool> {
    match user.role {
        Role::Manager => {
            let lease = leases::table.find(id).filter(leases::account_id.eq(user.account_id));
            diesel::select(exists(lease)).get_result(conn)
        }
        Role::Tenant => {
            let tenancy = lease_tenants::table.find((user.id, id)).inner_join(users::table);
            diesel::select(exists(tenancy.filter(users::active))).get_result(conn)
        }
    }
}

type IdsOfTenant = Select<
    Filter<lease_tenants::table, Eq<lease_tenants::tenant_id, UserId>>,
    lease_tenants::lease_id,
>;

/// A subquery for lists.
pub fn ids_of_tenant(tenant: UserId) -> IdsOfTenant {
    lease_tenants::table.filter(lease_tenants::tenant_id.eq(tenant)).select(lease_tenants::lease_id)
}

pub fn ids_of(conn: &mut Connection, tenant: UserId) -> QueryResult<Vec<LeaseId>> {
    ids_of_tenant(tenant).load(conn)
}

pub fn due_for_rent(
    conn: &mut Connection,
    batch: Batch<LeaseId>,
) -> QueryResult<Vec<Due<LeaseId>>> {
    load_due!(conn, batch, leases::table, leases::bill_at, leases::id)
}

/// A lease waits while its autopay is overdue or a debit of it is unplaced: the rent may be paid.
pub fn due_for_fees(
    conn: &mut Connection,
    batch: Batch<LeaseId>,
) -> QueryResult<Vec<Due<LeaseId>>> {
    let its_autopay = autopays::table.filter(autopays::lease_id.eq(leases::id));
    let ready = leases::table
        .filter(not(exists(its_autopay.filter(autopays::run_at.le(batch.now)))))
        .filter(not(leases::id.nullable().eq_any(unplaced::leases_on_hold())));
    load_due!(conn, batch, ready, leases::fees_at, leases::id)
}

/// Exempts every period whose grace has ended from the late fee, when the rule itself changes.
pub fn restart_fee_rules(conn: &mut Connection, now: Moment) -> QueryResult<()> {
    let with_fee = leases::table.filter(leases::grace_days.is_not_null());
    diesel::update(with_fee).set(leases::fee_rule_since.eq(now)).execute(conn).map(drop)
}

/// The currency that a tenant will pay in. A lease that runs on comes first, then one that owes, and
/// then the newest.
pub fn currency_to_pay(
    conn: &mut Connection,
    tenant: UserId,
    now: Moment,
) -> QueryResult<Option<Currency>> {
    let theirs = leases::table.filter(leases::id.eq_any(ids_of_tenant(tenant)));
    let theirs =
        theirs.filter(leases::voided_at.is_null()).select(Lease::as_select()).load(conn)?;
    let rank = |it: &Lease| (!it.has_ended_by(it.date_at(now)), it.balance > 0, it.created_at);
    Ok(theirs.into_iter().max_by_key(rank).map(|lease| lease.currency))
}
