//! The refund routes.

use actix_web::http::{Method, StatusCode};
use actix_web::web::Data;
use diesel::prelude::*;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::access::{find_payment, visible};
use super::auth::Caller;
use super::listing::{in_index, merge, page_by};
use super::refund_view::RefundView;
use super::resolution::{Resolution, Verdict};
use super::resume::resume;
use crate::db::Attempt;
use crate::db::schema::refunds;
use crate::db::{Connection, PaymentId, RefundId};
use crate::http::Access::{Both, Manager};
use crate::http::{Endpoint, Json, Order, PageSize, Path, Problem, Query, ok};
use crate::models::lease::{self, with_lock};
use crate::models::refund::Refund;
use crate::models::user::{Role, User};
use crate::rules::money::Amount;
use crate::rules::status::RefundStatus;
use crate::workflows::context::Context;
use crate::workflows::refund::{self, RefundRequest};
use crate::workflows::transfer::{Recorded, end_send, refuse_only_if};
use crate::workflows::{follow_up, reconcile, refund_outcome};
use rentonce_idempotency::Answer;

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        Endpoint::new(Method::POST, "/api/payments/{id}/refunds", Manager, refund)
            .summary("Refund a payment, whole or in part")
            .body::<NewRefund>()
            .answers::<RefundView>(201)
            .answers::<RefundView>(202)
            .refuses(422, "amount_exceeds_refundable")
            .refuses(422, "refund_failed"),
        Endpoint::new(Method::GET, "/api/refunds", Both, list)
            .summary("List refunds, in the order of their ids")
            .query::<Filter>()
            .lists::<RefundView>(),
        Endpoint::new(Method::GET, "/api/refunds/{id}", Both, read)
            .summary("Read a refund")
            .answers::<RefundView>(200),
        Endpoint::new(Method::POST, "/api/refunds/{id}/resolution", Manager, resolve)
            .summary("Settle a refund that needs review")
            .body::<Resolution>()
            .answers::<RefundView>(200)
            .refuses(422, Resolution::NOT_NEEDED),
    ]
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewRefund {
    /// By default, all that is not refunded yet. An ACH debit is refunded whole or not at all.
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
    reconcile::prepare(&cx, &attempt).await?;
    let request = RefundRequest {
        id: RefundId(attempt.id()),
        payment_id,
        amount: request.amount.map(|amount| amount.0),
        request_hash: attempt.fingerprint().map(Vec::from),
    };
    let (this, context) = (attempt.clone(), cx.clone());
    let recorded =
        attempt.transaction(move |conn| record(conn, &context, &this, &caller, request)).await?;
    let Refund { id, lease_id, .. } = *recorded.row();

    // 2. Call the gateway, holding no connection.
    let outcome = follow_up::send(&cx, recorded).await?;

    // 3. Apply the outcome, and store the answer in the same commit.
    let last_step = move |conn: &mut Connection| {
        let refund =
            with_lock(conn, lease_id, cx.clock.now(), |lease| end_send(lease, id, outcome))?;
        Ok(answer(refund))
    };
    attempt.finish(last_step).await
}

fn record(
    conn: &mut Connection,
    cx: &Context,
    attempt: &Attempt,
    caller: &User,
    request: RefundRequest,
) -> Result<Recorded<Refund>, Problem> {
    // Asked before any row is read, so that a sweep which ends in between does not count.
    let caught_up = cx.freshness.caught_up(&cx.db).is_some();
    if let Some(refund) = Refund::get(conn, request.id)? {
        let same_fields = refund.payment_id == request.payment_id
            && request.amount.is_none_or(|amount| amount == refund.amount);
        resume(attempt, refund.request_hash.as_deref(), same_fields)?;
        return Ok(Recorded::Resumed(refund));
    }
    let recorded = find_payment(conn, caller, request.payment_id).and_then(|payment| {
        with_lock(conn, payment.lease_id, cx.clock.now(), |lease| {
            let recorded = refund::record(lease, cx, request, caught_up)?;
            cx.allowance.spend(caller.id, lease.now).map(|()| recorded)
        })
    });
    Ok(refuse_only_if(caught_up, recorded)?)
}

fn answer(refund: Refund) -> Answer {
    let status = match refund.status {
        RefundStatus::Succeeded => StatusCode::CREATED,
        RefundStatus::Pending => StatusCode::ACCEPTED,
        RefundStatus::Failed => {
            let failed = Problem::unprocessable("refund_failed", "The gateway refused the refund.")
                .with("refund_id", refund.id.to_string())
                .with("failure_code", refund.failure_code);
            return failed.into();
        }
    };
    let location = format!("/api/refunds/{}", refund.id);
    Answer::json(status, &RefundView::from(refund)).with_header(("location", location))
}

fn find(conn: &mut Connection, user: &User, id: RefundId) -> Result<Refund, Problem> {
    let refund = Refund::get(conn, id)?;
    Ok(visible(conn, user, "refund", refund, |refund| refund.lease_id)?)
}

async fn read(
    cx: Data<Context>,
    caller: Caller,
    Path(id): Path<RefundId>,
) -> Result<Answer, Problem> {
    Ok(ok(&RefundView::from(cx.db.read(move |conn| find(conn, &caller, id)).await?)))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
struct Filter {
    payment_id: Option<PaymentId>,
    needs_review: Option<bool>,
    #[serde(default)]
    limit: PageSize,
    /// The `next_cursor` of the page before.
    cursor: Option<RefundId>,
    order: Option<Order>,
}

async fn list(
    cx: Data<Context>,
    caller: Caller,
    Query(filter): Query<Filter>,
) -> Result<Answer, Problem> {
    let work = move |conn: &mut Connection| {
        let all = || refunds::table.into_boxed();
        let sources = match (filter.payment_id, caller.role) {
            (Some(id), _) => {
                vec![all().filter(refunds::payment_id.eq(find_payment(conn, &caller, id)?.id))]
            }
            (None, Role::Manager) => vec![all().filter(refunds::account_id.eq(caller.account_id))],
            (None, Role::Tenant) => {
                let leases = lease::ids_of(conn, caller.id)?.into_iter();
                leases.map(|id| all().filter(refunds::lease_id.eq(id))).collect()
            }
        };
        let mut found = Vec::new();
        for rows in sources {
            let rows = match filter.needs_review {
                Some(true) => rows.filter(in_index("needs_review")),
                Some(false) => rows.filter(refunds::needs_review.eq(false)),
                None => rows,
            };
            let rows = page_by!(rows, refunds::id, filter.cursor, filter);
            let more = rows.select(Refund::as_select()).load(conn)?;
            merge(&mut found, more, (filter.order, filter.limit), |refund| refund.id);
        }
        let page = filter.limit.page(found, |refund| refund.id);
        Ok(ok(&page.map(RefundView::from)))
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
    let status = match resolution.outcome {
        Verdict::Succeeded => RefundStatus::Succeeded,
        Verdict::Failed => RefundStatus::Failed,
    };
    let work = move |conn: &mut Connection| {
        let lease_id = find(conn, &caller, id)?.lease_id;
        let (refund, ()) = with_lock(conn, lease_id, cx.clock.now(), |lease| {
            Refund::change(lease, id, |lease, refund| {
                Resolution::allowed(refund.needs_review)?;
                Ok::<_, Problem>(refund_outcome::resolve(lease, refund, caller.id, status)?)
            })
        })?;
        Ok(ok(&RefundView::from(refund)))
    };
    attempt.finish(work).await
}
