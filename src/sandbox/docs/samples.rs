//! The sample records that the examples refer to. The sandbox makes them in the demo account by
//! sending examples to itself, and leaves the demo lease alone.

use std::collections::BTreeMap;
use std::time::Duration;

use reqwest::header::LOCATION;
use reqwest::{Client, Method, RequestBuilder, Response};
use serde_json::Value;
use tokio::sync::Mutex;

use super::examples::{Example, Values, token_for};
use super::flagged;
use crate::db::facts;
use crate::http::Problem;
use crate::sandbox::scenario::DEMO_TOKENS;
use crate::sandbox::state::Sandbox;

/// Each sample's name, and the `POST` that makes such a record. One may refer to those before it.
const SAMPLES: &[(&str, &str)] = &[
    ("endpoint", "/api/webhook-endpoints"),
    ("user", "/api/tenants"),
    ("token", "/api/users/{id}/tokens"),
    ("lease", "/api/leases"),
    ("spare_lease", "/api/leases"),
    ("entry", "/api/leases/{id}/charges"),
    ("recurring_charge", "/api/leases/{id}/recurring-charges"),
    ("cheque", "/api/leases/{id}/offline-payments"),
    ("repair", "/api/maintenance-requests"),
    ("setup", "/api/payment-method-setups"),
    ("payment", "/api/payments"),
    (WAITING, "/api/payments"),
    ("refund", "/api/payments/{id}/refunds"),
    (flagged::PAYMENT, "/api/payments"),
    (flagged::REFUND, "/api/payments/{id}/refunds"),
];

/// A payment that waits for 3-D Secure.
const WAITING: &str = "waiting_payment";

/// The samples that wait for a manager.
const FLAGGED: [&str; 2] = [flagged::PAYMENT, flagged::REFUND];

const AUTOPAY: &str = "/api/leases/{id}/autopay";
/// The fact that holds each sample's `Location`, by its name.
const FACT: &str = "samples";
const TIMEOUT: Duration = Duration::from_secs(5);

/// Two pages that open together share one set of samples.
static PROVIDING: Mutex<()> = Mutex::const_new(());

/// Adds each sample's id to `values`, after making any that is missing or used up. One that cannot
/// be made is left out, and tried again the next time.
pub async fn provide(
    sandbox: &Sandbox,
    url: &str,
    document: &Value,
    values: &mut Values,
) -> Result<(), Problem> {
    let _alone = PROVIDING.lock().await;
    let api = OwnApi { http: sandbox.gateway.http(), url, document };
    let stored = sandbox.cx.db.read(|conn| facts::get(conn, FACT)).await?;
    let mut locations: BTreeMap<String, String> =
        stored.and_then(|fact| serde_json::from_str(&fact).ok()).unwrap_or_default();

    let [_, tenant, roommate] = DEMO_TOKENS;
    for (name, token) in [("tenant", tenant), ("roommate", roommate)] {
        if let Some(id) = api.usable_id(name, "/api/me", token).await {
            values.set(name, &id);
        }
    }
    // The samples after a new lease are made anew too, so that they are on that lease.
    let mut lease_is_new = false;
    for &(name, path) in SAMPLES {
        let Some(token) = token_for(&document["paths"][path]["post"]) else { continue };
        let mut id = match locations.get(name) {
            Some(location) if !lease_is_new => api.usable_id(name, location, token).await,
            _ => None,
        };
        let made = match id {
            Some(_) => None,
            None if FLAGGED.contains(&name) => flagged::make(&sandbox.cx, name, values).await,
            None => api.make(name, path, token, values).await,
        };
        if let Some(location) = made {
            id = api.usable_id(name, &location, token).await;
            locations.insert(name.into(), location);
            lease_is_new |= name == "lease";
        }
        if let Some(id) = id {
            values.set(name, &id);
        }
    }
    for token in [tenant, roommate] {
        if api.send_example(Method::GET, AUTOPAY, token, values).await.is_none() {
            api.send_example(Method::PUT, AUTOPAY, token, values).await;
        }
    }
    if let Some(id) = api.saved_card(tenant, values).await {
        values.set("saved_card", &id);
    }

    let fact = serde_json::json!(locations).to_string();
    Ok(sandbox.cx.db.write(move |conn| facts::set(conn, FACT, &fact)).await?)
}

struct OwnApi<'a> {
    http: &'a Client,
    url: &'a str,
    document: &'a Value,
}

impl OwnApi<'_> {
    /// The id of a record, unless it is gone or an example has used it up.
    async fn usable_id(&self, name: &str, location: &str, token: &str) -> Option<String> {
        let record = self.read(location, token).await?;
        let is_resolved = FLAGGED.contains(&name) && record["needs_review"] == false;
        let has_ended =
            ["closed_at", "revoked_at", "voided_at"].iter().any(|it| record[it].is_string());
        let is_refunded = record["refunded"].as_i64() > record["amount"].as_i64().map(|it| it / 2);
        let is_undone = matches!(record["status"].as_str(), Some("failed" | "returned"));
        let id = record["id"].as_str()?;
        (!has_ended && !is_refunded && !is_undone && !is_resolved).then(|| id.into())
    }

    async fn read(&self, path: &str, token: &str) -> Option<Value> {
        succeed(self.http.get(format!("{}{path}", self.url)), token).await?.json().await.ok()
    }

    /// A tenant's newest saved method. With none, it saves a card on the gateway's page as they would.
    async fn saved_card(&self, token: &str, values: &Values) -> Option<String> {
        let newest = async || {
            let methods = self.read("/api/payment-methods", token).await?;
            methods["data"][0]["id"].as_str().map(String::from)
        };
        if let Some(id) = newest().await {
            return Some(id);
        }
        let setup = self.send_example(Method::POST, "/api/payment-method-setups", token, values);
        let setup: Value = setup.await?.json().await.ok()?;
        let choice = self.http.post(setup["url"].as_str()?).form(&[("choice", "pm_card_visa")]);
        choice.timeout(TIMEOUT).send().await.ok()?;
        newest().await
    }

    /// Returns the new record's `Location`.
    async fn make(&self, name: &str, path: &str, token: &str, values: &Values) -> Option<String> {
        let mut example = Example::of(self.document, "post", path, values)?;
        if let Some(body) = example.body.as_mut().filter(|_| name == WAITING) {
            body["payment_method"] = "pm_card_authenticationRequired".into();
            body["return_url"] = values.get("docs_url").into();
        }
        let answer = self.send(Method::POST, path, token, example).await?;
        Some(answer.headers().get(LOCATION)?.to_str().ok()?.into())
    }

    async fn send_example(
        &self,
        method: Method,
        path: &str,
        token: &str,
        values: &Values,
    ) -> Option<Response> {
        let example = Example::of(self.document, &method.as_str().to_lowercase(), path, values)?;
        self.send(method, path, token, example).await
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        token: &str,
        example: Example,
    ) -> Option<Response> {
        let Example { ids, body } = example;
        let fill =
            |path: String, (name, id): (_, &String)| path.replace(&format!("{{{name}}}"), id);
        let url = format!("{}{}", self.url, ids.iter().fold(path.to_owned(), fill));
        let mut request = self.http.request(method, url);
        if let Some(body) = body {
            request =
                request.json(&body).header("Idempotency-Key", uuid::Uuid::new_v4().to_string());
        }
        succeed(request, token).await
    }
}

async fn succeed(request: RequestBuilder, token: &str) -> Option<Response> {
    request.bearer_auth(token).timeout(TIMEOUT).send().await.ok()?.error_for_status().ok()
}
