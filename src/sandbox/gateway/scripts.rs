//! Each scenario's queue of faults, its held requests, and its log of gateway calls.

use std::collections::VecDeque;
use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::watch;
use uuid::Uuid;

use crate::clock::Moment;
use crate::sandbox::fault::{Action, Fault, LONGEST_MS, Step};
use crate::sandbox::recent::Recent;

pub const MAX_FAULTS: usize = 100;
const MAX_LOG: usize = 200;

#[derive(Default)]
pub struct Scripts {
    scripts: Recent<Script, 1000>,
    /// A gateway call names only its lease. This finds the scenario.
    scenarios: Recent<Uuid, 10_000>,
}

#[derive(Default)]
struct Script {
    faults: VecDeque<Fault>,
    /// Each held request has a receiver. Dropping the sender lets them all go.
    gate: watch::Sender<()>,
    fired: VecDeque<Value>,
    calls: VecDeque<Call>,
}

/// A `POST` from the service to the gateway.
#[derive(Serialize)]
pub struct Call {
    path: String,
    gateway_key: Option<String>,
    started_at: Moment,
    pub ended_at: Moment,
    pub status: u16,
    pub replayed: bool,
    pub dropped: bool,
}

impl Call {
    pub fn new(path: &str, gateway_key: Option<String>) -> Self {
        let (path, now) = (format!("{path:.200}"), Moment::real());
        Self {
            path,
            gateway_key,
            started_at: now,
            ended_at: now,
            status: 0,
            replayed: false,
            dropped: false,
        }
    }
}

impl Script {
    /// Takes the first fault in the queue, if it is for this step. Webhooks come at their own
    /// pace, so their faults and the requests' do not wait for each other.
    fn take(&mut self, step: Step) -> Option<Fault> {
        let same_lane = |fault: &Fault| (fault.at == Step::Webhook) == (step == Step::Webhook);
        let index = self
            .faults
            .iter()
            .position(same_lane)
            .filter(|index| self.faults[*index].at == step)?;
        let fault = self.faults[index];
        match fault.times {
            Some(times @ 2..) => self.faults[index].times = Some(times - 1),
            _ => drop(self.faults.remove(index)),
        }
        push(
            &mut self.fired,
            json!({ "at": step, "do": fault.action, "fired_at": Moment::real() }),
        );
        Some(fault)
    }
}

impl Scripts {
    /// Returns `false`, and queues nothing, if the faults do not all fit.
    pub fn extend(&self, scenario: Uuid, leases: &[Uuid], faults: &[Fault]) -> bool {
        for lease in leases {
            self.scenarios.with(*lease, |owner| *owner = scenario);
        }
        self.scripts.with(scenario, |script| {
            let fits = script.faults.len() + faults.len() <= MAX_FAULTS;
            script.faults.extend(faults.iter().filter(|_| fits));
            fits
        })
    }

    pub fn scenario_of(&self, lease: &str) -> Option<Uuid> {
        self.scenarios.peek(lease.parse().ok()?, |scenario| *scenario)
    }

    pub fn take(&self, scenario: Option<Uuid>, step: Step) -> Option<Fault> {
        self.scripts.with(scenario?, |script| script.take(step))
    }

    /// Fires the next fault if it is for this step. It waits out a hold or a delay here, and
    /// returns any other fault for the caller to act on.
    pub async fn reach(&self, scenario: Option<Uuid>, step: Step) -> Option<Fault> {
        let (fault, gate) = self.scripts.with(scenario?, |script| {
            let fault = script.take(step)?;
            Some((fault, (fault.action == Action::Hold).then(|| script.gate.subscribe())))
        })?;
        let longest = Duration::from_millis(fault.ms.unwrap_or(LONGEST_MS).into());
        match (fault.action, gate) {
            (_, Some(mut gate)) => drop(tokio::time::timeout(longest, gate.changed()).await),
            (Action::Delay, _) => tokio::time::sleep(longest).await,
            _ => return Some(fault),
        }
        None
    }

    pub fn release(&self, scenario: Uuid) -> usize {
        self.scripts.with(scenario, |script| std::mem::take(&mut script.gate).receiver_count())
    }

    pub fn log(&self, scenario: Option<Uuid>, call: Call) {
        if let Some(scenario) = scenario {
            self.scripts.with(scenario, |script| push(&mut script.calls, call));
        }
    }

    pub fn report(&self, scenario: Uuid) -> Value {
        self.scripts.with(scenario, |script| {
            json!({
                "unused_faults": script.faults,
                "fired_faults": script.fired,
                "held": script.gate.receiver_count(),
                "gateway_calls": script.calls,
            })
        })
    }
}

fn push<T>(log: &mut VecDeque<T>, item: T) {
    if log.len() == MAX_LOG {
        log.pop_front();
    }
    log.push_back(item);
}
