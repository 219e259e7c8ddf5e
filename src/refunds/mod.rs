//! Refunds. They take the same three steps as payments, and are as exact.

pub mod checks;
pub mod outcome;
mod refund;
mod routes;

pub use refund::{Refund, RefundStatus};
pub use routes::endpoints;
