//! A lease's rows, read as the history that the allocation works on.

use std::collections::{HashMap, HashSet};

use chrono::NaiveDate;
use diesel::prelude::*;

use super::entry::{self, Entry, EntryKind};
use super::lease::{self, Lease};
use super::payment::Payment;
use crate::clock::Moment;
use crate::db::schema::payments;
use crate::db::{Connection, PaymentId};
use crate::rules::allocation::{self, Allocation, Debt, DebtKind, Event, Money};
use crate::rules::fees::Span;
use crate::rules::status::PaymentStatus;

/// Money is set aside for at most ten years of rent.
const MAX_PERIODS_AHEAD: usize = 120;

#[derive(Default)]
pub struct History {
    /// The entry of each debt, by the debt's number. Each is less the credits that corrected it.
    pub debts: Vec<Entry>,
    /// The latest refund or return of each money, by the money's number.
    pub last_taking: HashMap<usize, Entry>,
    events: Vec<Event>,
    rent_to_come: Vec<i64>,
}

/// Orders events by their day. Within a day, grace ends first, then rent falls due, and the rest
/// follows in the order in which it was recorded.
type When = (NaiveDate, u8, Moment);

/// Like an [`Event`], before debts and money have their numbers.
enum Fact<'a> {
    Debt(&'a Entry, DebtKind),
    GraceEnds(&'a Entry),
    Money(Option<PaymentId>, Money),
    DepositCredit(Money),
    Refund(PaymentId, &'a Entry),
    /// A payment fails, or is taken back by this return.
    Loss(PaymentId, Option<&'a Entry>),
}

impl History {
    /// The history for late fees. Payments that are on their way count, and grace has ended for
    /// the periods that are late by `today`.
    pub fn for_fees(
        parts: (&mut Connection, &Lease),
        today: NaiveDate,
        paused: &[Span],
    ) -> QueryResult<Self> {
        Self::load(parts, Some(today), paused)
    }

    /// The history of just the entries that the lease's balance includes. It needs no lock.
    pub fn of_ledger(parts: (&mut Connection, &Lease)) -> QueryResult<Self> {
        Self::load(parts, None, &[])
    }

    fn load(
        (conn, lease): (&mut Connection, &Lease),
        fees_as_of: Option<NaiveDate>,
        paused: &[Span],
    ) -> QueryResult<Self> {
        let mut entries = entry::all_of(conn, lease.id)?;
        entries.retain(|entry| entry.position <= lease.entry_count);
        let entries = with_corrections_netted(entries);
        let its_payments = payments::table.filter(payments::lease_id.eq(lease.id));
        let mut payments: Vec<Payment> = its_payments.select(Payment::as_select()).load(conn)?;
        if fees_as_of.is_none() {
            let posted: HashSet<_> = entries.iter().filter_map(|entry| entry.payment_id).collect();
            payments.retain(|payment| posted.contains(&payment.id));
        }
        let mut history = Self::default();
        // Only a payment sets money aside for rent to come.
        if !payments.is_empty() && lease.voided_at.is_none() {
            let rents = lease::rents((conn, lease))?;
            let to_come = rents.schedule(lease.unbilled_from, lease.due_day, lease.ends_on);
            history.rent_to_come = enough_to_spend(to_come, &payments);
        }

        let mut facts = facts_of_entries(lease, &entries, &payments, fees_as_of, paused);
        facts.extend(facts_of_payments(lease, &payments, &entries));
        facts.sort_by_key(|(when, _)| *when);
        history.number(facts.into_iter().map(|(_, fact)| fact));
        Ok(history)
    }

    pub fn allocate(&self) -> Allocation {
        allocation::allocate(&self.events, self.rent_to_come.iter().copied())
    }

    fn number<'a>(&mut self, facts: impl Iterator<Item = Fact<'a>>) {
        let (mut debts, mut monies, mut money_count) = (HashMap::new(), HashMap::new(), 0);
        for fact in facts {
            self.events.extend(match fact {
                Fact::Debt(entry, kind) => {
                    debts.insert(entry.position, self.debts.len());
                    self.debts.push(entry.clone());
                    Some(Event::Debt(Debt { kind, amount: entry.amount }))
                }
                Fact::Money(payment, money) => {
                    monies.extend(payment.map(|payment| (payment, money_count)));
                    money_count += 1;
                    Some(Event::Money(money))
                }
                Fact::DepositCredit(money) => {
                    money_count += 1;
                    Some(Event::DepositCredit(money))
                }
                Fact::GraceEnds(rent) => {
                    debts.get(&rent.position).map(|&debt| Event::GraceEnds { debt })
                }
                Fact::Refund(payment, entry) => monies.get(&payment).map(|&money| {
                    self.last_taking.insert(money, entry.clone());
                    Event::Refund { money, amount: entry.amount }
                }),
                Fact::Loss(payment, entry) => monies.get(&payment).map(|&money| {
                    self.last_taking.extend(entry.map(|entry| (money, entry.clone())));
                    Event::Loss { money }
                }),
            });
        }
    }
}

/// The periods to come, as far as all the payments together could reach, and one more.
fn enough_to_spend(to_come: impl Iterator<Item = i64>, payments: &[Payment]) -> Vec<i64> {
    let mut left: i64 = payments.iter().map(|payment| payment.amount).sum();
    let reached = |rent: &i64| {
        let is_reached = left >= 0;
        left -= rent;
        is_reached
    };
    to_come.take(MAX_PERIODS_AHEAD).take_while(reached).collect()
}

/// Takes each move-out credit off what its period billed, latest first, and drops each refund that
/// later failed.
fn with_corrections_netted(entries: Vec<Entry>) -> Vec<Entry> {
    let (mut netted, mut originals) = (Vec::<Entry>::new(), HashMap::<String, Vec<usize>>::new());
    for entry in entries {
        let subject = match entry.kind {
            EntryKind::Refund => entry.source.split_once(':').map(|(_, id)| id.to_owned()),
            _ => entry.billed_item(),
        };
        match subject.map(|subject| originals.entry(subject).or_default()) {
            Some(originals) if entry.amount < 0 && !originals.is_empty() => {
                let mut left = -entry.amount;
                for &index in originals.iter().rev() {
                    let taken = left.min(netted[index].amount);
                    (netted[index].amount, left) = (netted[index].amount - taken, left - taken);
                }
            }
            Some(originals) => {
                originals.push(netted.len());
                netted.push(entry);
            }
            None => netted.push(entry),
        }
    }
    netted.retain(|entry| entry.amount != 0);
    netted
}

fn facts_of_entries<'a>(
    lease: &Lease,
    entries: &'a [Entry],
    payments: &[Payment],
    fees_as_of: Option<NaiveDate>,
    paused: &[Span],
) -> Vec<(When, Fact<'a>)> {
    let mut facts = Vec::new();
    for entry in entries {
        let (on, at) = (entry.effective_on, entry.created_at);
        let posted_on = lease.date_at(at);
        match entry.kind {
            EntryKind::Rent => {
                facts.push(((on, 1, at), Fact::Debt(entry, DebtKind::Rent)));
                let late_on = lease.late_fee().map(|fee| fee.late_on(on, posted_on, paused));
                let late_on = late_on.filter(|late_on| Some(*late_on) <= fees_as_of);
                facts.extend(late_on.map(|late_on| ((late_on, 0, at), Fact::GraceEnds(entry))));
            }
            EntryKind::Charge => {
                let kind = if entry.is_deposit() { DebtKind::Deposit } else { DebtKind::Charge };
                let came_with_rent = entry.billed_item().as_ref() == Some(&entry.source);
                let when = if came_with_rent {
                    (on, 1, at)
                } else {
                    (charge_counts_from(entry, posted_on, payments), 2, at)
                };
                facts.push((when, Fact::Debt(entry, kind)));
            }
            EntryKind::LateFee => facts.push(((on, 2, at), Fact::Debt(entry, DebtKind::Fee))),
            EntryKind::Credit => {
                let money =
                    Money { amount: -entry.amount, lost: 0, is_payment: false, prepay: false };
                facts.push(if entry.is_deposit() {
                    ((posted_on, 2, at), Fact::DepositCredit(money))
                } else {
                    ((on, 2, at), Fact::Money(None, money))
                });
            }
            EntryKind::Payment | EntryKind::Refund | EntryKind::Return => {}
        }
    }
    facts
}

/// A backdated charge counts from its posting, so that it takes no money that had gone to rent. It
/// counts from earlier only for a payment that was entered after it and is backdated too.
fn charge_counts_from(charge: &Entry, posted_on: NaiveDate, payments: &[Payment]) -> NaiveDate {
    if charge.effective_on >= posted_on {
        return posted_on;
    }
    let days_paid = |entered_later: bool| {
        let those =
            payments.iter().filter(move |it| (it.created_at > charge.created_at) == entered_later);
        those.map(|payment| payment.paid_on)
    };
    let needed_by = days_paid(true).filter(|day| *day >= charge.effective_on).min();
    days_paid(false).fold(needed_by.unwrap_or(posted_on), NaiveDate::max).min(posted_on)
}

/// A payment counts from the day that it was started, until it fails or is returned.
fn facts_of_payments<'a>(
    lease: &Lease,
    payments: &[Payment],
    entries: &'a [Entry],
) -> Vec<(When, Fact<'a>)> {
    let (mut facts, mut entries_of) = (Vec::new(), HashMap::<_, Vec<&Entry>>::new());
    for entry in entries {
        entries_of.entry((entry.payment_id, entry.kind)).or_default().push(entry);
    }
    for payment in payments {
        let its = |kind| entries_of.get(&(Some(payment.id), kind)).into_iter().flatten().copied();
        // Autopay that we sent late is not the tenant's fault.
        let counts_from = payment.due_on.map_or(payment.paid_on, |due| due.min(payment.paid_on));
        let paid: When = (counts_from, 2, payment.created_at);
        // Hosts' clocks differ, and nothing can leave before it came.
        let after_paid = |at: Moment| (lease.date_at(at), 2, at).max(paid);
        let last_return = its(EntryKind::Return).rfind(|entry| entry.amount > 0);
        let (lost, lost_at) = match (payment.status, payment.settled_at) {
            (PaymentStatus::Failed, Some(at)) if lease.date_at(at) > payment.paid_on => {
                (payment.amount, Some(at))
            }
            (PaymentStatus::Failed, _) => continue,
            _ => (
                its(EntryKind::Return).map(|entry| entry.amount).sum(),
                last_return.map(|entry| entry.created_at),
            ),
        };
        let money =
            Money { amount: payment.amount, lost, is_payment: true, prepay: payment.prepay };
        facts.push((paid, Fact::Money(Some(payment.id), money)));
        facts.extend(lost_at.map(|at| (after_paid(at), Fact::Loss(payment.id, last_return))));
        let refund = |one: &'a Entry| (after_paid(one.created_at), Fact::Refund(payment.id, one));
        facts.extend(its(EntryKind::Refund).map(refund));
    }
    facts
}
