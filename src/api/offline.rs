//! Money that moves outside the gateway, such as a cheque. A manager records it, in one commit.

use actix_web::http::Method;
use actix_web::web::Data;
use serde::Deserialize;
use utoipa::ToSchema;

use super::access::{LEASE_VOID, change_lease, find_payment};
use super::auth::Caller;
use super::payment_view::{PaymentView, location};
use super::refund_view::RefundView;
use crate::db::Attempt;
use crate::db::{Connection, EntryId, LeaseId, PaymentId, RefundId, UserId};
use crate::http::{
    Access::Manager, Category, Date, Endpoint, Json, Name, OptionalJson, Path, Problem, created, ok,
};
use crate::models::lease::with_lock;
use crate::models::payment::{Origin, Payment};
use crate::models::refund::Refund;
use crate::rules::money::Amount;
use crate::workflows::context::Context;
use crate::workflows::refund::{self, EXCEEDS_REFUNDABLE, RefundRequest};
use crate::workflows::{pay, returns};
use rentonce_idempotency::Answer;

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        Endpoint::new(Method::POST, "/api/leases/{id}/offline-payments", Manager, record)
            .summary("Record a cheque, cash, a transfer or a money order")
            .body::<NewOfflinePayment>()
            .answers::<PaymentView>(201)
            .refuses(422, "amount_exceeds_payable")
            .refuses(422, LEASE_VOID),
        Endpoint::new(Method::POST, "/api/payments/{id}/return", Manager, mark_returned)
            .summary("Take back an offline payment that has bounced, or was entered by mistake")
            .optional_body::<Return>()
            .answers::<PaymentView>(200)
            .refuses(422, "payment_not_offline"),
        Endpoint::new(Method::POST, "/api/payments/{id}/offline-refunds", Manager, record_refund)
            .summary("Record that you have paid back a payment, or part of it, outside the gateway")
            .body::<NewOfflineRefund>()
            .answers::<RefundView>(201)
            .refuses(422, EXCEEDS_REFUNDABLE),
    ]
}

crate::db::text_enum! {
    OfflineMethod {
        Cheque = "cheque",
        Cash = "cash",
        Transfer = "transfer",
        MoneyOrder = "money_order",
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewOfflinePayment {
    amount: Amount,
    method: OfflineMethod,
    /// Such as the cheque's number.
    reference: Name,
    /// Not in the future. If it shows that rent was in time, the late fee is reversed.
    received_on: Date,
    /// Allows more than the lease's `payable`.
    prepay: Option<bool>,
    /// Who paid. Their autopay then debits that much less.
    tenant_id: Option<UserId>,
    /// The id of the rent, charge or fee that this pays first.
    applies_to: Option<EntryId>,
    /// The category that this pays first, such as `deposit`.
    category: Option<Category>,
}

async fn record(
    cx: Data<Context>,
    caller: Caller,
    attempt: Attempt,
    Path(lease_id): Path<LeaseId>,
    Json(request): Json<NewOfflinePayment>,
) -> Result<Answer, Problem> {
    let (this, id, now) = (attempt.clone(), PaymentId(attempt.id()), cx.clock.now());
    let answer = |payment: Payment| Ok(created(&location(payment.id), &PaymentView::from(payment)));
    let work = move |conn: &mut Connection| {
        if let Some(payment) = Payment::get(conn, id)? {
            this.resume_if_same_request(payment.request_hash.as_deref())?;
            return answer(payment);
        }
        answer(change_lease(conn, &caller, lease_id, now, |lease| {
            let payment = Payment {
                origin: Origin::Offline,
                payment_method: request.method.as_str().into(),
                reference: Some(request.reference.0),
                prepay: request.prepay == Some(true),
                idempotency_key: this.key().map(String::from),
                request_hash: this.fingerprint().map(Vec::from),
                tenant_id: request.tenant_id,
                applies_to: request.applies_to,
                category: request.category.map(|name| name.0),
                paid_on: request.received_on.0,
                ..Payment::new(id, lease, caller.id, request.amount.0, now)
            };
            pay::record_offline(lease, &payment)
        })?)
    };
    attempt.finish(work).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Return {
    /// The payment never came. The tenants are told that, and not that the bank returned it.
    mistake: Option<bool>,
}

/// Marking a payment twice changes nothing, with or without a key.
async fn mark_returned(
    cx: Data<Context>,
    caller: Caller,
    attempt: Attempt,
    Path(id): Path<PaymentId>,
    OptionalJson(Return { mistake }): OptionalJson<Return>,
) -> Result<Answer, Problem> {
    let work = move |conn: &mut Connection| {
        let payment = find_payment(conn, &caller, id)?;
        if payment.origin != Origin::Offline {
            let detail =
                "Only an offline payment is marked by hand. The gateway reports the others.";
            return Err(Problem::unprocessable("payment_not_offline", detail));
        }
        let payment = with_lock(conn, payment.lease_id, cx.clock.now(), |lease| {
            if mistake == Some(true) {
                return Ok(Payment::change(lease, id, returns::take_back_mistake)?.0);
            }
            pay::return_offline(lease, &cx, id)
        })?;
        Ok(ok(&PaymentView::from(payment)))
    };
    attempt.finish(work).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewOfflineRefund {
    /// By default, all that is not refunded yet.
    amount: Option<Amount>,
    method: OfflineMethod,
    /// Such as the cheque's number.
    reference: Name,
}

async fn record_refund(
    cx: Data<Context>,
    caller: Caller,
    attempt: Attempt,
    Path(payment_id): Path<PaymentId>,
    Json(new): Json<NewOfflineRefund>,
) -> Result<Answer, Problem> {
    let (this, id) = (attempt.clone(), RefundId(attempt.id()));
    let amount = new.amount.map(|amount| amount.0);
    let request = RefundRequest {
        id,
        payment_id,
        amount,
        request_hash: attempt.fingerprint().map(Vec::from),
    };
    let work = move |conn: &mut Connection| {
        let refund = if let Some(refund) = Refund::get(conn, id)? {
            this.resume_if_same_request(refund.request_hash.as_deref())?;
            refund
        } else {
            let lease_id = find_payment(conn, &caller, payment_id)?.lease_id;
            let how = (new.method.as_str().to_owned(), new.reference.0);
            with_lock(conn, lease_id, cx.clock.now(), |lease| {
                refund::record_offline(lease, request, how)
            })?
        };
        Ok(created(&format!("/api/refunds/{id}"), &RefundView::from(refund)))
    };
    attempt.finish(work).await
}
