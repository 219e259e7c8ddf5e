//! The money that the gateway moved for a scenario, and the texts that it was asked to send.

use diesel::prelude::*;
use serde_json::{Value, json};
use uuid::Uuid;

use super::store::{self, DISPUTE, INTENT, REFUND, objects, texts};
use crate::db::Connection;

/// The most objects, and the most texts, in one report.
const MAX_REPORTED: i64 = 1000;

/// Adds `debits`, `refunds`, `disputes` and `messages` to a report, each oldest first.
pub fn add_records(
    conn: &mut Connection,
    mut report: Value,
    scenario: Uuid,
    leases: &[Uuid],
) -> QueryResult<Value> {
    let leases = leases.iter().map(Uuid::to_string);
    let rows = objects::table.filter(objects::lease.eq_any(leases)).order(objects::seq.desc());
    let rows = rows.limit(MAX_REPORTED).select((objects::key, objects::json));
    let rows = rows.load::<(Option<String>, String)>(conn)?;
    let rows: Vec<_> =
        rows.into_iter().rev().map(|(key, json)| (key, store::parse(&json))).collect();
    for (name, kind) in [("debits", INTENT), ("refunds", REFUND), ("disputes", DISPUTE)] {
        let moved = |object: &Value| {
            kind != INTENT || matches!(object["status"].as_str(), Some("succeeded" | "processing"))
        };
        let wanted = rows.iter().filter(|(_, object)| object["object"] == kind && moved(object));
        report[name] = wanted.map(|(key, object)| summary(key.as_deref(), object)).collect();
    }

    let sent =
        texts::table.filter(texts::account.eq(scenario.to_string())).order(texts::seq.desc());
    let sent = sent.limit(MAX_REPORTED).select((texts::key, texts::phone, texts::body));
    let sent = sent.load::<(Option<String>, String, String)>(conn)?.into_iter().rev();
    report["messages"] =
        sent.map(|(key, to, body)| json!({ "key": key, "to": to, "body": body })).collect();
    Ok(report)
}

fn summary(gateway_key: Option<&str>, object: &Value) -> Value {
    let mut summary = json!({ "gateway_key": gateway_key });
    for name in ["id", "amount", "currency", "status"] {
        summary[name] = object[name].clone();
    }
    for (name, value) in object["metadata"].as_object().into_iter().flatten() {
        summary[name] = value.clone();
    }
    summary
}
