//! The fake gateway's records, in a SQLite file of its own. Each of Stripe's objects, events
//! included, is one row of `objects` that holds its JSON.

use diesel::connection::SimpleConnection;
use diesel::prelude::*;
use serde_json::Value;
use uuid::Uuid;

use crate::db::{Connection, facts};

const TABLES: &str = "
    CREATE TABLE IF NOT EXISTS facts (name TEXT NOT NULL PRIMARY KEY, value TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS objects (
        seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, kind TEXT NOT NULL, intent TEXT NOT NULL,
        lease TEXT, customer TEXT, key TEXT, created BIGINT NOT NULL, due BIGINT, json TEXT NOT NULL);
    CREATE INDEX IF NOT EXISTS objects_by_kind ON objects (kind);
    CREATE INDEX IF NOT EXISTS objects_by_time ON objects (kind, created);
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
    CREATE INDEX IF NOT EXISTS texts_by_account ON texts (account);
    CREATE INDEX IF NOT EXISTS texts_by_phone ON texts (phone);";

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
pub const CUSTOMER: &str = "customer";
pub const METHOD: &str = "payment_method";
pub const MANDATE: &str = "mandate";
pub const SESSION: &str = "checkout.session";
pub const SETUP: &str = "setup_intent";
/// The one kind that Stripe does not have.
pub const CHALLENGE: &str = "challenge";

/// The fact that tells one fake gateway from another.
pub const ACCOUNT_ID: &str = "account_id";

pub const DAY: i64 = 24 * 60 * 60;

pub fn create_tables(conn: &mut Connection) -> QueryResult<()> {
    conn.batch_execute(TABLES)?;
    let id = facts::get(conn, ACCOUNT_ID)?.unwrap_or_else(|| new_id("acct"));
    facts::set(conn, ACCOUNT_ID, &id)
}

pub fn new_id(prefix: &str) -> String {
    format!("{prefix}_{}", Uuid::new_v4().simple())
}

/// An id with another prefix. A charge has no row: its id is its intent's, with `ch` for `pi`.
pub fn with_prefix(prefix: &str, id: &str) -> String {
    format!("{prefix}_{}", id.split_once('_').map_or(id, |(_, rest)| rest))
}

/// A member of an object as text, which is empty if the member is not a string.
pub fn text<'a>(object: &'a Value, name: &str) -> &'a str {
    object[name].as_str().unwrap_or_default()
}

pub fn amount(object: &Value) -> i64 {
    object["amount"].as_i64().unwrap_or_default()
}

/// Copies each member of `changes` into `object`.
pub fn set(object: &mut Value, changes: Value) {
    if let (Value::Object(object), Value::Object(changes)) = (object, changes) {
        object.extend(changes);
    }
}

/// Gives `object` each member of `defaults` that it lacks.
pub fn fill(object: &mut Value, mut defaults: Value) {
    set(&mut defaults, object.take());
    *object = defaults;
}

pub fn parse(json: &str) -> Value {
    serde_json::from_str(json).unwrap_or_default()
}

/// Replaces the id at a path of members, such as `setup_intent.mandate`, with its object.
pub fn expand(conn: &mut Connection, object: &mut Value, path: &str) -> QueryResult<()> {
    let mut place = object;
    for name in path.split('.') {
        let Some(member) = place.get_mut(name) else { break };
        let row = objects::table.filter(objects::id.eq(member.as_str().unwrap_or_default()));
        if let Some(json) = row.select(objects::json).first::<String>(conn).optional()? {
            *member = parse(&json);
        }
        place = member;
    }
    Ok(())
}

pub fn get(conn: &mut Connection, kind: &str, id: &str) -> QueryResult<Option<Value>> {
    let row = objects::table.filter(objects::id.eq(id).and(objects::kind.eq(kind)));
    Ok(row.select(objects::json).first::<String>(conn).optional()?.as_deref().map(parse))
}

/// What belongs to an intent, such as its refunds, or to a method, its mandate. Oldest first.
pub fn under(conn: &mut Connection, kind: &str, owner: &str) -> QueryResult<Vec<Value>> {
    let rows = objects::table.filter(objects::intent.eq(owner).and(objects::kind.eq(kind)));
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
