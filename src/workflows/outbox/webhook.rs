//! Delivering events as the Standard Webhooks specification describes.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use reqwest::header::CONTENT_TYPE;
use sha2::{Digest, Sha256};

use super::deliver::{Channel, Tried};
use crate::clock::{DAY, Moment};
use crate::http::client;
use crate::models::message::Message;
use crate::models::token;
use crate::models::webhook_endpoint::WebhookEndpoint;
use crate::workflows::webhook_client::WebhookClient;

/// The specification's own schedule, in seconds. Ten tries span a little over three days.
const PAUSES: [u64; 9] = [5, 300, 1800, 7200, 18_000, 36_000, 50_400, 72_000, 86_400];

/// For a receiver that says "too many", and not for how long.
const WAIT_AFTER_429: Duration = Duration::from_secs(30);

const SECRET_PREFIX: &str = "whsec_";

pub fn new_secret() -> String {
    format!("{SECRET_PREFIX}{}", STANDARD.encode(Sha256::digest(token::new_secret())))
}

/// The key is the secret's decoded bytes. The gateway's own signatures use its text instead.
fn sign(secret: &str, id: &str, unix: i64, body: &str) -> Option<String> {
    let key = STANDARD.decode(secret.strip_prefix(SECRET_PREFIX)?).ok()?;
    let mac =
        Hmac::<Sha256>::new_from_slice(&key).ok()?.chain_update(format!("{id}.{unix}.{body}"));
    Some(format!("v1,{}", STANDARD.encode(mac.finalize().into_bytes())))
}

pub struct Receiver<'a> {
    pub client: &'a WebhookClient,
    pub endpoint: WebhookEndpoint,
}

impl Channel for Receiver<'_> {
    /// The receiver can tell a repeat by its `webhook-id`.
    fn is_at_most_once(&self) -> bool {
        false
    }

    /// Up to a tenth shorter, so that deliveries which failed together do not come back together.
    fn pause_after(&self, tries: i32) -> Option<Duration> {
        let seconds = *PAUSES.get(usize::try_from(tries - 1).ok()?)?;
        Some(Duration::from_secs(seconds - fastrand::u64(..=seconds / 10)))
    }

    async fn send(&self, message: &Message) -> Tried {
        let id = message.event_id.map(|id| id.to_string()).unwrap_or_default();
        // The receiver compares this with its own clock, so it is the real time in a sandbox too.
        let unix = Moment::real().unix();
        let Some(signature) = sign(&self.endpoint.secret, &id, unix, &message.body) else {
            return Tried::Refused("has a damaged secret".into());
        };
        let request = match self.client.post(&self.endpoint.url) {
            Ok(request) => request,
            Err(cause) => return Tried::Failed { cause: cause.to_string(), wait: None },
        };
        let request = request
            .header("webhook-id", id)
            .header("webhook-timestamp", unix)
            .header("webhook-signature", signature)
            .header(CONTENT_TYPE, "application/json");
        match request.body(message.body.clone()).send().await {
            Ok(answer) if answer.status().is_success() => Tried::Taken,
            Ok(answer) if answer.status() == 410 => Tried::Gone,
            Ok(answer) => {
                let unless_told = (answer.status() == 429).then_some(WAIT_AFTER_429);
                let wait = client::retry_after(&answer).or(unless_told).map(|wait| wait.min(DAY));
                Tried::Failed { cause: format!("answered {}", answer.status()), wait }
            }
            Err(error) if error.is_timeout() => Tried::TimedOut,
            Err(error) => Tried::Failed { cause: WebhookClient::cause_of(&error), wait: None },
        }
    }
}

#[cfg(test)]
mod tests {
    /// The official Python package gives this signature.
    #[test]
    fn a_delivery_is_signed_as_the_specification_says() {
        let secret = "whsec_AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=";
        let body = r#"{"type":"payment.succeeded","timestamp":"2023-11-14T22:13:20Z","data":{"id":"pay_1"}}"#;
        assert_eq!(
            super::sign(secret, "msg_1", 1_700_000_000, body).unwrap(),
            "v1,gpXFqsFVZHDFb9+FiuubVrQNh+qltWuguZ8Ne79/Lxo="
        );
    }
}
