//! Refusing quickly: a cap on running requests, and a rate for each user.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use actix_web::body::BoxBody;
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::middleware::Next;
use actix_web::web::Data;
use actix_web::{Error, HttpMessage};
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::problem::Problem;
use crate::db::UserId;

/// Lets one request run.
pub(super) type Permit = OwnedSemaphorePermit;

/// A fixed number of permits for running requests. There is no queue for them.
pub struct Admission {
    permits: Arc<Semaphore>,
    count: u32,
}

impl Admission {
    pub fn new(count: u32) -> Self {
        Self { permits: Arc::new(Semaphore::new(count as usize)), count }
    }

    /// Kept in the request, the permit stays taken while a handler outlives its client.
    pub(super) fn seat(&self, request: &ServiceRequest) -> Result<(), Problem> {
        let permit = self.permits.clone().try_acquire_owned().map_err(|_| Problem::full())?;
        request.extensions_mut().insert::<Permit>(permit);
        Ok(())
    }

    /// Admits no more requests, and returns when the running ones have ended.
    pub async fn drain(&self) {
        // The semaphore is fair: from here on, each permit that comes free goes to this call.
        let _all = self.permits.acquire_many(self.count).await;
        self.permits.close();
    }
}

/// A layer that refuses a request when every permit is taken.
pub async fn admit(
    admission: Data<Admission>,
    request: ServiceRequest,
    next: Next<BoxBody>,
) -> Result<ServiceResponse, Error> {
    // A busy process is still alive, and must not be restarted for being busy.
    if request.path() != "/healthz"
        && let Err(problem) = admission.seat(&request)
    {
        return Ok(request.error_response(problem));
    }
    next.call(request).await
}

/// So many of one user's requests can be open at once, which leaves most permits for the others.
const MAX_OPEN_FOR_A_USER: usize = 64;

/// Limits for each user, in this process: requests a second, and requests that are open at once.
pub struct RateLimit {
    limiter: Option<DefaultKeyedRateLimiter<UserId>>,
    /// Each open request holds a clone of its user's `Arc`.
    open: Mutex<HashMap<UserId, Weak<()>>>,
}

/// Counts as one of a user's open requests, until it is dropped.
pub struct Open(#[expect(dead_code, reason = "only its count is read")] Arc<()>);

impl RateLimit {
    /// A second's worth may come at once. Zero turns both limits off.
    pub fn per_second(requests: u32) -> Self {
        let limiter =
            NonZeroU32::new(requests).map(|rate| RateLimiter::keyed(Quota::per_second(rate)));
        Self { limiter, open: Mutex::default() }
    }

    pub fn check(&self, user: UserId) -> Result<Option<Open>, Problem> {
        let Some(limiter) = &self.limiter else { return Ok(None) };
        let mut open = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        // Forgetting idle users now and then bounds the maps with no timer.
        if fastrand::u16(..4096) == 0 {
            limiter.retain_recent();
            open.retain(|_, requests| requests.strong_count() > 0);
        }
        let requests = open.entry(user).or_default();
        if requests.strong_count() >= MAX_OPEN_FOR_A_USER || limiter.check_key(&user).is_err() {
            return Err(Problem::rate_limited(std::time::Duration::ZERO));
        }
        let one_more = requests.upgrade().unwrap_or_else(|| Arc::new(()));
        *requests = Arc::downgrade(&one_more);
        Ok(Some(Open(one_more)))
    }
}
