//! Single calls to the gateway.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::{Duration, Instant};

use backon::ExponentialBuilder;
use reqwest::{Method, RequestBuilder, Url};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use tokio::sync::Mutex;
use tokio::time::{Interval, MissedTickBehavior};

use super::error::{ApiError, CallError, ErrorAnswer};
use crate::clock::Clock;
use crate::http::client::{self, NoTls};
use crate::metrics::METRICS;

const API_VERSION: &str = "2026-12-16.endive";

/// A page of 100 events is well under a megabyte.
const MAX_ANSWER_BYTES: usize = 4 * 1024 * 1024;

#[derive(Clone)]
pub struct Gateway {
    http: reqwest::Client,
    url: Url,
    key: SecretString,
    /// Each call waits for a tick of this, if there is one. Clones share it.
    pace: Option<Arc<Mutex<Interval>>>,
    /// The pauses before a call's quick retries.
    pub(super) pauses: ExponentialBuilder,
    pub(super) timeout: Duration,
    pub(super) clock: Clock,
}

impl Gateway {
    pub fn new(
        url: Url,
        key: SecretString,
        timeout: Duration,
        clock: Clock,
    ) -> Result<Self, NoTls> {
        let pauses = ExponentialBuilder::new().with_min_delay(Duration::from_millis(50));
        let pauses = pauses.with_max_times(2).with_jitter();
        Ok(Self {
            http: client::for_url(&url, timeout)?,
            url,
            key,
            pace: None,
            pauses,
            timeout,
            clock,
        })
    }

    /// The same gateway for background work, which leaves room for tenants in the account's rate.
    /// Zero means no limit.
    #[must_use]
    pub fn paced(&self, calls_per_second: u32) -> Self {
        let pace = NonZeroU32::new(calls_per_second).map(|rate| {
            let mut ticks = tokio::time::interval(Duration::from_secs(1) / rate.get());
            ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
            Arc::new(Mutex::new(ticks))
        });
        Self { pace, ..self.clone() }
    }

    /// The same gateway for long work that nobody waits for. It retries a call for about 20 seconds.
    #[must_use]
    pub fn patient(self) -> Self {
        Self { pauses: self.pauses.with_max_times(8), ..self }
    }

    pub fn is_live(&self) -> bool {
        is_live(self.key.expose_secret())
    }

    /// Tells this key at this address from any other, and gives neither away.
    pub fn key_digest(&self) -> String {
        hex::encode(Sha256::digest(format!("{} {}", self.url, self.key.expose_secret())))
    }

    pub(super) fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let mut url = self.url.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().push("v1").extend(path);
        }
        let request = self.http.request(method, url).bearer_auth(self.key.expose_secret());
        request.header("Stripe-Version", API_VERSION)
    }

    pub(super) async fn call<T: DeserializeOwned>(
        &self,
        name: &'static str,
        request: RequestBuilder,
    ) -> Result<T, CallError> {
        if let Some(pace) = &self.pace {
            pace.lock().await.tick().await;
        }
        let started = Instant::now();
        let result = read_answer(request).await;
        let label = match result.as_ref().map_err(CallError::status) {
            Ok(_) => "ok",
            Err(Some(402)) => "declined",
            Err(Some(401 | 403)) => "unauthorized",
            Err(Some(_)) => "error",
            Err(None) => "no_answer",
        };
        METRICS.gateway_calls.get_or_create(&[("call", name), ("result", label)]).inc();
        METRICS.gateway_seconds.observe(started.elapsed().as_secs_f64());
        result
    }

    /// Logs a refusal in the gateway's own words, which only the operator can act on.
    pub(super) fn tell_operator(&self, answer: &ErrorAnswer) {
        let ErrorAnswer { status, error, request_id: gateway_request, .. } = answer;
        // A 401 quotes a part of the secret key, and its status says enough.
        let words = error.message.as_deref().filter(|_| *status != 401).unwrap_or_default();
        let words = format!("{:.300}", words.replace(self.key.expose_secret(), "***"));
        let (code, param) = (error.reason(), error.param.as_deref());
        tracing::error!(status, code, param, gateway_request, words, "the gateway refused a call");
    }
}

/// Whether a secret key moves real money.
pub fn is_live(key: &str) -> bool {
    key.contains("_live_")
}

async fn read_answer<T: DeserializeOwned>(request: RequestBuilder) -> Result<T, CallError> {
    #[derive(Deserialize)]
    struct Envelope {
        error: ApiError,
    }
    let mut response = request.send().await.map_err(|error| without_answer(&error))?;
    let body = client::read_body(&mut response, MAX_ANSWER_BYTES).await;
    let (status, body) = (response.status(), body.map_err(CallError::NoAnswer)?);
    // A page in another form comes from a proxy, and says nothing about the money.
    let not_the_gateways = || CallError::NoAnswer(format!("status {status} with an unknown body"));
    if status.is_success() {
        return serde_json::from_slice(&body).map_err(|error| {
            if error.is_data() { unreadable(&error) } else { not_the_gateways() }
        });
    }
    let Envelope { error } = serde_json::from_slice(&body).map_err(|_| not_the_gateways())?;
    let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
    Err(CallError::Answered(Box::new(ErrorAnswer {
        status: status.as_u16(),
        error,
        should_retry: header("stripe-should-retry").and_then(|value| value.parse().ok()),
        replayed: header("idempotent-replayed") == Some("true"),
        request_id: header("request-id").map(String::from),
    })))
}

/// The parser's own words can quote a value, which may be a secret. So only what it wanted is kept.
pub(super) fn unreadable(error: &serde_json::Error) -> CallError {
    let words = error.to_string();
    let wanted = words.rfind("expected ").map_or(words.as_str(), |at| &words[at..]);
    CallError::Unreadable(format!("{wanted:.200}"))
}

fn without_answer(error: &reqwest::Error) -> CallError {
    let cause = client::root_cause(error).to_string();
    if error.is_connect() { CallError::Unreached(cause) } else { CallError::NoAnswer(cause) }
}
