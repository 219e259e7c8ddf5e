//! Single calls to the gateway, and reading its lists.

use std::time::{Duration, Instant};

use reqwest::{Method, RequestBuilder, Url};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::objects::{ApiError, Intent, IntentStatus, Listed};
use crate::clock::Clock;
use crate::http::Problem;
use crate::metrics::METRICS;

const API_VERSION: &str = "2026-12-16.endive";

#[derive(Clone)]
pub struct Gateway {
    http: reqwest::Client,
    url: Url,
    key: SecretString,
    pub(super) timeout: Duration,
    pub(super) clock: Clock,
}

#[derive(Debug, thiserror::Error)]
pub enum CallError {
    /// The gateway's message is left out, because it can quote the secret key.
    #[error("the gateway answered {0} ({reason})", reason = .1.clone().reason())]
    Answered(u16, ApiError),
    #[error("the gateway gave no readable answer: {0}")]
    NoAnswer(String),
}

impl From<CallError> for Problem {
    fn from(error: CallError) -> Self {
        Self::unavailable(error)
    }
}

/// A client for outgoing calls. It follows no redirect, which could turn a `POST` into a `GET`.
pub fn http_client(timeout: Duration) -> reqwest::Result<reqwest::Client> {
    // It fails only when a provider is installed already.
    #[expect(deprecated, reason = "ring has no post-quantum exchange, but builds far faster")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder()
        .timeout(timeout)
        // Shorter than servers keep an idle connection, so that we do not send into a closing one.
        .pool_idle_timeout(Duration::from_secs(3))
        .redirect(reqwest::redirect::Policy::none())
        .build()
}

impl Gateway {
    pub fn new(
        url: Url,
        key: SecretString,
        timeout: Duration,
        clock: Clock,
    ) -> reqwest::Result<Self> {
        Ok(Self { http: http_client(timeout)?, url, key, timeout, clock })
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
        name: &'static str,
        request: RequestBuilder,
    ) -> Result<T, CallError> {
        let started = Instant::now();
        let result = read_answer(request).await;
        let label = match &result {
            Ok(_) => "ok",
            Err(CallError::Answered(402, _)) => "declined",
            Err(CallError::Answered(401 | 403, _)) => "unauthorized",
            Err(CallError::Answered(..)) => "error",
            Err(CallError::NoAnswer(_)) => "no_answer",
        };
        METRICS.gateway_calls.get_or_create(&[("call", name), ("result", label)]).inc();
        METRICS.gateway_seconds.observe(started.elapsed().as_secs_f64());
        result
    }

    /// An intent as it is now.
    pub async fn intent(&self, id: &str) -> Result<Intent, CallError> {
        Self::call("fetch", self.request(Method::GET, &[Intent::PATH, id])).await
    }

    /// Cancels an intent that waits for 3-D Secure, since nobody is there to answer and it
    /// could still succeed later. Any other intent comes back as it is.
    pub(super) async fn give_up_waiting(&self, intent: Intent) -> Result<Intent, CallError> {
        if intent.status != IntentStatus::RequiresAction {
            return Ok(intent);
        }
        let cancel = self.request(Method::POST, &[Intent::PATH, &intent.id, "cancel"]);
        match Self::call("cancel", cancel).await {
            // Someone else ended it first, one way or the other.
            Err(CallError::Answered(400, _)) => self.intent(&intent.id).await,
            result => result,
        }
    }

    /// Reads a list, newest first, until `pick` takes something from it.
    pub async fn scan<T: Listed, U>(
        &self,
        filter: &[(&str, String)],
        mut pick: impl FnMut(T) -> Option<U>,
    ) -> Result<Option<U>, CallError> {
        #[derive(Deserialize)]
        struct List<T> {
            data: Vec<T>,
            has_more: bool,
        }
        let mut after = None;
        loop {
            let request = self.request(Method::GET, &[T::PATH]).query(filter);
            let request =
                request.query(&[("limit", Some("100")), ("starting_after", after.as_deref())]);
            let page: List<T> = Self::call("list", request).await?;
            after = page.data.last().filter(|_| page.has_more).map(|last| last.id().to_owned());
            let picked = page.data.into_iter().find_map(&mut pick);
            if picked.is_some() || after.is_none() {
                return Ok(picked);
            }
        }
    }

    /// A whole list, newest first.
    pub async fn list<T: Listed>(&self, filter: &[(&str, String)]) -> Result<Vec<T>, CallError> {
        let mut all = Vec::new();
        self.scan(filter, |object| {
            all.push(object);
            None::<()>
        })
        .await?;
        Ok(all)
    }
}

async fn read_answer<T: DeserializeOwned>(request: RequestBuilder) -> Result<T, CallError> {
    #[derive(Deserialize)]
    struct Envelope {
        error: ApiError,
    }
    let no_answer = |error: reqwest::Error| {
        let first: &dyn std::error::Error = &error;
        let root = std::iter::successors(Some(first), |error| error.source()).last();
        CallError::NoAnswer(root.unwrap_or(first).to_string())
    };
    let response = request.send().await.map_err(no_answer)?;
    let status = response.status();
    let body = response.bytes().await.map_err(no_answer)?;
    let unreadable = |_| CallError::NoAnswer(format!("status {status} with an unknown body"));
    if status.is_success() {
        return serde_json::from_slice(&body).map_err(unreadable);
    }
    // An error page in another form comes from a proxy, and says nothing about the money.
    let envelope: Envelope = serde_json::from_slice(&body).map_err(unreadable)?;
    Err(CallError::Answered(status.as_u16(), envelope.error))
}
