//! Running jobs on an app's r2d2 pool.
//!
//! With a blocking thread for each job, most would sleep in the pool and need waking twice. Here
//! jobs wait in a queue, and a thread that ends one goes straight on to the next.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use diesel::QueryResult;
use futures_util::future::BoxFuture;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use super::pool::{DieselPool, Job, Purpose};
use crate::diesel_query::unavailable;
use crate::sql::batch::lock;

type Queue = Mutex<VecDeque<Box<dyn FnOnce() + Send>>>;

pub struct R2d2<M: r2d2::ManageConnection> {
    pool: r2d2::Pool<M>,
    queue: Arc<Queue>,
    /// One permit for each connection.
    threads: Arc<Semaphore>,
}

impl<M: r2d2::ManageConnection> R2d2<M> {
    pub fn new(pool: r2d2::Pool<M>) -> Self {
        let threads = Arc::new(Semaphore::new(pool.max_size() as usize));
        Self { pool, queue: Arc::default(), threads }
    }

    fn push(&self, task: impl FnOnce() + Send + 'static) {
        lock(&self.queue).push_back(Box::new(task));
        if let Ok(permit) = self.threads.clone().try_acquire_owned() {
            let queue = self.queue.clone();
            tokio::task::spawn_blocking(move || work_through(&queue, permit));
        }
    }
}

fn work_through(queue: &Queue, permit: OwnedSemaphorePermit) {
    loop {
        let mut queue = lock(queue);
        let Some(task) = queue.pop_front() else {
            // Under the lock, so that a task that is pushed next finds the permit free.
            return drop(permit);
        };
        drop(queue);
        task();
    }
}

impl<M: r2d2::ManageConnection> DieselPool<M::Connection> for R2d2<M> {
    fn run(&self, _: Purpose, job: Job<M::Connection>) -> BoxFuture<'_, QueryResult<()>> {
        let (pool, asked, span) = (self.pool.clone(), Instant::now(), tracing::Span::current());
        let (longest_wait, (done, mut result)) = (pool.connection_timeout(), oneshot::channel());
        // Whoever takes the job out decides: a thread to run it, or the caller to give up.
        let job = Arc::new(Mutex::new(Some(job)));
        let queued = job.clone();
        self.push(move || {
            let Some(job) = lock(&queued).take() else { return };
            // Dropped by a panic, the connection is closed by Diesel's manager.
            let work = || {
                let conn = pool.get_timeout(longest_wait.saturating_sub(asked.elapsed()));
                job(&mut *conn.map_err(|error| unavailable(&error))?)
            };
            drop(done.send(span.in_scope(|| catch_unwind(AssertUnwindSafe(work)))));
        });
        Box::pin(async move {
            let result = match tokio::time::timeout(longest_wait, &mut result).await {
                Ok(result) => result,
                Err(_) if lock(&job).take().is_none() => result.await,
                Err(_) => return Err(unavailable(&"every connection is busy")),
            };
            result
                .map_err(|error| unavailable(&error))?
                .unwrap_or_else(|panic| resume_unwind(panic))
        })
    }
}
