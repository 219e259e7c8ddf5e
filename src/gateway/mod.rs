//! A client for a subset of Stripe's v1 API, and its webhook signatures. It knows nothing about
//! rent. It has been run against the fake gateway, and never against Stripe itself.

mod client;
mod objects;
mod send;
pub mod signature;

pub use client::{CallError, Gateway, http_client};
pub use objects::{Dispute, Funds, Intent, IntentStatus, Refund, RefundStatus};
pub use send::{Debit, Known, Order, Turn, is_too_old_to_send};
