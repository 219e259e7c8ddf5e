//! Answers in Stripe's form.

use actix_web::body::BoxBody;
use actix_web::http::StatusCode;
use actix_web::{HttpRequest, HttpResponse, Responder};
use serde_json::{Value, json};

#[derive(Clone)]
pub struct Reply {
    pub status: u16,
    pub body: String,
    pub replayed: bool,
    /// The endpoint had begun to run, so this answer is stored under the idempotency key.
    pub is_stored: bool,
}

impl Reply {
    pub fn ok(body: &Value) -> Self {
        Self { status: 200, body: body.to_string(), replayed: false, is_stored: true }
    }

    pub fn replay(status: u16, body: String) -> Self {
        Self { status, body, replayed: true, is_stored: true }
    }

    pub fn error(status: u16, error: &Value) -> Self {
        Self { status, ..Self::ok(&json!({ "error": error })) }
    }

    /// A 400 for a request that is well formed, but asks for what cannot be done.
    pub fn refused(code: &str, param: &str, why: &str) -> Self {
        let (kind, message) = ("invalid_request_error", format!("{param} {why}."));
        Self::error(400, &json!({ "type": kind, "code": code, "param": param, "message": message }))
    }

    /// A 400 for a malformed request, which the endpoint never begins to run.
    pub fn invalid(code: &str, param: &str, why: &str) -> Self {
        Self { is_stored: false, ..Self::refused(code, param, why) }
    }

    /// A 400 for a payment method that exists but cannot be used. Stripe gives these no code.
    pub fn unusable(why: &str) -> Self {
        let (kind, message) = ("invalid_request_error", format!("The payment method {why}."));
        Self::error(400, &json!({ "type": kind, "param": "payment_method", "message": message }))
    }

    /// The id in a parameter is unknown.
    pub fn unknown(param: &str) -> Self {
        Self::refused("resource_missing", param, "names nothing")
    }

    /// The id in the path is unknown.
    pub fn missing() -> Self {
        Self { status: 404, ..Self::unknown("id") }
    }

    /// A failure with no more to say than its status. Only a 402 and a 500 come from the endpoint
    /// itself. The other statuses come from in front of it, and are not stored.
    pub fn failure(status: u16, message: &str) -> Self {
        let (kind, code) = match status {
            402 => ("card_error", Some("card_declined")),
            409 => ("idempotency_error", Some("idempotency_key_in_use")),
            429 => ("invalid_request_error", Some("rate_limit")),
            424 | 500.. => ("api_error", None),
            _ => ("invalid_request_error", None),
        };
        let error = json!({ "type": kind, "code": code, "message": message });
        Self { is_stored: matches!(status, 402 | 500), ..Self::error(status, &error) }
    }

    /// The failure that a fault asks for. A 400 or 404 blames what the caller chose, so that it
    /// reads as a refusal of this debit or refund, and not as a mistake of the operator's.
    pub fn scripted(status: u16, path: &str) -> Self {
        let message = "The script said to fail.";
        if !matches!(status, 400 | 404) {
            return Self::failure(status, message);
        }
        let param = if path == "/v1/refunds" { "amount" } else { "payment_method" };
        let error = json!({ "type": "invalid_request_error", "param": param, "message": message });
        Self { is_stored: false, ..Self::error(status, &error) }
    }

    pub fn status_code(&self) -> StatusCode {
        StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
    }

    /// The value of `Stripe-Should-Retry`. With none, the client goes by the status.
    fn should_retry(&self) -> Option<&'static str> {
        match self.status {
            400.. if self.is_stored => Some("false"),
            409 | 500 => Some("true"),
            _ => None,
        }
    }
}

impl From<diesel::result::Error> for Reply {
    fn from(error: diesel::result::Error) -> Self {
        Self::failure(503, &error.to_string())
    }
}

impl Responder for Reply {
    type Body = BoxBody;

    fn respond_to(self, _: &HttpRequest) -> HttpResponse {
        let mut response = HttpResponse::build(self.status_code());
        let headers = [
            ("idempotent-replayed", self.replayed.then_some("true")),
            ("stripe-should-retry", self.should_retry()),
            ("stripe-rate-limited-reason", (self.status == 429).then_some("endpoint-rate")),
        ];
        for (name, value) in headers {
            if let Some(value) = value {
                response.insert_header((name, value));
            }
        }
        response.content_type("application/json").body(self.body)
    }
}
