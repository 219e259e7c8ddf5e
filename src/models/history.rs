//! A lease's rows, read as the history that the allocation works on.

use std::collections::{HashMap, HashSet};

use chrono::NaiveDate;
use diesel::QueryResult;

use super::entry::{self, Entry, EntryKind, FEE_REVERSAL};
use super::lease::Lease;
use super::payment::{self, Payment};
use super::timeline::{self, Fact};
use crate::db::{Connection, EntryId};
use crate::rules::allocation::{Debt, DebtKind, Event, allocate};
use crate::rules::fees::Span;

#[derive(Default)]
pub struct History {
    pub events: Vec<Event>,
    /// The entry of each debt, by the debt's number. Each is less the credits that corrected it.
    pub debts: Vec<Entry>,
    /// The credits that a manager gave.
    pub credits: Vec<Entry>,
    /// The latest refund or return of each money, by the money's number.
    pub last_taking: HashMap<usize, Entry>,
}

impl History {
    /// The history of just the entries that the lease's balance includes. It needs no lock.
    pub fn of_ledger((conn, lease): (&mut Connection, &Lease)) -> QueryResult<Self> {
        let (entries, mut payments) = (entries_of(conn, lease)?, payment::all_of(conn, lease.id)?);
        let posted: HashSet<_> = entries.iter().filter_map(|entry| entry.payment_id).collect();
        payments.retain(|payment| posted.contains(&payment.id));
        Ok(Self::of(lease, &entries, &payments, &|_| None))
    }

    /// The history with these payments, which count even while they are on their way.
    pub fn with_payments(
        (conn, lease): (&mut Connection, &Lease),
        payments: &[Payment],
    ) -> QueryResult<Self> {
        Ok(Self::of(lease, &entries_of(conn, lease)?, payments, &|_| None))
    }

    /// The history with these payments, in which grace has ended for what is late by `today`.
    pub fn for_fees(
        (conn, lease): (&mut Connection, &Lease),
        payments: &[Payment],
        today: NaiveDate,
        delays: &[Span],
    ) -> QueryResult<Self> {
        let late_on = |rent: &Entry| {
            let posted_on = lease.date_at(rent.created_at);
            Some(lease.late_fee()?.late_on(rent.effective_on, posted_on, delays))
                .filter(|it| *it <= today)
        };
        Ok(Self::of(lease, &entries_of(conn, lease)?, payments, &late_on))
    }

    /// Under each late rent's entry, what was unpaid when its grace ended.
    pub fn unpaid_at_grace(&self) -> HashMap<EntryId, i64> {
        let late = allocate(&self.events).late.into_iter();
        late.map(|(number, unpaid)| (self.debts[number].id, unpaid)).collect()
    }

    fn of(
        lease: &Lease,
        entries: &[Entry],
        payments: &[Payment],
        late_on: &dyn Fn(&Entry) -> Option<NaiveDate>,
    ) -> Self {
        let credits = entries.iter().filter(|entry| entry.kind == EntryKind::Credit);
        let mut it = Self { credits: credits.cloned().collect(), ..Self::default() };
        let (mut debts, mut monies, mut money_count) = (HashMap::new(), HashMap::new(), 0);
        for fact in timeline::facts(lease, entries, payments, late_on) {
            it.events.extend(match fact {
                Fact::Debt(entry) => {
                    debts.insert(entry.position, it.debts.len());
                    it.debts.push(entry.clone());
                    Some(Event::Debt(debt_of(entry)))
                }
                Fact::Money(payment, aim, mut money) => {
                    monies.extend(payment.map(|payment| (payment, money_count)));
                    money_count += 1;
                    money.names = aim.numbers_among(&it.debts);
                    Some(Event::Money(money))
                }
                Fact::GraceEnds(rent) => {
                    debts.get(&rent.position).map(|&debt| Event::GraceEnds { debt })
                }
                Fact::Refund(payment, entry) => monies.get(&payment).map(|&money| {
                    it.last_taking.insert(money, entry.clone());
                    Event::Refund { money, amount: entry.amount }
                }),
                Fact::Loss(payment, entry) => monies.get(&payment).map(|&money| {
                    it.last_taking.extend(entry.map(|entry| (money, entry.clone())));
                    Event::Loss { money }
                }),
            });
        }
        it
    }
}

fn debt_of(entry: &Entry) -> Debt {
    let kind = match entry.kind {
        EntryKind::Rent => DebtKind::Rent,
        EntryKind::LateFee => DebtKind::Fee,
        _ if entry.is_deposit() => DebtKind::Deposit,
        _ => DebtKind::Charge,
    };
    Debt { kind, amount: entry.amount, period: entry.period() }
}

/// The entries, with each correction taken off what it corrects, latest first. A correction is a
/// move-out credit, the reversal of a fee, or the undoing of a refund that failed.
fn entries_of(conn: &mut Connection, lease: &Lease) -> QueryResult<Vec<Entry>> {
    let (mut netted, mut originals) = (Vec::<Entry>::new(), HashMap::<String, Vec<usize>>::new());
    let entries = entry::all_of(conn, lease.id)?.into_iter();
    for entry in entries.filter(|entry| entry.position <= lease.entry_count) {
        let subject = match entry.kind {
            EntryKind::Refund => entry.source.split_once(':').map(|(_, id)| id.to_owned()),
            EntryKind::LateFee => Some(entry.id.to_string()),
            _ if entry.source.starts_with(FEE_REVERSAL) => {
                entry.applies_to.map(|id| id.to_string())
            }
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
    Ok(netted)
}
