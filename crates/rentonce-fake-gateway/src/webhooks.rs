//! The fake gateway's webhooks: queued with the change, signed, and sent until they are taken.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use chrono::{DateTime, Utc};
use diesel::prelude::*;
use futures_util::future::join_all;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use super::store::outbox;
use crate::db::{Connection, Database};
use rentonce_check::journal::now;
use rentonce_check::outgoing::plain_client;

const MAX_TRIES: i32 = 30;

/// Where events go. Each try picks one of the URLs, as a load balancer would.
#[derive(Clone)]
pub struct Endpoints {
    /// With none, events are recorded and not sent.
    pub urls: Vec<String>,
    /// The secret that signs them.
    pub secret: String,
}

pub struct Webhooks {
    endpoints: Mutex<Endpoints>,
    /// The URLs came from the command line, so a sandbox that starts does not replace them.
    fixed: bool,
    switched_on: AtomicBool,
    /// A client for `http` and one for `https`, each made when it is first needed.
    clients: [OnceLock<Option<reqwest::Client>>; 2],
    delivering: tokio::sync::Mutex<()>,
}

impl Webhooks {
    pub fn new(endpoints: Endpoints) -> Self {
        let fixed = !endpoints.urls.is_empty();
        Self {
            endpoints: Mutex::new(endpoints),
            fixed,
            switched_on: AtomicBool::new(true),
            clients: Default::default(),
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

    /// Whether an event that happens now has anywhere to go.
    pub fn are_sent(&self) -> bool {
        self.switched_on.load(SeqCst) && !self.endpoints().urls.is_empty()
    }

    /// Switching off also discards what is queued, and returns once nothing is on its way.
    pub async fn switch(&self, db: &Database, on: bool) -> QueryResult<()> {
        self.switched_on.store(on, SeqCst);
        if !on {
            let _alone = self.delivering.lock().await;
            db.write(|conn| diesel::delete(outbox::table).execute(conn)).await?;
        }
        Ok(())
    }

    async fn send(&self, body: String) -> bool {
        let Endpoints { urls, secret } = self.endpoints().clone();
        let Some(url) = fastrand::choice(&urls) else { return false };
        let is_tls = url.starts_with("https:");
        let client = || plain_client(Duration::from_secs(10), is_tls).ok();
        let Some(http) = self.clients[usize::from(is_tls)].get_or_init(client) else {
            return false;
        };
        let Some(signature) = sign(&secret, now().timestamp(), &body) else { return false };
        let request = http.post(url).header("content-type", "application/json");
        let answer = request.header("stripe-signature", signature).body(body).send().await;
        answer.is_ok_and(|answer| answer.status().is_success())
    }
}

fn sign(secret: &str, time: i64, body: &str) -> Option<String> {
    let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).ok()?;
    let digest = mac.chain_update(format!("{time}.{body}")).finalize().into_bytes();
    Some(format!("t={time},v1={}", hex::encode(digest)))
}

pub fn queue(conn: &mut Connection, event: &str, send_at: DateTime<Utc>) -> QueryResult<()> {
    let row =
        (outbox::body.eq(event), outbox::tries.eq(0), outbox::send_at.eq(send_at.naive_utc()));
    diesel::insert_into(outbox::table).values(row).execute(conn).map(drop)
}

/// Tries every event that is due, several at once and so in no set order.
pub async fn deliver(webhooks: &Webhooks, db: &Database) -> QueryResult<()> {
    let _alone = webhooks.delivering.lock().await;
    let now = now().naive_utc();
    loop {
        let due = outbox::table.filter(outbox::send_at.le(now)).order(outbox::seq).limit(16);
        let due = due.select((outbox::seq, outbox::tries, outbox::body));
        let due = db.read(move |conn| due.load::<(i64, i32, String)>(conn)).await?;
        if due.is_empty() {
            return Ok(());
        }
        let sent =
            due.into_iter().map(async |(seq, tries, body)| (seq, tries, webhooks.send(body).await));
        let sent = join_all(sent).await;
        db.write(move |conn| sent.into_iter().try_for_each(|one| record(conn, one))).await?;
    }
}

fn record(conn: &mut Connection, (seq, tries, taken): (i64, i32, bool)) -> QueryResult<()> {
    let row = outbox::table.find(seq);
    if taken || tries >= MAX_TRIES {
        return diesel::delete(row).execute(conn).map(drop);
    }
    let later = now().naive_utc() + Duration::from_millis(250 << tries).min(Duration::from_mins(1));
    diesel::update(row)
        .set((outbox::tries.eq(tries + 1), outbox::send_at.eq(later)))
        .execute(conn)
        .map(drop)
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_signs_as_the_official_sdk_does() {
        let signed = super::sign("whsec_test", 1_700_000_000, r#"{"id":"evt_1","object":"event"}"#);
        let digest = "4c15fb2a43f93ef61eaa3e0893866d57cad9cad4223242cfb96f362480cb4021";
        assert_eq!(signed, Some(format!("t=1700000000,v1={digest}")));
    }
}
