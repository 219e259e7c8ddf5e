//! Posting rent and recurring charges. Each entry's source makes running twice harmless.

use std::collections::{BTreeSet, HashMap};

use chrono::NaiveDate;
use diesel::QueryResult;

use super::{notify, remind};
use crate::models::autopay::{self, Autopay};
use crate::models::entry::{self, EntryKind, NewEntry};
use crate::models::lease::{Lease, LockedLease, rents};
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
            let Some(entry) = entry::post(lease, new)? else { continue };
            // More rent has its own grace, and less can undo a fee.
            lease.judge_fees_by(now);
            if entry.amount > 0 {
                ask_autopay_for_more(lease, due_on)?;
            }
        }
    }
    post_rent(lease)
}

fn ask_autopay_for_more(lease: &mut LockedLease<'_>, due_on: NaiveDate) -> QueryResult<()> {
    for ended in Autopay::all_of(lease.conn, lease.id)?.into_iter().filter(Autopay::is_paused) {
        let unit = &lease.unit;
        let body =
            format!("More is due for {unit}. Autopay will not pay it, as the lease has ended.");
        notify::text_tenant(lease, ended.tenant_id, &format!("more due:{}", lease.id), &body);
    }
    autopay::revisit(lease, due_on)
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
