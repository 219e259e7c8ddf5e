//! Naming what the middleware did with a request, for metrics and journals.

use actix_web::dev::ServiceResponse;
use actix_web::{Error, HttpMessage};

use super::{Attempt, IN_USE, REUSED};
use crate::http::{Problem, REPLAYED};
use crate::metrics::METRICS;

/// What became of a request, as its response shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Executed,
    Replayed,
    InUse,
    Mismatch,
    /// Turned away before the handler, for a bad key or body or for want of a database.
    Refused,
}

impl Outcome {
    pub fn of(response: &ServiceResponse) -> Self {
        let problem = response.response().error().and_then(Error::as_error::<Problem>);
        match problem.map(Problem::code) {
            Some(IN_USE) => Self::InUse,
            Some(REUSED) => Self::Mismatch,
            _ if response.headers().contains_key(REPLAYED) => Self::Replayed,
            _ if response.request().extensions().contains::<Attempt>() => Self::Executed,
            _ => Self::Refused,
        }
    }

    pub(super) fn count(response: &ServiceResponse) {
        METRICS.idempotency.get_or_create(&[("outcome", Self::of(response).as_str())]).inc();
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Executed => "executed",
            Self::Replayed => "replayed",
            Self::InUse => "in_use",
            Self::Mismatch => "mismatch",
            Self::Refused => "refused",
        }
    }
}
