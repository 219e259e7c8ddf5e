//! What a copy of the books must lose, so that it reaches no real tenant, receiver or money.

use diesel::QueryResult;
use diesel::connection::SimpleConnection;

use super::sweep_cursor::SweepCursor;
use crate::db::Connection;

/// What was on its way is the original's to finish, so here it is left to a manager.
const CUT_TIES: &str = "
    DELETE FROM autopays;
    DELETE FROM messages;
    DELETE FROM webhook_endpoints;
    DELETE FROM method_setups;
    DELETE FROM gateway_customers;
    DELETE FROM ended_methods;
    DELETE FROM gateway_events;
    DELETE FROM unplaced;
    UPDATE users SET phone = NULL, gateway_customer = NULL;
    UPDATE payments SET needs_review = TRUE, check_at = NULL
        WHERE status IN ('pending', 'processing');
    UPDATE refunds SET needs_review = TRUE, check_at = NULL
        WHERE status = 'pending';
    UPDATE payments SET gateway_intent = NULL, gateway_customer = NULL WHERE origin <> 'offline';
    UPDATE refunds SET gateway_refund = NULL;";

pub fn cut_ties(conn: &mut Connection) -> QueryResult<()> {
    conn.allow_long_statements()?;
    conn.batch_execute(CUT_TIES)?;
    SweepCursor::forget(conn)
}
