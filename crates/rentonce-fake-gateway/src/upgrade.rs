//! Opening a file in format 1, which holds no events, no balance transactions and fewer members.

use diesel::prelude::*;
use serde_json::Value;

use super::disputes::{self, Change};
use super::store::{self, DISPUTE, INTENT, REFUND, objects, text};
use super::{events, intents, refunds};
use crate::db::{Connection, facts};

const FORMAT: &str = "format";

/// Completes each object, and records one event with the state that it is in.
pub fn run(conn: &mut Connection) -> QueryResult<()> {
    if facts::get(conn, FORMAT)?.is_some() {
        return Ok(());
    }
    for seq in objects::table.select(objects::seq).order(objects::seq).load::<i64>(conn)? {
        let row = objects::table.find(seq);
        let (json, created) =
            row.select((objects::json, objects::created)).first::<(String, i64)>(conn)?;
        let mut object = store::parse(&json);
        if let Some(event_type) = complete(conn, &mut object, created)? {
            diesel::update(row).set(objects::json.eq(object.to_string())).execute(conn)?;
            events::record(conn, &events::new(&event_type, &object, created))?;
        }
    }
    facts::set(conn, FORMAT, "2")
}

/// Returns the type of the event that announces the object.
fn complete(
    conn: &mut Connection,
    object: &mut Value,
    created: i64,
) -> QueryResult<Option<String>> {
    let status = text(object, "status").to_owned();
    Ok(match (text(object, "object"), serde_json::from_value(status.clone().into())) {
        (INTENT, _) => {
            intents::fill_in(object);
            Some(intents::event_type(&status))
        }
        (REFUND, _) => {
            refunds::fill_in(object);
            Some("refund.created".into())
        }
        (DISPUTE, Ok(status)) => {
            let change = Change::to(status, text(object, "payment_intent"));
            let intent = store::get(conn, INTENT, &change.payment_intent)?.unwrap_or_default();
            // As if it were opened in this status, which gives it the transactions that it implies.
            object["status"] = Value::Null;
            disputes::update(object, &intent, &change, created);
            Some("charge.dispute.created".into())
        }
        _ => None,
    })
}
