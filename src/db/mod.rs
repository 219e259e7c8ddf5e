//! The pool, transactions, the schema and column types. No other module names a backend.

mod address;
pub mod backup;
mod checkpoint;
mod columns;
mod connection;
mod database;
mod errors;
pub mod facts;
mod file;
mod keys;
mod migrations;
mod place;
mod pool;
mod replacement;
#[allow(clippy::wildcard_imports, reason = "it is how the Diesel CLI writes a schema")]
pub mod schema;
mod server;
mod thread;
mod update;

pub use address::file_of;
pub use columns::{AccountId, EntryId, LeaseId, MaintenanceId, MessageId, PaymentId};
pub use columns::{
    ClaimToken, RecurringChargeId, RefundId, TokenId, TransferId, UserId, sql_types,
};
pub use columns::{EndpointId, EventId, RequestId, SetupId};
pub(crate) use columns::{stored_as, stored_as_text, text_enum};
pub use connection::{Connection, MultiBackend as Backend};
pub(crate) use connection::{insert_if_absent, lock_row, on_backend};
pub use database::Database;
pub use errors::is_away_or_busy;
pub use keys::{Attempt, KeyStore};
pub use place::Whereabouts;
pub use update::update;
