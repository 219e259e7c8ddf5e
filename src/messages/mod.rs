//! Text messages, through an outbox: queued in the transaction that causes them, and sent by
//! the worker. So a rollback sends nothing, and a crash loses nothing.

use std::time::Duration;

use diesel::prelude::*;
use reqwest::Url;
use serde_json::json;

use crate::clock::{DAY, HOUR, Moment};
use crate::context::Context;
use crate::db::schema::{lease_tenants, messages, users};
use crate::db::{AccountId, Connection, MessageId, UserId, insert_if_absent};
use crate::http::Problem;
use crate::idempotency::derive_id;
use crate::leases::Lease;

/// A message that could not be sent in this time is stale news, and is dropped.
const SHELF_LIFE: Duration = DAY.saturating_mul(7);

#[derive(Queryable, Insertable)]
#[diesel(table_name = messages, treat_none_as_default_value = false)]
struct Message {
    id: MessageId,
    account_id: AccountId,
    phone: String,
    body: String,
    send_at: Moment,
    tries: i32,
    created_at: Moment,
}

/// Queues `body` for one tenant or for all of the lease's. A tenant with no phone gets nothing.
pub fn queue(
    conn: &mut Connection,
    lease: &Lease,
    only: Option<UserId>,
    cause: &str,
    body: &str,
    now: Moment,
) -> QueryResult<()> {
    let phones = users::table.select((users::id, users::phone));
    let phones: Vec<(UserId, Option<String>)> = if let Some(tenant) = only {
        phones.find(tenant).load(conn)?
    } else {
        let tenants = lease_tenants::table.filter(lease_tenants::lease_id.eq(lease.id));
        phones.filter(users::id.eq_any(tenants.select(lease_tenants::tenant_id))).load(conn)?
    };
    for (tenant, phone) in phones {
        let Some(phone) = phone else { continue };
        let message = Message {
            id: MessageId(derive_id(&[b"message", cause.as_bytes(), tenant.0.as_bytes()])),
            account_id: lease.account_id,
            phone,
            body: body.to_owned(),
            send_at: now,
            tries: 0,
            created_at: now,
        };
        insert_if_absent!(&mut *conn, messages::table, &message)?;
    }
    Ok(())
}

pub fn due(conn: &mut Connection, now: Moment, limit: i64) -> QueryResult<Vec<MessageId>> {
    let due = messages::table.filter(messages::send_at.le(now)).order(messages::send_at);
    due.select(messages::id).limit(limit).load(conn)
}

/// The SMS provider.
pub struct Provider {
    pub http: reqwest::Client,
    pub url: Url,
}

/// Sends a message, with its id as the key. The worker can die between sending and deleting, so
/// the tenant gets it once only if the provider honours that key.
pub async fn send(cx: &Context, provider: &Provider, id: MessageId) -> Result<(), Problem> {
    let (now, first_pause) = (cx.clock.now(), cx.claim_timeout);
    let taken = cx.db.execute(move |conn| {
        let row = messages::table.find(id).filter(messages::send_at.le(now));
        let Some(tries) = row.select(messages::tries).first::<i32>(conn).optional()? else {
            return Ok(None);
        };
        let later = now.back_off(tries, first_pause, HOUR);
        let later = (messages::send_at.eq(later), messages::tries.eq(tries + 1));
        diesel::update(row).set(later).get_result::<Message>(conn).optional()
    });
    let Some(message) = taken.await? else { return Ok(()) };

    provider
        .http
        .post(provider.url.clone())
        .header("Idempotency-Key", id.to_string())
        .header("Rentonce-Account", message.account_id.to_string())
        .json(&json!({ "to": message.phone, "body": message.body }))
        .send()
        .await
        .map_err(|error| error.without_url().to_string())
        .and_then(|answer| match answer.status() {
            status if status.is_success() => Ok(()),
            status => Err(format!("the SMS provider answered {status}")),
        })
        .map_err(Problem::unavailable)?;
    cx.db.execute(move |conn| diesel::delete(messages::table.find(id)).execute(conn)).await?;
    Ok(())
}

pub fn prune(conn: &mut Connection, now: Moment) -> QueryResult<usize> {
    diesel::delete(messages::table.filter(messages::created_at.lt(now - SHELF_LIFE))).execute(conn)
}
