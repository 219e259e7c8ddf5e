//! Late fees: posting those that are due, and reversing those that prove not to have been.

use std::collections::{BTreeMap, HashMap};

use chrono::NaiveDate;
use diesel::QueryResult;

use super::notify;
use crate::models::autopay::Autopay;
use crate::models::entry::{self, Entry, EntryKind, FEE_REVERSAL, LATE_FEE, NewEntry};
use crate::models::history::History;
use crate::models::lease::{LockedLease, days_of_our_delay};
use crate::models::{pause, payment};
use crate::rules::status::PaymentStatus;

/// Judges every period afresh, and notes when to come back. So a bank debit that was started in time
/// counts for as long as it has not failed, and the fee comes when it does.
///
/// The books must have been swept, or a payment that they lack would earn a fee.
pub fn judge(lease: &mut LockedLease<'_>) -> QueryResult<()> {
    if pause::current(lease.conn)?.is_some() {
        return Ok(());
    }
    lease.fees_at = None;
    let Some(rule) = lease.late_fee().filter(|_| lease.voided_at.is_none()) else { return Ok(()) };
    let (delays, today, since) =
        (days_of_our_delay(lease.parts())?, lease.today(), lease.fee_rule_since);
    // Other money was aimed around a payment that then failed. So rent must be late both as things
    // looked at the time, and as if that payment had never been made.
    let mut payments = payment::all_of(lease.conn, lease.id)?;
    let at_the_time =
        History::for_fees(lease.parts(), &payments, today, &delays)?.unpaid_at_grace();
    payments.retain(|it| it.status != PaymentStatus::Failed);
    let history = History::for_fees(lease.parts(), &payments, today, &delays)?;
    let in_hindsight = history.unpaid_at_grace();
    // A remainder below the smallest debit could not have been paid, and each autopay can leave one.
    let autopays = i64::try_from(Autopay::all_of(lease.conn, lease.id)?.len()).unwrap_or(0);
    let least_late = lease.currency.smallest_debit() * autopays.max(1);

    // A period has more than one rent entry if the lease's last day was moved later.
    let (mut rent_of, mut fees_due) = (HashMap::<NaiveDate, i64>::new(), BTreeMap::new());
    for rent in history.debts.iter().filter(|debt| debt.kind == EntryKind::Rent) {
        let due_on = rent.effective_on;
        *rent_of.entry(due_on).or_default() += rent.amount;
        let late_on = rule.late_on(due_on, lease.date_at(rent.created_at), &delays);
        let late_at = lease.time_zone.start_of(late_on);
        let unpaid =
            at_the_time.get(&rent.id).min(in_hindsight.get(&rent.id)).copied().unwrap_or(0);
        let is_late = unpaid >= least_late;
        if late_on > today {
            lease.judge_fees_by(late_at);
        } else if is_late && since.is_none_or(|since| since < late_at) {
            fees_due.entry(due_on).or_insert(rule.amount(rent_of[&due_on], unpaid));
        }
    }

    let fees = || history.debts.iter().filter(|debt| debt.kind == EntryKind::LateFee);
    let waived = |is_waiver: &dyn Fn(&Entry) -> bool| -> i64 {
        history.credits.iter().filter(|it| is_waiver(it)).map(|credit| -credit.amount).sum()
    };
    // What a manager has waived is not given back a second time.
    let mut unwaived = fees().map(|fee| fee.amount).sum::<i64>()
        - waived(&|it| it.is_in(LATE_FEE) || fees().any(|fee| it.applies_to == Some(fee.id)));
    for fee in fees() {
        let due = fee.period_on.and_then(|due_on| fees_due.remove(&due_on)).unwrap_or(0);
        let excess = (fee.amount - due - waived(&|it| it.applies_to == Some(fee.id))).min(unwaived);
        if excess > 0 && since.is_none_or(|since| since < fee.created_at) {
            unwaived -= excess;
            reverse(lease, fee, excess)?;
        }
    }
    fees_due.into_iter().try_for_each(|(due_on, amount)| post(lease, due_on, amount))
}

fn post(lease: &mut LockedLease<'_>, due_on: NaiveDate, amount: i64) -> QueryResult<()> {
    // A fee that was reversed comes back if the cheque behind that bounces, so it needs a new source.
    let source = format!("late_fee:{due_on}:{}", lease.entry_count + 1);
    let about = format!("Late fee on the rent due {due_on}");
    let new = NewEntry::new(source, EntryKind::LateFee, amount, about);
    post_and_tell(lease, NewEntry { period_on: Some(due_on), ..new }, "was added")
}

fn reverse(lease: &mut LockedLease<'_>, fee: &Entry, amount: i64) -> QueryResult<()> {
    let source = format!("{FEE_REVERSAL}:{}", lease.entry_count + 1);
    let about = format!("{}: reversed", fee.description);
    let new = NewEntry::new(source, EntryKind::Credit, -amount, about);
    let new = NewEntry { category: Some(LATE_FEE.into()), applies_to: Some(fee.id), ..new };
    post_and_tell(lease, new, "was not due, and has been removed")
}

fn post_and_tell(lease: &mut LockedLease<'_>, new: NewEntry, news: &str) -> QueryResult<()> {
    let Some(entry) = entry::post(lease, new)? else { return Ok(()) };
    let [fee, to_pay] = [entry.amount.abs(), lease.payable()].map(|it| lease.currency.display(it));
    let body = format!("A late fee of {fee} for {} {news}. There is {to_pay} to pay.", lease.unit);
    notify::text_all_tenants(lease, &format!("{}:{}", lease.id, entry.source), &body)
}
