//! The answers that the middleware gives in place of the handler's.

use std::fmt;
use std::time::Duration;

use actix_web::http::StatusCode;
use actix_web::http::header::{CONTENT_TYPE, RETRY_AFTER};
use actix_web::{HttpResponse, ResponseError};

use crate::answer::Answer;

/// Why the middleware did not give the handler's answer.
///
/// It answers as `application/problem+json` (RFC 9457), with [`code`](Self::code) and its
/// `Display` text as `detail`. For another format, see
/// [`on_refusal`](crate::IdempotencyBuilder::on_refusal).
#[derive(Debug)]
#[non_exhaustive]
pub enum Refusal {
    /// 400: the route requires a key.
    KeyMissing,
    /// 400: the same, when the key belongs somewhere other than `Idempotency-Key`. The text says where.
    KeyNotIn(String),
    /// 400: the key is empty, too long, malformed or repeated. The text says which.
    KeyInvalid(&'static str),
    /// 409: another request holds the key, or has taken it over from this one.
    KeyInUse,
    /// 422: the key was used for a different request.
    KeyReused,
    /// 400: the request's body broke off, for this reason.
    BodyUnreadable(String),
    /// 413: the request's body has more than this many bytes.
    BodyTooLarge(usize),
    /// 408: the request's body did not arrive in this time.
    BodyTimedOut(Duration),
    /// 410: the request ran and was answered with this status, but the answer's body was too
    /// large, too slow or broken. The request is not run again.
    AnswerNotStored(StatusCode),
    /// 410: a handler that takes no `Attempt` failed, and may have had its effect. It is not run again.
    OutcomeUnknown,
    /// 503: the store failed, so the request did not run. The text is the cause, for a log.
    Unavailable(String),
    /// 500: a panic, or a mistake in using this crate. The text is the cause, for a log.
    Internal(String),
}

impl Refusal {
    /// A name for programs, which never changes.
    #[must_use]
    pub fn code(&self) -> &'static str {
        self.status_and_code().1
    }

    /// What failed on the server. It is for a log, and is never shown to the client.
    #[must_use]
    pub fn cause(&self) -> Option<&str> {
        match self {
            Self::Unavailable(cause) | Self::Internal(cause) => Some(cause),
            _ => None,
        }
    }

    fn status_and_code(&self) -> (StatusCode, &'static str) {
        match self {
            Self::KeyMissing | Self::KeyNotIn(_) => {
                (StatusCode::BAD_REQUEST, "idempotency_key_missing")
            }
            Self::KeyInvalid(_) => (StatusCode::BAD_REQUEST, "idempotency_key_invalid"),
            Self::KeyInUse => (StatusCode::CONFLICT, "idempotency_key_in_use"),
            Self::KeyReused => (StatusCode::UNPROCESSABLE_ENTITY, "idempotency_key_reused"),
            Self::BodyUnreadable(_) => (StatusCode::BAD_REQUEST, "malformed_request"),
            Self::BodyTooLarge(_) => (StatusCode::PAYLOAD_TOO_LARGE, "body_too_large"),
            Self::BodyTimedOut(_) => (StatusCode::REQUEST_TIMEOUT, "request_timeout"),
            Self::AnswerNotStored(_) => (StatusCode::GONE, "idempotency_answer_not_stored"),
            Self::OutcomeUnknown => (StatusCode::GONE, "idempotency_outcome_unknown"),
            Self::Unavailable(_) => (StatusCode::SERVICE_UNAVAILABLE, "unavailable"),
            Self::Internal(_) => (StatusCode::INTERNAL_SERVER_ERROR, "internal_error"),
        }
    }

    pub(crate) fn internal(cause: &str) -> Self {
        tracing::error!(cause, "an idempotent request failed");
        Self::Internal(cause.to_owned())
    }

    pub(crate) fn unavailable(cause: impl fmt::Display) -> Self {
        tracing::error!(%cause, "could not claim a key");
        Self::Unavailable(cause.to_string())
    }

    pub(crate) fn to_answer(&self) -> Answer {
        let (status, code) = self.status_and_code();
        let body = serde_json::json!({
            "title": status.canonical_reason(),
            "status": status.as_u16(),
            "code": code,
            "detail": self.to_string(),
        });
        Answer::new(status, body.to_string())
            .with_header((CONTENT_TYPE, "application/problem+json"))
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::KeyMissing => f.write_str("This route needs an Idempotency-Key header."),
            Self::KeyNotIn(place) => write!(f, "This route needs an idempotency key in {place}."),
            Self::KeyInvalid(why) => write!(f, "Idempotency-Key {why}."),
            Self::KeyInUse => f.write_str(
                "A request with this key is running. Wait, then retry with the same key.",
            ),
            Self::KeyReused => f.write_str("This key was used for a different request."),
            Self::BodyUnreadable(why) => write!(f, "The body could not be read: {why}."),
            Self::BodyTooLarge(limit) => write!(f, "The body is over the limit of {limit} bytes."),
            Self::BodyTimedOut(limit) => write!(f, "The body did not arrive within {limit:?}."),
            Self::AnswerNotStored(status) => write!(
                f,
                "This request has run and was answered with {status}, but that answer could not \
                 be stored. Sending it with a new key would run it again."
            ),
            Self::OutcomeUnknown => f.write_str(
                "This request failed while it ran, and may have had its effect. Find that out before \
                 you send it with a new key.",
            ),
            Self::Unavailable(_) => {
                f.write_str("The service cannot take this now. Retry with the same key.")
            }
            Self::Internal(_) => f.write_str("The server failed. Retry with the same key."),
        }
    }
}

impl std::error::Error for Refusal {}

impl ResponseError for Refusal {
    fn status_code(&self) -> StatusCode {
        self.status_and_code().0
    }

    fn error_response(&self) -> HttpResponse {
        match self {
            Self::KeyInUse | Self::Unavailable(_) => self.to_answer().with_header((RETRY_AFTER, 1)),
            _ => self.to_answer(),
        }
        .into()
    }
}
