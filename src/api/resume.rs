//! Picking up the row that an earlier try of a request has made.

use diesel::prelude::*;

use crate::db::Attempt;
use crate::db::schema::done_requests;
use crate::db::{Connection, RequestId, insert_if_absent};
use crate::http::Problem;

/// Refuses the request unless it is the one that made the row with its id.
///
/// A row keeps the fingerprint of its request. Only one that was adopted from format 1's
/// metadata has none, and there `same_fields` decides.
pub fn resume(
    attempt: &Attempt,
    fingerprint: Option<&[u8]>,
    same_fields: bool,
) -> Result<(), Problem> {
    let own = attempt.fingerprint().filter(|_| same_fields);
    Ok(attempt.resume_if_same_request(fingerprint.or(own))?)
}

/// Whether this request has yet to make its record. Ask in the transaction that makes it, and give
/// the record `attempt.id()`. A retry that comes after its key has expired then finds that record.
pub fn is_first_time(conn: &mut Connection, attempt: &Attempt) -> Result<bool, Problem> {
    let (id, Some(fingerprint)) = (attempt.id(), attempt.fingerprint()) else { return Ok(true) };
    let row = (done_requests::id.eq(RequestId(id)), done_requests::request_hash.eq(fingerprint));
    if insert_if_absent!(&mut *conn, done_requests::table, &row)? {
        return Ok(true);
    }
    let first = done_requests::table.find(RequestId(id)).select(done_requests::request_hash);
    attempt.resume_if_same_request(Some(&first.first::<Vec<u8>>(conn)?))?;
    Ok(false)
}
