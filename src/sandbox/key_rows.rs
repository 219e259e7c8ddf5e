//! The middleware's rows, as a journal shows them.

use std::collections::{HashSet, VecDeque};

use diesel::prelude::*;
use rentonce_check::journal::Request;
use serde_json::{Value, json};

use crate::clock::Moment;
use crate::db::schema::idempotency_keys as keys;
use crate::db::{ClaimToken, Connection};

/// The rows of `idempotency_keys` that these requests used.
pub fn key_rows(conn: &mut Connection, requests: &VecDeque<Request>) -> QueryResult<Value> {
    let (mut rows, mut seen) = (Vec::new(), HashSet::new());
    for request in requests.iter().filter(|request| seen.insert((request.user_id, &request.key))) {
        let (Some(user), Some(key)) = (request.user_id, &request.key) else { continue };
        let columns = (keys::request_hash, keys::status, keys::claim_token, keys::claim_deadline);
        let row = keys::table.find((user.to_string(), key)).select(columns);
        let row =
            row.first::<(Vec<u8>, Option<i32>, Option<ClaimToken>, Moment)>(conn).optional()?;
        let Some((hash, status, claim_token, deadline)) = row else { continue };
        let state = match (status, claim_token) {
            (Some(_), _) => "finished",
            (None, None) => "released",
            (None, Some(_)) if deadline > Moment::real() => "running",
            (None, Some(_)) => "abandoned",
        };
        rows.push(json!({
            "user_id": user, "key": key, "state": state, "status": status,
            "request_hash": hex::encode(hash),
        }));
    }
    Ok(rows.into())
}
