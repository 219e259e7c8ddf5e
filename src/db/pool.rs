//! The connection pool, and the closures that run on it.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use diesel::Connection as _;
use diesel::result::Error;
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;

use super::address::{file_of, is_postgres, without_password};
use super::connection::Connection;
use super::errors::{Cause, unavailable};
use super::file::BooksFile;
use super::migrations::{self, Tables};
use super::queue::{LONGEST_WAIT, Queue};
use super::server;
use super::worker::Duty;

/// A pool of connections to SQLite or PostgreSQL. Clones share the pool.
///
/// Diesel is synchronous, so each unit of work is a closure that runs on a blocking thread. A
/// closure cannot await. So no transaction spans a network call, and a request that is dropped
/// cannot cut one in half.
///
/// When no connection comes within two seconds, the work is not run and the error is a
/// [`diesel::result::Error::DatabaseError`], which [`Problem`](crate::Problem) answers with 503.
#[derive(Clone)]
pub struct Database {
    pool: Queue,
    /// SQLite has one writer at a time. So its writes queue here, in order, and not in SQLite's
    /// busy loop. Those that wait together share a commit.
    writer: Option<Queue>,
    /// If there is one, each read waits for one of its permits first.
    share: Option<Arc<Semaphore>>,
    pub(super) file: Option<Arc<BooksFile>>,
    /// When this process last looked whether the database had been replaced, and what it saw.
    epoch: Arc<Mutex<Option<(Instant, String)>>>,
}

/// Why a database could not be opened.
#[derive(Debug, thiserror::Error)]
#[error("cannot open the database: {0}")]
pub struct OpenError(String);

impl Database {
    /// Opens a SQLite file, or a `postgres://` or `postgresql://` URL, with a pool of eight
    /// connections. It creates the table `idempotency_keys` if that is missing, and no other
    /// but Diesel's list of migrations.
    ///
    /// # Errors
    ///
    /// If the database cannot be reached or migrated.
    pub async fn open(url: &str) -> Result<Self, OpenError> {
        Self::open_with(url, 8, Tables::Keys).await
    }

    pub(crate) async fn open_with(
        url: &str,
        size: usize,
        tables: Tables,
    ) -> Result<Self, OpenError> {
        let failed = |error: &dyn std::fmt::Display| OpenError(without_password(error, url));
        let owned = url.to_owned();
        let file = spawn_blocking(move || prepare(&owned, tables))
            .await
            .map_err(|error| failed(&error))?
            .map_err(|error| failed(&error))?;

        let pool = Queue::start(url, size, Duty::Any).map_err(|error| failed(&error))?;
        let writer = (!is_postgres(url)).then(|| Queue::start(url, 1, Duty::SqliteWriter));
        let writer = writer.transpose().map_err(|error| failed(&error))?;
        Ok(Self { pool, writer, share: None, file: file.map(Arc::new), epoch: Arc::default() })
    }

    /// Runs queries that only read, outside any transaction.
    ///
    /// # Errors
    ///
    /// What `work` returns, or a database error if no connection was to be had.
    pub async fn read<T, E>(
        &self,
        work: impl FnOnce(&mut Connection) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E>
    where
        T: Send + 'static,
        E: From<Error> + Send + 'static,
    {
        let _turn = match &self.share {
            Some(share) => {
                let turn = tokio::time::timeout(LONGEST_WAIT, share.acquire()).await;
                Some(turn.map_err(|_| unavailable(&"too many reads are waiting"))?)
            }
            None => None,
        };
        self.check_file()?;
        self.pool.run(work).await
    }

    /// Runs `work` in one durable transaction, which commits if it returns `Ok`.
    ///
    /// Inside a protected handler, use [`Attempt`](crate::Attempt) instead.
    ///
    /// # Errors
    ///
    /// What `work` returns, or a database error if the transaction did not start or commit.
    pub async fn write<T, E>(
        &self,
        work: impl FnOnce(&mut Connection) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E>
    where
        T: Send + 'static,
        E: From<Error> + Send + 'static,
    {
        self.writers()?.run(|conn| conn.transaction(work)).await
    }

    /// Runs statements that need not commit together, which saves `BEGIN` and `COMMIT`.
    pub(crate) async fn execute<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        self.writers()?.run(work).await
    }

    /// A count that rises whenever a connection is found broken, as after a restart of the server.
    pub(crate) fn connections_lost(&self) -> u64 {
        self.pool.connections_lost()
    }

    pub(super) fn count_lost_connection(&self) {
        self.pool.count_lost_connection();
    }

    pub(super) fn last_look(&self) -> MutexGuard<'_, Option<(Instant, String)>> {
        self.epoch.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The same database, with reads that take at most this many connections between them.
    pub(crate) fn with_share(&self, connections: usize) -> Self {
        Self { share: Some(Arc::new(Semaphore::new(connections))), ..self.clone() }
    }

    fn writers(&self) -> Result<&Queue, Error> {
        self.check_file().map(|()| self.writer.as_ref().unwrap_or(&self.pool))
    }

    fn check_file(&self) -> Result<(), Error> {
        self.file.as_ref().map_or(Ok(()), |file| file.check_in_place())
    }
}

/// Checks that the database is fit for use, and migrates it.
fn prepare(url: &str, tables: Tables) -> Result<Option<BooksFile>, Cause> {
    let file = match file_of(url)? {
        Some(path) => (tables == Tables::All).then(|| BooksFile::open(path)).transpose()?,
        None => server::check(url).map(|()| None)?,
    };
    migrations::run(&mut Connection::open(url)?, tables)?;
    Ok(file)
}
