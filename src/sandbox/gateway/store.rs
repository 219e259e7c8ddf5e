//! The fake gateway's records, in a SQLite file of its own.

use actix_web::web::Data;
use diesel::connection::SimpleConnection;
use diesel::prelude::*;
use serde_json::{Value, json};
use uuid::Uuid;

use super::{FakeGateway, events};
use crate::db::Connection;

const TABLES: &str = "
    CREATE TABLE IF NOT EXISTS facts (name TEXT NOT NULL PRIMARY KEY, value TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS objects (
        seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, kind TEXT NOT NULL, intent TEXT NOT NULL,
        lease TEXT, customer TEXT, key TEXT, created BIGINT NOT NULL, due BIGINT, json TEXT NOT NULL);
    CREATE INDEX IF NOT EXISTS objects_by_kind ON objects (kind);
    CREATE INDEX IF NOT EXISTS objects_by_intent ON objects (intent, kind);
    CREATE INDEX IF NOT EXISTS objects_by_lease ON objects (lease);
    CREATE INDEX IF NOT EXISTS objects_by_customer ON objects (customer, kind);
    CREATE INDEX IF NOT EXISTS objects_due ON objects (due) WHERE due IS NOT NULL;
    CREATE TABLE IF NOT EXISTS answers (
        key TEXT NOT NULL PRIMARY KEY, request TEXT NOT NULL, status INTEGER NOT NULL,
        body TEXT NOT NULL, created BIGINT NOT NULL);
    CREATE TABLE IF NOT EXISTS outbox (
        seq INTEGER PRIMARY KEY AUTOINCREMENT, body TEXT NOT NULL, tries INTEGER NOT NULL,
        send_at TIMESTAMP NOT NULL);
    CREATE TABLE IF NOT EXISTS texts (
        seq INTEGER PRIMARY KEY, key TEXT UNIQUE, account TEXT, phone TEXT NOT NULL, body TEXT NOT NULL);
    CREATE INDEX IF NOT EXISTS texts_by_account ON texts (account);";

diesel::table! {
    objects (seq) {
        seq -> BigInt,
        id -> Text,
        kind -> Text,
        intent -> Text,
        lease -> Nullable<Text>,
        customer -> Nullable<Text>,
        key -> Nullable<Text>,
        created -> BigInt,
        due -> Nullable<BigInt>,
        json -> Text,
    }
}

diesel::table! {
    answers (key) {
        key -> Text,
        request -> Text,
        status -> Integer,
        body -> Text,
        created -> BigInt,
    }
}

diesel::table! {
    outbox (seq) {
        seq -> BigInt,
        body -> Text,
        tries -> Integer,
        send_at -> Timestamp,
    }
}

diesel::table! {
    texts (seq) {
        seq -> BigInt,
        key -> Nullable<Text>,
        account -> Nullable<Text>,
        phone -> Text,
        body -> Text,
    }
}

pub const INTENT: &str = "payment_intent";
pub const REFUND: &str = "refund";
pub const DISPUTE: &str = "dispute";

pub fn create_tables(conn: &mut Connection) -> QueryResult<()> {
    conn.batch_execute(TABLES)
}

/// One transaction on the records.
pub struct Tx<'a> {
    pub conn: &'a mut Connection,
    pub fake: &'a FakeGateway,
    /// In Unix seconds, by the gateway's clock.
    pub now: i64,
    /// The idempotency key of the request that is being served.
    pub key: Option<String>,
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
    fake.db
        .write(move |conn| {
            work(&mut Tx { conn, fake: &owned, now: owned.clock.now().unix(), key: None })
        })
        .await
}

impl Tx<'_> {
    /// Stores a new object, with its id, kind and time filled in.
    pub fn create(&mut self, kind: &str, mut object: Value) -> QueryResult<Value> {
        let prefix = match kind {
            INTENT => "pi",
            REFUND => "re",
            _ => "dp",
        };
        let id = format!("{prefix}_{}", Uuid::new_v4().simple());
        (object["id"], object["object"], object["created"]) =
            (json!(id), json!(kind), json!(self.now));
        let intent = object["payment_intent"].as_str();
        let lease = match intent {
            Some(intent) => lease_of(self.conn, intent)?,
            None => object["metadata"]["lease_id"].as_str().map(String::from),
        };
        let row = (
            objects::id.eq(&id),
            objects::kind.eq(kind),
            objects::intent.eq(intent.unwrap_or(&id)),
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
        let row = objects::table.filter(objects::id.eq(object["id"].as_str().unwrap_or_default()));
        let changes = (objects::json.eq(object.to_string()), objects::due.eq(due));
        let lease = diesel::update(row).set(changes).returning(objects::lease);
        let lease: Option<String> = lease.get_result(self.conn)?;
        events.iter().try_for_each(|kind| events::emit(self, kind, object, lease.as_deref()))
    }
}

pub fn parse(json: &str) -> Value {
    serde_json::from_str(json).unwrap_or_default()
}

pub fn get(conn: &mut Connection, kind: &str, id: &str) -> QueryResult<Option<Value>> {
    let row = objects::table.filter(objects::id.eq(id).and(objects::kind.eq(kind)));
    Ok(row.select(objects::json).first::<String>(conn).optional()?.as_deref().map(parse))
}

/// An intent's refunds or disputes, oldest first.
pub fn under(conn: &mut Connection, kind: &str, intent: &str) -> QueryResult<Vec<Value>> {
    let rows = objects::table.filter(objects::intent.eq(intent).and(objects::kind.eq(kind)));
    let rows = rows.order(objects::seq).select(objects::json).load::<String>(conn)?;
    Ok(rows.iter().map(|json| parse(json)).collect())
}

pub fn lease_of(conn: &mut Connection, id: &str) -> QueryResult<Option<String>> {
    let lease = objects::table.filter(objects::id.eq(id)).select(objects::lease);
    Ok(lease.first(conn).optional()?.flatten())
}

/// The object that has waited longest to change, with the time that it was due.
pub fn next_due(conn: &mut Connection, now: i64) -> QueryResult<Option<(String, i64)>> {
    let due = objects::table.filter(objects::due.le(now)).order(objects::due);
    due.select((objects::json, objects::due.assume_not_null())).first(conn).optional()
}
