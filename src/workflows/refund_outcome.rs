//! Applying news to a refund, from whoever brings it and in any order.

use diesel::QueryResult;

use crate::db::UserId;
use crate::gateway;
use crate::models::entry::{self, EntryKind, NewEntry};
use crate::models::lease::LockedLease;
use crate::models::refund::Refund;
use crate::rules::status::RefundStatus::{self, Failed, Pending, Succeeded};

/// Whether the gateway's record is this refund's own. As with a payment, it can carry the
/// refund's id and not be.
pub fn is_record_of(theirs: &gateway::Refund, refund: &Refund) -> bool {
    refund.gateway_refund.as_ref().map_or(theirs.amount == refund.amount, |id| *id == theirs.id)
}

/// Moves a refund on by the gateway's record of it.
pub fn apply(
    lease: &mut LockedLease<'_>,
    refund: &mut Refund,
    theirs: &gateway::Refund,
) -> QueryResult<()> {
    let is_its_own = is_record_of(theirs, refund);
    if is_its_own && refund.gateway_refund.replace(theirs.id.clone()).is_none() {
        refund.follow_up().restart(lease.now);
    }
    match theirs.status {
        gateway::RefundStatus::Pending if is_its_own => report(lease, refund, Pending, None),
        gateway::RefundStatus::Succeeded if is_its_own => report(lease, refund, Succeeded, None),
        gateway::RefundStatus::Failed if is_its_own => {
            let code = theirs.failure_reason.clone().unwrap_or_else(|| "unknown".into());
            report(lease, refund, Failed, Some(code))
        }
        _ => {
            if refund.status == Pending {
                refund.follow_up().ask_for_review();
            }
            Ok(())
        }
    }
}

/// Takes the gateway's word for the refund's status.
pub fn report(
    lease: &mut LockedLease<'_>,
    refund: &mut Refund,
    reported: RefundStatus,
    failure_code: Option<String>,
) -> QueryResult<()> {
    let next = refund.status.after(reported, refund.resolved_by.is_some());
    if next == reported {
        refund.resolved_by = None;
    }
    if next == refund.status { Ok(()) } else { set_status(lease, refund, next, failure_code) }
}

/// Settles a flagged refund on a manager's word. The sweep can still disprove it.
pub fn resolve(
    lease: &mut LockedLease<'_>,
    refund: &mut Refund,
    manager: UserId,
    status: RefundStatus,
) -> QueryResult<()> {
    refund.resolved_by = Some(manager);
    set_status(lease, refund, status, (status == Failed).then(|| "resolved_by_manager".into()))
}

/// Changes the status, and posts the entry that follows from it.
fn set_status(
    lease: &mut LockedLease<'_>,
    refund: &mut Refund,
    next: RefundStatus,
    failure_code: Option<String>,
) -> QueryResult<()> {
    let previous = std::mem::replace(&mut refund.status, next);
    refund.failure_code = failure_code;
    refund.follow_up().restart(lease.now);
    let (source, amount, about) = match (previous, next) {
        (_, Succeeded) => ("refund", refund.amount, "Refund"),
        (Succeeded, _) => ("refund_failed", -refund.amount, "Refund failed"),
        _ => return Ok(()),
    };
    let about = match (&refund.method, &refund.reference) {
        (Some(method), Some(reference)) => {
            format!("{about} by {}, {reference}", method.replace('_', " "))
        }
        _ => about.to_owned(),
    };
    let new = NewEntry::new(format!("{source}:{}", refund.id), EntryKind::Refund, amount, about);
    entry::post(lease, NewEntry { payment_id: Some(refund.payment_id), ..new }).map(drop)
}
