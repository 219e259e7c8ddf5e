//! Cheques and cash, which a manager records. No gateway is involved, so one commit is enough.

use actix_web::web::Data;
use serde::Deserialize;
use utoipa::ToSchema;

use super::{Origin, Payment, PaymentStatus, PaymentView, outcome, pay};
use crate::accounts::Caller;
use crate::context::Context;
use crate::db::{Connection, LeaseId, PaymentId};
use crate::http::{Answer, Date, Json, Name, Path, Problem};
use crate::idempotency::Attempt;
use crate::leases::{check_access, locked};
use crate::money::Amount;

crate::db::text_enum! {
    OfflineMethod {
        Cheque = "cheque",
        Cash = "cash",
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewOfflinePayment {
    amount: Amount,
    method: OfflineMethod,
    /// Such as the cheque's number.
    reference: Name,
    /// Not in the future. A late fee that is already posted stays.
    received_on: Date,
    /// Allows more than the lease's `payable`.
    prepay: Option<bool>,
}

pub async fn record(
    cx: Data<Context>,
    caller: Caller,
    attempt: Attempt,
    Path(lease_id): Path<LeaseId>,
    Json(request): Json<NewOfflinePayment>,
) -> Result<Answer, Problem> {
    let (this, id, now) = (attempt.clone(), PaymentId(attempt.id()), cx.clock.now());
    let answer =
        |payment: Payment| Answer::created(&payment.location(), &PaymentView::from(payment));
    let work = move |conn: &mut Connection| {
        if let Some(payment) = Payment::get(conn, id)? {
            this.resume(payment.request_hash.as_deref())?;
            return Ok(this.mark(answer(payment)?, true));
        }
        check_access(conn, &caller, lease_id)?;
        locked(conn, lease_id, |conn, lease| {
            if request.received_on.0 > lease.today(now) {
                return Err(Problem::invalid_field("received_on", "must not be in the future"));
            }
            pay::check_payable(lease, request.amount.0, request.prepay)?;
            let mut payment = Payment {
                origin: Origin::Offline,
                reference: Some(request.reference.0),
                idempotency_key: this.key(),
                request_hash: this.request_hash(),
                paid_on: request.received_on.0,
                ..Payment::new(
                    id,
                    lease,
                    &caller,
                    request.amount.0,
                    request.method.as_str().into(),
                    now,
                )
            };
            payment.open(conn, lease)?;
            outcome::move_to(conn, lease, &mut payment, PaymentStatus::Succeeded, None, now)?;
            payment.save(conn)?;
            answer(payment)
        })
    };
    attempt.finish(work).await
}

/// A bounced cheque. Marking it twice changes nothing, with or without a key.
pub async fn mark_returned(
    cx: Data<Context>,
    caller: Caller,
    attempt: Attempt,
    Path(id): Path<PaymentId>,
) -> Result<Answer, Problem> {
    let work = move |conn: &mut Connection| {
        let mut payment = Payment::find(conn, &caller, id)?;
        if payment.origin != Origin::Offline {
            let detail =
                "Only an offline payment is marked by hand. The gateway reports the others.";
            return Err(Problem::unprocessable("payment_not_offline", detail));
        }
        payment.change(conn, |conn, lease, payment| {
            Ok(outcome::take_back(conn, lease, payment, "unpaid", payment.amount, cx.clock.now())?)
        })?;
        Answer::ok(&PaymentView::from(payment))
    };
    attempt.finish(work).await
}
