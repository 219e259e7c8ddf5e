//! The middleware's settings, and the small rules that follow from them.

use std::sync::Mutex;
use std::time::{Duration, Instant, SystemTime};

use actix_web::Error;
use actix_web::dev::ServiceRequest;
use actix_web::http::header::{self, HeaderName, HeaderValue};
use actix_web::http::{Method, StatusCode};
use futures_util::future::LocalBoxFuture;

use crate::answer::{REPLAYED, is_final};
use crate::key::KeyPolicy;
use crate::key_source::KeySource;
use crate::refusal::Refusal;
use crate::store::Store;
use crate::store_clock::StoreClock;

/// Which of an answer's headers are stored and replayed.
///
/// `Content-Type` and `Content-Encoding` always are, since the body cannot be read without them.
/// Those that describe one transmission, such as `Date` and `Content-Length`, never are.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum ReplayHeaders {
    /// All but these and `Set-Cookie`.
    AllExcept(Vec<HeaderName>),
    /// Only these. This is the one way to have `Set-Cookie` replayed.
    Only(Vec<HeaderName>),
}

impl ReplayHeaders {
    fn include(&self, name: &HeaderName) -> bool {
        match (name.as_str(), self) {
            ("content-type" | "content-encoding", _) => true,
            ("connection" | "content-length" | "date" | "keep-alive" | "transfer-encoding", _) => {
                false
            }
            _ if name == REPLAYED => false,
            (_, Self::AllExcept(names)) => name != header::SET_COOKIE && !names.contains(name),
            (_, Self::Only(names)) => names.contains(name),
        }
    }
}

pub type FindUser =
    dyn Fn(&mut ServiceRequest) -> LocalBoxFuture<'_, Result<String, Error>> + Send + Sync;

/// [`IdempotencyBuilder`](crate::IdempotencyBuilder) explains each field.
pub struct Settings<S> {
    pub store: S,
    pub find_user: Box<FindUser>,
    pub on_refusal: Box<dyn Fn(Refusal) -> Error + Send + Sync>,
    pub clock: Option<Box<dyn Fn() -> SystemTime + Send + Sync>>,
    pub store_clock: StoreClock,
    /// When pruning may next start. It is `None` while pruning runs, or if it is turned off.
    pub next_pruning: Mutex<Option<Instant>>,
    pub key_source: KeySource,
    pub rerun_failed_handlers: bool,
    pub key_policy: KeyPolicy,
    pub protect_safe_methods: bool,
    pub store_auth_failures: bool,
    pub replay_headers: ReplayHeaders,
    pub claim_timeout: Duration,
    pub longest_run: Duration,
    pub retention: Duration,
    pub max_body_bytes: usize,
    pub body_timeout: Duration,
    pub max_answer_bytes: usize,
    pub answer_timeout: Duration,
    pub transaction_timeout: Option<Duration>,
}

impl<S: Store> Settings<S> {
    pub async fn now(&self) -> Result<SystemTime, S::Error> {
        self.store_clock.now(&self.store).await
    }
}

impl<S> Settings<S> {
    /// It is the store's time, unless a test has set a clock.
    pub fn time_for_retention(&self, stores_time: SystemTime) -> SystemTime {
        self.clock.as_ref().map_or(stores_time, |now| now())
    }

    pub fn protects(&self, method: &Method) -> bool {
        self.protect_safe_methods || !method.is_safe()
    }

    pub fn stores(&self, status: StatusCode) -> bool {
        is_final(status) && (self.store_auth_failures || !matches!(status.as_u16(), 401 | 403))
    }

    pub fn headers_to_replay<'a>(
        &self,
        headers: impl Iterator<Item = (&'a HeaderName, &'a HeaderValue)>,
    ) -> Vec<(HeaderName, HeaderValue)> {
        let kept = headers.filter(|(name, _)| self.replay_headers.include(name));
        kept.map(|(name, value)| (name.clone(), value.clone())).collect()
    }
}
