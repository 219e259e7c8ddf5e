//! The errors that the proxy, a fault and the fake gateway's own routes answer with (RFC 9457).

use std::fmt;

use actix_web::http::StatusCode;
use actix_web::http::header::RETRY_AFTER;
use actix_web::{HttpResponse, ResponseError};
use serde_json::json;

#[derive(Debug)]
pub struct Problem {
    pub status: StatusCode,
    pub code: &'static str,
    pub detail: String,
    /// The part of the request's body that is at fault.
    pub field: Option<String>,
}

impl Problem {
    pub fn new(status: StatusCode, code: &'static str, detail: impl Into<String>) -> Self {
        Self { status, code, detail: detail.into(), field: None }
    }

    pub fn invalid_field(field: &str, why: impl fmt::Display) -> Self {
        let (status, detail) = (StatusCode::UNPROCESSABLE_ENTITY, format!("{field}: {why}"));
        Self { field: Some(field.into()), ..Self::new(status, "invalid_field", detail) }
    }

    pub fn not_found(what: &str) -> Self {
        Self::new(StatusCode::NOT_FOUND, "not_found", format!("No such {what}."))
    }

    pub fn internal(cause: impl fmt::Display) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "internal_error", cause.to_string())
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.code, self.detail)
    }
}

impl ResponseError for Problem {
    fn status_code(&self) -> StatusCode {
        self.status
    }

    fn error_response(&self) -> HttpResponse {
        let Self { status, code, detail, field } = self;
        let title = status.canonical_reason().unwrap_or("Error");
        let mut body =
            json!({ "title": title, "status": status.as_u16(), "code": code, "detail": detail });
        if let Some(field) = field {
            body["field"] = json!(field);
        }
        let mut response = HttpResponse::build(*status);
        if matches!(status.as_u16(), 409 | 429 | 503) {
            response.insert_header((RETRY_AFTER, 1));
        }
        response.content_type("application/problem+json").body(body.to_string())
    }
}
