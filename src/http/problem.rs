//! Errors, as RFC 9457 problem responses with a stable `code`.

use std::fmt;
use std::time::Duration;

use actix_web::http::StatusCode;
use actix_web::http::header::{HeaderValue, RETRY_AFTER, WWW_AUTHENTICATE};
use actix_web::{HttpResponse, ResponseError};
use diesel::result::Error;
use rentonce_idempotency::Refusal;
use serde_json::{Map, Value};

/// An error that answers as `application/problem+json`.
///
/// A database that is away or busy becomes 503, and any other database error becomes 500. Both hide
/// their cause from the client, and log it. A 409, 429 or 503 carries `Retry-After`.
#[derive(Debug)]
pub struct Problem {
    status: StatusCode,
    code: &'static str,
    detail: String,
    members: Map<String, Value>,
    /// For the log only.
    cause: Option<String>,
    /// In seconds.
    retry_after: u64,
}

impl Problem {
    pub(crate) const MEDIA_TYPE: &str = "application/problem+json";

    /// A problem with a `code` for programs and a `detail` for people.
    pub fn new(status: StatusCode, code: &'static str, detail: impl Into<String>) -> Self {
        Self {
            status,
            code,
            detail: detail.into(),
            members: Map::new(),
            cause: None,
            retry_after: 1,
        }
    }

    /// Adds a member to the body.
    #[must_use]
    pub fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.members.insert(name.to_owned(), value.into());
        self
    }

    /// Links to the explanation of its code. A problem that a handler stores as its answer needs
    /// this, since a replay is never changed. Any other gets its link on the way out.
    pub(crate) fn linked(self) -> Self {
        let link = Self::link_to(self.code);
        self.with("type", link)
    }

    pub(super) fn link_to(code: &str) -> String {
        format!("/docs/errors#{code}")
    }

    pub(crate) fn unprocessable(code: &'static str, detail: impl Into<String>) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, code, detail)
    }

    pub(crate) fn invalid_field(field: &str, why: impl fmt::Display) -> Self {
        Self::unprocessable("invalid_field", format!("{field}: {why}")).with("field", field)
    }

    pub(crate) fn not_found(what: &str) -> Self {
        Self::new(StatusCode::NOT_FOUND, "not_found", format!("No such {what}."))
    }

    pub(crate) fn malformed(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "malformed_request", detail)
    }

    /// Unlike [`Self::unavailable`] it is not logged, as it comes in floods.
    pub(crate) fn full() -> Self {
        let detail = "The service is full or stopping. Retry with the same key.";
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "unavailable", detail)
    }

    pub(crate) fn rate_limited(wait: Duration) -> Self {
        let detail = "Too many requests. Wait, then retry with the same key.";
        let retry_after = wait.as_secs() + 1;
        Self { retry_after, ..Self::new(StatusCode::TOO_MANY_REQUESTS, "rate_limited", detail) }
    }

    pub(crate) fn internal(cause: impl fmt::Display) -> Self {
        let detail = "The server failed. Retry with the same key.";
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "internal_error", detail).because(cause)
    }

    pub(crate) fn unavailable(cause: impl fmt::Display) -> Self {
        let detail = "The service cannot take this now. Retry with the same key.";
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "unavailable", detail).because(cause)
    }

    fn because(mut self, cause: impl fmt::Display) -> Self {
        self.cause = Some(cause.to_string());
        self
    }

    pub(super) fn body(&self) -> String {
        let mut body = self.members.clone();
        body.insert("title".into(), self.status.canonical_reason().unwrap_or("Error").into());
        body.insert("status".into(), self.status.as_u16().into());
        body.insert("code".into(), self.code.into());
        body.insert("detail".into(), self.detail.as_str().into());
        Value::Object(body).to_string()
    }
}

/// The middleware has logged the refusal's cause, if it has one.
impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        Self::from(&refusal)
    }
}

impl From<&Refusal> for Problem {
    fn from(refusal: &Refusal) -> Self {
        Self::new(refusal.status_code(), refusal.code(), refusal.to_string())
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.code, self.cause.as_ref().unwrap_or(&self.detail))
    }
}

impl std::error::Error for Problem {}

impl ResponseError for Problem {
    fn status_code(&self) -> StatusCode {
        self.status
    }

    fn error_response(&self) -> HttpResponse {
        if let Some(cause) = &self.cause {
            tracing::error!(code = self.code, cause, "request failed");
        }
        let mut response =
            HttpResponse::build(self.status).content_type(Self::MEDIA_TYPE).body(self.body());
        if matches!(self.status.as_u16(), 409 | 429 | 503) {
            response.headers_mut().insert(RETRY_AFTER, self.retry_after.into());
        } else if self.code == "unauthorized" {
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        // This is how a fenced transaction says that a retry has taken over.
        if let Error::QueryBuilderError(inner) = &error
            && let Some(refusal) = inner.downcast_ref::<Refusal>()
        {
            return refusal.into();
        }
        if crate::db::is_away_or_busy(&error) {
            Self::unavailable(error)
        } else {
            Self::internal(error)
        }
    }
}
