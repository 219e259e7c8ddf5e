//! Asking the gateway for a debit. It reports what it heard, and does not say what that means.

use std::io::ErrorKind::ConnectionRefused;
use std::time::Duration;

use actix_web::web;

use super::payments::Payment;

/// The tests aim their faults at the debits that name this account.
pub const ACCOUNT: &str = "00000000-0000-4000-8000-000000000008";

pub enum Reply {
    /// No connection was made, so nothing was sent.
    NotConnected,
    /// The request was sent, and the connection broke or ten seconds passed.
    NoAnswer,
    /// The gateway answered with this HTTP status.
    Status(u16),
}

pub struct Gateway {
    url: String,
    http: ureq::Agent,
}

impl Gateway {
    pub fn at(url: &str) -> Self {
        let config = ureq::Agent::config_builder().timeout_global(Some(Duration::from_secs(10)));
        let http = config.http_status_as_error(false).proxy(None).build().new_agent();
        Self { url: url.to_owned(), http }
    }

    /// Debits a card. `key` is the idempotency key to send, if any.
    pub async fn debit(&self, payment: &Payment, key: Option<&str>) -> Reply {
        let mut request = self.http.post(format!("{}/v1/payment_intents", self.url));
        request = request.header("Authorization", "Bearer sk_test_workshop");
        if let Some(key) = key {
            request = request.header("Idempotency-Key", key);
        }
        let form = [
            ("amount", payment.amount.to_string()),
            ("currency", "usd".into()),
            ("payment_method", payment.card.clone()),
            ("confirm", "true".into()),
            ("off_session", "true".into()),
            ("metadata[account_id]", ACCOUNT.into()),
        ];
        // The library ureq blocks, so it runs on another thread.
        match web::block(move || request.send_form(form)).await {
            Ok(Ok(answer)) => Reply::Status(answer.status().as_u16()),
            Ok(Err(ureq::Error::Io(it))) if it.kind() == ConnectionRefused => Reply::NotConnected,
            _ => Reply::NoAnswer,
        }
    }
}
