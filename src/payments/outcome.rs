//! Applying news to a payment. The request, a retry, the worker and a webhook all come here,
//! in any order and any number of times, holding the lease's lock.

use diesel::QueryResult;

use super::PaymentStatus::{self, Failed, Pending, Processing, Returned, Succeeded};
use super::{Origin, Payment};
use crate::clock::{DAY, Moment};
use crate::db::{Connection, UserId};
use crate::gateway::{Dispute, Funds, Intent, IntentStatus, Known, is_too_old_to_send};
use crate::leases::Lease;
use crate::ledger::{self, EntryKind, NewEntry};
use crate::{billing, messages};

/// Moves a payment on by what the gateway knows of its debit.
pub fn apply(
    conn: &mut Connection,
    lease: &mut Lease,
    payment: &mut Payment,
    known: &Known<Intent>,
    now: Moment,
) -> QueryResult<()> {
    let (reported, decline_code) = match known {
        Known::Nothing => (Pending, None),
        Known::Refusal(_) if payment.checks > 0 => (Pending, None),
        Known::Decline(code) | Known::Refusal(code) => (Failed, Some(code.clone())),
        Known::Object(intent) if !is_debit_of(intent, payment) => {
            payment.needs_review = payment.status == Pending;
            return Ok(());
        }
        Known::Object(intent) => {
            payment.gateway_intent = Some(intent.id.clone());
            match (intent.status, intent.failure_code()) {
                (IntentStatus::Succeeded, _) => (Succeeded, None),
                (IntentStatus::Processing, _) => (Processing, None),
                (_, Some(code)) => (Failed, Some(code)),
                (_, None) => (Pending, None),
            }
        }
    };
    match payment.status.after(reported, payment.resolved_by.is_some()) {
        next if next == payment.status => {}
        Returned => take_back(conn, lease, payment, "unpaid", payment.amount, now)?,
        next => move_to(conn, lease, payment, next, decline_code, now)?,
    }
    review(payment, reported, now);
    Ok(())
}

/// Decides who looks at the payment next: the worker, a manager, or nobody.
fn review(payment: &mut Payment, reported: PaymentStatus, now: Moment) {
    // A manager's word gives way to the gateway's.
    if !reported.is_open() || payment.status == Processing {
        payment.resolved_by = None;
    }
    // Until then the worker goes on asking, for as long as late news can take.
    let doubtful = payment.resolved_by.is_some() && now.since(payment.created_at) < 60 * DAY;
    if !payment.status.is_open() && !doubtful {
        payment.check_at = None;
    }
    // It may no longer be sent, and nothing was found. Only a person can tell now.
    payment.needs_review |=
        payment.status == Pending && is_too_old_to_send(payment.created_at, now);
}

/// After a restored backup, a key that is used again for something else makes a payment with
/// the id of an earlier debit. That debit must not settle it.
fn is_debit_of(intent: &Intent, payment: &Payment) -> bool {
    intent.amount == payment.amount
        && intent.currency == payment.currency.as_str()
        && intent.metadata.lease_id().is_none_or(|lease| lease == payment.lease_id.0)
        && payment.gateway_intent.as_ref().is_none_or(|id| *id == intent.id)
}

/// Settles a flagged payment on a manager's word. The worker goes on asking the gateway.
pub fn resolve(
    conn: &mut Connection,
    lease: &mut Lease,
    payment: &mut Payment,
    (manager, status): (UserId, PaymentStatus),
    now: Moment,
) -> QueryResult<()> {
    payment.resolved_by = Some(manager);
    let decline_code = (status == Failed).then(|| "resolved_by_manager".to_owned());
    move_to(conn, lease, payment, status, decline_code, now)
}

/// Changes the status, with all that follows from it: the pending sum, the entry and the text.
pub(super) fn move_to(
    conn: &mut Connection,
    lease: &mut Lease,
    payment: &mut Payment,
    next: PaymentStatus,
    decline_code: Option<String>,
    now: Moment,
) -> QueryResult<()> {
    let previous = std::mem::replace(&mut payment.status, next);
    lease.pending += payment.amount * (i64::from(next.is_open()) - i64::from(previous.is_open()));
    (payment.decline_code, payment.needs_review) = (decline_code, false);

    if next == Succeeded {
        let about = match &payment.reference {
            Some(reference) => format!("Payment by {}, {reference}", payment.payment_method),
            None => "Payment".to_owned(),
        };
        let entry = NewEntry::new(
            format!("payment:{}", payment.id),
            EntryKind::Payment,
            -payment.amount,
            about,
        );
        let entry =
            NewEntry { effective_on: Some(payment.paid_on), payment_id: Some(payment.id), ..entry };
        ledger::post(conn, lease, entry, now)?;
        tell(conn, lease, payment, "receipt", "was received. Thank you", now)?;
    } else if next == Failed {
        // A tenant who is still waiting sees the decline on their screen.
        if payment.origin == Origin::Autopay || previous == Processing || payment.checks > 0 {
            tell(conn, lease, payment, "declined", "was declined. Please pay another way", now)?;
        }
        reassess_fees(conn, lease, payment, now)?;
    }
    Ok(())
}

/// Applies a dispute's state. One that is first seen as won still gets both of its entries, so
/// the books are the same whichever events were lost.
pub fn apply_dispute(
    conn: &mut Connection,
    lease: &mut Lease,
    payment: &mut Payment,
    dispute: &Dispute,
    now: Moment,
) -> QueryResult<()> {
    let ours = dispute.payment_intent.is_some() && dispute.payment_intent == payment.gateway_intent;
    if !ours || dispute.funds() == Funds::Untouched || payment.status == Failed {
        return Ok(());
    }
    // Only money that arrived can be taken back, whatever an older report said.
    if payment.status.is_open() {
        move_to(conn, lease, payment, Succeeded, None, now)?;
    }
    take_back(conn, lease, payment, &dispute.id, dispute.amount, now)?;
    if dispute.funds() == Funds::Reinstated {
        let source = format!("reinstated:{}:{}", payment.id, dispute.id);
        post_return(
            conn,
            lease,
            payment,
            (source, -dispute.amount, "Returned payment reinstated"),
            now,
        )?;
    }
    Ok(())
}

/// Reopens the balance, once for each `cause`.
pub(super) fn take_back(
    conn: &mut Connection,
    lease: &mut Lease,
    payment: &mut Payment,
    cause: &str,
    amount: i64,
    now: Moment,
) -> QueryResult<()> {
    let source = format!("return:{}:{cause}", payment.id);
    if post_return(conn, lease, payment, (source, amount, "Payment returned"), now)? {
        tell(conn, lease, payment, cause, "was returned by the bank, and is owed again", now)?;
        reassess_fees(conn, lease, payment, now)?;
    }
    Ok(())
}

fn post_return(
    conn: &mut Connection,
    lease: &mut Lease,
    payment: &mut Payment,
    (source, amount, about): (String, i64, &str),
    now: Moment,
) -> QueryResult<bool> {
    let entry = NewEntry::new(source, EntryKind::Return, amount, about);
    let posted =
        ledger::post(conn, lease, NewEntry { payment_id: Some(payment.id), ..entry }, now)?;
    if posted.is_some() {
        payment.returned += amount;
        payment.status = if payment.returned > 0 { Returned } else { Succeeded };
    }
    Ok(posted.is_some())
}

/// A payment that kept a late fee away no longer does. One made today has kept none away yet.
fn reassess_fees(
    conn: &mut Connection,
    lease: &mut Lease,
    payment: &Payment,
    now: Moment,
) -> QueryResult<()> {
    if payment.paid_on < lease.today(now) {
        // Billing reads the payments from their table.
        payment.save(conn)?;
        billing::bill(conn, lease, now)?;
    }
    Ok(())
}

/// Queues a text to the payer. An offline payment names no payer, so all the tenants get it.
fn tell(
    conn: &mut Connection,
    lease: &Lease,
    payment: &Payment,
    cause: &str,
    news: &str,
    now: Moment,
) -> QueryResult<()> {
    let amount = payment.currency.display(payment.amount);
    let body = format!("Your payment of {amount} for {} {news}.", lease.unit);
    let payer = (payment.origin != Origin::Offline).then_some(payment.user_id);
    messages::queue(conn, lease, payer, &format!("{}:{cause}", payment.id), &body, now)
}
