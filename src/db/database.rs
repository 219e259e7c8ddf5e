//! The database as the rest of the service sees it: closures that read, and closures that write.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use diesel::result::Error;
use diesel::{Connection as _, QueryResult};
use rentonce_idempotency::diesel::Purpose;
use tokio::sync::{Semaphore, oneshot};
use tokio::task::spawn_blocking;

use super::address::{file_of, is_postgres, without_password};
use super::connection::Connection;
use super::errors::{Cause, unavailable};
use super::file::BooksFile;
use super::pool::{LONGEST_WAIT, Pool};
use super::thread::{Duty, Work};
use super::{migrations, server};

/// A pool of connections to SQLite or PostgreSQL. Clones share the pool.
///
/// Diesel is synchronous, so each unit of work is a closure that runs on a thread of the pool. A
/// closure cannot await. So no transaction spans a network call, and a request that is dropped
/// cannot cut one in half.
///
/// When no connection comes within two seconds, the work is not run, and the client gets 503.
#[derive(Clone)]
pub struct Database {
    pool: Pool,
    /// SQLite has one writer at a time. So its writes queue here, in order, and not in SQLite's
    /// busy loop. Those that wait together share a commit.
    writer: Option<Pool>,
    /// If there is one, each read waits for one of its permits first.
    share: Option<Arc<Semaphore>>,
    pub(super) file: Option<Arc<BooksFile>>,
    /// When this process last looked whether the database had been replaced, and what it saw.
    epoch: Arc<Mutex<Option<(Instant, String)>>>,
}

impl Database {
    /// Opens the books in a SQLite file or at a `postgres://` URL, and migrates them.
    ///
    /// # Errors
    ///
    /// If the database cannot be reached or migrated, or is not fit for use.
    pub async fn open(url: &str, pool_size: usize) -> Result<Self, String> {
        let owned = url.to_owned();
        let file =
            spawn_blocking(move || prepare(&owned)).await.unwrap_or_else(|it| Err(it.into()));
        let opened = file.and_then(|file| Ok(Self { file, ..Self::bare(url, pool_size)? }));
        opened
            .map_err(|error| format!("cannot open the database: {}", without_password(&error, url)))
    }

    /// A database that is neither checked nor migrated, for scratch work.
    pub(crate) fn bare(url: &str, pool_size: usize) -> Result<Self, Cause> {
        let writer =
            (!is_postgres(url)).then(|| Pool::start(url, 1, Duty::SqliteWriter)).transpose()?;
        let pool = Pool::start(url, pool_size, Duty::Any)?;
        Ok(Self { pool, writer, share: None, file: None, epoch: Arc::default() })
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
        self.run(Purpose::Read, work).await
    }

    /// Runs `work` in one durable transaction, which commits if it returns `Ok`.
    ///
    /// Inside a protected handler, use the `Attempt` instead.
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
        self.execute(|conn| conn.transaction(work)).await
    }

    /// Runs statements that need not commit together, which saves `BEGIN` and `COMMIT`.
    pub(crate) async fn execute<T: Send + 'static, E: From<Error> + Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E> {
        self.run(Purpose::Write, work).await
    }

    pub(super) async fn run<T: Send + 'static, E: From<Error> + Send + 'static>(
        &self,
        purpose: Purpose,
        work: impl FnOnce(&mut Connection) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E> {
        let (keep, mut kept) = oneshot::channel();
        let work = Box::new(move |conn: &mut Connection| {
            let result = work(conn);
            let succeeded = result.is_ok();
            drop(keep.send(result));
            succeeded
        });
        self.hand_to_pool(purpose, work).await?;
        kept.try_recv().map_err(|error| unavailable(&error))?
    }

    /// This part is not generic, so it is compiled once and not for each query.
    async fn hand_to_pool(&self, purpose: Purpose, work: Work) -> QueryResult<()> {
        let _permit = match self.share.as_ref().filter(|_| purpose == Purpose::Read) {
            Some(share) => {
                let permit = tokio::time::timeout(LONGEST_WAIT, share.acquire()).await;
                Some(permit.map_err(|_| unavailable(&"too many reads are waiting"))?)
            }
            None => None,
        };
        self.file.as_ref().map_or(Ok(()), |file| file.check_in_place())?;
        let writer = self.writer.as_ref().filter(|_| purpose == Purpose::Write);
        writer.unwrap_or(&self.pool).run(work).await
    }

    /// A count that rises whenever a connection is found broken, as after a restart of the server.
    pub(crate) fn connections_lost(&self) -> u64 {
        self.pool.connections_lost()
    }

    pub(super) fn count_lost_connection(&self) {
        self.pool.count_lost_connection();
    }

    pub(super) fn last_epoch(&self) -> MutexGuard<'_, Option<(Instant, String)>> {
        self.epoch.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The same database, with reads that take at most this many connections between them.
    pub(crate) fn with_share(&self, connections: usize) -> Self {
        Self { share: Some(Arc::new(Semaphore::new(connections))), ..self.clone() }
    }
}

/// Checks that the database is fit for use, and migrates it.
fn prepare(url: &str) -> Result<Option<Arc<BooksFile>>, Cause> {
    let file = match file_of(url)? {
        Some(path) => Some(Arc::new(BooksFile::open(path)?)),
        None => server::check(url).map(|()| None)?,
    };
    migrations::run(&mut Connection::open(url)?)?;
    Ok(file)
}
