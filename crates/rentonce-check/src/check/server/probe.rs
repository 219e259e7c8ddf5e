//! Sending to the service under test, and reading its count of effects.

use std::fmt;
use std::time::{Duration, Instant};

use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue, LOCATION, RETRY_AFTER};
use reqwest::{Response, StatusCode};
use serde_json::Value;
use uuid::Uuid;

use super::target::Target;
use crate::outgoing::plain_client;
use crate::serving::CannotRun;

/// Only this much of an answer is read and compared.
const MAX_BODY_BYTES: usize = 256 * 1024;
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
pub const SHORTEST_PAUSE: Duration = Duration::from_millis(200);

pub struct Probe {
    http: reqwest::Client,
    pub target: Target,
}

/// One request, which can be sent many times.
#[derive(Clone)]
pub struct Call {
    pub key: String,
    pub body: String,
    pub as_other_user: bool,
}

#[derive(Clone)]
pub struct Reply {
    pub status: StatusCode,
    location: Option<HeaderValue>,
    body: Vec<u8>,
    /// How long to wait before trying again.
    pub pause: Duration,
}

impl Probe {
    pub fn new(target: Target) -> Result<Self, CannotRun> {
        let with_tls =
            target.count_url.iter().chain([&target.url]).any(|url| url.scheme() == "https");
        Ok(Self { http: plain_client(Duration::from_secs(30), with_tls)?, target })
    }

    /// The usual request, under a key that has never been used.
    pub fn new_call(&self) -> Call {
        let (key, body) = (Uuid::new_v4().to_string(), self.target.body.clone());
        Call { key, body, as_other_user: false }
    }

    /// Sends once. It returns `None` if no whole answer came.
    pub async fn send(&self, call: &Call) -> Option<Reply> {
        let mut headers: HeaderMap = self.target.headers.iter().cloned().collect();
        headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
        headers.insert("idempotency-key", HeaderValue::from_bytes(call.key.as_bytes()).ok()?);
        if let Some((name, value)) = self.target.other_user.clone().filter(|_| call.as_other_user) {
            headers.insert(name, value);
        }
        let request = self.http.post(self.target.url.clone()).headers(headers);
        Reply::read(request.body(call.body.clone()).send().await.ok()?).await
    }

    /// Sends, and sends again for as long as the service only says that it is busy.
    pub async fn ask(&self, call: &Call) -> Option<Reply> {
        let started = Instant::now();
        loop {
            let reply = self.send(call).await?;
            if !reply.is_busy() || started.elapsed() > self.target.patience {
                return Some(reply);
            }
            tokio::time::sleep(reply.pause).await;
        }
    }

    /// The number of effects so far, if there is a `--count-url`.
    pub async fn count(&self) -> Result<Option<i64>, CannotRun> {
        let Some(url) = &self.target.count_url else { return Ok(None) };
        // The headers may hold a credential, which is only for the service itself.
        let same_service = url.origin() == self.target.url.origin();
        let headers: HeaderMap =
            self.target.headers.iter().filter(|_| same_service).cloned().collect();
        let started = Instant::now();
        let reply = loop {
            let response = self.http.get(url.clone()).headers(headers.clone()).send().await;
            let response = response.map_err(|_| "nothing answers at --count-url")?;
            let reply = Reply::read(response).await.ok_or("--count-url gave half an answer")?;
            if !reply.is_busy() || started.elapsed() > self.target.patience {
                break reply;
            }
            tokio::time::sleep(reply.pause).await;
        };
        match String::from_utf8_lossy(&reply.body).trim().parse::<u32>() {
            Ok(count) if reply.status.is_success() => Ok(Some(count.into())),
            _ => Err(format!("--count-url must answer a bare integer, but gave {reply}").into()),
        }
    }

    /// The effects since the count was `before`. A service may do its work just after it answers,
    /// so this waits a little while there are fewer than `expected`.
    pub async fn effects_since(
        &self,
        before: Option<i64>,
        expected: i64,
    ) -> Result<Option<i64>, CannotRun> {
        let started = Instant::now();
        loop {
            let effects = self.count().await?.zip(before).map(|(now, before)| now - before);
            if effects.is_none_or(|made| made >= expected) || started.elapsed() > LONGEST_PAUSE {
                return Ok(effects);
            }
            tokio::time::sleep(SHORTEST_PAUSE).await;
        }
    }
}

impl Reply {
    async fn read(mut response: Response) -> Option<Self> {
        let mut body = Vec::new();
        while body.len() < MAX_BODY_BYTES
            && let Some(chunk) = response.chunk().await.ok()?
        {
            body.extend(chunk);
        }
        body.truncate(MAX_BODY_BYTES);
        let headers = response.headers();
        let seconds = headers.get(RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse().ok());
        let pause = Duration::from_secs(seconds.unwrap_or(0)).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        Some(Self {
            status: response.status(),
            location: headers.get(LOCATION).cloned(),
            body,
            pause,
        })
    }

    /// Whether the request was carried out. A form's route says so with 303 See Other.
    pub fn is_success(&self) -> bool {
        self.status.is_success() || self.status == StatusCode::SEE_OTHER
    }

    fn is_busy(&self) -> bool {
        matches!(self.status.as_u16(), 429 | 503)
    }

    /// Whether a client would send the request again.
    pub fn invites_retry(&self) -> bool {
        matches!(self.status.as_u16(), 408 | 409 | 423 | 425 | 429 | 500..)
    }

    /// The first part in which the two differ. JSON may be spaced and ordered differently.
    pub fn difference(&self, other: &Self) -> Option<&'static str> {
        let json = |reply: &Self| serde_json::from_slice::<Value>(&reply.body).ok();
        if self.status != other.status {
            Some("status")
        } else if self.body != other.body && json(self).is_none_or(|it| Some(it) != json(other)) {
            Some("body")
        } else {
            (self.location != other.location).then_some("Location")
        }
    }
}

impl fmt::Display for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.status.as_u16())?;
        if let Some(location) = &self.location {
            write!(f, " (Location: {:.100})", String::from_utf8_lossy(location.as_bytes()))?;
        }
        write!(f, " {:.160}", String::from_utf8_lossy(&self.body).trim())
    }
}
