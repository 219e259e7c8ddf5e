//! How a workflow's error is told to a client.

use crate::http::Problem;
use crate::workflows::error::Error;

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        match error {
            Error::NotFound(what) => Self::not_found(what),
            Error::InvalidField { field, why } => Self::invalid_field(&field, why),
            Error::Refused { code, detail, limit: None } => Self::unprocessable(code, detail),
            Error::Refused { code, detail, limit: Some((name, amount)) } => {
                Self::unprocessable(code, detail).with(name, amount)
            }
            Error::KeySettledByHand(ref refusal) => {
                Self::unprocessable(refusal.code(), error.to_string())
            }
            Error::TooOften(wait) => Self::rate_limited(wait),
            Error::Database(error) => error.into(),
            Error::BooksBehind(_)
            | Error::WrongGateway(_)
            | Error::Gateway(_)
            | Error::Provider(_) => Self::unavailable(error),
            Error::Internal(cause) => Self::internal(cause),
        }
    }
}
