//! Runs the features' jobs. Any number of processes can run them at once: every job is safe to
//! run twice, so nothing here elects a leader.

use std::collections::HashSet;
use std::fmt::Debug;
use std::hash::Hash;
use std::panic::AssertUnwindSafe;
use std::time::Duration;

use diesel::QueryResult;
use futures_util::future::join_all;
use futures_util::{FutureExt, StreamExt, stream};
use tokio::sync::RwLock;

use crate::clock::Moment;
use crate::context::Context;
use crate::db::Connection;
use crate::http::Problem;
use crate::metrics::METRICS;
use crate::{autopay, billing, idempotency, messages, payments, refunds, webhooks};

/// Items loaded at a time, which keeps memory flat however many are due.
const BATCH: usize = 200;
/// Items in progress at once in each job.
const WIDTH: usize = 4;
/// With this many items failing, the fault is not in the items. The next run tries again.
const MAX_STUCK: usize = 1000;

#[derive(Clone, Copy)]
enum Job {
    Payments,
    Refunds,
    Disputes,
    Billing,
    Autopay,
    Messages,
    Pruning,
}

/// Each job's name, and how many intervals pass between its runs. Outcomes come before billing,
/// so that one run of them all judges late fees on the latest facts.
const JOBS: [(Job, &str, u32); 7] = [
    (Job::Payments, "payments", 1),
    (Job::Refunds, "refunds", 1),
    (Job::Disputes, "disputes", 60),
    (Job::Billing, "billing", 1),
    (Job::Autopay, "autopay", 1),
    (Job::Messages, "messages", 1),
    (Job::Pruning, "pruning", 12),
];

pub struct Worker {
    cx: Context,
    sms: Option<messages::Provider>,
    key_retention: Duration,
    /// Lets `run_due` wait for items that the loops have taken and not yet finished.
    running: RwLock<()>,
}

impl Worker {
    pub fn new(cx: Context, sms: Option<messages::Provider>, key_retention: Duration) -> Self {
        Self { cx, sms, key_retention, running: RwLock::new(()) }
    }

    /// Gives each job a loop of its own, so a slow gateway does not hold up billing.
    pub async fn run_forever(&self, interval: Duration) {
        join_all(JOBS.map(async |(job, name, intervals)| {
            loop {
                let running = self.running.read().await;
                self.run(job, name).await;
                drop(running);
                tokio::time::sleep(interval * intervals).await;
            }
        }))
        .await;
    }

    /// Runs every job once, and counts the failures.
    pub async fn run_due(&self) -> usize {
        let _alone = self.running.write().await;
        let mut failures = 0;
        for (job, name, _) in JOBS {
            failures += self.run(job, name).await;
        }
        failures
    }

    async fn run(&self, job: Job, name: &'static str) -> usize {
        let cx = &self.cx;
        let failures = match (job, &self.sms) {
            (Job::Payments, _) => {
                self.drain(name, payments::checks::due, payments::checks::check).await
            }
            (Job::Refunds, _) => {
                self.drain(name, refunds::checks::due, refunds::checks::check).await
            }
            (Job::Billing, _) => self.drain(name, billing::due, billing::bill_lease).await,
            (Job::Autopay, _) => self.drain(name, autopay::due, autopay::run).await,
            (Job::Messages, None) => Ok(0),
            (Job::Messages, Some(sms)) => {
                self.drain(name, messages::due, async |cx, id| messages::send(cx, sms, id).await)
                    .await
            }
            (Job::Disputes, _) => match webhooks::recent_disputes(cx).await {
                Ok(all) => Ok(each(name, &all, async |one| webhooks::sweep(cx, one).await).await),
                Err(problem) => Err(problem),
            },
            (Job::Pruning, _) => self.prune().await.map(|()| 0).map_err(Problem::from),
        };
        failures.unwrap_or_else(|problem| failed(name, &"all", &problem))
    }

    /// Works through all that is due. An item that is still due after its turn is passed over
    /// for the rest of this run, so it cannot block those behind it.
    async fn drain<T: Copy + Debug + Eq + Hash + Send + 'static>(
        &self,
        name: &'static str,
        due: fn(&mut Connection, Moment, i64) -> QueryResult<Vec<T>>,
        work: impl AsyncFn(&Context, T) -> Result<(), Problem>,
    ) -> Result<usize, Problem> {
        let (now, mut failures) = (self.cx.clock.now(), 0);
        let (mut just_tried, mut stuck) = (Vec::new(), HashSet::new());
        while stuck.len() < MAX_STUCK {
            let limit = BATCH + stuck.len();
            let load = move |conn: &mut Connection| due(conn, now, limit.cast_signed() as i64);
            let mut batch = self.cx.db.read(load).await?;
            let is_all = batch.len() < limit;
            stuck.extend(batch.iter().copied().filter(|item| just_tried.contains(item)));
            batch.retain(|item| !stuck.contains(item));
            if is_all && batch.is_empty() {
                break;
            }
            failures += each(name, &batch, async |item| work(&self.cx, *item).await).await;
            just_tried = batch;
        }
        Ok(failures)
    }

    async fn prune(&self) -> QueryResult<()> {
        let (db, now) = (&self.cx.db, self.cx.clock.now());
        idempotency::prune(db, now - self.key_retention).await?;
        while db.execute(move |conn| webhooks::prune(conn, now)).await? > 0 {}
        db.execute(move |conn| messages::prune(conn, now)).await.map(drop)
    }
}

/// Runs `work` on each item, a few at a time, and counts the failures. A panic is one of them.
async fn each<T: Debug>(
    name: &'static str,
    items: &[T],
    work: impl AsyncFn(&T) -> Result<(), Problem>,
) -> usize {
    let one = async |item| match AssertUnwindSafe(work(item)).catch_unwind().await {
        Ok(Ok(())) => 0,
        Ok(Err(problem)) => failed(name, item, &problem),
        Err(_) => failed(name, item, &Problem::internal("the job panicked")),
    };
    stream::iter(items).map(one).buffer_unordered(WIDTH).fold(0, async |sum, one| sum + one).await
}

fn failed(job: &'static str, item: &dyn Debug, problem: &Problem) -> usize {
    tracing::error!(job, ?item, %problem, "a job failed");
    METRICS.job_failures.get_or_create(&[("job", job)]).inc();
    1
}
