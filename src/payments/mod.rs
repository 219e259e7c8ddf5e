//! Payments: taking one in three steps, and applying its outcome whenever that arrives.

pub mod checks;
mod offline;
pub mod outcome;
pub mod pay;
mod payment;
mod routes;
mod status;

pub use payment::{Origin, Payment, PaymentView};
pub use routes::{Resolution, Verdict, endpoints};
pub use status::PaymentStatus;
