//! Applying news to a payment. The request, a retry, the worker, a webhook and the sweep all come
//! here, in any order and any number of times.

use diesel::QueryResult;

use super::{autopay_stop, notify, returns};
use crate::db::UserId;
use crate::gateway::{Intent, IntentStatus, Metadata};
use crate::models::autopay;
use crate::models::entry::{self, EntryKind, NewEntry};
use crate::models::lease::LockedLease;
use crate::models::payment::{Origin, Payment};
use crate::rules::declines;
use crate::rules::status::PaymentStatus::{self, Failed, Pending, Processing, Returned, Succeeded};

/// An offline payment that is older than this is being entered for the record, and gets no receipt.
const OLDEST_WITH_RECEIPT: chrono::Days = chrono::Days::new(30);

/// The occasion of the text about a payment that has failed.
pub const DECLINED: &str = "declined";

/// How long a payment waits for its payer to answer 3-D Secure.
const TIME_TO_AUTHENTICATE: std::time::Duration = std::time::Duration::from_mins(30);

/// Whether this debit is the payment's own. It can carry the payment's id and not be: after a
/// restore, a client may have used its key again for something else.
pub fn is_debit_of(intent: &Intent, payment: &Payment) -> bool {
    let is_free_to_take = match &payment.gateway_intent {
        Some(id) if *id == intent.id => return true,
        // An intent that has failed gives way to one that moved money.
        Some(_) => payment.status == Failed && intent.has_moved_money(),
        None => payment.origin != Origin::Offline,
    };
    is_free_to_take
        && (intent.amount, intent.currency.as_str()) == (payment.amount, payment.currency.as_str())
        && intent
            .metadata
            .get(Metadata::LEASE_ID)
            .is_none_or(|id: uuid::Uuid| id == payment.lease_id.0)
}

/// Moves a payment on by the gateway's record of its debit.
pub fn apply(
    lease: &mut LockedLease<'_>,
    payment: &mut Payment,
    intent: &Intent,
) -> QueryResult<()> {
    if !is_debit_of(intent, payment) {
        if payment.status == Pending {
            payment.follow_up().ask_for_review();
        }
        return Ok(());
    }
    if payment.gateway_intent.replace(intent.id.clone()).is_none() {
        payment.follow_up().restart(lease.now);
    }
    if payment.status == Pending && payment.check_at.is_some() && intent.action_link().is_some() {
        // The next check cancels it.
        payment.check_at = payment.check_at.max(Some(payment.created_at + TIME_TO_AUTHENTICATE));
    }
    match (intent.status, intent.failure_code()) {
        (IntentStatus::Succeeded, _) => report(lease, payment, Succeeded, None),
        (IntentStatus::Processing, _) => report(lease, payment, Processing, None),
        // We never cancel a debit that a bank is working on, so staff did, for whatever reason.
        (IntentStatus::Canceled, _)
            if payment.status == Processing && intent.last_payment_error.is_none() =>
        {
            report(lease, payment, Failed, Some(Intent::CANCELED.into()))
        }
        (_, Some(code)) => report(lease, payment, Failed, Some(code)),
        // A bank has worked on it, so it has been tried. A later change cleared its error.
        (IntentStatus::RequiresPaymentMethod, None) if payment.status == Processing => {
            report(lease, payment, Failed, Some("payment_failed".into()))
        }
        (IntentStatus::Unknown, None) if payment.status.is_open() => {
            payment.follow_up().ask_for_review();
            Ok(())
        }
        _ => Ok(()),
    }
}

/// Takes the gateway's word for the payment's status.
pub fn report(
    lease: &mut LockedLease<'_>,
    payment: &mut Payment,
    reported: PaymentStatus,
    decline_code: Option<String>,
) -> QueryResult<()> {
    let next = payment.status.after(reported, payment.resolved_by.is_some());
    // A manager's word gives way to the gateway's, unless the gateway has not finished.
    if next == reported || next == Returned {
        payment.resolved_by = None;
    }
    match next {
        _ if next == payment.status => Ok(()),
        Returned => returns::take_back_whole(lease, payment),
        _ => set_status(lease, payment, next, decline_code),
    }
}

/// Settles a flagged payment on a manager's word. The sweep can still disprove it.
pub fn resolve(
    lease: &mut LockedLease<'_>,
    payment: &mut Payment,
    manager: UserId,
    status: PaymentStatus,
) -> QueryResult<()> {
    payment.resolved_by = Some(manager);
    set_status(lease, payment, status, (status == Failed).then(|| "resolved_by_manager".into()))
}

/// Changes the status, with all that follows from it: the pending sum, the entry and the text.
fn set_status(
    lease: &mut LockedLease<'_>,
    payment: &mut Payment,
    next: PaymentStatus,
    decline_code: Option<String>,
) -> QueryResult<()> {
    let (previous, now) = (std::mem::replace(&mut payment.status, next), lease.now);
    lease.pending += payment.amount * (i64::from(next.is_open()) - i64::from(previous.is_open()));
    (payment.decline_code, payment.settled_at) = (decline_code, (!next.is_open()).then_some(now));
    payment.follow_up().restart(now);

    // A payment on its way has counted already. So only a failure, or money that nobody had counted
    // on, can change whether an earlier day's rent was late.
    let is_a_surprise = next == Failed || previous == Failed || payment.origin == Origin::Offline;
    let is_for_an_earlier_day = payment.due_on.unwrap_or(payment.paid_on) < lease.today();
    if matches!(next, Succeeded | Failed) && is_a_surprise && is_for_an_earlier_day {
        lease.judge_fees_by(now);
    }
    match next {
        Succeeded => {
            post_payment(lease, payment)?;
            tell_payer(lease, payment, "receipt", "was received. Thank you.")
        }
        Failed => follow_failure(lease, payment),
        _ => Ok(()),
    }
}

fn follow_failure(lease: &mut LockedLease<'_>, payment: &Payment) -> QueryResult<()> {
    if payment.origin != Origin::Autopay {
        // Autopay may have counted on it.
        autopay::revisit(lease, payment.paid_on)?;
    }
    let code = payment.decline_code.as_deref().unwrap_or_default();
    let (news, advice) = declines::news_for_payer(code, payment.return_url.is_some());
    let autopay_tries_again = payment.origin == Origin::Autopay && !payment.was_declined();
    let advice = if lease.payable() > 0 && !autopay_tries_again { advice } else { "" };
    tell_payer(lease, payment, DECLINED, &format!("{news}.{advice}"))?;
    autopay_stop::end_method(lease, payment, declines::ends_autopay(code))
}

fn tell_payer(
    lease: &mut LockedLease<'_>,
    payment: &Payment,
    occasion: &str,
    news: &str,
) -> QueryResult<()> {
    if payment.origin == Origin::Offline && payment.paid_on + OLDEST_WITH_RECEIPT < lease.today() {
        return Ok(());
    }
    let amount = payment.currency.display(payment.amount);
    let body = format!("Your payment of {amount} for {} {news}", lease.unit);
    notify::text_payer(lease, payment, occasion, &body)
}

fn post_payment(lease: &mut LockedLease<'_>, payment: &Payment) -> QueryResult<()> {
    let about = match &payment.reference {
        Some(reference) => {
            format!("Payment by {}, {reference}", payment.payment_method.replace('_', " "))
        }
        None => "Payment".to_owned(),
    };
    let source = format!("payment:{}", payment.id);
    let new = NewEntry::new(source, EntryKind::Payment, -payment.amount, about);
    let new = NewEntry { effective_on: Some(payment.paid_on), payment_id: Some(payment.id), ..new };
    entry::post(lease, new).map(drop)
}
