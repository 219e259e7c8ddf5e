//! The connection pool, and the closures that run on it.

use std::time::{Duration, Instant};

use deadpool::managed::{Manager, Metrics, Pool, RecycleError, RecycleResult};
use diesel::result::{DatabaseErrorKind, Error};
use tokio::task::spawn_blocking;

use super::connection::is_postgres;
use super::writer::Writer;
use super::{Connection, Tables, migrations};
use crate::metrics::METRICS;

/// How long work waits for a connection. Past this the database is overloaded or down, and a
/// quick 503 serves the client better than a longer queue.
pub(super) const LONGEST_WAIT: Duration = Duration::from_secs(2);

/// A connection idle for this long is replaced: a firewall may have dropped it in silence.
const LONGEST_IDLE: Duration = Duration::from_mins(5);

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
    pool: Pool<Connector>,
    /// SQLite has one writer at a time. So its writes queue here, in order, and not in SQLite's
    /// busy loop.
    writer: Option<Writer>,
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
        if !is_postgres(url) && (url.is_empty() || url.contains("://") || url.contains(":memory:"))
        {
            return Err(OpenError("expected a file path or a postgres:// URL".into()));
        }
        let failed = |error: &dyn std::fmt::Display| OpenError(without_password(error, url));
        let owned = url.to_owned();
        spawn_blocking(move || migrations::run(&mut Connection::open(&owned)?, tables))
            .await
            .map_err(|error| failed(&error))?
            .map_err(|error| failed(&error))?;

        let pool = Pool::builder(Connector { url: url.to_owned() })
            .max_size(size)
            .wait_timeout(Some(LONGEST_WAIT))
            .runtime(deadpool::Runtime::Tokio1)
            .build()
            .map_err(|error| failed(&error))?;
        let writer = (!is_postgres(url)).then(|| Writer::start(url.to_owned()));
        Ok(Self { pool, writer: writer.transpose().map_err(|error| failed(&error))? })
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
        run(&self.pool, work).await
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
        self.run_writing(|conn| conn.write(work)).await
    }

    /// Runs statements that each commit by themselves, which saves `BEGIN` and `COMMIT`.
    pub(crate) async fn execute<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        self.run_writing(work).await
    }

    pub(crate) fn has_one_writer(&self) -> bool {
        self.writer.is_some()
    }

    async fn run_writing<T: Send + 'static, E: From<Error> + Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E> {
        match &self.writer {
            Some(writer) => writer.run(work).await,
            None => run(&self.pool, work).await,
        }
    }
}

async fn run<T, E>(
    pool: &Pool<Connector>,
    work: impl FnOnce(&mut Connection) -> Result<T, E> + Send + 'static,
) -> Result<T, E>
where
    T: Send + 'static,
    E: From<Error> + Send + 'static,
{
    let asked = Instant::now();
    let slot = pool.get().await;
    METRICS.pool_wait_seconds.observe(asked.elapsed().as_secs_f64());
    let mut slot = slot.map_err(|error| unavailable(&error))?;

    let (pool, span) = (pool.clone(), tracing::Span::current());
    let finished = spawn_blocking(move || {
        // Out of its slot, the connection is closed by a panic, and its locks go with it.
        let mut conn = slot.take().ok_or_else(|| unavailable(&"the connection was closed"))?;
        let result = span.in_scope(|| work(&mut conn));
        if result.is_ok() || conn.is_reusable() {
            *slot = Some(conn);
        } else {
            // The server has gone, so the idle connections are dead too.
            pool.retain(|_, _| false);
        }
        result
    });
    match finished.await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(result) => result,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        Err(Err(cancelled)) => Err(unavailable(&cancelled).into()),
    }
}

pub(super) fn unavailable(cause: &dyn std::fmt::Display) -> Error {
    Error::DatabaseError(DatabaseErrorKind::UnableToSendCommand, Box::new(cause.to_string()))
}

/// libpq quotes a URL that it cannot parse, or the part of it that it stopped at.
fn without_password(error: &dyn std::fmt::Display, url: &str) -> String {
    let message = error.to_string().replace(url, "the URL");
    let login = url.rsplit_once('@').and_then(|(login, _)| login.splitn(3, ':').nth(2));
    login.map_or(message.clone(), |password| message.replace(&format!("\"{password}\""), "***"))
}

struct Connector {
    url: String,
}

impl Manager for Connector {
    type Type = Option<Connection>;
    type Error = Box<dyn std::error::Error + Send + Sync>;

    async fn create(&self) -> Result<Self::Type, Self::Error> {
        let url = self.url.clone();
        spawn_blocking(move || Connection::open(&url).map(Some)).await?
    }

    async fn recycle(&self, slot: &mut Self::Type, use_of: &Metrics) -> RecycleResult<Self::Error> {
        if slot.is_some() && use_of.last_used() < LONGEST_IDLE {
            Ok(())
        } else {
            Err(RecycleError::message("closed or stale"))
        }
    }
}
