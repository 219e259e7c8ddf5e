//! Getting a Diesel connection, and a thread that may block on it.

use diesel::QueryResult;
use futures_util::future::BoxFuture;

/// Blocking work on a connection. After an error, the connection may be broken.
pub type Job<C> = Box<dyn FnOnce(&mut C) -> QueryResult<()> + Send>;

/// What a job does on SQLite, for a pool that keeps readers apart from its one writer.
/// On PostgreSQL, any job may write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// It only reads.
    Read,
    /// It writes, durably.
    Write,
}

/// A pool of Diesel connections of type `C`.
pub trait DieselPool<C>: Send + Sync + 'static {
    /// Runs `job` on a connection, on a thread that may block, and returns its error.
    ///
    /// A pool for SQLite may run several jobs in one transaction. It then returns after that
    /// commit, and with the commit's error if there was one.
    ///
    /// If the job panics, close the connection and pass the panic on.
    fn run(&self, purpose: Purpose, job: Job<C>) -> BoxFuture<'_, QueryResult<()>>;
}
