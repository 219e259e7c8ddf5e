//! A client for a subset of Stripe's v1 API, and its webhook signatures. It knows nothing about
//! rent. It has been run against the fake gateway, and never against Stripe itself.

mod client;
mod error;
mod hint;
mod metadata;
mod methods;
mod objects;
mod order;
mod read;
mod send;
pub mod signature;

pub use client::{Gateway, is_live};
pub use error::{CallError, NOT_THE_PAYERS_FAULT, Outcome};
pub use hint::{EVENT_TYPES, Event, Hint, MethodHint, Subject};
pub use metadata::Metadata;
pub use methods::{NewSession, PaymentMethod, Session};
pub use objects::{Dispute, Intent, IntentStatus, Listed, Refund, RefundStatus, SecretLink};
pub use order::{Debit, LONGEST_SENDING, Order};
pub use read::Unreadable;
