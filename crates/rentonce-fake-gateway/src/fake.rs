//! The state that all of the fake gateway's routes share.

use std::collections::HashSet;
use std::sync::Mutex;

use actix_web::HttpRequest;
use uuid::Uuid;

use super::form::Form;
use super::scripts::Scripts;
use super::store;
use super::webhooks::Webhooks;
use crate::clock::Clock;
use crate::db::Database;

pub struct FakeGateway {
    pub(super) db: Database,
    pub(super) clock: Clock,
    /// The secret key to insist on. With none, any will do.
    pub(super) secret_key: Option<String>,
    /// Where a browser reaches the hosted pages, if that is not where the service reaches us.
    pub(super) public_url: Option<reqwest::Url>,
    /// The idempotency keys whose requests are running.
    pub(super) running: Mutex<HashSet<String>>,
    pub(super) scripts: Scripts,
    pub(super) webhooks: Webhooks,
}

impl FakeGateway {
    /// What a link to a hosted page starts with.
    pub(super) fn origin_for(&self, request: &HttpRequest) -> String {
        let connection = request.connection_info();
        let as_called = || format!("{}://{}", connection.scheme(), connection.host());
        self.public_url.as_ref().map_or_else(as_called, |url| url.origin().ascii_serialization())
    }

    /// The scenario whose faults apply to a request, found through the lease that it is about.
    /// A request about no lease can name the scenario, which is an account, in its metadata.
    pub(super) async fn scenario_of(&self, form: &Form) -> Option<Uuid> {
        let lease = match form.get("payment_intent").map(String::from) {
            Some(intent) => self.db.read(move |conn| store::lease_of(conn, &intent)).await.ok()?,
            None => form.get("metadata[lease_id]").map(String::from),
        };
        match lease {
            Some(lease) => self.scripts.scenario_of(&lease),
            None => form.get("metadata[account_id]")?.parse().ok(),
        }
    }
}
