//! The outbox's job. Each receiver has a lane of its own, so one that is dead or slow delays no other.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use futures_util::stream::FuturesUnordered;
use futures_util::{StreamExt, stream};
use tokio::sync::RwLock;

use super::drain::Run;
use crate::db::{AccountId, EndpointId};
use crate::models::message;
use crate::models::webhook_endpoint::{self, WebhookEndpoint};
use crate::workflows::context::Context;
use crate::workflows::error::{Error, Result};
use crate::workflows::outbox::{self, Channel, Receiver, SmsProvider, Tried};
use crate::workflows::{pausing, reconcile};

/// Webhook lanes that run at once, and deliveries in progress in one. Texts always have their lane.
const MAX_LANES: usize = 256;
const LANE_WIDTH: usize = 4;

/// Beyond so many running lanes, an account that has one gets no other. The rest are kept for the
/// accounts that have none.
const SHARED_LANES: usize = MAX_LANES / 2;

/// After this a lane that still has work gives its place up, and waits with the others.
const LONGEST_RUN: Duration = Duration::from_mins(1);

/// Batches of events that a lane publishes before it starts to send.
const MAX_BATCHES: usize = 200;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Lane {
    Texts,
    Webhooks(EndpointId, AccountId),
}

impl Lane {
    fn may_start_beside(self, running: &HashSet<Self>) -> bool {
        let Self::Webhooks(_, account) = self else { return true };
        let is_the_accounts = |lane: &Self| matches!(lane, Self::Webhooks(_, it) if *it == account);
        running.len() < SHARED_LANES
            || (running.len() < MAX_LANES && !running.iter().any(is_the_accounts))
    }
}

pub struct Outbox<'a> {
    pub cx: &'a Context,
    pub sms: Option<&'a SmsProvider>,
    /// Texts in progress at once.
    pub width: usize,
}

impl Outbox<'_> {
    /// Starts each lane that has work and is not running. A lane holds `running` while it runs.
    pub async fn run_forever(&self, interval: Duration, running: &RwLock<()>) {
        let (mut lanes, mut busy) = (FuturesUnordered::new(), HashSet::new());
        let mut ticks = tokio::time::interval(interval);
        ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                Some(lane) = lanes.next() => drop(busy.remove(&lane)),
                _ = ticks.tick() => {
                    let mut waiting = self.lanes().await.0;
                    // When there are too many for one tick, no lane is always the one left out.
                    fastrand::shuffle(&mut waiting);
                    for lane in waiting {
                        if lane.may_start_beside(&busy) && busy.insert(lane) {
                            lanes.push(async move {
                                let _running = running.read().await;
                                self.run(lane, LONGEST_RUN).await;
                                lane
                            });
                        }
                    }
                }
            }
        }
    }

    /// Runs each lane once, and counts the failures.
    pub async fn run_due(&self) -> usize {
        let (lanes, failures) = self.lanes().await;
        let runs = stream::iter(lanes)
            .map(|lane| self.run(lane, Duration::MAX))
            .buffer_unordered(MAX_LANES);
        runs.fold(failures, async |sum, one| sum + one).await
    }

    fn job(&self, lane: Lane) -> Run<'_> {
        match lane {
            Lane::Texts => Run::new(self.cx, "messages", self.width),
            Lane::Webhooks(..) => Run::new(self.cx, "webhooks", LANE_WIDTH),
        }
    }

    /// The lanes that may have work, and the count of failures in finding that out.
    async fn lanes(&self) -> (Vec<Lane>, usize) {
        let now = self.cx.clock.now();
        let lanes = async {
            if pausing::check(self.cx).await?.is_some() {
                return Ok::<_, Error>(Vec::new());
            }
            let endpoints =
                self.cx.db.read(move |conn| webhook_endpoint::with_work(conn, now)).await?;
            let webhooks = endpoints.into_iter().map(|(id, account)| Lane::Webhooks(id, account));
            Ok(webhooks.chain(self.sms.map(|_| Lane::Texts)).collect())
        };
        match lanes.await {
            Ok(lanes) => (lanes, 0),
            Err(error) => (Vec::new(), self.job(Lane::Texts).failed(&"all", &error)),
        }
    }

    async fn run(&self, lane: Lane, longest: Duration) -> usize {
        let (cx, run) = (self.cx, self.job(lane));
        let failures = async {
            let Lane::Webhooks(id, account) = lane else {
                return match self.sms {
                    Some(sms) => deliver_all(&run, sms, None, Duration::MAX).await,
                    None => Ok(0),
                };
            };
            // A busy account may never run out of events, so a run publishes only so many.
            for _ in 0..MAX_BATCHES {
                if !outbox::publish(cx, account).await? {
                    break;
                }
            }
            let Some(endpoint) = cx.db.read(move |conn| WebhookEndpoint::get(conn, id)).await?
            else {
                return Ok(0);
            };
            let receiver = Receiver { client: &cx.webhook_client, endpoint };
            deliver_all(&run, &receiver, Some(id), longest).await
        };
        failures.await.unwrap_or_else(|error| run.failed(&"all", &error))
    }
}

/// Tries each of a receiver's due messages once, and starts no try after `longest`.
async fn deliver_all(
    run: &Run<'_>,
    channel: &impl Channel,
    endpoint: Option<EndpointId>,
    longest: Duration,
) -> Result<usize> {
    let (cx, began) = (run.cx, Instant::now());
    let sweep_if_behind = async || {
        if cx.freshness.caught_up(&cx.db).is_none() {
            // It may show that these are old books, whose messages have gone out already.
            reconcile::sweep_briefly(cx).await;
        }
        Ok(())
    };
    let try_one = async |id, ()| {
        let tried = outbox::deliver(cx, channel, id).await?;
        if tried.as_ref().is_some_and(Tried::ends_the_run) || began.elapsed() > longest {
            run.stop();
        }
        // A webhook's failure is its manager's to see. Only a text's is the operator's.
        match tried.filter(|_| endpoint.is_none()) {
            Some(Tried::Failed { cause, .. } | Tried::Refused(cause)) => {
                Err(Error::Provider(cause))
            }
            Some(Tried::TimedOut) => Err(Error::Provider("gave no answer in time".into())),
            _ => Ok(()),
        }
    };
    run.drain(move |conn, batch| message::due(conn, endpoint, batch), sweep_if_behind, try_one)
        .await
}
