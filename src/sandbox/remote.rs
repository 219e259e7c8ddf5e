//! The sandbox's calls to the fake gateway's `/fake` routes. The gateway keeps the fault
//! scripts, so one queue orders every step, and a script outlives the API's process.

use std::time::Duration;

use reqwest::Url;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::clock::Moment;
use crate::db::{AccountId, LeaseId};
use crate::http::Problem;
use crate::http::client::{self, NoTls};
use rentonce_check::fault::{Fault, LONGEST_MS, RequestLine, Step};

pub struct Remote {
    http: reqwest::Client,
    url: String,
}

impl Remote {
    pub fn new(url: &Url) -> Result<Self, NoTls> {
        let longer_than_a_hold = Duration::from_millis(u64::from(LONGEST_MS) * 2);
        let http = client::for_url(url, longer_than_a_hold)?;
        let url = url.as_str().trim_end_matches('/').to_owned();
        Ok(Self { http, url })
    }

    pub(super) fn http(&self) -> &reqwest::Client {
        &self.http
    }

    pub fn sms_url(&self) -> String {
        format!("{}/fake/sms", self.url)
    }

    async fn post<T: DeserializeOwned>(&self, path: &str, body: Value) -> Result<T, Problem> {
        let failed =
            |error: reqwest::Error| Problem::unavailable(format!("the fake gateway: {error}"));
        let answer = self.http.post(format!("{}/fake/{path}", self.url)).json(&body).send().await;
        answer
            .and_then(reqwest::Response::error_for_status)
            .map_err(failed)?
            .json()
            .await
            .map_err(failed)
    }

    /// Tells the gateway which leases are a scenario's, and queues faults. It returns `false`,
    /// and queues none, if they do not all fit.
    pub async fn extend(
        &self,
        id: AccountId,
        leases: &[LeaseId],
        faults: &[Fault],
    ) -> Result<bool, Problem> {
        self.post(&format!("scripts/{id}"), json!({ "leases": leases, "faults": faults })).await
    }

    /// Waits out any hold or delay at this step, and returns any fault that breaks the answer.
    /// With the gateway down there are no faults, and the request goes on.
    pub async fn reach(&self, id: AccountId, step: Step, request: &RequestLine) -> Option<Fault> {
        self.post(&format!("scripts/{id}/reach"), json!({ "at": step, "request": request }))
            .await
            .ok()
            .flatten()
    }

    pub async fn release(&self, id: AccountId) -> Result<usize, Problem> {
        self.post(&format!("scripts/{id}/release"), json!({})).await
    }

    pub async fn clear(&self, id: AccountId) -> Result<usize, Problem> {
        self.post(&format!("scripts/{id}/clear"), json!({})).await
    }

    pub async fn count_debits(&self, id: AccountId, leases: &[LeaseId]) -> Result<u64, Problem> {
        self.post(&format!("scripts/{id}/count"), json!({ "leases": leases })).await
    }

    /// Ends a bank debit that is processing, and returns once its webhooks have been tried.
    pub async fn settle(&self, debit_id: &Value, status: &str) -> Result<Value, Problem> {
        self.post("settlements", json!({ "payment_intent": debit_id, "status": status })).await
    }

    /// The gateway's part of a scenario's journal.
    pub async fn report(&self, id: AccountId, leases: &[LeaseId]) -> Result<Value, Problem> {
        self.post(&format!("scripts/{id}/report"), json!({ "leases": leases })).await
    }

    /// Returns once the banks have acted and the webhooks have been tried.
    pub async fn set_clock(&self, to: Moment) -> Result<Value, Problem> {
        self.post("clock", json!({ "to": to })).await
    }

    pub async fn send_webhooks_to(&self, url: &str, secret: &str) -> Result<Value, Problem> {
        self.post("webhook", json!({ "url": url, "secret": secret })).await
    }
}
