//! Applying news to a refund, from whoever brings it and in any order.

use diesel::QueryResult;

use super::RefundStatus::{self, Failed, Pending, Succeeded};
use super::refund::Locked;
use crate::clock::{DAY, Moment};
use crate::db::Connection;
use crate::gateway::{self, Known, is_too_old_to_send};
use crate::ledger::{self, EntryKind, NewEntry};

/// Moves a refund on by what the gateway knows of it.
pub fn apply(
    conn: &mut Connection,
    mut locked: Locked<'_>,
    known: &Known<gateway::Refund>,
    now: Moment,
) -> QueryResult<()> {
    let refund = &mut *locked.refund;
    let (reported, failure_code) = match known {
        Known::Nothing => (None, None),
        Known::Refusal(_) if refund.checks > 0 => (None, None),
        Known::Decline(code) | Known::Refusal(code) => (Some(Failed), Some(code.clone())),
        // As with payments, a key used again after a restore can meet another refund.
        Known::Object(theirs)
            if theirs.amount != refund.amount
                || refund.gateway_refund.as_ref().is_some_and(|id| *id != theirs.id) =>
        {
            refund.needs_review = refund.status == Pending;
            return Ok(());
        }
        Known::Object(theirs) => {
            (refund.gateway_refund, refund.needs_review) = (Some(theirs.id.clone()), false);
            let reason = theirs.failure_reason.clone().unwrap_or_else(|| "unknown".into());
            match theirs.status {
                gateway::RefundStatus::Pending => (Some(Pending), None),
                gateway::RefundStatus::Succeeded => (Some(Succeeded), None),
                gateway::RefundStatus::Failed => (Some(Failed), Some(reason)),
            }
        }
    };
    let on_managers_word = refund.resolved_by.is_some();
    let next = reported.map_or(refund.status, |it| after(refund.status, it, on_managers_word));
    let fits = refund.amount <= locked.payment.amount - locked.payment.refunded;
    if refund.status == Failed && next != Failed && !fits {
        // Another refund has taken its place. The gateway will refuse that one, and then it fits.
        tracing::error!(refund = %refund.id, "a refund that was resolved as failed did not fail");
        return Ok(());
    }
    if reported == Some(next) {
        refund.resolved_by = None;
    }
    // A refund that has succeeded can still fail, so it is watched for as long as that can take.
    let watched = now.since(refund.created_at) < 60 * DAY;
    let doubtful = next == Succeeded || refund.resolved_by.is_some();
    if next != Pending && !(doubtful && watched) {
        refund.check_at = None;
    }
    let lost = refund.gateway_refund.is_none() && is_too_old_to_send(refund.created_at, now);
    refund.needs_review |= next == Pending && lost;
    move_to(conn, &mut locked, next, failure_code, now)
}

/// Failure is final, unless it rests on a manager's word.
fn after(status: RefundStatus, reported: RefundStatus, on_managers_word: bool) -> RefundStatus {
    match (status, reported) {
        (Succeeded, Pending) => Succeeded,
        (Failed, _) if !on_managers_word => Failed,
        _ => reported,
    }
}

/// Changes the status, with what follows from it: the payment's refunded sum, and the entry.
pub(super) fn move_to(
    conn: &mut Connection,
    Locked { lease, payment, refund }: &mut Locked<'_>,
    next: RefundStatus,
    failure_code: Option<String>,
    now: Moment,
) -> QueryResult<()> {
    let previous = std::mem::replace(&mut refund.status, next);
    if previous == next {
        return Ok(());
    }
    (refund.failure_code, refund.needs_review) = (failure_code, false);
    payment.refunded += refund.amount * (i64::from(previous == Failed) - i64::from(next == Failed));
    let (source, amount, about) = match (previous, next) {
        (_, Succeeded) => ("refund", refund.amount, "Refund"),
        (Succeeded, _) => ("refund_failed", -refund.amount, "Refund failed"),
        _ => return Ok(()),
    };
    let entry = NewEntry::new(format!("{source}:{}", refund.id), EntryKind::Refund, amount, about);
    ledger::post(conn, lease, NewEntry { payment_id: Some(payment.id), ..entry }, now).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refund_can_fail_after_it_succeeded_and_never_the_reverse() {
        for (status, on_managers_word, next) in [
            (Pending, false, [Pending, Succeeded, Failed]),
            (Succeeded, false, [Succeeded, Succeeded, Failed]),
            (Failed, false, [Failed, Failed, Failed]),
            (Failed, true, [Pending, Succeeded, Failed]),
        ] {
            let reports = [Pending, Succeeded, Failed];
            assert_eq!(reports.map(|report| after(status, report, on_managers_word)), next);
        }
    }
}
