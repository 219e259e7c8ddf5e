//! A payment that waits for its payer to answer 3-D Secure on the gateway's page.
//!
//! The wait itself is part of the ordinary follow-up, whose next check cancels the debit. Here the
//! payer gets the link, which is a secret and so is never stored, or cancels sooner.

use super::context::Context;
use super::error::{Error, Result};
use super::follow_up::change;
use super::notify;
use super::payment_outcome::{self, DECLINED};
use crate::db::UserId;
use crate::gateway::{Intent, SecretLink};
use crate::models::lease::LockedLease;
use crate::models::payment::Payment;
use crate::rules::status::PaymentStatus;

pub const NOT_CANCELABLE: &str = "payment_not_cancelable";

fn waiting_debit(payment: &Payment) -> Option<&str> {
    payment.gateway_intent.as_deref().filter(|_| payment.status == PaymentStatus::Pending)
}

/// A payment as `reader` should see it now, with its link if they are the payer that it waits for.
///
/// A payer who has come back from the page proves nothing by that. So the debit is fetched, and if
/// it has ended, its outcome is booked at once.
pub async fn with_link(
    cx: &Context,
    payment: Payment,
    reader: UserId,
) -> Result<(Payment, Option<SecretLink>)> {
    let Some(intent_id) = waiting_debit(&payment).filter(|_| payment.user_id == reader) else {
        return Ok((payment, None));
    };
    match cx.gateway_for(reader)?.current_debit(intent_id).await {
        Ok(intent) if intent.is_waiting() => Ok((payment, intent.action_link())),
        Ok(intent) => {
            let book = move |lease: &mut LockedLease<'_>, _: &Context, payment: &mut Payment| {
                payment_outcome::apply(lease, payment, &intent).map(|()| payment.clone())
            };
            Ok((change(cx, payment.id, book).await?, None))
        }
        Err(error) => {
            tracing::warn!(%error, "a payment's link could not be fetched");
            Ok((payment, None))
        }
    }
}

/// Ends a payment that waits for its payer, and returns it if it has then failed.
///
/// The gateway is asked first, and only its answer is booked. So if the payer passes the challenge
/// at the same moment, the payment succeeds, and its rent never becomes payable again.
pub async fn cancel(cx: &Context, mut payment: Payment, caller: UserId) -> Result<Payment> {
    if let Some(intent_id) = waiting_debit(&payment) {
        let intent = cx.gateway_for(caller)?.cancel(intent_id, Some(Intent::ON_REQUEST)).await?;
        let book = move |lease: &mut LockedLease<'_>, _: &Context, payment: &mut Payment| {
            payment_outcome::apply(lease, payment, &intent)?;
            if payment.user_id == caller {
                notify::withdraw_text(lease, payment, DECLINED)?;
            }
            Ok(payment.clone())
        };
        payment = change(cx, payment.id, book).await?;
    }
    if payment.status == PaymentStatus::Failed {
        return Ok(payment);
    }
    let status = payment.status.as_str();
    let detail = format!("The payment is {status}, and does not wait for 3-D Secure.");
    Err(Error::refused(NOT_CANCELABLE, detail))
}
