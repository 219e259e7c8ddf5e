//! Events: a copy of an object at each change, which can be read for 30 days.

use diesel::prelude::*;
use serde_json::{Value, json};

use super::form::Form;
use super::lists::{self, Listing};
use super::reply::Reply;
use super::store::{self, DAY, objects, text};
use crate::db::Connection;

const API_VERSION: &str = "2026-12-16.endive";
const KEPT_FOR: i64 = 30 * DAY;
const MAX_TYPES: usize = 20;

/// An event's row has this and its type as its kind, so the indexes on kinds serve `types[]`.
const KIND_PREFIX: &str = "event:";

pub fn new(kind: &str, object: &Value, created: i64) -> Value {
    json!({
        "id": store::new_id("evt"), "object": "event", "type": kind, "created": created,
        "api_version": API_VERSION, "livemode": false, "pending_webhooks": 0,
        "request": { "id": null, "idempotency_key": null }, "data": { "object": object },
    })
}

/// Returns the event's JSON as it was stored.
pub fn record(conn: &mut Connection, event: &Value) -> QueryResult<String> {
    let json = event.to_string();
    let row = (
        objects::id.eq(text(event, "id")),
        objects::kind.eq(format!("{KIND_PREFIX}{}", text(event, "type"))),
        objects::intent.eq(""),
        objects::created.eq(event["created"].as_i64().unwrap_or_default()),
        objects::json.eq(&json),
    );
    diesel::insert_into(objects::table).values(row).execute(conn)?;
    Ok(json)
}

/// `GET /v1/events/{id}`.
pub fn fetch(conn: &mut Connection, id: &str, now: i64) -> Result<Reply, Reply> {
    let row = objects::table.filter(objects::id.eq(id).and(objects::created.ge(now - KEPT_FOR)));
    let json = row.select(objects::json).first::<String>(conn).optional()?;
    let event = json.as_deref().map(store::parse).filter(|event| event["object"] == "event");
    event.as_ref().map(Reply::ok).ok_or_else(Reply::missing)
}

/// `GET /v1/events`.
pub fn list(conn: &mut Connection, query: &Form, now: i64) -> Result<Reply, Reply> {
    let types = query.list("types");
    if types.len() > MAX_TYPES || query.get("types").is_some() {
        return Err(Reply::invalid("parameter_invalid", "types", "is an array of up to 20 names"));
    } else if !types.is_empty() && query.get("type").is_some() {
        return Err(Reply::invalid("parameters_exclusive", "type", "cannot go with types"));
    }
    let pattern = query.get("type").unwrap_or("*");
    let mut kinds = recorded_kinds(conn)?;
    kinds.retain(|kind| {
        let name = kind.trim_start_matches(KIND_PREFIX);
        matches(pattern, name) && (types.is_empty() || types.contains(&name))
    });
    let listing = Listing {
        url: "/v1/events".into(),
        family: KIND_PREFIX,
        kinds,
        oldest: now - KEPT_FOR,
        filters: &["type", "types"],
    };
    lists::page(conn, &listing, query)
}

/// The kinds of event that there are, found with one step through the index for each.
fn recorded_kinds(conn: &mut Connection) -> QueryResult<Vec<String>> {
    let mut kinds = Vec::<String>::new();
    loop {
        let last = kinds.last().map_or(KIND_PREFIX, String::as_str);
        let next = objects::table.filter(objects::kind.gt(last)).order(objects::kind);
        match next.select(objects::kind).first::<String>(conn).optional()? {
            Some(kind) if kind.starts_with(KIND_PREFIX) => kinds.push(kind),
            _ => return Ok(kinds),
        }
    }
}

/// Whether `name` fits `pattern`, in which `*` stands for any text.
fn matches(pattern: &str, name: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = name.strip_prefix(start).and_then(|name| name.strip_suffix(end));
    middle.split('*').fold(between, |left, part| Some(left?.split_once(part)?.1)).is_some()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_star_stands_for_any_text() {
        for (pattern, wanted) in [
            ("*", true),
            ("charge.*", true),
            ("*.closed", true),
            ("c*.dispute.*d", true),
            ("charge.dispute.closed", true),
            ("charge.dispute", false),
            ("refund.*", false),
            ("*closed*dispute*", false),
            ("charge.dispute.closed*closed", false),
        ] {
            assert_eq!(super::matches(pattern, "charge.dispute.closed"), wanted, "{pattern}");
        }
    }
}
