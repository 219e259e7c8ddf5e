//! Queuing text messages, in the transaction that causes them.

use diesel::QueryResult;

use super::ids;
use crate::db::UserId;
use crate::models::lease::{self, LockedLease};
use crate::models::message::Message;
use crate::models::payment::Payment;

/// Queues a text to the payer. If an offline payment names none, all the tenants get it.
pub fn text_payer(
    lease: &mut LockedLease<'_>,
    payment: &Payment,
    occasion: &str,
    body: &str,
) -> QueryResult<()> {
    let tenants = match payment.payer() {
        Some(payer) => vec![payer],
        None => lease::tenant_ids(lease.conn, lease.id)?,
    };
    let cause = format!("{}:{occasion}", payment.id);
    for tenant in tenants {
        text_tenant(lease, tenant, &cause, body);
    }
    Ok(())
}

pub fn text_all_tenants(lease: &mut LockedLease<'_>, cause: &str, body: &str) -> QueryResult<()> {
    for tenant in lease::tenants(lease.conn, lease.id)?.iter().filter(|tenant| tenant.active) {
        text_tenant(lease, tenant.id, cause, body);
    }
    Ok(())
}

/// Takes back a text to the payer that has not been sent yet.
pub fn withdraw_text(
    lease: &mut LockedLease<'_>,
    payment: &Payment,
    occasion: &str,
) -> QueryResult<()> {
    lease.withdraw_text(ids::message(&format!("{}:{occasion}", payment.id), payment.user_id))
}

/// Queues a text, once for each `cause`. A tenant with no phone gets nothing.
pub fn text_tenant(lease: &mut LockedLease<'_>, tenant: UserId, cause: &str, body: &str) {
    let message =
        Message::new(ids::message(cause, tenant), lease.account_id, body.to_owned(), lease.now);
    lease.add_text(message, tenant);
}
