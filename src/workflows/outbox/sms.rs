//! Text messages, in our own plain format or in Twilio's.

use std::time::Duration;

use reqwest::{RequestBuilder, Response, Url};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};

use super::deliver::{Channel, Tried};
use crate::clock::HOUR;
use crate::http::client;
use crate::models::message::Message;

pub struct SmsProvider {
    pub http: reqwest::Client,
    /// For Twilio, only its origin is used.
    pub url: Url,
    pub twilio: Option<Twilio>,
    /// The pause after a first failure. It doubles, up to an hour.
    pub first_pause: Duration,
}

pub struct Twilio {
    pub account: String,
    pub token: SecretString,
    /// A phone number, or the id of a messaging service.
    pub from: String,
}

/// Twilio's codes for a number that is wrong, has no route, has opted out or is no mobile, and for a
/// body that is too long. Any other is about our own set-up, so the text waits for that to be mended.
const ABOUT_THE_TEXT: [u64; 5] = [21211, 21612, 21610, 21614, 21617];

const MAX_ERROR_BYTES: usize = 16 * 1024;

impl SmsProvider {
    /// Only the code is kept of the provider's words, since they can quote a phone number.
    async fn refusal(&self, mut answer: Response) -> Tried {
        let body = client::read_body(&mut answer, MAX_ERROR_BYTES).await.unwrap_or_default();
        let code = serde_json::from_slice::<Value>(&body).unwrap_or_default()["code"].as_u64();
        let status = answer.status();
        let is_about_the_text = match self.twilio {
            Some(_) => code.is_some_and(|code| ABOUT_THE_TEXT.contains(&code)),
            // These are about our credentials, our address or our rate.
            None => !matches!(status.as_u16(), 300..=399 | 401 | 403 | 404 | 407..=409 | 425 | 429),
        };
        let with_code = code.map(|code| format!(" with the code {code}")).unwrap_or_default();
        let cause = format!("answered {status}{with_code}");
        if is_about_the_text {
            return Tried::Refused(cause);
        }
        Tried::Failed { cause, wait: client::retry_after(&answer).map(|wait| wait.min(HOUR)) }
    }

    fn request(&self, message: &Message) -> RequestBuilder {
        let Some(Twilio { account, token, from }) = &self.twilio else {
            let request = self.http.post(self.url.clone());
            let request = request.header("Idempotency-Key", message.id.to_string());
            return request.json(&json!({ "to": message.phone, "body": message.body }));
        };
        let mut url = self.url.clone();
        url.set_path(&format!("/2010-04-01/Accounts/{account}/Messages.json"));
        let sender = if from.starts_with("MG") { "MessagingServiceSid" } else { "From" };
        let form = [("To", &message.phone), (sender, from), ("Body", &message.body)];
        self.http.post(url).basic_auth(account, Some(token.expose_secret())).form(&form)
    }
}

impl Channel for SmsProvider {
    /// Twilio has no idempotency key, so a text that may have gone is either lost or doubled. We
    /// lose it: two receipts for one payment look just like being charged twice.
    fn is_at_most_once(&self) -> bool {
        self.twilio.is_some()
    }

    fn pause_after(&self, tries: i32) -> Option<Duration> {
        let doublings = tries.saturating_sub(1).unsigned_abs();
        Some(self.first_pause.saturating_mul(2_u32.saturating_pow(doublings)).min(HOUR))
    }

    async fn send(&self, message: &Message) -> Tried {
        let request =
            self.request(message).header("Rentonce-Account", message.account_id.to_string());
        let (cause, may_have_gone) = match request.send().await {
            Ok(answer) if answer.status().is_success() => return Tried::Taken,
            Ok(answer) if answer.status().is_server_error() => {
                (format!("answered {}", answer.status()), true)
            }
            Ok(answer) => return self.refusal(answer).await,
            Err(error) if error.is_connect() => ("could not be reached".into(), false),
            Err(error) if error.is_timeout() => return Tried::TimedOut,
            Err(_) => ("gave no answer".into(), true),
        };
        if may_have_gone && self.is_at_most_once() {
            return Tried::Refused(format!("{cause}, and may have sent the text"));
        }
        Tried::Failed { cause, wait: None }
    }
}
