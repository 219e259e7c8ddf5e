//! Where one case is played: a scenario in the sandbox, or the proxy.

use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use reqwest::{Method, RequestBuilder, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::cases::Plan;
use crate::check::count::Counter;
use crate::findings::Finding;
use crate::journal::Seen;
use crate::serving::CannotRun;

/// A tenth of the rent, so that the balance check does not hide a duplicate.
const AMOUNT: i64 = 15_000;

pub const POLL: Duration = Duration::from_millis(100);
const LONGEST_WAIT: Duration = Duration::from_mins(2);

pub struct Scenario<'a> {
    http: &'a reqwest::Client,
    /// What its routes `faults`, `journal` and the others start with.
    controls: String,
    /// What the client is told, beside its intent.
    pub variables: Vec<(&'static str, String)>,
    /// At the proxy: how to count effects, and the count before this case.
    count: Option<(&'a Counter, i64)>,
}

/// The parts of the sandbox's journal that the check reads.
#[derive(Deserialize)]
pub struct Journal {
    pub requests: Vec<Try>,
    pub reads: Vec<Try>,
    /// The proxy has none. There, each effect that was counted stands for one that has succeeded.
    #[serde(default)]
    pub debits: Vec<Debit>,
    pub findings: Vec<Finding>,
    pub advice: Vec<Finding>,
    pub held: usize,
}

#[derive(Deserialize)]
pub struct Try {
    pub method: String,
    pub path: String,
    pub key: Option<String>,
    pub started_at: DateTime<Utc>,
    pub ended_at: Option<DateTime<Utc>>,
    pub status: Option<u16>,
    pub outcome: Seen,
    pub retry_after: Option<u64>,
}

#[derive(Clone, Deserialize)]
pub struct Debit {
    /// `succeeded` or `processing`.
    pub status: String,
}

impl<'a> Scenario<'a> {
    pub async fn in_sandbox(
        http: &'a reqwest::Client,
        url: &str,
        plan: &Plan,
    ) -> Result<Self, CannotRun> {
        let made: Value = ask(http.post(format!("{url}/sandbox/scenarios"))).await?;
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let payment = json!({
            "lease_id": made["lease"]["id"], "amount": AMOUNT, "payment_method": plan.payment_method,
        });
        let variables = vec![
            ("RENTONCE_URL", url.to_owned()),
            ("RENTONCE_TOKEN", text(&made["tenants"][0]["token"])),
            ("RENTONCE_PAYMENT", payment.to_string()),
        ];
        let controls = format!("{url}/sandbox/scenarios/{}", text(&made["id"]));
        Self { http, controls, variables, count: None }.with_faults(plan, None).await
    }

    pub async fn at_proxy(
        http: &'a reqwest::Client,
        url: &str,
        plan: &Plan,
        method: Option<&Method>,
        counter: &'a Counter,
    ) -> Result<Self, CannotRun> {
        let (controls, variables) =
            (format!("{url}/_rentonce"), vec![("RENTONCE_URL", url.to_owned())]);
        let this =
            Self { http, controls, variables, count: Some((counter, counter.read().await?)) };
        this.route(Method::DELETE, "journal").send().await?;
        this.with_faults(plan, method).await
    }

    async fn with_faults(self, plan: &Plan, method: Option<&Method>) -> Result<Self, CannotRun> {
        let mut faults: Vec<Value> = serde_json::from_str(&format!("[{}]", plan.faults))?;
        for (fault, method) in faults.iter_mut().zip(method.into_iter().cycle()) {
            fault["method"] = method.as_str().into();
        }
        ask::<Value>(self.route(Method::POST, "faults").json(&json!({ "faults": faults }))).await?;
        Ok(self)
    }

    fn route(&self, method: Method, name: &str) -> RequestBuilder {
        self.http.request(method, format!("{}/{name}", self.controls))
    }

    async fn journal_with_effects(&self) -> Result<Journal, CannotRun> {
        let mut journal = self.journal().await?;
        if let Some((counter, before)) = self.count {
            let effects =
                usize::try_from(counter.read().await? - before).map_err(|_| "the count fell")?;
            journal.debits = vec![Debit { status: "succeeded".into() }; effects.min(1000)];
        }
        Ok(journal)
    }

    pub async fn journal(&self) -> Result<Journal, CannotRun> {
        ask(self.route(Method::GET, "journal")).await
    }

    pub async fn clear_faults(&self) -> Result<(), CannotRun> {
        ask::<Value>(self.route(Method::DELETE, "faults")).await.map(drop)
    }

    pub async fn settle(&self) -> Result<(), CannotRun> {
        ask::<Value>(self.route(Method::POST, "settle")).await.map(drop)
    }

    /// Lets every request run to its end, and returns the journal as it is then.
    pub async fn finish_requests(&self) -> Result<Journal, CannotRun> {
        let started = Instant::now();
        while started.elapsed() < LONGEST_WAIT {
            let journal = self.journal().await?;
            if journal.requests.iter().all(|request| request.ended_at.is_some()) {
                // The debits in that journal may be older than the end of the last request.
                return self.journal_with_effects().await;
            }
            if journal.held > 0 {
                ask::<Value>(self.route(Method::POST, "release")).await?;
            }
            tokio::time::sleep(POLL).await;
        }
        Err("the check's sandbox did not finish a request".into())
    }
}

/// Calls a route of the sandbox. On a busy machine its database can be slow enough for a 503, which
/// means that nothing was done.
async fn ask<T: DeserializeOwned>(request: RequestBuilder) -> Result<T, CannotRun> {
    let started = Instant::now();
    let answer = async {
        while let Some(copy) = request.try_clone().filter(|_| started.elapsed() < LONGEST_WAIT) {
            let answer = copy.send().await?;
            if answer.status() != StatusCode::SERVICE_UNAVAILABLE {
                return answer.error_for_status()?.json().await;
            }
            tokio::time::sleep(POLL).await;
        }
        request.send().await?.error_for_status()?.json().await
    };
    Ok(answer.await.map_err(|error| format!("the check's sandbox failed: {error}"))?)
}
