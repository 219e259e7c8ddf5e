//! Working through all the rows that are due for one job.

use std::cell::Cell;
use std::fmt::Display;
use std::future::ready;
use std::panic::AssertUnwindSafe;

use diesel::QueryResult;
use futures_util::{FutureExt, StreamExt, stream};

use crate::db::Connection;
use crate::metrics::METRICS;
use crate::models::due::{Batch, Due};
use crate::workflows::context::Context;
use crate::workflows::error::{Error, Result};

/// One run of a job. It tries each row once, so rows that fail cannot hold up the others.
pub struct Run<'a> {
    pub cx: &'a Context,
    job: &'static str,
    /// Rows in progress at once.
    width: usize,
    is_stopped: Cell<bool>,
}

impl<'a> Run<'a> {
    pub fn new(cx: &'a Context, job: &'static str, width: usize) -> Self {
        Self { cx, job, width, is_stopped: Cell::new(false) }
    }

    /// Runs `work` on each due row, and counts the failures. A panic is one of them. Before each
    /// batch it calls `prepare`, whose result every row of the batch is given.
    pub async fn drain<Id: Clone + Display + Send + 'static, P: Copy>(
        &self,
        load: impl Fn(&mut Connection, Batch<Id>) -> QueryResult<Vec<Due<Id>>> + Copy + Send + 'static,
        mut prepare: impl AsyncFnMut() -> Result<P>,
        work: impl AsyncFn(Id, P) -> Result<()>,
    ) -> Result<usize> {
        let (mut batch, mut failures) = (Batch { now: self.cx.clock.now(), after: None }, 0);
        let load = |batch: Batch<Id>| self.cx.db.read(move |conn| load(conn, batch));
        while !self.is_stopped.get() && !load(batch.clone()).await?.is_empty() {
            let prepared = prepare().await?;
            // Loaded again, because a sweep can put a lease on hold.
            let due = load(batch.clone()).await?;
            batch.after = due.last().cloned().or(batch.after);
            let one = async |(_, id): Due<Id>| match AssertUnwindSafe(work(id.clone(), prepared))
                .catch_unwind()
                .await
            {
                Ok(Ok(())) => 0,
                Ok(Err(error)) => self.failed(&id, &error),
                Err(_) => self.failed(&id, &Error::Internal("the job panicked".into())),
            };
            let due = stream::iter(due).take_while(|_| ready(!self.is_stopped.get()));
            failures += due.map(one).buffer_unordered(self.width).fold(0, async |a, b| a + b).await;
        }
        Ok(failures)
    }

    /// Lets the rows that are in progress end, and starts no more.
    pub fn stop(&self) {
        self.is_stopped.set(true);
    }

    /// Logs a failure, and returns its count of one.
    pub fn failed(&self, item: &dyn Display, error: &Error) -> usize {
        tracing::error!(job = self.job, %item, %error, "a job failed");
        METRICS.job_failures.get_or_create(&[("job", self.job)]).inc();
        1
    }
}
