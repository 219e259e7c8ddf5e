//! A lease's history, as the allocation reads it.

use chrono::NaiveDate;

use crate::db::UserId;

/// One thing that happened to a lease. Debts and money are each numbered from 0, in the order in
/// which they appear.
#[derive(Clone, Debug)]
pub enum Event {
    Debt(Debt),
    Money(Money),
    /// Part of the money with this number is refunded.
    Refund {
        money: usize,
        amount: i64,
    },
    /// The `lost` part of the money with this number is returned by the bank, or fails.
    Loss {
        money: usize,
    },
    /// Grace ends for the rent that is the debt with this number.
    GraceEnds {
        debt: usize,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Debt {
    pub kind: DebtKind,
    pub amount: i64,
    /// The due date, on rent and on the recurring charges that come with it.
    pub period: Option<NaiveDate>,
}

/// In the order in which money pays them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DebtKind {
    Rent,
    Deposit,
    Charge,
    Fee,
}

/// A payment or a credit.
#[derive(Clone, Debug)]
pub struct Money {
    pub amount: i64,
    /// How much a later [`Event::Loss`] takes away. A bank can take back more than was paid.
    pub lost: i64,
    /// The numbers of the debts that it pays first.
    pub names: Vec<usize>,
    /// The last kind of debt that it pays unasked. The rest of it is an advance.
    pub pays_up_to: DebtKind,
    /// A credit has none, and nor has a cheque that was entered without one.
    pub payer: Option<UserId>,
    /// On autopay, the due date that it was debited for.
    pub autopay_for: Option<NaiveDate>,
}
