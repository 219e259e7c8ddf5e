//! Each scenario's queue of faults, its held requests, and its log of gateway calls.

use std::collections::VecDeque;

use chrono::{DateTime, Utc};
use serde::Serialize;
use serde_json::{Value, json};
use uuid::Uuid;

use rentonce_check::fault::{Fault, RequestLine, Step};
use rentonce_check::journal::now;
use rentonce_check::journal::push_bounded;
use rentonce_check::recent::Recent;
use rentonce_check::script::Script;

const MAX_CALLS: usize = 200;

#[derive(Default)]
pub struct Scripts {
    scripts: Recent<Scenario, 1000>,
    /// A gateway call names only its lease. This finds the scenario.
    scenarios: Recent<Uuid, 10_000>,
}

#[derive(Default)]
struct Scenario {
    script: Script,
    calls: VecDeque<Call>,
}

/// A `POST` from the service to the gateway.
#[derive(Serialize)]
pub struct Call {
    path: String,
    gateway_key: Option<String>,
    started_at: DateTime<Utc>,
    pub ended_at: DateTime<Utc>,
    pub status: u16,
    pub replayed: bool,
    pub dropped: bool,
}

impl Call {
    pub fn new(path: &str, gateway_key: Option<String>) -> Self {
        let (path, now) = (format!("{path:.200}"), now());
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

impl Scripts {
    /// Returns `false`, and queues nothing, if the faults do not all fit.
    pub fn extend(&self, scenario: Uuid, leases: &[Uuid], faults: &[Fault]) -> bool {
        for lease in leases {
            self.scenarios.with(*lease, |owner| *owner = scenario);
        }
        self.scripts.with(scenario, |it| it.script.extend(faults))
    }

    pub fn scenario_of(&self, lease: &str) -> Option<Uuid> {
        self.scenarios.peek(lease.parse().ok()?, |scenario| *scenario)
    }

    /// Fires the next fault if it is for this step, and leaves all of it to the caller.
    pub fn take(&self, scenario: Option<Uuid>, step: Step) -> Option<Fault> {
        self.scripts.with(scenario?, |it| it.script.fire(step, None)).map(|fired| fired.fault)
    }

    /// Fires the next fault if it is for this step. It waits out a hold or a delay here, and
    /// returns any other fault for the caller to act on.
    pub async fn reach(
        &self,
        scenario: Option<Uuid>,
        step: Step,
        request: Option<&RequestLine>,
    ) -> Option<Fault> {
        self.scripts.with(scenario?, |it| it.script.fire(step, request))?.wait().await
    }

    pub fn release(&self, scenario: Uuid) -> usize {
        self.scripts.with(scenario, |it| it.script.release())
    }

    pub fn clear(&self, scenario: Uuid) -> usize {
        self.scripts.with(scenario, |it| it.script.clear())
    }

    pub fn log(&self, scenario: Option<Uuid>, call: Call) {
        if let Some(scenario) = scenario {
            self.scripts.with(scenario, |it| push_bounded(&mut it.calls, call, MAX_CALLS));
        }
    }

    pub fn report(&self, scenario: Uuid) -> Value {
        self.scripts.with(scenario, |it| {
            let mut report = it.script.report();
            report["gateway_calls"] = json!(it.calls);
            report
        })
    }
}
