//! The pool of connections, and running a closure on one of them.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

use deadpool::managed::{self, Metrics, Object, RecycleError, RecycleResult};
use diesel::result::Error;
use tokio::task::spawn_blocking;

use super::connection::Connection;
use super::errors::{Cause, unavailable};
use crate::metrics::METRICS;

/// How long work waits for a connection. Past this the database is overloaded or down, and a
/// quick 503 serves the client better than a longer queue.
pub(super) const LONGEST_WAIT: Duration = Duration::from_secs(2);

/// A connection idle for this long is replaced: a firewall may have dropped it in silence.
const LONGEST_IDLE: Duration = Duration::from_mins(5);

#[derive(Clone)]
pub struct Pool(managed::Pool<Connector>);

struct Connector {
    url: String,
    /// How often a connection was found broken, or could not be made.
    lost: AtomicU64,
}

struct Pooled {
    conn: Connection,
    lost_before_it: u64,
}

impl managed::Manager for Connector {
    type Type = Pooled;
    type Error = Cause;

    async fn create(&self) -> Result<Pooled, Cause> {
        let (url, lost_before_it) = (self.url.clone(), self.lost.load(SeqCst));
        let conn = spawn_blocking(move || Connection::open(&url)).await?;
        let conn = conn.inspect_err(|_| _ = self.lost.fetch_add(1, SeqCst))?;
        Ok(Pooled { conn, lost_before_it })
    }

    /// When one connection breaks the server has probably gone, so the others are replaced too.
    async fn recycle(&self, pooled: &mut Pooled, metrics: &Metrics) -> RecycleResult<Cause> {
        let is_sound =
            pooled.lost_before_it == self.lost.load(SeqCst) && metrics.last_used() < LONGEST_IDLE;
        is_sound.then_some(()).ok_or(RecycleError::message("it may be broken"))
    }
}

impl Pool {
    pub fn new(url: &str, size: usize) -> Result<Self, Cause> {
        let connector = Connector { url: url.into(), lost: AtomicU64::default() };
        let pool = managed::Pool::builder(connector).max_size(size);
        Ok(Self(pool.wait_timeout(Some(LONGEST_WAIT)).runtime(deadpool::Runtime::Tokio1).build()?))
    }

    pub fn connections_lost(&self) -> &AtomicU64 {
        &self.0.manager().lost
    }

    pub async fn run<T: Send + 'static, E: From<Error> + Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E> {
        let asked = Instant::now();
        let pooled = self.0.get().await;
        METRICS.pool_wait_seconds.observe(asked.elapsed().as_secs_f64());
        let mut pooled = pooled.map_err(|error| unavailable(&error))?;
        let (pool, span) = (self.clone(), tracing::Span::current());
        let task = spawn_blocking(move || {
            let result =
                catch_unwind(AssertUnwindSafe(|| span.in_scope(|| work(&mut pooled.conn))));
            let is_lost = matches!(result, Ok(Err(_))) && !pooled.conn.is_reusable();
            pool.connections_lost().fetch_add(is_lost.into(), SeqCst);
            // After a panic, closing the connection rolls its transaction back.
            if is_lost || result.is_err() {
                drop(Object::take(pooled));
            }
            result
        });
        task.await
            .map_err(|error| unavailable(&error))?
            .unwrap_or_else(|panic| resume_unwind(panic))
    }
}
