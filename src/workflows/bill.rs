//! Posting rent, recurring charges and late fees. Each entry's source makes running twice harmless.

use std::collections::{BTreeSet, HashMap, HashSet};

use chrono::NaiveDate;
use diesel::QueryResult;

use super::remind;
use crate::models::entry::{self, EntryKind, NewEntry};
use crate::models::history::History;
use crate::models::lease::{Lease, LockedLease, paused_days, rents};
use crate::models::pause;
use crate::models::recurring_charge::RecurringCharge;
use crate::rules::calendar::{Period, Rents};

/// What a lease's periods cost.
struct Prices {
    rents: Rents,
    charges: Vec<RecurringCharge>,
}

impl Prices {
    fn load(lease: &mut LockedLease<'_>) -> QueryResult<Self> {
        let charges = RecurringCharge::all_of(lease.conn, lease.id)?;
        Ok(Self { rents: rents(lease.parts())?, charges })
    }

    /// The entries that bill one period: its rent, and then each recurring charge.
    fn of_period(&self, lease: &Lease, due_on: NaiveDate) -> Vec<NewEntry> {
        let period = Period::containing(due_on, lease.due_day);
        let last_day = lease.ends_on.unwrap_or(NaiveDate::MAX).min(period.last_day());
        let amount = self.rents.from(due_on, lease.due_day, lease.ends_on);
        let about = format!("Rent from {due_on} to {last_day}");
        let rent = NewEntry::new(format!("rent:{due_on}"), EntryKind::Rent, amount, about);
        let rent = NewEntry { effective_on: Some(due_on), period_on: Some(due_on), ..rent };
        let charges = self.charges.iter().map(|charge| {
            let source = format!("recurring:{}:{due_on}", charge.id);
            let amount = charge.amount_due(lease, due_on);
            let new = NewEntry::new(source, EntryKind::Charge, amount, &charge.description);
            NewEntry { effective_on: Some(due_on), category: charge.category.clone(), ..new }
        });
        std::iter::once(rent).chain(charges).collect()
    }
}

/// Posts all rent that is due with its recurring charges, reminds the tenants of the next if it is
/// time to, and notes when to come back.
pub fn post_rent(lease: &mut LockedLease<'_>) -> QueryResult<()> {
    let (prices, today) = (Prices::load(lease)?, lease.today());
    while lease.unbilled_from <= today && !lease.has_ended_by(lease.unbilled_from) {
        let due_on = lease.unbilled_from;
        for new in prices.of_period(lease, due_on) {
            entry::post(lease, new)?;
        }
        lease.unbilled_from = Period::containing(due_on, lease.due_day).next_due;
        if let Some(fee) = lease.late_fee() {
            let late_at = lease.time_zone.start_of(fee.late_on(due_on, today, &[]));
            lease.judge_fees_by(late_at);
        }
    }
    let next_due = lease.unbilled_from;
    lease.bill_at = (!lease.has_ended_by(next_due)).then(|| lease.time_zone.start_of(next_due));
    match lease.bill_at.and_then(|_| remind::time_for(lease, next_due)) {
        Some(later) if later > lease.now => lease.bill_at = Some(later),
        Some(time) if pause::is_old_news(lease.conn, time)? => {}
        Some(_) => {
            let amount = prices.of_period(lease, next_due).iter().map(|new| new.amount).sum();
            remind::send(lease, next_due, amount)?;
        }
        None => {}
    }
    Ok(())
}

/// After a change of the lease's terms, posts the difference between what each billed period costs
/// and what it was billed. Then it posts any period that has become due.
pub fn correct(lease: &mut LockedLease<'_>) -> QueryResult<()> {
    let (mut billed, mut due_dates) = (HashMap::<String, i64>::new(), BTreeSet::new());
    for entry in entry::all_of(lease.conn, lease.id)? {
        if let Some(item) = entry.billed_item() {
            *billed.entry(item).or_default() += entry.amount;
            due_dates.extend(entry.period_on);
        }
    }
    let (prices, now) = (Prices::load(lease)?, lease.now);
    for due_on in due_dates {
        for whole in prices.of_period(lease, due_on) {
            let so_far = billed.get(&whole.source).copied().unwrap_or(0);
            let new = difference(lease, whole, so_far, due_on);
            if entry::post(lease, new)?.is_some_and(|entry| entry.kind == EntryKind::Rent) {
                // Its grace counts from today, and the fee job plans for the end of that.
                lease.judge_fees_by(now);
            }
        }
    }
    post_rent(lease)
}

/// The entry that takes an item from `so_far` to the amount of `whole`.
fn difference(lease: &Lease, whole: NewEntry, so_far: i64, due_on: NaiveDate) -> NewEntry {
    // A last day can move back and forth, so only the entry's position makes its source new.
    let source = format!("{}:{}", whole.source, lease.entry_count + 1);
    let (amount, about) = (whole.amount - so_far, &whole.description);
    if amount >= 0 {
        let description = if so_far == 0 { about.clone() } else { format!("{about}: the rest") };
        return NewEntry { source, amount, description, ..whole };
    }
    let description = match (whole.kind, lease.ends_on) {
        (EntryKind::Rent, Some(ends_on)) => {
            format!("Move-out on {ends_on}: unused rent due {due_on}")
        }
        _ => format!("{about}: unused days of the period due {due_on}"),
    };
    NewEntry { source, kind: EntryKind::Credit, amount, description, effective_on: None, ..whole }
}

/// Posts the fee of each period that is late by `today`, and notes when to come back. The books
/// must have been swept, or a payment that they lack would earn a fee.
///
/// Every period is judged afresh. So a bank debit that was started in time counts for as long as
/// it has not failed, and the fee comes when it does.
pub fn post_fees(lease: &mut LockedLease<'_>, today: NaiveDate) -> QueryResult<()> {
    if pause::current(lease.conn)?.is_some() {
        return Ok(());
    }
    lease.fees_at = None;
    let Some(fee) = lease.late_fee().filter(|_| lease.voided_at.is_none()) else { return Ok(()) };
    let paused = paused_days(lease.parts())?;
    let history = History::for_fees(lease.parts(), today, &paused)?;
    let late = history.allocate().late;
    let fees = history.debts.iter().filter(|debt| debt.kind == EntryKind::LateFee);
    let has_fee: HashSet<_> = fees.filter_map(|fee| fee.period_on).collect();

    // A period has more than one rent entry if the lease's last day was moved later.
    let mut rent_of = HashMap::<NaiveDate, i64>::new();
    let debts = history.debts.iter().enumerate();
    for (number, rent) in debts.filter(|(_, debt)| debt.kind == EntryKind::Rent) {
        let due_on = rent.effective_on;
        *rent_of.entry(due_on).or_default() += rent.amount;
        let late_on = fee.late_on(due_on, lease.date_at(rent.created_at), &paused);
        let late_at = lease.time_zone.start_of(late_on);
        let unpaid = late.get(&number).copied().unwrap_or(0);
        // A remainder below the smallest debit could not have been paid.
        let is_late = unpaid >= lease.currency.smallest_debit();
        let is_exempt = lease.fee_rule_since.is_some_and(|since| late_at <= since);
        if late_on > today {
            lease.judge_fees_by(late_at);
        } else if is_late && !is_exempt && !has_fee.contains(&due_on) {
            let (source, about) =
                (format!("late_fee:{due_on}"), format!("Late fee on the rent due {due_on}"));
            let amount = fee.amount(rent_of[&due_on], unpaid);
            let new = NewEntry::new(source, EntryKind::LateFee, amount, about);
            entry::post(lease, NewEntry { period_on: Some(due_on), ..new })?;
        }
    }
    Ok(())
}
