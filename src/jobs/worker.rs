//! The jobs and their schedule. Any number of processes can run them at once: every job is safe
//! to run twice, so nothing here elects a leader.

use std::fmt::Display;
use std::time::Duration;

use diesel::QueryResult;
use futures_util::future::join_all;
use tokio::sync::RwLock;

use super::drain::Run;
use super::outbox::Outbox;
use crate::clock::HOUR;
use crate::db::{Connection, LeaseId};
use crate::models::due::{Batch, Due};
use crate::models::lease::{self, LockedLease, with_lock};
use crate::models::payment::{self, Payment};
use crate::models::refund::{self, Refund};
use crate::models::sweep_cursor::SweepCursor;
use crate::models::{autopay as autopays, event, gateway_event, message, unplaced};
use crate::workflows::context::Context;
use crate::workflows::error::Result;
use crate::workflows::freshness::Swept;
use crate::workflows::outbox::SmsProvider;
use crate::workflows::transfer::Transfer;
use crate::workflows::{autopay, bill, fees, follow_up, pausing, reconcile};

/// Rows in progress at once in a job that waits only for the database. More would take the
/// connections that payments need.
const DATABASE_WIDTH: usize = 4;

/// How many intervals pass between the sweeps of a service that has no other reason to sweep. At
/// the default of five minutes, it stays inside the gateway's allowance of 10,000 reads a month.
const SWEEP_INTERVALS: u32 = 60;

/// A long run sweeps again when its last sweep is this old.
const SWEEP_LIFE: Duration = Duration::from_mins(5);

/// So a SQLite file by itself is never more than this far behind its log.
const BETWEEN_CHECKPOINTS: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
enum Job {
    Sweep,
    LateEvents,
    Unplaced,
    Payments,
    Refunds,
    Rent,
    Autopay,
    Fees,
    Pruning,
}

/// Each job's name, and how many intervals pass between its runs. Outcomes and autopay come before
/// fees, so that one run of them all judges late rent on the latest facts.
const JOBS: [(Job, &str, u32); 9] = [
    (Job::Sweep, "sweep", 1),
    (Job::LateEvents, "late_events", 12),
    (Job::Unplaced, "unplaced", 720),
    (Job::Payments, "payments", 1),
    (Job::Refunds, "refunds", 1),
    (Job::Rent, "billing", 1),
    (Job::Autopay, "autopay", 1),
    (Job::Fees, "fees", 1),
    (Job::Pruning, "pruning", 12),
];

pub struct Settings {
    pub sms: Option<SmsProvider>,
    pub key_retention: Duration,
    /// Rows in progress at once in each job that calls another service.
    pub width: usize,
}

pub struct Worker {
    cx: Context,
    settings: Settings,
    /// Lets `run_due` wait for items that the loops have taken and not yet finished.
    running: RwLock<()>,
}

impl Worker {
    pub fn new(cx: Context, settings: Settings) -> Self {
        Self { cx, settings, running: RwLock::new(()) }
    }

    /// Gives each job a loop of its own, so a slow gateway does not hold up billing.
    pub async fn run_forever(&self, interval: Duration) {
        let jobs = join_all(JOBS.map(async |(job, name, intervals)| {
            loop {
                let running = self.running.read().await;
                self.run(job, name).await;
                drop(running);
                match job {
                    Job::Sweep => self.until_a_sweep_is_due(interval).await,
                    _ => tokio::time::sleep(interval * intervals).await,
                }
            }
        }));
        let outbox = self.outbox();
        tokio::join!(jobs, outbox.run_forever(interval, &self.running), self.checkpoint_forever());
    }

    async fn checkpoint_forever(&self) {
        loop {
            if let Err(error) = self.cx.db.checkpoint().await {
                Run::new(&self.cx, "checkpoint", 1).failed(&"the log", &error.into());
            }
            tokio::time::sleep(BETWEEN_CHECKPOINTS).await;
        }
    }

    /// Runs every job once, and counts the failures.
    pub async fn run_due(&self) -> usize {
        let _alone = self.running.write().await;
        let mut failures = 0;
        for (job, name, _) in JOBS {
            failures += self.run(job, name).await;
        }
        failures + self.outbox().run_due().await
    }

    fn outbox(&self) -> Outbox<'_> {
        Outbox { cx: &self.cx, sms: self.settings.sms.as_ref(), width: self.settings.width }
    }

    /// Returns when this process is behind the gateway, or no process has swept for a while. It
    /// watches the cursor for a change and not for its age, since hosts' clocks can differ.
    async fn until_a_sweep_is_due(&self, interval: Duration) {
        let (cx, interval) = (&self.cx, interval.min(HOUR));
        let longest_quiet = (interval * SWEEP_INTERVALS).min(HOUR);
        let cursor = async || cx.db.read(SweepCursor::load).await.ok().flatten();
        let (mut seen, mut quiet) = (cursor().await, Duration::ZERO);
        loop {
            tokio::time::sleep(interval).await;
            let latest = cursor().await;
            quiet = if latest == seen { quiet + interval } else { Duration::ZERO };
            seen = latest;
            if quiet >= longest_quiet || cx.freshness.caught_up(&cx.db).is_none() {
                return;
            }
        }
    }

    async fn run(&self, job: Job, name: &'static str) -> usize {
        let (cx, no_sweep) = (&self.cx, async || Ok(()));
        let run = Run::new(cx, name, self.settings.width);
        let on_database = Run::new(cx, name, DATABASE_WIDTH);
        let mut last = None;
        let sweep = async || sweep_unless_recent(cx, &mut last).await;
        if matches!(job, Job::Payments | Job::Refunds | Job::Autopay | Job::Fees) {
            match pausing::check(cx).await {
                Ok(None) => {}
                Ok(Some(_)) => return 0,
                Err(error) => return run.failed(&"all", &error.into()),
            }
        }
        let failures = match job {
            Job::Sweep => reconcile::sweep(cx).await.map(|_| 0),
            Job::LateEvents => reconcile::reread_events(cx).await.map(|()| 0),
            Job::Unplaced => {
                let retry = async |id, ()| reconcile::retry_failed(cx, id).await;
                run.drain(unplaced::failed, no_sweep, retry).await
            }
            Job::Payments => follow_up_all::<Payment>(&run, payment::due).await,
            Job::Refunds => follow_up_all::<Refund>(&run, refund::due).await,
            Job::Rent => {
                let post = async |id, ()| on_lease(cx, id, bill::post_rent).await;
                on_database.drain(lease::due_for_rent, no_sweep, post).await
            }
            Job::Autopay => {
                run.drain(autopays::due, sweep, async |id, swept| autopay::run(cx, id, swept).await)
                    .await
            }
            Job::Fees => {
                on_database
                    .drain(lease::due_for_fees, sweep, async |id, swept| judge(cx, id, swept).await)
                    .await
            }
            Job::Pruning => self.prune().await.map(|()| 0),
        };
        failures.unwrap_or_else(|error| run.failed(&"all", &error))
    }

    async fn prune(&self) -> Result<()> {
        let (db, now) = (&self.cx.db, self.cx.clock.now());
        db.prune_keys(now.utc() - self.settings.key_retention).await?;
        while db.execute(move |conn| gateway_event::prune(conn, now)).await? > 0 {}
        while db.execute(move |conn| event::prune(conn, now)).await? > 0 {}
        Ok(db.execute(move |conn| message::prune(conn, now)).await.map(drop)?)
    }
}

async fn sweep_unless_recent(cx: &Context, last: &mut Option<Swept>) -> Result<Swept> {
    match *last {
        Some(swept) if swept.age() < SWEEP_LIFE && swept.still_holds(&cx.db) => Ok(swept),
        _ => Ok(*last.insert(reconcile::sweep(cx).await?)),
    }
}

type LoadDue<Id> = fn(&mut Connection, Batch<Id>) -> QueryResult<Vec<Due<Id>>>;

/// With no sweep nothing is sent, but what has waited too long is still flagged for a manager.
async fn follow_up_all<T: Transfer<Id: Display>>(
    run: &Run<'_>,
    load: LoadDue<T::Id>,
) -> Result<usize> {
    let (mut last, mut failed_sweeps) = (None, 0);
    let sweep = async || {
        let swept = sweep_unless_recent(run.cx, &mut last).await;
        Ok(swept.inspect_err(|error| failed_sweeps += run.failed(&"the sweep", error)).ok())
    };
    let check = async |id, swept| follow_up::check::<T>(run.cx, id, swept).await;
    Ok(run.drain(load, sweep, check).await? + failed_sweeps)
}

async fn judge(cx: &Context, id: LeaseId, swept: Swept) -> Result<()> {
    let db = cx.db.clone();
    // A payment that was made after the sweep began cannot have been lost.
    let post = move |lease: &mut LockedLease<'_>| {
        if swept.still_holds(&db) { fees::judge(lease) } else { Ok(()) }
    };
    on_lease(cx, id, post).await
}

async fn on_lease(
    cx: &Context,
    id: LeaseId,
    work: impl FnOnce(&mut LockedLease<'_>) -> QueryResult<()> + Send + 'static,
) -> Result<()> {
    let now = cx.clock.now();
    Ok(cx.db.write(move |conn| with_lock(conn, id, now, work)).await?)
}
