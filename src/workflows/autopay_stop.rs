//! Ending an autopay that can no longer pay, and telling its tenant.

use diesel::QueryResult;

use super::notify;
use crate::db::UserId;
use crate::models::autopay::{self, Autopay};
use crate::models::ended_method;
use crate::models::lease::LockedLease;
use crate::models::payment::{Origin, Payment};

pub const METHOD_REMOVED: &str = "its payment method was removed";

/// Stops the tenant's autopay, if they have one. Given a `method`, it stops only one that uses it.
/// The text is sent once for each `cause`, and says that it stopped because `why`.
pub fn stop(
    lease: &mut LockedLease<'_>,
    tenant: UserId,
    method: Option<&str>,
    cause: &str,
    why: &str,
) -> QueryResult<()> {
    let autopay = Autopay::get(lease.conn, lease.id, tenant)?;
    if autopay.is_none_or(|autopay| method.is_some_and(|method| method != autopay.payment_method)) {
        return Ok(());
    }
    autopay::delete(lease, tenant)?;
    let body = format!("Autopay for {} has stopped, because {why}.", lease.unit);
    notify::text_tenant(lease, tenant, &format!("autopay stopped:{}:{cause}", lease.id), &body);
    Ok(())
}

/// Given a `why`, keeps autopay from using a payment's method again.
pub fn end_method(
    lease: &mut LockedLease<'_>,
    payment: &Payment,
    why: Option<&str>,
) -> QueryResult<()> {
    let Some(why) = why else { return Ok(()) };
    ended_method::add(lease.conn, payment.gateway_customer.as_deref(), &payment.payment_method)?;
    // A failed debit that was adopted after a restore may not name its method.
    let is_unnamed = payment.origin == Origin::Autopay && payment.payment_method.is_empty();
    let method = (!is_unnamed).then_some(payment.payment_method.as_str());
    stop(lease, payment.user_id, method, &payment.id.to_string(), why)
}
