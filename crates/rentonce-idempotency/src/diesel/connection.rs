//! Running the shared statements on a Diesel connection.

use diesel::connection::{AnsiTransactionManager, TransactionManager};
use diesel::result::Error;
use diesel::{QueryResult, RunQueryDsl};

use crate::diesel_query::Prepared;
use crate::sql::row::Row;
use crate::sql::statements::{Dialect, Sql, Statement};
use crate::sql::table::Table;

/// A Diesel connection that is, or holds, one to PostgreSQL or SQLite.
pub trait DieselConnection: Send + 'static {
    /// The backend's own connection.
    fn backend(&mut self) -> Backend<'_>;
}

/// A connection to one of the supported databases.
#[non_exhaustive]
pub enum Backend<'a> {
    /// PostgreSQL.
    #[cfg(feature = "diesel-postgres")]
    Postgres(&'a mut diesel::PgConnection),
    /// SQLite.
    #[cfg(feature = "diesel-sqlite")]
    Sqlite(&'a mut diesel::SqliteConnection),
}

#[cfg(feature = "diesel-postgres")]
impl DieselConnection for diesel::PgConnection {
    fn backend(&mut self) -> Backend<'_> {
        Backend::Postgres(self)
    }
}

#[cfg(feature = "diesel-sqlite")]
impl DieselConnection for diesel::SqliteConnection {
    fn backend(&mut self) -> Backend<'_> {
        Backend::Sqlite(self)
    }
}

macro_rules! on_backend {
    ($backend:expr, |$conn:ident| $body:expr) => {
        match $backend {
            #[cfg(feature = "diesel-postgres")]
            Backend::Postgres($conn) => $body,
            #[cfg(feature = "diesel-sqlite")]
            Backend::Sqlite($conn) => $body,
        }
    };
}

impl Backend<'_> {
    pub(super) fn sql(self, table: &Table) -> Sql<'_> {
        let dialect = match self {
            #[cfg(feature = "diesel-postgres")]
            Self::Postgres(_) => Dialect::Postgres,
            #[cfg(feature = "diesel-sqlite")]
            Self::Sqlite(_) => Dialect::Sqlite,
        };
        Sql { table, dialect }
    }

    pub(super) fn execute(self, statement: Statement) -> QueryResult<usize> {
        on_backend!(self, |conn| Prepared(statement).execute(conn))
    }

    pub(super) fn fetch(self, statement: Statement) -> QueryResult<Vec<Row>> {
        on_backend!(self, |conn| Prepared(statement).load(conn))
    }

    pub(super) fn begin(self, sql: &str) -> QueryResult<()> {
        on_backend!(self, |conn| match AnsiTransactionManager::begin_transaction_sql(conn, sql) {
            // The pool groups its commits, or an app's test keeps a transaction open. This makes a
            // savepoint.
            Err(Error::AlreadyInTransaction) => AnsiTransactionManager::begin_transaction(conn),
            begun => begun,
        })
    }

    pub(super) fn commit(self) -> QueryResult<()> {
        on_backend!(self, |conn| AnsiTransactionManager::commit_transaction(conn))
    }

    pub(super) fn roll_back(self) -> QueryResult<()> {
        on_backend!(self, |conn| AnsiTransactionManager::rollback_transaction(conn))
    }
}

#[cfg(not(feature = "diesel-async-postgres"))]
impl<C> RunQueryDsl<C> for Prepared {}
