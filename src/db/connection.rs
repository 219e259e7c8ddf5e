//! One connection type for both backends, and the few things that they do differently.

use std::time::Duration;

use backon::{BlockingRetryable, ConstantBuilder};
use diesel::connection::{AnsiTransactionManager, SimpleConnection, TransactionManager};
use diesel::result::Error;
use diesel::sql_types::Bool;
use diesel::{Connection as _, PgConnection, QueryResult, RunQueryDsl, SqliteConnection};

use super::address::is_postgres;
use super::errors::{Cause, unavailable};

/// A Diesel connection to PostgreSQL or SQLite.
#[derive(diesel::MultiConnection)]
pub enum Connection {
    /// For production, and for several processes.
    Postgres(PgConnection),
    /// The embedded default.
    Sqlite(SqliteConnection),
}

/// A frozen process loses its locks after 5 s. Waiting for a lock ends sooner than that, so a
/// request stuck behind one gets 503 and frees its connection. Our row locks need no stricter
/// isolation, and under one, whoever had waited for a lock would fail.
const POSTGRES_SESSION: &str = "
    SET default_transaction_isolation = 'read committed';
    SET statement_timeout = '15s';
    SET lock_timeout = '3s';
    SET idle_in_transaction_session_timeout = '5s';";

/// Notices a server that has vanished in about ten seconds, and never settles for a read-only one.
const POSTGRES_SOCKET: &str = "connect_timeout=5&tcp_user_timeout=10000&keepalives_idle=5&keepalives_interval=2\
    &target_session_attrs=read-write";

/// A checkpoint copies each page in the log to the database once, however often it was written. So
/// a long log, here 24,000 pages, saves much of the copying.
/// A reader's cache is emptied by every commit, so it is small.
const SQLITE_SESSION: &str = "
    PRAGMA busy_timeout = 3000;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA wal_autocheckpoint = 24000;
    PRAGMA cache_size = -512;
    PRAGMA foreign_keys = ON;";

/// Puts our options before the URL's own, which therefore win. A `?` in the password starts none.
fn with_our_options(url: &str) -> String {
    let (scheme, rest) = url.split_once("://").unwrap_or(("", url));
    let login_length =
        rest.split('/').next().and_then(|authority| authority.find('@')).unwrap_or(0);
    let (login, rest) = rest.split_at(login_length);
    let (server, options) = rest.split_once('?').unwrap_or((rest, ""));
    format!("{scheme}://{login}{server}?{POSTGRES_SOCKET}&{options}")
        .trim_end_matches('&')
        .to_owned()
}

pub(super) fn connect_to_postgres(url: &str) -> Result<PgConnection, Cause> {
    PgConnection::establish(&with_our_options(url)).map_err(|error| {
        // libpq gives only words for a connection that fails. These are the same in any language.
        let words = error.to_string().to_lowercase();
        let may_need_tls = ["ssl", "pg_hba.conf"].iter().any(|word| words.contains(word));
        if may_need_tls && !cfg!(feature = "postgres-tls") {
            let hint = "This build has no TLS. For that, install it with `--features postgres-tls`";
            return format!("{error} {hint}").into();
        }
        error.into()
    })
}

impl Connection {
    pub(super) fn open(url: &str) -> Result<Self, Cause> {
        if is_postgres(url) {
            let mut conn = connect_to_postgres(url)?;
            conn.batch_execute(POSTGRES_SESSION)?;
            return Ok(Self::Postgres(conn));
        }
        let mut conn = SqliteConnection::establish(url)?;
        // Two processes that switch a new file to WAL together get "busy" with no wait.
        let pause = ConstantBuilder::new().with_delay(Duration::from_millis(20)).with_jitter();
        (|| conn.batch_execute(SQLITE_SESSION)).retry(pause.with_max_times(10)).call()?;
        Ok(Self::Sqlite(conn))
    }

    /// Runs `work` in a transaction that writes. SQLite takes its one write lock at the start,
    /// because a transaction that reads first can be refused the lock with no wait.
    pub(super) fn write<T, E: From<Error>>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<T, E>,
    ) -> Result<T, E> {
        type Manager = <Connection as diesel::Connection>::TransactionManager;
        match self {
            Self::Postgres(conn) => AnsiTransactionManager::begin_transaction(conn)?,
            Self::Sqlite(conn) => {
                AnsiTransactionManager::begin_transaction_sql(conn, "BEGIN IMMEDIATE")?;
            }
        }
        let result = work(self);
        match result {
            Ok(_) => Manager::commit_transaction(self)?,
            Err(_) => Manager::rollback_transaction(self)?,
        }
        result
    }

    /// Whether the connection still works and has no transaction left open.
    pub(super) fn is_reusable(&mut self) -> bool {
        type Manager = <Connection as diesel::Connection>::TransactionManager;
        !Manager::is_broken_transaction_manager(self) && self.check_writable().is_ok()
    }

    /// Fails if the database is away, or has become read-only, as the old primary does in a failover.
    fn check_writable(&mut self) -> QueryResult<()> {
        let Self::Postgres(conn) = self else { return self.batch_execute("SELECT 1") };
        let is_writable =
            diesel::dsl::sql::<Bool>("current_setting('transaction_read_only') = 'off'");
        if diesel::select(is_writable).get_result(conn)? {
            return Ok(());
        }
        Err(unavailable(&"it is read-only"))
    }

    /// Lifts the limit on a statement's time, until the transaction ends.
    pub(crate) fn allow_long_statements(&mut self) -> QueryResult<()> {
        let Self::Postgres(conn) = self else { return Ok(()) };
        conn.batch_execute("SET LOCAL statement_timeout = 0")
    }

    /// Lets SQLite keep a group's changes, and what undoes each job's, in memory until its commit.
    pub(super) fn make_room_for_groups(&mut self) -> QueryResult<()> {
        self.batch_execute("PRAGMA cache_size = -4096; PRAGMA temp_store = MEMORY;")
    }
}

/// Evaluates an expression with the backend's own connection, for what the enum cannot do. A
/// payment's statements use it too, because the enum writes out a statement's text several times
/// for each run.
macro_rules! on_backend {
    ($conn:expr, |$inner:ident| $body:expr) => {
        match $conn {
            $crate::db::Connection::Postgres($inner) => $body,
            $crate::db::Connection::Sqlite($inner) => $body,
        }
    };
}
pub(crate) use on_backend;

/// Reads a row, and keeps other writers from it until the transaction ends. On SQLite, a
/// transaction that writes has the whole database to itself already.
macro_rules! lock_row {
    ($conn:expr, $row:expr) => {
        match $conn {
            $crate::db::Connection::Postgres(conn) => $row.for_no_key_update().get_result(conn),
            $crate::db::Connection::Sqlite(conn) => $row.get_result(conn),
        }
    };
}
pub(crate) use lock_row;

/// Inserts a row unless a unique key already has one, and says whether it did. A fourth argument
/// names the only key that may conflict.
macro_rules! insert_if_absent {
    ($conn:expr, $table:expr, $row:expr, $key:expr) => {
        $crate::db::on_backend!($conn, |conn| {
            diesel::insert_into($table).values($row).on_conflict($key).do_nothing().execute(conn)
        })
        .map(|rows| rows == 1)
    };
    ($conn:expr, $table:expr, $row:expr) => {
        $crate::db::on_backend!($conn, |conn| {
            diesel::insert_into($table).values($row).on_conflict_do_nothing().execute(conn)
        })
        .map(|rows| rows == 1)
    };
}
pub(crate) use insert_if_absent;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn our_options_go_after_the_password_and_before_the_urls_own() {
        for (url, expected) in [
            ("postgres://host/db", "postgres://host/db?OURS"),
            (
                "postgres://me:wh?t@host/db?sslmode=require",
                "postgres://me:wh?t@host/db?OURS&sslmode=require",
            ),
            ("postgres://host/db?user=a@b", "postgres://host/db?OURS&user=a@b"),
        ] {
            assert_eq!(with_our_options(url), expected.replace("OURS", POSTGRES_SOCKET));
        }
    }
}
