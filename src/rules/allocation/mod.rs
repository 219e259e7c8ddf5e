//! Which money pays what: one pass over a lease's history, oldest first.
//!
//! 1. Money that names an item or a category pays that first.
//! 2. Other money pays what is open: rent, oldest first, then the deposit, charges and fees.
//! 3. What is left over is an *advance*, which pays later rent. So is a prepayment, after open rent
//!    and the deposit.
//! 4. An advance is only lent to a charge or a fee. Rent takes it back.
//! 5. Money that leaves again takes from its own advance, and then reopens what it paid last.

mod books;
mod history;
mod pass;
#[cfg(test)]
mod tests;

pub use history::{Debt, DebtKind, Event, Money};
pub use pass::{Paid, allocate, paid_towards};
