//! One transaction on the fake gateway's records: changes, with their events and webhooks.

use std::time::Duration;

use actix_web::web::Data;
use diesel::prelude::*;
use serde_json::{Value, json};

use super::fake::FakeGateway;
use super::store::{self, MANDATE, objects, text};
use super::{events, webhooks};
use crate::db::Connection;
use rentonce_check::fault::{Action, Step};
use rentonce_check::journal::now;

pub struct Tx<'a> {
    pub conn: &'a mut Connection,
    fake: &'a FakeGateway,
    /// In Unix seconds, by the gateway's clock.
    pub now: i64,
    /// The idempotency key of the request that is being served.
    pub key: Option<String>,
    /// The scheme and host for links to the hosted pages.
    pub origin: String,
}

pub async fn transaction<T, E>(
    fake: &Data<FakeGateway>,
    work: impl FnOnce(&mut Tx<'_>) -> Result<T, E> + Send + 'static,
) -> Result<T, E>
where
    T: Send + 'static,
    E: From<diesel::result::Error> + Send + 'static,
{
    let owned = fake.clone();
    let work = move |conn: &mut Connection| {
        let now = owned.clock.now().timestamp();
        work(&mut Tx { conn, fake: &owned, now, key: None, origin: String::new() })
    };
    fake.db.write(work).await
}

impl Tx<'_> {
    /// Stores a new object under `id`, with its id, kind and time filled in.
    pub fn create(&mut self, kind: &str, id: &str, mut object: Value) -> QueryResult<Value> {
        store::set(&mut object, json!({ "id": id, "object": kind, "created": self.now }));
        let owner =
            object[if kind == MANDATE { "payment_method" } else { "payment_intent" }].as_str();
        let lease = match owner {
            Some(owner) => store::lease_of(self.conn, owner)?,
            None => object["metadata"]["lease_id"].as_str().map(String::from),
        };
        let row = (
            objects::id.eq(id),
            objects::kind.eq(kind),
            objects::intent.eq(owner.unwrap_or(id)),
            objects::lease.eq(lease),
            objects::customer.eq(object["customer"].as_str()),
            objects::key.eq(&self.key),
            objects::created.eq(self.now),
            objects::json.eq(object.to_string()),
        );
        diesel::insert_into(objects::table).values(row).execute(self.conn)?;
        Ok(object)
    }

    /// Stores a changed object, notes when it next changes by itself, and announces the change.
    pub fn save(&mut self, object: &Value, due: Option<i64>, events: &[&str]) -> QueryResult<()> {
        let row = objects::table.filter(objects::id.eq(text(object, "id")));
        let changes = (
            objects::json.eq(object.to_string()),
            objects::customer.eq(object["customer"].as_str()),
            objects::due.eq(due),
        );
        let lease = diesel::update(row).set(changes).returning(objects::lease);
        let lease: Option<String> = lease.get_result(self.conn)?;
        events.iter().try_for_each(|kind| self.announce(kind, object, lease.as_deref()))
    }

    /// Records an event, and queues its webhook unless a fault says to lose it.
    fn announce(&mut self, kind: &str, object: &Value, lease: Option<&str>) -> QueryResult<()> {
        let FakeGateway { scripts, webhooks, .. } = self.fake;
        let is_sent = webhooks.are_sent();
        let mut event = events::new(kind, object, self.now);
        event["request"]["idempotency_key"] = json!(self.key);
        event["pending_webhooks"] = json!(u8::from(is_sent));
        let event = events::record(self.conn, &event)?;
        if !is_sent {
            return Ok(());
        }
        let fault = scripts.take(lease.and_then(|lease| scripts.scenario_of(lease)), Step::Webhook);
        let copies = match fault.as_ref().map(|fault| fault.action) {
            Some(Action::Drop) => 0,
            Some(Action::Double) => 2,
            _ => 1,
        };
        let delay = Duration::from_millis(fault.and_then(|fault| fault.ms).unwrap_or(0).into());
        (0..copies).try_for_each(|_| webhooks::queue(self.conn, &event, now() + delay))
    }
}
