//! A tenant's routes for their own autopay.

use actix_web::HttpResponse;
use actix_web::http::Method;
use actix_web::web::Data;
use chrono::NaiveDate;
use diesel::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::run::{Autopay, next_due};
use crate::accounts::Caller;
use crate::context::Context;
use crate::db::schema::autopays;
use crate::db::{Connection, LeaseId};
use crate::http::{Access::Tenant, Answer, Endpoint, GatewayId, Json, Path, Problem};
use crate::leases::{Lease, check_access, locked};
use crate::money::Amount;
use crate::payments::pay;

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
    ]
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewAutopay {
    payment_method: GatewayId,
    /// The most that is debited for one period.
    max_amount: Amount,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Autopay)]
struct AutopayView {
    lease_id: LeaseId,
    payment_method: String,
    max_amount: i64,
    /// Null when the lease ends before the next due date.
    next_on: Option<NaiveDate>,
}

fn view(autopay: Autopay, lease: &Lease) -> Result<Answer, Problem> {
    let Autopay { lease_id, payment_method, max_amount, next_on, .. } = autopay;
    let next_on = Some(next_on).filter(|day| !lease.has_ended_by(*day));
    Answer::ok(&AutopayView { lease_id, payment_method, max_amount, next_on })
}

async fn set(
    cx: Data<Context>,
    caller: Caller,
    Path(id): Path<LeaseId>,
    Json(new): Json<NewAutopay>,
) -> Result<Answer, Problem> {
    let now = cx.clock.now();
    let work = move |conn: &mut Connection| {
        check_access(conn, &caller, id)?;
        locked(conn, id, |conn, lease| {
            if lease.has_ended_by(lease.today(now)) {
                return Err(Problem::unprocessable("lease_ended", "The lease has ended."));
            }
            pay::check_smallest("max_amount", lease, new.max_amount.0)?;
            // A change keeps its place in the calendar.
            let old =
                diesel::delete(autopays::table.find((id, caller.id))).returning(autopays::next_on);
            let next_on = old.get_result(conn).optional()?;
            let next_on = next_on.unwrap_or_else(|| next_due(lease, lease.today(now)));
            let autopay = Autopay {
                lease_id: id,
                tenant_id: caller.id,
                payment_method: new.payment_method.0,
                max_amount: new.max_amount.0,
                next_on,
                run_at: lease.time_zone.start_of(next_on),
            };
            diesel::insert_into(autopays::table).values(&autopay).execute(conn)?;
            view(autopay, lease)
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
        let lease = Lease::find(conn, &caller, id)?;
        let autopay = autopays::table.find((id, caller.id)).first(conn).optional()?;
        view(autopay.ok_or_else(|| Problem::not_found("autopay"))?, &lease)
    };
    cx.db.read(work).await
}

async fn cancel(
    cx: Data<Context>,
    caller: Caller,
    Path(id): Path<LeaseId>,
) -> Result<HttpResponse, Problem> {
    let work = move |conn: &mut Connection| {
        check_access(conn, &caller, id)?;
        let autopay = autopays::table.find((id, caller.id));
        locked(conn, id, |conn, _| Ok(diesel::delete(autopay).execute(conn)?))
    };
    cx.db.write(work).await?;
    Ok(HttpResponse::NoContent().finish())
}
