//! `POST /api/payments`: record, debit, apply.

use actix_web::http::StatusCode;
use actix_web::web::Data;
use serde::Deserialize;
use utoipa::ToSchema;

use super::{Payment, PaymentStatus, PaymentView, outcome};
use crate::accounts::{Caller, User};
use crate::context::Context;
use crate::db::{Connection, LeaseId, PaymentId};
use crate::gateway::{Intent, Known, Turn};
use crate::http::{Answer, GatewayId, Json, Problem};
use crate::idempotency::Attempt;
use crate::leases::{Lease, check_access, locked};
use crate::money::Amount;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewPayment {
    lease_id: LeaseId,
    amount: Amount,
    payment_method: GatewayId,
    /// Allows more than the lease's `payable`.
    prepay: Option<bool>,
}

pub async fn pay(
    cx: Data<Context>,
    payer: Caller,
    attempt: Attempt,
    Json(request): Json<NewPayment>,
) -> Result<Answer, Problem> {
    // 1. Record the payment as pending, or find it from an earlier try.
    let (this, context) = (attempt.clone(), cx.clone());
    let (mut payment, turn) =
        attempt.transaction(move |conn| record(conn, &context, &this, &payer, request)).await?;

    // 2. Call the gateway, holding no connection.
    let known = debit(&cx, &payment, turn).await;

    // 3. Apply the outcome, and store the answer in the same commit.
    let this = attempt.clone();
    attempt
        .finish(move |conn| {
            payment.change(conn, |conn, lease, payment| {
                Ok(outcome::apply(conn, lease, payment, &known, cx.clock.now())?)
            })?;
            Ok(this.mark(answer(payment)?, turn == Turn::Again))
        })
        .await
}

fn record(
    conn: &mut Connection,
    cx: &Context,
    attempt: &Attempt,
    payer: &User,
    request: NewPayment,
) -> Result<(Payment, Turn), Problem> {
    // The id comes from the user and the key, so a retry finds the payment that it began.
    let id = PaymentId(attempt.id());
    if let Some(payment) = Payment::get(conn, id)? {
        attempt.resume(payment.request_hash.as_deref())?;
        return Ok((payment, Turn::Again));
    }
    check_access(conn, payer, request.lease_id)?;
    locked(conn, request.lease_id, |conn, lease| {
        let (amount, now) = (request.amount.0, cx.clock.now());
        check_payable(lease, amount, request.prepay)?;
        check_smallest("amount", lease, amount)?;
        let payment = Payment {
            idempotency_key: attempt.key(),
            request_hash: attempt.request_hash(),
            check_at: Some(now + cx.claim_timeout),
            ..Payment::new(id, lease, payer, amount, request.payment_method.0, now)
        };
        payment.open(conn, lease)?;
        Ok((payment, Turn::First))
    })
}

/// Keys cannot stop two different intents, such as two roommates'. This check does, because it
/// runs under the lease's lock.
pub(super) fn check_payable(
    lease: &Lease,
    amount: i64,
    prepay: Option<bool>,
) -> Result<(), Problem> {
    let payable = lease.payable();
    if amount > payable && prepay != Some(true) {
        let detail = format!("Only {payable} is payable. To pay ahead, set prepay.");
        return Err(
            Problem::unprocessable("amount_exceeds_payable", detail).with("payable", payable)
        );
    }
    Ok(())
}

pub fn check_smallest(field: &str, lease: &Lease, amount: i64) -> Result<(), Problem> {
    let smallest = lease.currency.smallest_debit();
    if amount < smallest {
        return Err(Problem::invalid_field(field, format!("the smallest debit is {smallest}")));
    }
    Ok(())
}

/// Sends a payment whose outcome is unknown. The gateway key comes from the payment's id, so
/// the request, its retries and the worker can all do this, and one debit is made.
pub async fn debit(cx: &Context, payment: &Payment, turn: Turn) -> Known<Intent> {
    match payment.status {
        PaymentStatus::Pending => cx.gateway.debit(&payment.order(turn), &payment.debit()).await,
        _ => Known::Nothing,
    }
}

fn answer(payment: Payment) -> Result<Answer, Problem> {
    let status = match payment.status {
        PaymentStatus::Succeeded | PaymentStatus::Returned => StatusCode::CREATED,
        PaymentStatus::Pending | PaymentStatus::Processing => StatusCode::ACCEPTED,
        PaymentStatus::Failed => {
            let detail = "The payment was declined, and no money moved.";
            let declined = Problem::new(StatusCode::PAYMENT_REQUIRED, "payment_declined", detail)
                .with("payment_id", payment.id.to_string())
                .with("decline_code", payment.decline_code);
            // An answer, and not an error: an error would roll the failure back.
            return Ok(Answer::from(&declined));
        }
    };
    let location = payment.location();
    Answer::json(status, &PaymentView::from(payment))?.at(&location)
}
