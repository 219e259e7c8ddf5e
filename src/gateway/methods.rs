//! Customers, their saved payment methods, and the hosted page on which they save one.

use backon::Retryable;
use reqwest::Method;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use uuid::Uuid;

use super::client::Gateway;
use super::error::CallError;
use super::metadata::Metadata;
use super::objects::SecretLink;

#[derive(Deserialize)]
pub struct Customer {
    pub id: String,
    #[serde(default)]
    pub metadata: Metadata,
}

#[derive(Deserialize)]
pub struct PaymentMethod {
    pub id: String,
    #[serde(rename = "type")]
    pub kind: String,
    /// With none it was never saved, or has been removed.
    pub customer: Option<String>,
    /// The rest, which holds an object named after `kind`.
    #[serde(flatten)]
    others: serde_json::Map<String, serde_json::Value>,
}

/// What a person would know a method by. Each type has only some of these.
#[derive(Default, Deserialize)]
pub struct MethodDetails {
    pub brand: Option<String>,
    pub bank_name: Option<String>,
    pub last4: Option<String>,
    pub exp_month: Option<u8>,
    pub exp_year: Option<u16>,
}

impl PaymentMethod {
    /// Whether the gateway has blocked a bank account, as it does when one is closed.
    pub fn is_blocked(&self) -> bool {
        self.others.get(&self.kind).is_some_and(|it| it["status_details"]["blocked"].is_object())
    }

    pub fn details(&self) -> MethodDetails {
        let details = self.others.get(&self.kind).map(MethodDetails::deserialize);
        details.and_then(Result::ok).unwrap_or_default()
    }
}

/// A payer's leave to debit their bank account.
#[derive(Deserialize)]
pub struct Mandate {
    pub status: String,
    pub payment_method: String,
}

/// A Checkout session in setup mode: one visit to the hosted page.
#[derive(Deserialize)]
pub struct Session {
    pub id: String,
    pub status: Option<String>,
    /// Only while it is open.
    pub url: Option<SecretLink>,
    #[serde(default)]
    setup_intent: serde_json::Value,
}

impl Session {
    /// The method that was saved. A session can be complete before that has succeeded.
    pub fn saved_method(&self) -> Option<&str> {
        let setup = &self.setup_intent;
        setup["payment_method"].as_str().filter(|_| setup["status"] == "succeeded")
    }
}

pub struct NewSession<'a> {
    pub customer: &'a str,
    pub return_url: &'a str,
    /// It decides which kind of bank account is offered. With none, only cards are.
    pub currency: Option<&'a str>,
}

/// The kind of bank account that can be debited again and again in a currency. Methods such as
/// iDEAL cannot, so they are not offered.
fn bank_debits_in(currency: &str) -> Option<&'static str> {
    match currency {
        "usd" => Some("us_bank_account"),
        "eur" => Some("sepa_debit"),
        "gbp" => Some("bacs_debit"),
        "aud" => Some("au_becs_debit"),
        _ => None,
    }
}

impl Gateway {
    pub async fn create_customer(
        &self,
        key: &str,
        metadata: Metadata,
    ) -> Result<Customer, CallError> {
        self.post("customers", &["customers"], key, &metadata.fields().collect::<Vec<_>>()).await
    }

    pub async fn customer(&self, id: &str) -> Result<Customer, CallError> {
        self.get("fetch", &["customers", id], &Vec::new()).await
    }

    pub async fn create_session(
        &self,
        key: &str,
        new: &NewSession<'_>,
        metadata: Metadata,
    ) -> Result<Session, CallError> {
        let bank = new.currency.and_then(bank_debits_in);
        let form = [
            ("mode", Some("setup")),
            ("customer", Some(new.customer)),
            ("success_url", Some(new.return_url)),
            ("cancel_url", Some(new.return_url)),
            ("currency", new.currency),
            ("allowed_payment_method_types[0]", Some("card")),
            ("allowed_payment_method_types[1]", bank),
            // Otherwise the payer may have to come back days later, to confirm two small deposits.
            (
                "payment_method_options[us_bank_account][verification_method]",
                (bank == Some("us_bank_account")).then_some("instant"),
            ),
        ];
        let form = form.map(|(name, value)| Some((name.to_owned(), value?.to_owned())));
        let form: Vec<_> = form.into_iter().flatten().chain(metadata.fields()).collect();
        self.post("sessions", &["checkout", "sessions"], key, &form).await
    }

    pub async fn session(&self, id: &str) -> Result<Session, CallError> {
        let query = vec![("expand[]", "setup_intent".into())];
        self.get("fetch", &["checkout", "sessions", id], &query).await
    }

    /// Up to `limit` of a customer's methods, newest first, and whether there are more.
    pub async fn methods_of(
        &self,
        customer: &str,
        limit: usize,
        after: Option<&str>,
    ) -> Result<(Vec<PaymentMethod>, bool), CallError> {
        let mut query = vec![("limit", limit.to_string())];
        query.extend(after.map(|id| ("starting_after", id.to_owned())));
        let page: super::read::List<_> =
            self.get("list", &["customers", customer, "payment_methods"], &query).await?;
        Ok((page.data, page.has_more))
    }

    /// `None` if the gateway says that there is no such method.
    pub async fn method(&self, id: &str) -> Result<Option<PaymentMethod>, CallError> {
        match self.get("fetch", &["payment_methods", id], &Vec::new()).await {
            Err(error) if error.is_missing_object() => Ok(None),
            result => result.map(Some),
        }
    }

    /// Removes a method for good. It takes no customer, so check whose it is first.
    pub async fn detach(&self, id: &str) -> Result<(), CallError> {
        let key = Uuid::new_v4().to_string();
        self.post::<IgnoredAny>("detach", &["payment_methods", id, "detach"], &key, &[])
            .await
            .map(drop)
    }

    pub async fn mandate(&self, id: &str) -> Result<Mandate, CallError> {
        self.get("fetch", &["mandates", id], &Vec::new()).await
    }

    /// A `POST` that moves no money, with its quick retries. Doing one twice does no harm, so a key
    /// that could only bring back an error is given up for a new one.
    async fn post<T: DeserializeOwned>(
        &self,
        name: &'static str,
        path: &[&str],
        key: &str,
        form: &[(String, String)],
    ) -> Result<T, CallError> {
        let post_under = async |key: &str| {
            let request =
                || self.request(Method::POST, path).form(form).header("Idempotency-Key", key);
            let call = (|| self.call(name, request())).retry(self.pauses).sleep(tokio::time::sleep);
            call.when(CallError::is_worth_retrying).await
        };
        let result = match post_under(key).await {
            Err(error) if error.is_key_spent() => post_under(&Uuid::new_v4().to_string()).await,
            result => result,
        };
        if let Some(answer) = result.as_ref().err().and_then(CallError::answer) {
            self.tell_operator(answer);
        }
        result
    }
}
