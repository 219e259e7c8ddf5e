//! The middleware's settings, and how it plugs into Actix.

use std::future::{Ready, ready};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use actix_web::Error;
use actix_web::body::MessageBody;
use actix_web::dev::{Service, ServiceRequest, ServiceResponse, Transform, forward_ready};
use diesel::QueryResult;
use futures_util::future::LocalBoxFuture;
use tracing::Instrument;

use super::{KeyPolicy, Outcome, middleware, record};
use crate::clock::{Clock, DAY, HOUR};
use crate::db::Database;
use crate::http::{MAX_BODY_BYTES, Problem};

/// Actix middleware that runs a request once for each `Idempotency-Key` and replays its answer.
///
/// Wrap it on single routes, inside your authentication. It is cheap to clone.
///
/// | The key | The answer |
/// |---|---|
/// | is new, or its last request failed or died | The handler runs |
/// | has an answer | That [`Answer`](crate::Answer): its status, body, `Content-Type` and `Location`, and no other header but `Idempotent-Replayed: true` |
/// | is running | 409 `idempotency_key_in_use`, with `Retry-After` |
/// | was used for a different request | 422 `idempotency_key_reused` |
/// | is empty, malformed or repeated | 400 `idempotency_key_invalid` |
/// | cannot be checked, because the database is down | 503, and nothing runs |
///
/// Every answer below 500 is stored, except 408, 409, 425 and 429. After those, a 5xx or a
/// panic, the key is released and a retry runs the handler again. So a handler that writes
/// should write through [`Attempt`](crate::Attempt). A client that disconnects does not cancel
/// the handler. An answer over 1 MiB cannot be stored, and becomes a 500.
///
/// ```
/// use actix_web::{App, web};
/// use rentonce::{Database, Idempotency, KeyPolicy};
/// use std::time::Duration;
///
/// # struct UserId(u64);
/// # use actix_web::HttpMessage;
/// # fn wire(db: Database) {
/// // Your authentication has put a `UserId` in the request's extensions.
/// let idempotency = Idempotency::builder(db, |request| {
///     request.extensions().get::<UserId>().map(|user| user.0.to_string())
/// })
/// .key_policy(KeyPolicy::Required)
/// .retention(Duration::from_hours(24))
/// .build();
///
/// let route = web::post().to(|| async { "ordered" }).wrap(idempotency);
/// let app = App::new().route("/orders", route);
/// # }
/// ```
#[derive(Clone)]
pub struct Idempotency(Arc<Settings>);

type FindUser = dyn Fn(&ServiceRequest) -> Option<String> + Send + Sync;

pub struct Settings {
    pub db: Database,
    pub find_user: Box<FindUser>,
    pub key_policy: KeyPolicy,
    pub claim_timeout: Duration,
    pub longest_run: Duration,
    pub retention: Duration,
    pub max_body_bytes: usize,
    pub clock: Clock,
}

/// Sets up an [`Idempotency`]. Made by [`Idempotency::builder`].
#[must_use]
pub struct IdempotencyBuilder(Settings);

/// Longer than any use, and short enough that adding it to a date cannot overflow.
const CENTURY: Duration = DAY.saturating_mul(36_500);

impl Idempotency {
    /// The middleware with its defaults.
    ///
    /// Keys belong to users, so that one user cannot read another's answer by guessing a key.
    /// `find_user` returns the caller's lasting id: not a token or a session, which can change
    /// between a request and its retry. When it returns `None`, the answer is 401, with or
    /// without a key.
    pub fn new(
        db: Database,
        find_user: impl Fn(&ServiceRequest) -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        Self::builder(db, find_user).build()
    }

    /// Like [`new`](Self::new), for changing the defaults.
    pub fn builder(
        db: Database,
        find_user: impl Fn(&ServiceRequest) -> Option<String> + Send + Sync + 'static,
    ) -> IdempotencyBuilder {
        IdempotencyBuilder(Settings {
            db,
            find_user: Box::new(find_user),
            key_policy: KeyPolicy::default(),
            claim_timeout: Duration::from_secs(30),
            longest_run: Duration::from_mins(5),
            retention: 72 * HOUR,
            max_body_bytes: MAX_BODY_BYTES,
            clock: Clock::default(),
        })
    }

    /// Deletes the keys that are older than the retention, in small batches, and counts them.
    /// Call it now and then: nothing else deletes keys. A running key is never deleted.
    ///
    /// # Errors
    ///
    /// If the database fails. The batches before that stay deleted.
    pub async fn prune(&self) -> QueryResult<usize> {
        record::prune(&self.0.db, self.0.clock.now() - self.0.retention).await
    }
}

impl IdempotencyBuilder {
    /// Whether a request must have a key. The default is [`KeyPolicy::Optional`].
    pub fn key_policy(mut self, policy: KeyPolicy) -> Self {
        self.0.key_policy = policy;
        self
    }

    /// How long a key stays claimed after its process dies. A live request renews its claim
    /// three times in this span, so a slow handler does not need a longer one.
    ///
    /// The default is 30 seconds: long enough to ride out a pause or a busy database, and short
    /// enough that a person is still waiting when their retry can run.
    pub fn claim_timeout(mut self, timeout: Duration) -> Self {
        self.0.claim_timeout = timeout.clamp(Duration::from_millis(1), CENTURY);
        self
    }

    /// How long a handler's claim is renewed. After that a retry can take over, so a handler
    /// that hangs does not hold its key for ever. The default is five minutes, which is longer
    /// than clients and proxies wait.
    pub fn longest_run(mut self, longest: Duration) -> Self {
        self.0.longest_run = longest.min(CENTURY);
        self
    }

    /// How long a key is remembered. The default is 72 hours, so that a phone that went offline
    /// on Friday can still retry on Monday.
    pub fn retention(mut self, retention: Duration) -> Self {
        self.0.retention = retention.min(CENTURY);
        self
    }

    /// The largest request body. It is held in memory to be fingerprinted, and a larger one gets
    /// 413. The default is 256 KiB, the same as Actix's for raw bodies.
    pub fn max_body_bytes(mut self, limit: usize) -> Self {
        self.0.max_body_bytes = limit;
        self
    }

    pub(crate) fn clock(mut self, clock: Clock) -> Self {
        self.0.clock = clock;
        self
    }

    /// Makes the middleware.
    #[must_use]
    pub fn build(self) -> Idempotency {
        Idempotency(Arc::new(self.0))
    }
}

impl<S, B> Transform<S, ServiceRequest> for Idempotency
where
    S: Service<ServiceRequest, Response = ServiceResponse<B>, Error = Error> + 'static,
    B: MessageBody + 'static,
{
    type Response = ServiceResponse;
    type Error = Error;
    type Transform = Protected<S>;
    type InitError = ();
    type Future = Ready<Result<Protected<S>, ()>>;

    fn new_transform(&self, handler: S) -> Self::Future {
        ready(Ok(Protected { settings: self.0.clone(), handler: Rc::new(handler) }))
    }
}

/// A route with the middleware around it.
pub struct Protected<S> {
    settings: Arc<Settings>,
    handler: Rc<S>,
}

impl<S, B> Service<ServiceRequest> for Protected<S>
where
    S: Service<ServiceRequest, Response = ServiceResponse<B>, Error = Error> + 'static,
    B: MessageBody + 'static,
{
    type Response = ServiceResponse;
    type Error = Error;
    type Future = LocalBoxFuture<'static, Result<ServiceResponse, Error>>;

    forward_ready!(handler);

    fn call(&self, request: ServiceRequest) -> Self::Future {
        let (settings, handler) = (self.settings.clone(), self.handler.clone());
        let handler = async move |request| Ok(handler.call(request).await?.map_into_boxed_body());
        let work = async move {
            middleware::protect(&settings, request, handler).await.inspect(Outcome::count)
        };
        // Actix drops a request's future when its connection breaks. A task of its own runs on.
        let task = actix_web::rt::spawn(work.in_current_span());
        Box::pin(async move { task.await.map_err(Problem::internal)? })
    }
}
