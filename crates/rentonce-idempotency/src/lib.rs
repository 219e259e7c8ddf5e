#![doc = include_str!("../README.md")]

mod answer;
#[cfg(any(
    feature = "diesel-async-postgres",
    feature = "sqlx-postgres",
    feature = "sqlx09-postgres"
))]
mod async_store;
mod attempt;
mod body;
mod builder;
mod claim;
pub mod conformance;
#[cfg(any(feature = "diesel-postgres", feature = "diesel-sqlite"))]
pub mod diesel;
#[cfg(feature = "diesel-async-postgres")]
mod diesel_async;
#[cfg(any(
    feature = "diesel-async-postgres",
    feature = "diesel-postgres",
    feature = "diesel-sqlite"
))]
mod diesel_query;
mod fingerprint;
mod key;
mod key_source;
mod middleware;
mod outcome;
mod pruning;
mod refusal;
mod service;
mod settings;
#[cfg_attr(
    not(all(feature = "diesel-postgres", feature = "diesel-sqlite")),
    allow(dead_code, reason = "each store uses its own part")
)]
mod sql;
pub mod store;
mod store_clock;

/// The store for sqlx 0.8.
#[cfg(feature = "sqlx-postgres")]
#[path = "."]
mod sqlx08 {
    use {sqlx08_core as base, sqlx08_driver as driver};

    fn trusted(sql: &str) -> &str {
        sql
    }

    fn trusted_owned(sql: String) -> String {
        sql
    }

    #[path = "sqlx.rs"]
    pub mod store;
}

/// The store for sqlx 0.9.
#[cfg(feature = "sqlx09-postgres")]
#[path = "."]
pub mod sqlx09 {
    use sqlx09_core::sql_str::{AssertSqlSafe as trusted, AssertSqlSafe as trusted_owned};
    use {sqlx09_core as base, sqlx09_driver as driver};

    #[allow(clippy::duplicate_mod, reason = "one source serves both versions of sqlx")]
    #[path = "sqlx.rs"]
    mod store;

    pub use store::SqlxStore;
}

#[cfg(any(feature = "diesel-postgres", feature = "diesel-sqlite"))]
pub use self::diesel::store::DieselStore;
#[cfg(feature = "diesel-async-postgres")]
pub use self::diesel_async::DieselAsyncStore;
pub use answer::{Answer, REPLAYED, is_final};
pub use attempt::{Attempt, Fence};
pub use builder::{Idempotency, IdempotencyBuilder};
pub use fingerprint::{Fingerprint, derive_id};
pub use key::{HEADER, Key, KeyPolicy};
pub use key_source::KeySource;
pub use outcome::Outcome;
pub use refusal::Refusal;
pub use settings::ReplayHeaders;
pub use sql::table::{InvalidTableName, Table};
#[cfg(feature = "sqlx-postgres")]
pub use sqlx08::store::SqlxStore;
pub use store::Store;
