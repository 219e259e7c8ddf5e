//! The pass over the history, which applies the five rules.

use std::collections::{BTreeMap, HashMap};

use chrono::NaiveDate;

use super::books::{Books, Piece};
use super::history::{Debt, DebtKind, Event, Money};
use crate::db::UserId;

/// Where a lease stands at the end of its history.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Allocation {
    /// What is still unpaid of each debt.
    pub open: Vec<i64>,
    /// Under a money's number, what left beyond what it had brought in and is still unpaid.
    pub overdrawn: BTreeMap<usize, i64>,
    /// The advances that are not even lent.
    pub unapplied: i64,
    /// Under a rent's number, what was unpaid when its grace ended. Money that was lost later
    /// counts as never paid, unless other money would have taken its place.
    pub late: BTreeMap<usize, i64>,
}

/// Applies a lease's money to its debts. The lease owes as one here, whoever has paid.
pub fn allocate(history: &[Event]) -> Allocation {
    let Pass { mut books, late, .. } = Pass::default().over(history);
    let mut unapplied: i64 = books.advances.values().sum();
    // A loan lasts only until the next rent, so it is enough to make it at the end.
    for (_, item) in &books.unpaid {
        let lent = unapplied.min(books.items[*item].open);
        (books.items[*item].open, unapplied) = (books.items[*item].open - lent, unapplied - lent);
    }
    let mut allocation = Allocation { unapplied, late, ..Allocation::default() };
    for item in books.items {
        match item.overdrawn_by {
            None => allocation.open.push(item.open),
            Some(money) if item.open > 0 => {
                *allocation.overdrawn.entry(money).or_default() += item.open;
            }
            Some(_) => {}
        }
    }
    allocation
}

/// Who has paid what of one period.
#[derive(Default)]
pub struct Paid {
    pub open: i64,
    /// What each tenant's autopay has paid, of the debits that it made for this period.
    pub by_autopay: HashMap<UserId, i64>,
    /// All else. It includes what was returned or refunded, which autopay leaves to its payer.
    pub otherwise: HashMap<Option<UserId>, i64>,
}

/// The most of a period that a tenant's advance may pay.
type Limit<'a> = &'a dyn Fn(NaiveDate, UserId) -> i64;

/// The same pass as autopay sees it: a tenant's advance pays only their own part of a period. If the
/// period's rent is still open when the next is posted, any advance pays it.
///
/// What belongs to no period is paid just as the ledger pays it. Otherwise autopay could count on an
/// advance that the ledger has spent.
pub fn paid_towards(history: &[Event], period: NaiveDate, limit: Limit<'_>) -> Paid {
    let outside_periods = Pass::default().over(history).outside_periods;
    let for_autopay = Some((period, limit));
    let books = Pass { outside_periods, for_autopay, ..Pass::default() }.over(history).books;
    let of_period = |item: usize| books.items[item].debt.period == Some(period);
    let open = (0..books.items.len()).filter(|item| of_period(*item));
    let mut paid = Paid { open: open.map(|item| books.items[item].open).sum(), ..Paid::default() };
    for ((_, payer), it) in books.contributions.iter().filter(|((day, _), _)| *day == period) {
        paid.otherwise.insert(*payer, it.paid + it.taken_back);
    }
    for application in books.applications.iter().filter(|it| of_period(it.item)) {
        let money = books.monies[application.piece.money];
        if let Some(tenant) = money.payer.filter(|_| money.autopay_for == Some(period)) {
            *paid.by_autopay.entry(tenant).or_default() += application.amount;
            *paid.otherwise.entry(Some(tenant)).or_default() -= application.amount;
        }
    }
    paid
}

#[derive(Default)]
struct Pass<'a> {
    books: Books<'a>,
    /// The item of each debt.
    debts: Vec<usize>,
    late: BTreeMap<usize, i64>,
    latest_period: Option<NaiveDate>,
    /// What each piece paid, when it came, of the items that belong to no period.
    outside_periods: BTreeMap<(Piece, usize), i64>,
    /// The period that autopay asks about, and its limits on advances.
    for_autopay: Option<(NaiveDate, Limit<'a>)>,
}

impl<'a> Pass<'a> {
    fn over(mut self, history: &'a [Event]) -> Self {
        for event in history {
            match *event {
                Event::Debt(debt) => {
                    self.debts.push(self.books.owe(debt, None));
                    self.latest_period = self.latest_period.max(debt.period);
                }
                Event::Money(ref money) => self.receive(money),
                Event::Refund { money, amount } => self.refund(money, amount),
                Event::Loss { money } => {
                    let [sound, lost] = Piece::both_of(money);
                    self.take_back([lost, sound], self.books.monies[money].lost);
                }
                Event::GraceEnds { debt } => self.judge(debt),
            }
            self.spend_advances();
        }
        self
    }

    fn receive(&mut self, money: &'a Money) {
        let earlier_advances: i64 = self.books.advances.values().sum();
        for piece in self.books.receive(money) {
            let as_in_the_ledger = self.outside_periods.range((piece, 0)..(piece, usize::MAX));
            for (&(_, item), &amount) in as_in_the_ledger {
                self.books.pay(item, piece, amount, false);
            }
            for debt in &money.names {
                self.apply(self.debts[*debt], piece, i64::MAX, true);
            }
            // What an advance is lent to does not show as open, so new money is not meant for it.
            let mut to_lend = if self.for_autopay.is_some() { 0 } else { earlier_advances };
            let mut next = (DebtKind::Rent, 0);
            while let Some(&(kind, item)) = self.books.unpaid.range(next..).next()
                && kind <= money.pays_up_to
                && self.books.advances.contains_key(&piece)
            {
                let open = self.books.items[item].open;
                let lent = open.min(to_lend);
                self.apply(item, piece, open - lent, false);
                (to_lend, next) = (to_lend - lent, (kind, item + 1));
            }
        }
    }

    fn apply(&mut self, item: usize, piece: Piece, most: i64, was_named: bool) {
        if self.books.items[item].debt.period.is_some() {
            self.books.pay(item, piece, most, was_named);
        } else if self.for_autopay.is_none() {
            let paid = self.books.pay(item, piece, most, was_named);
            *self.outside_periods.entry((piece, item)).or_default() += paid;
        }
    }

    /// A refund usually pays out a credit, so the credit takes the refunded money's place for good.
    fn refund(&mut self, money: usize, amount: i64) {
        for item in self.take_back(Piece::both_of(money), amount) {
            for piece in self.advances_of(false) {
                self.books.pay(item, piece, i64::MAX, false);
            }
        }
    }

    /// Returns the items that are open again.
    fn take_back(&mut self, [first, second]: [Piece; 2], amount: i64) -> Vec<usize> {
        let (left, mut reopened) = self.books.withdraw(first, amount);
        let (amount, more) = self.books.withdraw(second, left);
        reopened.extend(more);
        if amount > 0 {
            let debt = Debt { kind: DebtKind::Charge, amount, period: None };
            reopened.push(self.books.owe(debt, Some(first.money)));
        }
        reopened
    }

    /// The advances that have a payer, or else those that have none.
    fn advances_of(&self, a_payer: bool) -> Vec<Piece> {
        let all = self.books.advances.keys().copied();
        all.filter(|piece| self.books.monies[piece.money].payer.is_some() == a_payer).collect()
    }

    fn spend_advances(&mut self) {
        if self.books.advances.is_empty() {
            return;
        }
        for (kind, item) in self.books.unpaid.clone() {
            let limits = self.for_autopay.zip(self.books.items[item].debt.period);
            let limits =
                limits.filter(|((asked, _), it)| it >= asked || Some(*it) == self.latest_period);
            if kind != DebtKind::Rent && limits.is_none() {
                continue;
            }
            for piece in [self.advances_of(false), self.advances_of(true)].concat() {
                let payer = self.books.monies[piece.money].payer;
                let most = limits.zip(payer).map_or(i64::MAX, |(((_, limit), period), tenant)| {
                    let so_far = self.books.contributions.get(&(period, payer));
                    limit(period, tenant) - so_far.map_or(0, |it| it.paid)
                });
                self.books.pay(item, piece, most, false);
            }
        }
    }

    fn judge(&mut self, debt: usize) {
        let (books, rent) = (&self.books, self.debts[debt]);
        let since_due = &books.applications[books.items[rent].applications_before..];
        let lost = since_due.iter().filter(|paid| paid.item == rent && paid.piece.will_be_lost);
        // But for money that is lost, by now or later, this rent would have been paid before these.
        let comes_after =
            |item: usize| item > rent || books.items[item].debt.kind != DebtKind::Rent;
        let spent = since_due.iter().filter(|paid| !paid.was_named && comes_after(paid.item));
        let other_money = spent.map(|paid| (&paid.piece, &paid.amount)).chain(&books.advances);
        let sound = other_money.filter(|(piece, _)| !piece.will_be_lost).map(|(_, amount)| amount);
        let missing = lost.map(|paid| paid.amount).sum::<i64>() + books.items[rent].open;
        let unpaid = missing - sound.sum::<i64>();
        self.late.extend((unpaid > 0).then_some((debt, unpaid)));
    }
}
