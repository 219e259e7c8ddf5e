//! Routes that create, read and change leases.

use actix_web::http::Method;
use actix_web::web::Data;
use diesel::prelude::*;
use serde::Deserialize;
use utoipa::ToSchema;
use uuid::Uuid;

use super::{Lease, LeaseView, NewLease, check_access, ids_of_tenant, locked};
use crate::accounts::{Caller, Role};
use crate::billing::{self, RentChange};
use crate::context::Context;
use crate::db::schema::leases;
use crate::db::{Connection, LeaseId};
use crate::http::Access::{Both, Manager};
use crate::http::{Answer, Date, Endpoint, Json, Page, Paging, Path, Problem, Query};
use crate::idempotency::Attempt;
use crate::money::Amount;

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        Endpoint::new(Method::POST, "/api/leases", Manager, create)
            .summary("Create a lease, and post the rent that is already due")
            .body::<NewLease>()
            .answers::<LeaseView>(201),
        Endpoint::new(Method::GET, "/api/leases", Both, list)
            .summary("List leases")
            .query::<Paging>()
            .lists::<LeaseView>(),
        Endpoint::new(Method::GET, "/api/leases/{id}", Both, read)
            .summary("Read a lease and its balance")
            .answers::<LeaseView>(200),
        Endpoint::new(Method::POST, "/api/leases/{id}/rent-changes", Manager, change_rent)
            .summary("Change the rent from a day that is not billed yet")
            .body::<NewRent>()
            .answers::<LeaseView>(201),
        Endpoint::new(Method::POST, "/api/leases/{id}/move-out", Manager, move_out)
            .summary("Set the last day, and credit any rent billed beyond it")
            .body::<MoveOut>()
            .answers::<LeaseView>(200),
    ]
}

async fn create(
    cx: Data<Context>,
    caller: Caller,
    attempt: Attempt,
    Json(terms): Json<NewLease>,
) -> Result<Answer, Problem> {
    let (id, now) = (LeaseId(Uuid::now_v7()), cx.clock.now());
    let work = move |conn: &mut Connection| {
        let lease = super::create(conn, id, caller.account_id, &terms, now)?;
        Answer::created(&format!("/api/leases/{id}"), &LeaseView::load(conn, lease, now)?)
    };
    attempt.finish(work).await
}

async fn list(
    cx: Data<Context>,
    caller: Caller,
    Query(paging): Query<Paging>,
) -> Result<Answer, Problem> {
    let now = cx.clock.now();
    let work = move |conn: &mut Connection| {
        let rows = leases::table.filter(leases::id.gt(LeaseId(paging.cursor))).into_boxed();
        let rows = match caller.role {
            Role::Manager => rows.filter(leases::account_id.eq(caller.account_id)),
            Role::Tenant => rows.filter(leases::id.eq_any(ids_of_tenant(caller.id))),
        };
        let rows = rows.order(leases::id).limit(paging.limit.and_one()).load::<Lease>(conn)?;
        let Page { data, next_cursor } = paging.limit.page(rows, |lease| lease.id);
        let data = data.into_iter().map(|lease| LeaseView::load(conn, lease, now));
        Answer::ok(&Page { data: data.collect::<QueryResult<_>>()?, next_cursor })
    };
    cx.db.read(work).await
}

async fn read(
    cx: Data<Context>,
    caller: Caller,
    Path(id): Path<LeaseId>,
) -> Result<Answer, Problem> {
    let now = cx.clock.now();
    let work = move |conn: &mut Connection| {
        let lease = Lease::find(conn, &caller, id)?;
        Answer::ok(&LeaseView::load(conn, lease, now)?)
    };
    cx.db.read(work).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewRent {
    rent: Amount,
    /// Inside a period, each rent is prorated by its days. A change on the same day is replaced.
    effective_on: Date,
}

async fn change_rent(
    cx: Data<Context>,
    caller: Caller,
    attempt: Attempt,
    Path(id): Path<LeaseId>,
    Json(new): Json<NewRent>,
) -> Result<Answer, Problem> {
    let change = RentChange { effective_on: new.effective_on.0, rent: new.rent.0 };
    let work = move |conn: &mut Connection| {
        check_access(conn, &caller, id)?;
        locked(conn, id, |conn, lease| {
            billing::change_rent(conn, lease, &change)?;
            let view = LeaseView::load(conn, lease.clone(), cx.clock.now())?;
            Answer::created(&format!("/api/leases/{id}"), &view)
        })
    };
    attempt.finish(work).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct MoveOut {
    /// The last day that is paid for.
    ends_on: Date,
}

async fn move_out(
    cx: Data<Context>,
    caller: Caller,
    attempt: Attempt,
    Path(id): Path<LeaseId>,
    Json(MoveOut { ends_on }): Json<MoveOut>,
) -> Result<Answer, Problem> {
    let now = cx.clock.now();
    let work = move |conn: &mut Connection| {
        check_access(conn, &caller, id)?;
        locked(conn, id, |conn, lease| {
            billing::move_out(conn, lease, ends_on.0, now)?;
            Answer::ok(&LeaseView::load(conn, lease.clone(), now)?)
        })
    };
    attempt.finish(work).await
}
