//! `POST /api/payments`: record, debit, apply.

use actix_web::http::StatusCode;
use actix_web::web::Data;
use serde::Deserialize;
use utoipa::ToSchema;

use super::access::change_lease;
use super::auth::Caller;
use super::payment_view::{PaymentView, location};
use super::resume::resume;
use crate::db::Attempt;
use crate::db::{Connection, EntryId, LeaseId, PaymentId};
use crate::http::{GatewayId, Json, Problem, ReturnUrl};
use crate::models::lease::with_lock;
use crate::models::payment::Payment;
use crate::models::user::User;
use crate::rules::declines;
use crate::rules::money::Amount;
use crate::rules::status::PaymentStatus;
use crate::workflows::context::Context;
use crate::workflows::transfer::{Recorded, refuse_only_if};
use crate::workflows::{follow_up, pay, reconcile};
use rentonce_idempotency::Answer;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewPayment {
    lease_id: LeaseId,
    amount: Amount,
    payment_method: GatewayId,
    /// Allows more than the lease's `payable`.
    prepay: Option<bool>,
    /// The id of the rent, charge or fee that this pays first.
    applies_to: Option<EntryId>,
    /// Where the payer comes back to. With it, a card that asks for 3-D Secure answers 202 with an
    /// `action_url`. Without it, such a card is declined.
    return_url: Option<ReturnUrl>,
}

pub async fn pay(
    cx: Data<Context>,
    payer: Caller,
    attempt: Attempt,
    Json(request): Json<NewPayment>,
) -> Result<Answer, Problem> {
    // 1. Record the payment as pending, or find it from an earlier try.
    reconcile::prepare(&cx, &attempt).await?;
    let (this, context) = (attempt.clone(), cx.clone());
    let recorded =
        attempt.transaction(move |conn| record(conn, &context, &this, &payer, request)).await?;
    let Payment { id, lease_id, .. } = *recorded.row();

    // 2. Call the gateway, holding no connection.
    let outcome = follow_up::send(&cx, recorded).await?;

    // 3. Apply the outcome, and store the answer in the same commit.
    let was_sent = outcome.is_some();
    attempt
        .finish(move |conn| {
            let payment =
                with_lock(conn, lease_id, cx.clock.now(), |lease| pay::finish(lease, id, outcome))?;
            if payment.status == PaymentStatus::Failed && was_sent {
                cx.allowance.note_decline(payment.user_id, cx.clock.now());
            }
            Ok(answer(payment))
        })
        .await
}

fn record(
    conn: &mut Connection,
    cx: &Context,
    attempt: &Attempt,
    payer: &User,
    request: NewPayment,
) -> Result<Recorded<Payment>, Problem> {
    // Asked before any row is read, so that a sweep which ends in between does not count.
    let caught_up = cx.freshness.caught_up(&cx.db).is_some();
    // The id comes from the user and the key, so a retry finds the payment that it began.
    let (id, amount) = (PaymentId(attempt.id()), request.amount.0);
    if let Some(payment) = Payment::get(conn, id)? {
        let same_fields = (payment.lease_id, payment.amount) == (request.lease_id, amount);
        resume(attempt, payment.request_hash.as_deref(), same_fields)?;
        return Ok(Recorded::Resumed(payment));
    }
    let recorded = change_lease(conn, payer, request.lease_id, cx.clock.now(), |lease| {
        let payment = Payment {
            payment_method: request.payment_method.0,
            gateway_customer: payer.gateway_customer.clone(),
            prepay: request.prepay == Some(true),
            applies_to: request.applies_to,
            return_url: request.return_url.map(|url| url.0),
            idempotency_key: attempt.key().map(String::from),
            request_hash: attempt.fingerprint().map(Vec::from),
            ..Payment::new(id, lease, payer.id, amount, lease.now)
        };
        let recorded = pay::record(lease, cx, payment, caught_up)?;
        cx.allowance.spend_on_payment(payer.id, lease.now).map(|()| recorded)
    });
    Ok(refuse_only_if(caught_up, recorded)?)
}

fn answer(payment: Payment) -> Answer {
    let status = match payment.status {
        PaymentStatus::Succeeded | PaymentStatus::Returned => StatusCode::CREATED,
        PaymentStatus::Pending | PaymentStatus::Processing => StatusCode::ACCEPTED,
        PaymentStatus::Failed => {
            let code = payment.decline_code.map(declines::code_for_payer);
            let detail = declines::detail(code.as_deref().unwrap_or_default());
            let declined = Problem::new(StatusCode::PAYMENT_REQUIRED, "payment_declined", detail)
                .with("payment_id", payment.id.to_string())
                .with("decline_code", code);
            // An answer, and not an error: an error would roll the failure back.
            return declined.into();
        }
    };
    let location = location(payment.id);
    Answer::json(status, &PaymentView::from(payment)).with_header(("location", location))
}
