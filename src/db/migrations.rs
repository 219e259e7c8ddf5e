//! The embedded migrations, which run whenever a database is opened.

use diesel::connection::SimpleConnection;
use diesel::migration::{Migration, MigrationName, MigrationSource, Result};
use diesel::prelude::*;
use diesel::sqlite::Sqlite;
use diesel_migrations::{EmbeddedMigrations, MigrationHarness, embed_migrations};

use super::connection::Connection;

/// The two lists have the same names.
const POSTGRES: EmbeddedMigrations = embed_migrations!("migrations/postgres");
const SQLITE: EmbeddedMigrations = embed_migrations!("migrations/sqlite");

/// Makes processes that start together take turns. The number is "rentonce" in ASCII. A
/// migration may take long, so the session's timeouts are lifted for this transaction.
const POSTGRES_LOCK: &str = "
    SET LOCAL statement_timeout = 0;
    SET LOCAL lock_timeout = 0;
    SELECT pg_advisory_xact_lock(8243116139336328037);";

/// The process that holds the write lock may be running a long migration itself.
const SQLITE_PATIENCE: &str = "PRAGMA busy_timeout = 600000; PRAGMA cache_size = -8192;";

diesel::table! {
    #[sql_name = "__diesel_schema_migrations"]
    applied (version) { version -> Text }
}

pub(super) fn run(conn: &mut Connection) -> Result<()> {
    // Nearly always none is due. Then a start must not wait for a busy server's write lock, nor
    // need the right to create tables, as Diesel's own way of asking does. If looking fails, the
    // database is new, and the lock decides who sets it up.
    let applied: Vec<String> =
        applied::table.select(applied::version).load(conn).unwrap_or_default();
    let is_applied =
        |migration: &dyn MigrationName| applied.contains(&migration.version().to_string());
    let known: Vec<Box<dyn Migration<Sqlite>>> = SQLITE.migrations()?;
    if known.iter().all(|it| is_applied(it.name())) {
        return Ok(());
    }
    if let Connection::Sqlite(conn) = conn {
        conn.batch_execute(SQLITE_PATIENCE)?;
    }
    let migrated = conn.write(|conn| match conn {
        Connection::Postgres(conn) => {
            conn.batch_execute(POSTGRES_LOCK)?;
            conn.run_pending_migrations(POSTGRES).map(drop)
        }
        Connection::Sqlite(conn) => conn.run_pending_migrations(SQLITE).map(drop),
    });
    let hint = "A new release must first be started by whoever owns the tables";
    Ok(migrated.map_err(|error| format!("its tables could not be set up: {error}. {hint}"))?)
}
