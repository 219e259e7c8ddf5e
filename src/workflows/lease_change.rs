//! A manager's changes to a lease. Each posts what is needed to make the ledger right.

use std::collections::{BTreeMap, HashMap};

use chrono::{Days, Months, NaiveDate};
use diesel::QueryResult;
use uuid::Uuid;

use super::error::{Error, Result};
use super::{autopay, autopay_stop, bill, pay};
use crate::db::UserId;
use crate::models::entry::{self, DEPOSIT, Entry, EntryKind, NewEntry};
use crate::models::lease::{self, LockedLease, rents};
use crate::models::recurring_charge::RecurringCharge;
use crate::rules::calendar::RentChange;
use crate::rules::fees::LateFee;

const MAX_RENT_CHANGES: usize = 200;
const MAX_RECURRING_CHARGES: usize = 50;

pub const HAS_PAYMENTS: &str = "lease_has_payments";

/// Sets or clears the last day. Days that were billed beyond it are credited, and days up to it
/// that were not are billed.
pub fn set_last_day(lease: &mut LockedLease<'_>, ends_on: Option<NaiveDate>) -> Result<()> {
    if ends_on.is_some_and(|last_day| last_day < lease.starts_on) {
        return Err(Error::invalid_field("ends_on", "must not be before starts_on"));
    }
    let earliest = lease.bill_from - Days::new(1);
    if ends_on != lease.ends_on && ends_on.is_some_and(|last_day| last_day < earliest) {
        let why = format!(
            "must be {earliest} or later, because earlier days were not billed here. To give some \
             of them back, add a credit"
        );
        return Err(Error::invalid_field("ends_on", why));
    }
    lease.ends_on = ends_on;
    autopay::resume(lease)?;
    Ok(bill::correct(lease)?)
}

/// Moves the first day or the due day of a lease that has billed no rent. The caller then sets the
/// last day, which checks it against the first and posts any rent that is due now.
pub fn set_calendar(lease: &mut LockedLease<'_>, starts_on: NaiveDate, due_day: i32) -> Result<()> {
    if (starts_on, due_day) == (lease.starts_on, lease.due_day) {
        return Ok(());
    } else if lease.unbilled_from != lease.bill_from {
        let field = if starts_on == lease.starts_on { "due_day" } else { "starts_on" };
        return Err(Error::invalid_field(field, "cannot change once rent has been billed"));
    }
    // A lease that was brought in while it ran keeps the day from which it is billed here.
    let was_brought_in = lease.bill_from > lease.starts_on;
    let bill_from = if was_brought_in { lease.bill_from.max(starts_on) } else { starts_on };
    if bill_from < lease.today() - Months::new(120) {
        return Err(Error::invalid_field("starts_on", "must be at most ten years ago"));
    }
    (lease.starts_on, lease.due_day) = (starts_on, due_day);
    (lease.bill_from, lease.unbilled_from) = (bill_from, bill_from);
    Ok(autopay::start_over(lease)?)
}

pub fn change_rent(lease: &mut LockedLease<'_>, change: &RentChange) -> Result<()> {
    let after_the_end = lease.ends_on.map_or(NaiveDate::MAX, |last_day| last_day + Days::new(1));
    let first_day = lease.unbilled_from.min(after_the_end);
    if change.effective_on < first_day {
        let why =
            format!("must be {first_day} or later. For billed days, add a charge or a credit");
        return Err(Error::invalid_field("effective_on", why));
    }
    lease.put_rent_change(change)?;
    if rents(lease.parts())?.changes.len() > MAX_RENT_CHANGES {
        let why = format!("a lease has at most {MAX_RENT_CHANGES} rent changes");
        return Err(Error::invalid_field("effective_on", why));
    }
    Ok(())
}

/// Whoever is left out loses their autopay and their access. Their payments stay.
pub fn set_tenants(lease: &mut LockedLease<'_>, tenants: &[UserId]) -> QueryResult<()> {
    for earlier in lease::tenant_ids(lease.conn, lease.id)? {
        if !tenants.contains(&earlier) {
            stop_autopay(lease, earlier, "you have left the lease")?;
        }
    }
    lease.replace_tenants(tenants)
}

/// Ends a tenant's autopay on a manager's word.
pub fn stop_autopay(lease: &mut LockedLease<'_>, tenant: UserId, why: &str) -> QueryResult<()> {
    autopay_stop::stop(lease, tenant, None, &Uuid::now_v7().to_string(), why)
}

/// A period whose grace has ended already gets no fee from the new rule.
pub fn set_late_fee(lease: &mut LockedLease<'_>, fee: Option<LateFee>) {
    if fee != lease.late_fee() {
        let now = lease.now;
        lease.set_late_fee(fee);
        (lease.fee_rule_since, lease.fees_at) = (Some(now), None);
        lease.judge_fees_by(now);
    }
}

/// Posts a one-off charge or credit.
pub fn adjust(lease: &mut LockedLease<'_>, new: NewEntry) -> Result<Entry> {
    // An entry moves the balance at once, so a later date would be a false one.
    if new.effective_on.is_some_and(|day| day > lease.today()) {
        return Err(Error::invalid_field("effective_on", "must not be in the future"));
    }
    if new.category.as_deref() == Some(DEPOSIT) && lease.deposit + new.amount < 0 {
        let why = format!("is more than the lease's deposit of {}", lease.deposit);
        return Err(Error::invalid_field("amount", why));
    }
    if new.kind == EntryKind::Charge && new.applies_to.is_some() {
        return Err(Error::invalid_field("applies_to", "only a credit takes it"));
    }
    pay::check_applies_to(lease, new.applies_to)?;
    if new.kind == EntryKind::Credit && new.effective_on.is_some_and(|day| day < lease.today()) {
        let now = lease.now;
        lease.judge_fees_by(now);
    }
    entry::post(lease, new)?.ok_or_else(|| Error::Internal("a new source had an entry".into()))
}

/// Adds or changes a recurring charge, and corrects the periods that are billed already.
pub fn put_recurring_charge(lease: &mut LockedLease<'_>, charge: &RecurringCharge) -> Result<()> {
    if charge.category.as_deref() == Some(DEPOSIT) {
        return Err(Error::invalid_field("category", "a deposit is a one-off charge"));
    }
    charge.put(lease)?;
    if RecurringCharge::all_of(lease.conn, lease.id)?.len() > MAX_RECURRING_CHARGES {
        let why = format!("a lease has at most {MAX_RECURRING_CHARGES} recurring charges");
        return Err(Error::invalid_field("body", why));
    }
    Ok(bill::correct(lease)?)
}

/// Undoes all that a lease has billed, and ends it. Voiding it twice changes nothing.
pub fn void(lease: &mut LockedLease<'_>) -> Result<()> {
    if lease.voided_at.is_some() {
        return Ok(());
    }
    let (mut billed, mut of_payments) = (BTreeMap::<_, i64>::new(), HashMap::<_, i64>::new());
    for entry in entry::all_of(lease.conn, lease.id)? {
        match entry.payment_id {
            Some(payment) => *of_payments.entry(payment).or_default() += entry.amount,
            None => *billed.entry(entry.category).or_default() += entry.amount,
        }
    }
    if lease.pending > 0 || of_payments.values().any(|sum| *sum < 0) {
        let detail = "A payment stands or is on its way. Refund it or take it back first.";
        return Err(Error::refused(HAS_PAYMENTS, detail));
    }
    for (category, sum) in billed {
        let kind = if sum > 0 { EntryKind::Credit } else { EntryKind::Charge };
        let source = format!("void:{}", lease.entry_count + 1);
        let new = NewEntry::new(source, kind, -sum, "The lease was voided");
        entry::post(lease, NewEntry { category, ..new })?;
    }
    for tenant in lease::tenant_ids(lease.conn, lease.id)? {
        stop_autopay(lease, tenant, "the lease was cancelled")?;
    }
    (lease.voided_at, lease.ends_on) = (Some(lease.now), Some(lease.starts_on));
    (lease.bill_at, lease.fees_at) = (None, None);
    Ok(())
}
