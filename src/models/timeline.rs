//! From which day each of a lease's entries and payments counts.

use std::collections::HashMap;

use chrono::NaiveDate;

use super::entry::{Entry, EntryKind};
use super::lease::Lease;
use super::payment::Payment;
use crate::clock::Moment;
use crate::db::{EntryId, PaymentId};
use crate::rules::allocation::{DebtKind, Money};
use crate::rules::status::PaymentStatus;

/// Orders facts by their day. Within a day, grace ends first, then rent falls due, and the rest
/// follows in the order in which it was recorded.
type When = (NaiveDate, u8, Moment);

/// An event of the allocation, before debts and money have their numbers.
pub enum Fact<'a> {
    Debt(&'a Entry),
    GraceEnds(&'a Entry),
    Money(Option<PaymentId>, Aim<'a>, Money),
    Refund(PaymentId, &'a Entry),
    /// A payment fails, or is taken back by this return.
    Loss(PaymentId, Option<&'a Entry>),
}

/// What money names.
#[derive(Clone, Copy, PartialEq)]
pub enum Aim<'a> {
    Nothing,
    Entry(EntryId),
    Category(&'a str),
    Period(NaiveDate),
}

impl<'a> Aim<'a> {
    fn new(entry: Option<EntryId>, category: Option<&'a str>) -> Self {
        entry.map(Self::Entry).or(category.map(Self::Category)).unwrap_or(Self::Nothing)
    }

    fn includes(self, debt: &Entry) -> bool {
        match self {
            Self::Nothing => false,
            Self::Entry(id) => debt.id == id,
            Self::Category(category) => debt.is_in(category),
            Self::Period(due_on) => debt.effective_on == due_on && debt.period().is_some(),
        }
    }

    /// The numbers of the debts that it names, with rent first.
    pub fn numbers_among(self, debts: &[Entry]) -> Vec<usize> {
        let mut named: Vec<_> = (0..debts.len()).filter(|it| self.includes(&debts[*it])).collect();
        named.sort_by_key(|it| debts[*it].kind != EntryKind::Rent);
        named
    }
}

/// Oldest first. `late_on` gives the day on which a rent became late, if that is to be judged.
pub fn facts<'a>(
    lease: &Lease,
    entries: &'a [Entry],
    payments: &'a [Payment],
    late_on: &dyn Fn(&Entry) -> Option<NaiveDate>,
) -> impl Iterator<Item = Fact<'a>> + use<'a> {
    let mut facts = facts_of_payments(lease, payments, entries);
    for credit in entries.iter().filter(|entry| entry.kind == EntryKind::Credit) {
        let (amount, names, pays_up_to) = (-credit.amount, Vec::new(), DebtKind::Fee);
        let money = Money { amount, lost: 0, names, pays_up_to, payer: None, autopay_for: None };
        // A deposit is held until it is given up, whatever date the credit is given.
        let on = if credit.is_deposit() { credit.posted_on } else { credit.effective_on };
        let aim = Aim::new(credit.applies_to, credit.category.as_deref());
        facts.push(((on, 2, credit.created_at), Fact::Money(None, aim, money)));
    }
    let aims = facts.iter().filter_map(|(when, fact)| match fact {
        Fact::Money(_, aim @ (Aim::Entry(_) | Aim::Category(_)), _) => Some((*when, *aim)),
        _ => None,
    });
    let aims: Vec<_> = aims.collect();

    for entry in entries {
        let (on, at) = (entry.effective_on, entry.created_at);
        let when = match entry.kind {
            EntryKind::Rent => {
                facts.extend(late_on(entry).map(|day| ((day, 0, at), Fact::GraceEnds(entry))));
                facts.push(((on, 1, at), Fact::Debt(entry)));
                continue;
            }
            EntryKind::Charge if entry.period().is_some() => (on, 1, at),
            EntryKind::Charge => (charge_counts_from(entry, lease.date_at(at), payments), 2, at),
            EntryKind::LateFee => (on, 2, at),
            _ => continue,
        };
        // Money that was entered later and names it must find it there, even if it is backdated.
        let named =
            aims.iter().filter(|((.., entered), aim)| *entered >= at && aim.includes(entry));
        let when = named.map(|((day, ..), _)| (*day, 1, at)).fold(when, When::min);
        facts.push((when, Fact::Debt(entry)));
    }
    facts.sort_by_key(|(when, fact)| (*when, !matches!(fact, Fact::Debt(_))));
    facts.into_iter().map(|(_, fact)| fact)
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
    payments: &'a [Payment],
    entries: &'a [Entry],
) -> Vec<(When, Fact<'a>)> {
    let (mut facts, mut entries_of) = (Vec::new(), HashMap::<_, Vec<&Entry>>::new());
    for entry in entries {
        entries_of.entry((entry.payment_id, entry.kind)).or_default().push(entry);
    }
    let rents = entries_of.get(&(None, EntryKind::Rent)).map_or(&[][..], Vec::as_slice);
    for payment in payments {
        let its = |kind| entries_of.get(&(Some(payment.id), kind)).into_iter().flatten().copied();
        let paid: When = (payment_counts_from(payment, payments), 2, payment.created_at);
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
        let money = Money {
            amount: payment.amount,
            lost,
            names: Vec::new(),
            pays_up_to: pays_up_to(payment, rents),
            payer: payment.payer(),
            autopay_for: payment.due_on,
        };
        // A period's rent has a second entry if the lease's last day was moved later.
        let rent = rents.iter().find(|rent| payment.applies_to == Some(rent.id));
        let period = payment.due_on.or(rent.map(|rent| rent.effective_on));
        let named = Aim::new(payment.applies_to, payment.category.as_deref());
        facts.push((paid, Fact::Money(Some(payment.id), period.map_or(named, Aim::Period), money)));
        facts.extend(lost_at.map(|at| (after_paid(at), Fact::Loss(payment.id, last_return))));
        let refund = |one: &'a Entry| (after_paid(one.created_at), Fact::Refund(payment.id, one));
        facts.extend(its(EntryKind::Refund).map(refund));
    }
    facts
}

/// Autopay counts from the due date, because a delay is ours. After a decline it is the tenant's.
fn payment_counts_from(payment: &Payment, all: &[Payment]) -> NaiveDate {
    let is_a_decline_before = |other: &Payment| {
        (other.due_on, other.user_id) == (payment.due_on, payment.user_id)
            && other.created_at < payment.created_at
            && other.was_declined()
    };
    let due_on = payment.due_on.filter(|_| !all.iter().any(is_a_decline_before));
    due_on.map_or(payment.paid_on, |due_on| due_on.min(payment.paid_on))
}

fn pays_up_to(payment: &Payment, rents: &[&Entry]) -> DebtKind {
    // A cheque that came before the due date and was entered after it had no need of `prepay`.
    let came_early = |rent: &&Entry| {
        payment.paid_on < rent.effective_on && rent.created_at <= payment.created_at
    };
    // It is meant for rent, even if a roommate's advance has paid that rent already.
    let is_all_for = |rent: &&Entry| {
        let of_its_period = rents.iter().filter(|it| it.effective_on == rent.effective_on);
        payment.applies_to == Some(rent.id)
            && payment.amount <= of_its_period.map(|it| it.amount).sum()
    };
    match payment.due_on {
        Some(_) if payment.prepay => DebtKind::Rent,
        None if rents.iter().any(is_all_for) => DebtKind::Rent,
        None if payment.prepay || rents.iter().any(came_early) => DebtKind::Deposit,
        _ => DebtKind::Fee,
    }
}
