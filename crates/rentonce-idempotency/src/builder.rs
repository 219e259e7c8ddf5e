//! Setting the middleware up.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use actix_web::Error;
use actix_web::dev::ServiceRequest;

use crate::key::{HEADER, KeyPolicy};
use crate::key_source::KeySource;
use crate::pruning;
use crate::refusal::Refusal;
use crate::settings::{ReplayHeaders, Settings};
use crate::store::Store;
use crate::store_clock::StoreClock;

/// Actix middleware that runs a request once for each `Idempotency-Key` and replays its answer.
///
/// Wrap it on a route, a scope or the app. It is cheap to clone. The [crate's page](crate) says
/// what it answers and what it promises.
///
/// ```
/// use actix_web::dev::ServiceRequest;
/// use actix_web::error::ErrorUnauthorized;
/// use actix_web::{App, HttpMessage, web};
/// use rentonce_idempotency::{Idempotency, Store};
///
/// # struct UserId(u64);
/// // Your authentication has put a `UserId` in the request's extensions.
/// async fn find_user(request: &mut ServiceRequest) -> actix_web::Result<String> {
///     let user = request.extensions().get::<UserId>().map(|user| user.0.to_string());
///     user.ok_or_else(|| ErrorUnauthorized("Sign in first."))
/// }
///
/// # fn wire(store: impl Store) {
/// let once = Idempotency::builder(store, find_user).build();
/// let app = App::new().route("/orders", web::post().to(|| async { "ordered" }).wrap(once));
/// # }
/// ```
pub struct Idempotency<S>(pub(crate) Arc<Settings<S>>);

impl<S> Clone for Idempotency<S> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

/// Sets up an [`Idempotency`]. Made by [`Idempotency::builder`].
#[must_use]
pub struct IdempotencyBuilder<S>(Settings<S>);

/// Longer than any use, and short enough that adding it to a date cannot overflow.
const CENTURY: Duration = Duration::from_hours(24 * 36_500);

impl<S: Store> Idempotency<S> {
    /// Starts from the defaults.
    ///
    /// Keys belong to users, so that one user cannot read another's answer by guessing a key.
    /// `find_user` returns the caller's lasting id: not a token or a session, which can change
    /// between a request and its retry. It can use an extractor of yours, through
    /// [`ServiceRequest::extract`]. Its error is the request's answer, with or without a key.
    pub fn builder(
        store: S,
        find_user: impl AsyncFn(&mut ServiceRequest) -> Result<String, Error> + Send + Sync + 'static,
    ) -> IdempotencyBuilder<S> {
        let find_user = Arc::new(find_user);
        IdempotencyBuilder(Settings {
            store,
            find_user: Box::new(move |request| {
                let find_user = find_user.clone();
                Box::pin(async move { find_user(request).await })
            }),
            on_refusal: Box::new(Error::from),
            clock: None,
            store_clock: StoreClock::default(),
            next_pruning: Mutex::new(Some(Instant::now())),
            key_source: KeySource::Header(HEADER),
            rerun_failed_handlers: false,
            key_policy: KeyPolicy::default(),
            protect_safe_methods: false,
            store_auth_failures: false,
            replay_headers: ReplayHeaders::AllExcept(Vec::new()),
            claim_timeout: Duration::from_secs(30),
            longest_run: Duration::from_mins(5),
            retention: Duration::from_hours(72),
            max_body_bytes: 256 * 1024,
            body_timeout: Duration::from_secs(10),
            max_answer_bytes: 1024 * 1024,
            answer_timeout: Duration::from_secs(10),
            transaction_timeout: Some(Duration::from_secs(30)),
        })
    }

    /// Deletes the keys that are older than the retention, in small batches, and counts them.
    /// Call it only to choose the time: see [`IdempotencyBuilder::prune_by_itself`]. A running key is
    /// never deleted.
    ///
    /// # Errors
    ///
    /// If the database fails. The batches before that stay deleted.
    pub async fn prune(&self) -> Result<usize, S::Error> {
        self.0.store.prune(self.0.time_for_retention(self.0.now().await?) - self.0.retention).await
    }
}

impl<S> IdempotencyBuilder<S> {
    /// Where a request carries its key. The default is the header `Idempotency-Key`.
    pub fn key_source(mut self, source: KeySource) -> Self {
        self.0.key_source = source;
        self
    }

    /// Whether a handler that takes no [`Attempt`](crate::Attempt) runs again after a panic, or after
    /// a 5xx other than 503. It may have written before it failed, so by default its retries get
    /// [`Refusal::OutcomeUnknown`]. Turn this on if running twice does no harm.
    pub fn rerun_failed_handlers(mut self, rerun: bool) -> Self {
        self.0.rerun_failed_handlers = rerun;
        self
    }

    /// Whether expired keys are deleted in the background. By default a request starts that, at most
    /// once a minute. It spares the keys that any `Idempotency` in this process still remembers.
    pub fn prune_by_itself(mut self, prune: bool) -> Self {
        self.0.next_pruning = Mutex::new(prune.then(Instant::now));
        self
    }

    /// Whether a request must have a key. The default is [`KeyPolicy::Required`].
    pub fn key_policy(mut self, policy: KeyPolicy) -> Self {
        self.0.key_policy = policy;
        self
    }

    /// Whether `GET`, `HEAD`, `OPTIONS` and `TRACE` are protected too. By default they pass
    /// through with no look at their user or key, so a read on a wrapped scope is never stale.
    pub fn protect_safe_methods(mut self, protect: bool) -> Self {
        self.0.protect_safe_methods = protect;
        self
    }

    /// Whether a handler's 401 or 403 is stored. By default it frees the key, so that the user can
    /// retry once they have access. One that is given to `Attempt::finish` is always stored,
    /// because it commits with an effect.
    pub fn store_auth_failures(mut self, store: bool) -> Self {
        self.0.store_auth_failures = store;
        self
    }

    /// Which headers are replayed. The default is all but `Set-Cookie`: a cookie is often a
    /// secret, and replaying one could bring back a session that has ended.
    pub fn replay_headers(mut self, headers: ReplayHeaders) -> Self {
        self.0.replay_headers = headers;
        self
    }

    /// Turns each [`Refusal`] into an error of your own, to keep one format in your API. Keep its
    /// status, by which clients decide whether to retry.
    pub fn on_refusal<E: Into<Error>>(
        mut self,
        convert: impl Fn(Refusal) -> E + Send + Sync + 'static,
    ) -> Self {
        self.0.on_refusal = Box::new(move |refusal| convert(refusal).into());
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

    /// The time by which keys expire, for tests that skip ahead. By default it is the database's,
    /// and claims always go by that.
    pub fn clock(mut self, now: impl Fn() -> SystemTime + Send + Sync + 'static) -> Self {
        self.0.clock = Some(Box::new(now));
        self
    }

    /// The largest request body. It is held in memory to be fingerprinted, and a larger one gets
    /// 413. The default is 256 KiB, the same as Actix's for raw bodies.
    pub fn max_body_bytes(mut self, limit: usize) -> Self {
        self.0.max_body_bytes = limit;
        self
    }

    /// How long a request's body may take to arrive before it gets 408. The default is ten
    /// seconds, which is enough for 256 KiB on a poor mobile link.
    pub fn body_timeout(mut self, timeout: Duration) -> Self {
        self.0.body_timeout = timeout.min(CENTURY);
        self
    }

    /// The largest body of an answer that is stored. The default is 1 MiB.
    ///
    /// A plain handler's larger answer is still sent whole, and its retries get
    /// [`Refusal::AnswerNotStored`]. A larger answer in `Attempt::finish` rolls back.
    pub fn max_answer_bytes(mut self, limit: usize) -> Self {
        self.0.max_answer_bytes = limit;
        self
    }

    /// How long a streamed answer is held back to be stored. After that it flows to the client,
    /// and is treated as one that is too large. The default is ten seconds.
    pub fn answer_timeout(mut self, timeout: Duration) -> Self {
        self.0.answer_timeout = timeout.min(CENTURY);
        self
    }

    /// How long a transaction of an [`Attempt`](crate::Attempt) may spend in one statement, or
    /// between two, before PostgreSQL ends it. So a frozen process gives up the locks that a retry
    /// needs. SQLite has no such limit.
    ///
    /// The default is 30 seconds, as for a claim. `None` leaves the connection's own
    /// `statement_timeout` and `idle_in_transaction_session_timeout` in force.
    pub fn transaction_timeout(mut self, timeout: Option<Duration>) -> Self {
        self.0.transaction_timeout = timeout;
        self
    }

    /// Makes the middleware.
    #[must_use]
    pub fn build(self) -> Idempotency<S> {
        pruning::keep_keys_for(self.0.retention);
        Idempotency(Arc::new(self.0))
    }
}
