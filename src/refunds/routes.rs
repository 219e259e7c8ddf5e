//! The refund routes.

use actix_web::http::{Method, StatusCode};
use actix_web::web::Data;
use diesel::prelude::*;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::{Refund, RefundStatus, outcome};
use crate::accounts::{Caller, Role, User};
use crate::context::Context;
use crate::db::schema::{payments, refunds};
use crate::db::{Connection, PaymentId, RefundId};
use crate::gateway::{Known, Turn};
use crate::http::Access::{Both, Manager};
use crate::http::{Answer, Endpoint, Json, Keys, PageSize, Path, Problem, Query};
use crate::idempotency::Attempt;
use crate::leases::{can_access, ids_of_tenant};
use crate::money::Amount;
use crate::payments::{Payment, Resolution, Verdict};

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        Endpoint::new(Method::POST, "/api/payments/{id}/refunds", Manager, refund)
            .keys(Keys::MovesMoney)
            .summary("Refund a payment, whole or in part")
            .body::<NewRefund>()
            .answers::<Refund>(201)
            .answers::<Refund>(202)
            .refuses(422, "amount_exceeds_refundable")
            .refuses(422, "refund_failed"),
        Endpoint::new(Method::GET, "/api/refunds", Both, list)
            .summary("List refunds")
            .query::<Filter>()
            .lists::<Refund>(),
        Endpoint::new(Method::GET, "/api/refunds/{id}", Both, read)
            .summary("Read a refund")
            .answers::<Refund>(200),
        Endpoint::new(Method::POST, "/api/refunds/{id}/resolution", Manager, resolve)
            .keys(Keys::MovesMoney)
            .summary("Settle a refund that needs review")
            .body::<Resolution>()
            .answers::<Refund>(200)
            .refuses(422, Resolution::NOT_NEEDED),
    ]
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewRefund {
    /// By default, all that is not refunded yet. A bank debit is refunded whole or not at all.
    amount: Option<Amount>,
}

async fn refund(
    cx: Data<Context>,
    caller: Caller,
    attempt: Attempt,
    Path(payment_id): Path<PaymentId>,
    Json(request): Json<NewRefund>,
) -> Result<Answer, Problem> {
    // 1. Record the refund as pending, or find it from an earlier try.
    let (this, context) = (attempt.clone(), cx.clone());
    let first_step = move |conn: &mut Connection| {
        let (refund, turn) = record(conn, &context, &this, &caller, payment_id, &request)?;
        Ok((refund.intent(conn)?, refund, turn))
    };
    let (intent, mut refund, turn) = attempt.transaction(first_step).await?;

    // 2. Call the gateway, holding no connection.
    let known = match refund.status {
        RefundStatus::Pending => cx.gateway.refund(&refund.order(turn), &intent).await,
        _ => Known::Nothing,
    };

    // 3. Apply the outcome, and store the answer in the same commit.
    let this = attempt.clone();
    let last_step = move |conn: &mut Connection| {
        refund.change(conn, |conn, locked| {
            Ok(outcome::apply(conn, locked, &known, cx.clock.now())?)
        })?;
        Ok(this.mark(answer(&refund)?, turn == Turn::Again))
    };
    attempt.finish(last_step).await
}

fn record(
    conn: &mut Connection,
    cx: &Context,
    attempt: &Attempt,
    caller: &User,
    payment_id: PaymentId,
    request: &NewRefund,
) -> Result<(Refund, Turn), Problem> {
    let id = RefundId(attempt.id());
    if let Some(refund) = Refund::get(conn, id)? {
        attempt.resume(refund.request_hash.as_deref())?;
        return Ok((refund, Turn::Again));
    }
    Payment::find(conn, caller, payment_id)?.change(conn, |conn, lease, payment| {
        let (refundable, now) = (payment.refundable(), cx.clock.now());
        let amount = request.amount.map_or(refundable, |amount| amount.0);
        if refundable == 0 || amount > refundable {
            let (status, origin) = (payment.status.as_str(), payment.origin.as_str());
            let detail =
                format!("The gateway can refund {refundable} of this {status} {origin} payment.");
            return Err(Problem::unprocessable("amount_exceeds_refundable", detail)
                .with("refundable", refundable));
        }
        // Counted before it is sent, so two refunds at once cannot exceed the payment.
        payment.refunded += amount;
        let refund = Refund {
            id,
            payment_id,
            lease_id: lease.id,
            amount,
            request_hash: attempt.request_hash(),
            created_at: now,
            status: RefundStatus::Pending,
            gateway_refund: None,
            failure_code: None,
            needs_review: false,
            resolved_by: None,
            check_at: Some(now + cx.claim_timeout),
            checks: 0,
        };
        diesel::insert_into(refunds::table).values(&refund).execute(conn)?;
        Ok((refund, Turn::First))
    })
}

fn answer(refund: &Refund) -> Result<Answer, Problem> {
    let status = match refund.status {
        RefundStatus::Succeeded => StatusCode::CREATED,
        RefundStatus::Pending => StatusCode::ACCEPTED,
        RefundStatus::Failed => {
            let failed = Problem::unprocessable("refund_failed", "The gateway refused the refund.")
                .with("refund_id", refund.id.to_string())
                .with("failure_code", refund.failure_code.clone());
            return Ok(Answer::from(&failed));
        }
    };
    Answer::json(status, refund)?.at(&format!("/api/refunds/{}", refund.id))
}

fn find(conn: &mut Connection, user: &User, id: RefundId) -> Result<Refund, Problem> {
    match Refund::get(conn, id)? {
        Some(refund) if can_access(conn, user, refund.lease_id)? => Ok(refund),
        _ => Err(Problem::not_found("refund")),
    }
}

async fn read(
    cx: Data<Context>,
    caller: Caller,
    Path(id): Path<RefundId>,
) -> Result<Answer, Problem> {
    Answer::ok(&cx.db.read(move |conn| find(conn, &caller, id)).await?)
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
struct Filter {
    payment_id: Option<PaymentId>,
    needs_review: Option<bool>,
    #[serde(default)]
    limit: PageSize,
    /// The `next_cursor` of the page before.
    #[serde(default)]
    cursor: uuid::Uuid,
}

async fn list(
    cx: Data<Context>,
    caller: Caller,
    Query(filter): Query<Filter>,
) -> Result<Answer, Problem> {
    let work = move |conn: &mut Connection| {
        let mut rows = refunds::table.filter(refunds::id.gt(RefundId(filter.cursor))).into_boxed();
        let in_account = payments::table.filter(payments::account_id.eq(caller.account_id));
        rows = match (filter.payment_id, caller.role) {
            (Some(id), _) => {
                rows.filter(refunds::payment_id.eq(Payment::find(conn, &caller, id)?.id))
            }
            (None, Role::Manager) => {
                rows.filter(refunds::payment_id.eq_any(in_account.select(payments::id)))
            }
            (None, Role::Tenant) => rows.filter(refunds::lease_id.eq_any(ids_of_tenant(caller.id))),
        };
        if let Some(needs_review) = filter.needs_review {
            rows = rows.filter(refunds::needs_review.eq(needs_review));
        }
        let rows = rows.order(refunds::id).limit(filter.limit.and_one()).load::<Refund>(conn)?;
        Answer::ok(&filter.limit.page(rows, |refund| refund.id))
    };
    cx.db.read(work).await
}

async fn resolve(
    cx: Data<Context>,
    caller: Caller,
    attempt: Attempt,
    Path(id): Path<RefundId>,
    Json(resolution): Json<Resolution>,
) -> Result<Answer, Problem> {
    let (status, failure_code) = match resolution.outcome {
        Verdict::Succeeded => (RefundStatus::Succeeded, None),
        Verdict::Failed => (RefundStatus::Failed, Some("resolved_by_manager".to_owned())),
    };
    let work = move |conn: &mut Connection| {
        let mut refund = find(conn, &caller, id)?;
        refund.change(conn, |conn, mut locked| {
            Resolution::allowed(locked.refund.needs_review)?;
            locked.refund.resolved_by = Some(caller.id);
            Ok(outcome::move_to(conn, &mut locked, status, failure_code, cx.clock.now())?)
        })?;
        Answer::ok(&refund)
    };
    attempt.finish(work).await
}
