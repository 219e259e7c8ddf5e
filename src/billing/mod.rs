//! Monthly rent and late fees. The rules are pure functions in `calendar` and `fees`.

mod calendar;
mod fees;
mod run;

pub use calendar::{Period, RentChange, Rents};
pub use fees::LateFee;
pub use run::{bill, bill_lease, change_rent, due, move_out};
