//! Applying the rules to a locked lease. Each entry's source makes running twice harmless.

use chrono::{Days, NaiveDate};
use diesel::prelude::*;

use super::fees::{Billed, Cover};
use super::{LateFee, Period, RentChange, Rents};
use crate::clock::Moment;
use crate::context::Context;
use crate::db::schema::{leases, payments, rent_changes};
use crate::db::{Connection, LeaseId, PaymentId};
use crate::http::Problem;
use crate::leases::{Lease, locked};
use crate::ledger::EntryKind::{Credit, LateFee as Fee, Refund, Rent, Return};
use crate::ledger::{self, Entry, NewEntry};
use crate::payments::PaymentStatus;

const MAX_RENT_CHANGES: usize = 200;

/// The leases that have rent or a fee to look at.
pub fn due(conn: &mut Connection, now: Moment, limit: i64) -> QueryResult<Vec<LeaseId>> {
    let due = leases::table.filter(leases::bill_at.le(now)).order((leases::bill_at, leases::id));
    due.select(leases::id).limit(limit).load(conn)
}

pub async fn bill_lease(cx: &Context, id: LeaseId) -> Result<(), Problem> {
    let now = cx.clock.now();
    cx.db.write(move |conn| locked(conn, id, |conn, lease| Ok(bill(conn, lease, now)?))).await
}

/// Posts all rent that is due and all fees that are earned, and notes when to come back.
pub fn bill(conn: &mut Connection, lease: &mut Lease, now: Moment) -> QueryResult<()> {
    let next_rent = post_rent(conn, lease, now)?;
    let next_fee = post_fees(conn, lease, now)?;
    let next = next_rent.into_iter().chain(next_fee).min();
    lease.bill_at = next.map(|day| lease.time_zone.start_of(day));
    Ok(())
}

/// Returns the next due date, if the lease has one.
fn post_rent(
    conn: &mut Connection,
    lease: &mut Lease,
    now: Moment,
) -> QueryResult<Option<NaiveDate>> {
    let rents = Rents::load(conn, lease)?;
    while !lease.has_ended_by(lease.unbilled_from) {
        let due_on = lease.unbilled_from;
        if due_on > lease.today(now) {
            return Ok(Some(due_on));
        }
        let period = Period::containing(due_on, lease.due_day);
        let last_day = lease.ends_on.unwrap_or(NaiveDate::MAX).min(period.last_day());
        let amount = rents.from(due_on, lease.due_day, lease.ends_on);
        let about = format!("Rent from {due_on} to {last_day}");
        let rent = NewEntry::new(format!("rent:{due_on}"), Rent, amount, about);
        let rent = NewEntry { effective_on: Some(due_on), period_on: Some(due_on), ..rent };
        ledger::post(conn, lease, rent, now)?;
        lease.unbilled_from = period.next_due;
    }
    Ok(None)
}

/// Returns the next day on which a period becomes late, if there is one.
///
/// Every period is judged afresh from today's facts. So a bank debit that was started in time
/// counts for as long as it has not failed, and the fee comes when it does.
fn post_fees(
    conn: &mut Connection,
    lease: &mut Lease,
    now: Moment,
) -> QueryResult<Option<NaiveDate>> {
    let Some(rule) = LateFee::of(lease) else { return Ok(None) };
    let entries = ledger::entries_of(conn, lease.id, &[Rent, Credit, Refund, Return])?;
    let (periods, money) = (billed_periods(lease, &entries), money(conn, lease, &entries)?);
    let today = lease.today(now);
    for (due_on, amount) in rule.earned(&periods, &money, today) {
        let about = format!("Late fee on the rent due {due_on}");
        let fee = NewEntry::new(format!("late_fee:{due_on}"), Fee, amount, about);
        ledger::post(conn, lease, NewEntry { period_on: Some(due_on), ..fee }, now)?;
    }
    Ok(periods.iter().map(|period| rule.late_on(period)).filter(|day| *day > today).min())
}

/// The payments that have not failed, the manager's credits and the refunds, oldest first.
fn money(conn: &mut Connection, lease: &Lease, entries: &[Entry]) -> QueryResult<Vec<Cover>> {
    let paid = payments::table
        .filter(payments::lease_id.eq(lease.id).and(payments::status.ne(PaymentStatus::Failed)))
        .order(payments::created_at)
        .select((payments::id, payments::paid_on, payments::amount, payments::returned))
        .load::<(PaymentId, NaiveDate, i64, i64)>(conn)?;
    let mut money = Vec::new();
    for (id, on, amount, returned) in paid {
        money.push(Cover { on, amount: amount - returned, returned_on: None });
        let is_its_return = |entry: &&Entry| entry.kind == Return && entry.payment_id == Some(id);
        let returned_on = entries.iter().rfind(is_its_return).map(|entry| entry.effective_on);
        money.push(Cover { on, amount: returned, returned_on });
    }
    // A move-out credit has a period, and has lowered that period's rent already.
    let credits_and_refunds = |entry: &&Entry| entry.kind != Return && entry.period_on.is_none();
    for entry in entries.iter().filter(credits_and_refunds) {
        money.push(Cover { on: entry.effective_on, amount: -entry.amount, returned_on: None });
    }
    money.sort_by_key(|cover| cover.on);
    Ok(money)
}

fn billed_periods(lease: &Lease, entries: &[Entry]) -> Vec<Billed> {
    let billed = entries.iter().filter(|entry| entry.kind == Rent).map(|rent| {
        let in_period = entries.iter().filter(|entry| entry.period_on == rent.period_on);
        Billed {
            due_on: rent.effective_on,
            posted_on: lease.today(rent.created_at),
            rent: in_period.map(|entry| entry.amount).sum(),
        }
    });
    billed.collect()
}

/// Sets the last day, and credits the rent that was billed for days after it.
pub fn move_out(
    conn: &mut Connection,
    lease: &mut Lease,
    ends_on: NaiveDate,
    now: Moment,
) -> Result<(), Problem> {
    if ends_on < lease.starts_on {
        return Err(Problem::invalid_field("ends_on", "must not be before starts_on"));
    }
    let billed_short = lease.unbilled_from > lease.bill_from
        && lease.has_ended_by(lease.unbilled_from - Days::new(1));
    if billed_short && lease.has_ended_by(ends_on) {
        let why = "cannot move later once the last period is billed. Start a new lease";
        return Err(Problem::invalid_field("ends_on", why));
    }
    lease.ends_on = Some(ends_on);

    let rents = Rents::load(conn, lease)?;
    let entries = ledger::entries_of(conn, lease.id, &[Rent, Credit])?;
    for Billed { due_on, rent, .. } in billed_periods(lease, &entries) {
        let difference = rents.from(due_on, lease.due_day, lease.ends_on) - rent;
        let about = format!("Move-out on {ends_on}: unused rent due {due_on}");
        let credit =
            NewEntry::new(format!("move_out:{due_on}:{ends_on}"), Credit, difference, about);
        ledger::post(conn, lease, NewEntry { period_on: Some(due_on), ..credit }, now)?;
    }
    Ok(bill(conn, lease, now)?)
}

pub fn change_rent(
    conn: &mut Connection,
    lease: &Lease,
    change: &RentChange,
) -> Result<(), Problem> {
    if change.effective_on < lease.unbilled_from {
        let why = format!(
            "must be {} or later. For billed days, add a charge or a credit",
            lease.unbilled_from
        );
        return Err(Problem::invalid_field("effective_on", why));
    }
    diesel::delete(rent_changes::table.find((lease.id, change.effective_on))).execute(conn)?;
    if Rents::load(conn, lease)?.changes.len() >= MAX_RENT_CHANGES {
        let why = format!("a lease has at most {MAX_RENT_CHANGES} rent changes");
        return Err(Problem::invalid_field("effective_on", why));
    }
    let row = (
        rent_changes::lease_id.eq(lease.id),
        rent_changes::effective_on.eq(change.effective_on),
        rent_changes::rent.eq(change.rent),
    );
    diesel::insert_into(rent_changes::table).values(row).execute(conn)?;
    Ok(())
}

impl Rents {
    pub fn load(conn: &mut Connection, lease: &Lease) -> QueryResult<Self> {
        let changes = rent_changes::table
            .filter(rent_changes::lease_id.eq(lease.id))
            .order(rent_changes::effective_on)
            .select((rent_changes::effective_on, rent_changes::rent));
        Ok(Self { initial: lease.rent, changes: changes.load(conn)? })
    }
}
