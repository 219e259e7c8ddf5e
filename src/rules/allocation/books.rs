//! The working state of the pass: what is open, what has paid it, and what has paid nothing yet.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use chrono::NaiveDate;

use super::history::{Debt, DebtKind, Money};
use crate::db::UserId;

/// A piece of one money. What will be lost later is kept apart, so that a period can be judged
/// without it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Piece {
    pub money: usize,
    pub will_be_lost: bool,
}

impl Piece {
    pub fn both_of(money: usize) -> [Self; 2] {
        [false, true].map(|will_be_lost| Self { money, will_be_lost })
    }
}

pub struct Item {
    pub debt: Debt,
    pub open: i64,
    /// It is no debt of the history, but what this money lost beyond what it had brought in.
    pub overdrawn_by: Option<usize>,
    /// How many applications had been made when it fell due.
    pub applications_before: usize,
}

/// Some money paid some of an item.
pub struct Application {
    pub piece: Piece,
    pub item: usize,
    pub amount: i64,
    pub was_named: bool,
}

/// What one payer has done for one period.
#[derive(Clone, Copy, Default)]
pub struct Contribution {
    pub paid: i64,
    /// What was returned or refunded, and has not been paid again.
    pub taken_back: i64,
}

#[derive(Default)]
pub struct Books<'a> {
    pub items: Vec<Item>,
    pub monies: Vec<&'a Money>,
    /// The items that are not paid yet, in the order in which money pays them.
    pub unpaid: BTreeSet<(DebtKind, usize)>,
    /// Money that has paid nothing yet, oldest first.
    pub advances: BTreeMap<Piece, i64>,
    pub applications: Vec<Application>,
    /// The applications of each piece, oldest first.
    applications_of: BTreeMap<Piece, Vec<usize>>,
    pub contributions: HashMap<(NaiveDate, Option<UserId>), Contribution>,
}

impl<'a> Books<'a> {
    pub fn owe(&mut self, debt: Debt, overdrawn_by: Option<usize>) -> usize {
        let (item, applications_before) = (self.items.len(), self.applications.len());
        self.items.push(Item { debt, open: 0, overdrawn_by, applications_before });
        self.change_open(item, debt.amount);
        item
    }

    /// Takes money in as an advance, and returns its pieces.
    pub fn receive(&mut self, money: &'a Money) -> [Piece; 2] {
        let (pieces, lost) = (Piece::both_of(self.monies.len()), money.lost.min(money.amount));
        self.monies.push(money);
        let amounts = pieces.into_iter().zip([money.amount - lost, lost]);
        self.advances.extend(amounts.filter(|(_, amount)| *amount > 0));
        pieces
    }

    /// Pays up to `most` of an item with what is left of a piece, and returns how much that was.
    pub fn pay(&mut self, item: usize, piece: Piece, most: i64, was_named: bool) -> i64 {
        let amount = self.take_advance(piece, most.min(self.items[item].open));
        if amount > 0 {
            self.applications_of.entry(piece).or_default().push(self.applications.len());
            self.applications.push(Application { piece, item, amount, was_named });
            self.change_open(item, -amount);
            self.contribute(item, piece, amount);
        }
        amount
    }

    /// Takes `amount` of a piece out: first its advance, and then what it paid last. Returns how
    /// much more that is than the piece had, and the items that are open again.
    pub fn withdraw(&mut self, piece: Piece, amount: i64) -> (i64, Vec<usize>) {
        let (mut left, mut reopened) = (amount - self.take_advance(piece, amount), Vec::new());
        while left > 0 {
            let of_piece = self.applications_of.entry(piece).or_default();
            let Some(last) = of_piece.last().map(|last| &mut self.applications[*last]) else {
                break;
            };
            let (item, undone) = (last.item, last.amount.min(left));
            (last.amount, left) = (last.amount - undone, left - undone);
            if last.amount == 0 {
                of_piece.pop();
            }
            self.change_open(item, undone);
            self.contribute(item, piece, -undone);
            reopened.push(item);
        }
        (left, reopened)
    }

    fn take_advance(&mut self, piece: Piece, wanted: i64) -> i64 {
        let held = self.advances.remove(&piece).unwrap_or(0);
        let taken = wanted.clamp(0, held);
        self.advances.extend((held > taken).then_some((piece, held - taken)));
        taken
    }

    fn change_open(&mut self, item: usize, by: i64) {
        let Item { debt, open, .. } = &mut self.items[item];
        *open += by;
        if *open == 0 {
            self.unpaid.remove(&(debt.kind, item));
        } else {
            self.unpaid.insert((debt.kind, item));
        }
    }

    fn contribute(&mut self, item: usize, piece: Piece, amount: i64) {
        if let Some(period) = self.items[item].debt.period {
            let it =
                self.contributions.entry((period, self.monies[piece.money].payer)).or_default();
            (it.paid, it.taken_back) = (it.paid + amount, (it.taken_back - amount).max(0));
        }
    }
}
