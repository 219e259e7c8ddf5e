//! Autopay: a tenant's routes for their own, and a manager's for anyone's.

use actix_web::HttpResponse;
use actix_web::http::Method;
use actix_web::web::Data;
use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::access::{find_lease, lock_lease};
use super::auth::Caller;
use crate::db::{Connection, LeaseId, UserId};
use crate::http::Access::{Manager, Tenant};
use crate::http::{Endpoint, GatewayId, Json, Page, Path, Problem, ok};
use crate::models::autopay::{self as autopays, Autopay};
use crate::models::lease::Lease;
use crate::rules::money::Amount;
use crate::workflows::context::Context;
use crate::workflows::{autopay, lease_change, methods};
use rentonce_idempotency::Answer;

pub fn endpoints() -> Vec<Endpoint> {
    const PATH: &str = "/api/leases/{id}/autopay";
    vec![
        Endpoint::new(Method::PUT, PATH, Tenant, set)
            .summary("Turn autopay on, or change it. On a due date, it pays that day")
            .body::<NewAutopay>()
            .answers::<AutopayView>(200)
            .refuses(422, "lease_ended"),
        Endpoint::new(Method::GET, PATH, Tenant, read)
            .summary("Read your autopay")
            .answers::<AutopayView>(200),
        Endpoint::new(Method::DELETE, PATH, Tenant, cancel)
            .summary("Cancel your autopay")
            .answers_with(204, json!({})),
        Endpoint::new(Method::GET, "/api/leases/{id}/autopays", Manager, list)
            .summary("List a lease's autopays")
            .lists::<AutopayView>(),
        Endpoint::new(Method::DELETE, "/api/leases/{id}/autopays/{tenant_id}", Manager, stop)
            .summary("Stop a tenant's autopay, and text them")
            .answers_with(204, json!({})),
    ]
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewAutopay {
    payment_method: GatewayId,
    /// The most that is debited for one period.
    max_amount: Amount,
    /// Your part of a whole period. Without one, your part is what the other tenants' shares leave.
    share: Option<Amount>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Autopay)]
struct AutopayView {
    lease_id: LeaseId,
    tenant_id: UserId,
    payment_method: String,
    max_amount: i64,
    share: Option<i64>,
    /// Null when the lease ends before the next due date.
    next_on: Option<NaiveDate>,
}

fn view(autopay: Autopay, lease: &Lease) -> AutopayView {
    let next_on =
        Some(autopay.next_on).filter(|day| !autopay.is_paused() && !lease.has_ended_by(*day));
    let Autopay { lease_id, tenant_id, payment_method, max_amount, share, .. } = autopay;
    AutopayView { lease_id, tenant_id, payment_method, max_amount, share, next_on }
}

async fn set(
    cx: Data<Context>,
    caller: Caller,
    Path(id): Path<LeaseId>,
    Json(new): Json<NewAutopay>,
) -> Result<Answer, Problem> {
    methods::check_usable(&cx, &caller, &new.payment_method.0).await?;
    let now = cx.clock.now();
    let terms = autopay::Terms {
        payment_method: new.payment_method.0,
        max_amount: new.max_amount.0,
        share: new.share.map(|share| share.0),
    };
    let work = move |conn: &mut Connection| {
        lock_lease(conn, &caller, id, now, |lease| {
            Ok(ok(&view(autopay::set(lease, caller.id, terms)?, lease)))
        })
    };
    cx.db.write(work).await
}

async fn read(
    cx: Data<Context>,
    caller: Caller,
    Path(id): Path<LeaseId>,
) -> Result<Answer, Problem> {
    let work = move |conn: &mut Connection| {
        let lease = find_lease(conn, &caller, id)?;
        let autopay = Autopay::get(conn, id, caller.id)?.filter(|it| !it.is_paused());
        Ok(ok(&view(autopay.ok_or_else(|| Problem::not_found("autopay"))?, &lease)))
    };
    cx.db.read(work).await
}

async fn cancel(
    cx: Data<Context>,
    caller: Caller,
    Path(id): Path<LeaseId>,
) -> Result<HttpResponse, Problem> {
    let now = cx.clock.now();
    let work = move |conn: &mut Connection| {
        lock_lease(conn, &caller, id, now, |lease| {
            Ok::<_, Problem>(autopays::delete(lease, caller.id)?)
        })
    };
    cx.db.write(work).await?;
    Ok(HttpResponse::NoContent().finish())
}

/// A lease has at most 20 tenants, so one page holds them all.
async fn list(
    cx: Data<Context>,
    caller: Caller,
    Path(id): Path<LeaseId>,
) -> Result<Answer, Problem> {
    let work = move |conn: &mut Connection| {
        let lease = find_lease(conn, &caller, id)?;
        let page = Page { data: Autopay::all_of(conn, id)?, next_cursor: None };
        Ok(ok(&page.map(|autopay| view(autopay, &lease))))
    };
    cx.db.read(work).await
}

async fn stop(
    cx: Data<Context>,
    caller: Caller,
    Path((id, tenant)): Path<(LeaseId, UserId)>,
) -> Result<HttpResponse, Problem> {
    let now = cx.clock.now();
    let work = move |conn: &mut Connection| {
        lock_lease(conn, &caller, id, now, |lease| {
            Ok::<_, Problem>(lease_change::stop_autopay(lease, tenant, "your manager ended it")?)
        })
    };
    cx.db.write(work).await?;
    Ok(HttpResponse::NoContent().finish())
}
