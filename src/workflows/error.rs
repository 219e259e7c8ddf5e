//! Why a workflow stopped. The API turns it into a problem, and a job logs it.

use std::fmt::Display;

use crate::db;
use crate::gateway::CallError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It does not exist, or it is someone else's.
    #[error("there is no such {0}")]
    NotFound(&'static str),
    #[error("{field}: {why}")]
    InvalidField { field: String, why: String },
    /// A rule forbids it. `limit` names an amount that would have been allowed.
    #[error("{detail}")]
    Refused { code: &'static str, detail: String, limit: Option<(&'static str, i64)> },
    /// It holds the middleware's refusal, because only that keeps this answer from being stored.
    #[error("This key moved money before, and a manager has corrected the books for it.")]
    KeySettledByHand(rentonce_idempotency::Refusal),
    /// The gateway may know of money that our books lack, so nothing can be decided from them.
    #[error("the books have not caught up with the gateway: {0}")]
    BooksBehind(String),
    #[error("the gateway's key is refused, because {0}. Check --gateway-key and --gateway-url")]
    WrongGateway(&'static str),
    /// This user has had their share of the gateway's calls, and must wait so long.
    #[error("too many calls to the gateway")]
    TooOften(std::time::Duration),
    #[error("the SMS provider {0}")]
    Provider(String),
    #[error(transparent)]
    Gateway(#[from] CallError),
    #[error(transparent)]
    Database(#[from] diesel::result::Error),
    #[error("{0}")]
    Internal(String),
}

impl Error {
    pub fn invalid_field(field: &str, why: impl Display) -> Self {
        Self::InvalidField { field: field.to_owned(), why: why.to_string() }
    }

    pub fn refused(code: &'static str, detail: impl Into<String>) -> Self {
        Self::Refused { code, detail: detail.into(), limit: None }
    }

    /// Whether the fault lies with one row or one object, so that work on others can go on.
    pub fn is_about_one_item(&self) -> bool {
        match self {
            Self::Database(error) => !db::is_away_or_busy(error),
            Self::Gateway(CallError::Unreadable(_)) => true,
            Self::Gateway(error) => matches!(error.status(), Some(400 | 500)),
            Self::BooksBehind(_) | Self::WrongGateway(_) | Self::Provider(_) => false,
            _ => true,
        }
    }
}
