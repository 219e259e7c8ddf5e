//! The fake gateway's webhooks: queued with the change, signed, and sent until they are taken.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use diesel::prelude::*;
use futures_util::future::join_all;
use serde_json::{Value, json};
use uuid::Uuid;

use super::FakeGateway;
use super::store::{Tx, outbox};
use crate::clock::Moment;
use crate::db::Connection;
use crate::gateway::signature;
use crate::sandbox::fault::{Action, Step};

const MAX_TRIES: i32 = 30;

/// Where events go. Each try picks one of the URLs, as a load balancer would.
#[derive(Clone)]
pub struct Endpoints {
    pub urls: Vec<String>,
    pub secret: String,
}

pub struct Webhooks {
    endpoints: Mutex<Endpoints>,
    /// The URLs came from the command line, so a sandbox that starts does not replace them.
    fixed: bool,
    http: reqwest::Client,
    delivering: tokio::sync::Mutex<()>,
}

impl Webhooks {
    pub fn new(endpoints: Endpoints, http: reqwest::Client) -> Self {
        let fixed = !endpoints.urls.is_empty();
        Self {
            endpoints: Mutex::new(endpoints),
            fixed,
            http,
            delivering: tokio::sync::Mutex::default(),
        }
    }

    fn endpoints(&self) -> MutexGuard<'_, Endpoints> {
        self.endpoints.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn offer(&self, endpoints: Endpoints) -> bool {
        if !self.fixed {
            *self.endpoints() = endpoints;
        }
        !self.fixed
    }

    async fn send(&self, body: String) -> bool {
        let Endpoints { urls, secret } = self.endpoints().clone();
        let Some(url) = fastrand::choice(&urls) else { return false };
        let request = self.http.post(url).header("content-type", "application/json");
        let signed = signature::sign(&secret, Moment::real().unix(), body.as_bytes());
        let answer = request.header(signature::HEADER, signed).body(body).send().await;
        answer.is_ok_and(|answer| answer.status().is_success())
    }
}

pub fn emit(tx: &mut Tx<'_>, kind: &str, object: &Value, lease: Option<&str>) -> QueryResult<()> {
    if tx.fake.webhooks.endpoints().urls.is_empty() {
        return Ok(());
    }
    let scripts = &tx.fake.scripts;
    let fault = scripts.take(lease.and_then(|lease| scripts.scenario_of(lease)), Step::Webhook);
    let copies = match fault.map(|fault| fault.action) {
        Some(Action::Drop) => 0,
        Some(Action::Double) => 2,
        _ => 1,
    };
    let send_at = Moment::real()
        + Duration::from_millis(fault.and_then(|fault| fault.ms).unwrap_or(0).into());
    let id = format!("evt_{}", Uuid::new_v4().simple());
    let event = json!({ "id": id, "object": "event", "type": kind, "created": tx.now, "data": { "object": object } });
    for _ in 0..copies {
        let row =
            (outbox::body.eq(event.to_string()), outbox::tries.eq(0), outbox::send_at.eq(send_at));
        diesel::insert_into(outbox::table).values(row).execute(tx.conn)?;
    }
    Ok(())
}

/// Tries every event that is due, several at once and so in no set order.
pub async fn deliver(fake: &FakeGateway) -> QueryResult<()> {
    let _alone = fake.webhooks.delivering.lock().await;
    let now = Moment::real();
    loop {
        let due = outbox::table.filter(outbox::send_at.le(now)).order(outbox::seq).limit(16);
        let due = due.select((outbox::seq, outbox::tries, outbox::body));
        let due = fake.db.read(move |conn| due.load::<(i64, i32, String)>(conn)).await?;
        if due.is_empty() {
            return Ok(());
        }
        let sent = due
            .into_iter()
            .map(async |(seq, tries, body)| (seq, tries, fake.webhooks.send(body).await));
        let sent = join_all(sent).await;
        fake.db.write(move |conn| sent.into_iter().try_for_each(|one| record(conn, one))).await?;
    }
}

fn record(conn: &mut Connection, (seq, tries, taken): (i64, i32, bool)) -> QueryResult<()> {
    let row = outbox::table.find(seq);
    if taken || tries >= MAX_TRIES {
        return diesel::delete(row).execute(conn).map(drop);
    }
    let later = Moment::real().back_off(tries, Duration::from_millis(250), Duration::from_mins(1));
    diesel::update(row)
        .set((outbox::tries.eq(tries + 1), outbox::send_at.eq(later)))
        .execute(conn)
        .map(drop)
}
