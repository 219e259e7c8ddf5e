//! Maintenance requests. Protecting them takes only the middleware and `Attempt::finish`.

use actix_web::http::Method;
use actix_web::web::Data;
use diesel::prelude::*;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use uuid::Uuid;

use crate::accounts::{Caller, Role, User};
use crate::clock::Moment;
use crate::context::Context;
use crate::db::schema::maintenance_requests as requests;
use crate::db::{AccountId, Connection, LeaseId, MaintenanceId, UserId, text_enum};
use crate::http::Access::{Both, Manager, Tenant};
use crate::http::{Answer, Description, Endpoint, Json, PageSize, Path, Problem, Query};
use crate::idempotency::Attempt;
use crate::leases::{can_access, check_access, ids_of_tenant};

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        Endpoint::new(Method::POST, "/api/maintenance-requests", Tenant, file)
            .summary("File a maintenance request")
            .body::<NewMaintenanceRequest>()
            .answers::<MaintenanceRequest>(201),
        Endpoint::new(Method::GET, "/api/maintenance-requests", Both, list)
            .summary("List maintenance requests, oldest first")
            .query::<Filter>()
            .lists::<MaintenanceRequest>(),
        Endpoint::new(Method::GET, "/api/maintenance-requests/{id}", Both, read)
            .summary("Read a maintenance request")
            .answers::<MaintenanceRequest>(200),
        Endpoint::new(Method::POST, "/api/maintenance-requests/{id}/close", Manager, close)
            .summary("Close a maintenance request")
            .answers::<MaintenanceRequest>(200),
    ]
}

text_enum! {
    MaintenanceStatus {
        Open = "open",
        Closed = "closed",
    }
}

#[derive(Queryable, Insertable, Serialize, ToSchema)]
#[diesel(table_name = requests)]
struct MaintenanceRequest {
    id: MaintenanceId,
    #[serde(skip)]
    account_id: AccountId,
    lease_id: LeaseId,
    tenant_id: UserId,
    description: String,
    status: MaintenanceStatus,
    created_at: Moment,
    closed_at: Option<Moment>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewMaintenanceRequest {
    lease_id: LeaseId,
    description: Description,
}

async fn file(
    cx: Data<Context>,
    tenant: Caller,
    attempt: Attempt,
    Json(new): Json<NewMaintenanceRequest>,
) -> Result<Answer, Problem> {
    let request = MaintenanceRequest {
        id: MaintenanceId(Uuid::now_v7()),
        account_id: tenant.account_id,
        lease_id: new.lease_id,
        tenant_id: tenant.id,
        description: new.description.0,
        status: MaintenanceStatus::Open,
        created_at: cx.clock.now(),
        closed_at: None,
    };
    let work = move |conn: &mut Connection| {
        check_access(conn, &tenant, request.lease_id)?;
        diesel::insert_into(requests::table).values(&request).execute(conn)?;
        Answer::created(&format!("/api/maintenance-requests/{}", request.id), &request)
    };
    attempt.finish(work).await
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
struct Filter {
    lease_id: Option<LeaseId>,
    status: Option<MaintenanceStatus>,
    #[serde(default)]
    limit: PageSize,
    /// The `next_cursor` of the page before.
    #[serde(default)]
    cursor: Uuid,
}

async fn list(
    cx: Data<Context>,
    caller: Caller,
    Query(filter): Query<Filter>,
) -> Result<Answer, Problem> {
    let work = move |conn: &mut Connection| {
        let mut rows = requests::table
            .filter(requests::account_id.eq(caller.account_id))
            .filter(requests::id.gt(MaintenanceId(filter.cursor)))
            .into_boxed();
        if caller.role == Role::Tenant {
            rows = rows.filter(requests::lease_id.eq_any(ids_of_tenant(caller.id)));
        }
        if let Some(lease_id) = filter.lease_id {
            check_access(conn, &caller, lease_id)?;
            rows = rows.filter(requests::lease_id.eq(lease_id));
        }
        if let Some(status) = filter.status {
            rows = rows.filter(requests::status.eq(status));
        }
        let rows = rows.order(requests::id).limit(filter.limit.and_one());
        Answer::ok(&filter.limit.page(rows.load::<MaintenanceRequest>(conn)?, |row| row.id))
    };
    cx.db.read(work).await
}

async fn read(
    cx: Data<Context>,
    caller: Caller,
    Path(id): Path<MaintenanceId>,
) -> Result<Answer, Problem> {
    Answer::ok(&cx.db.read(move |conn| find(conn, &caller, id)).await?)
}

async fn close(
    cx: Data<Context>,
    caller: Caller,
    attempt: Attempt,
    Path(id): Path<MaintenanceId>,
) -> Result<Answer, Problem> {
    let closed =
        (requests::status.eq(MaintenanceStatus::Closed), requests::closed_at.eq(cx.clock.now()));
    let work = move |conn: &mut Connection| {
        let ours = requests::table.find(id).filter(requests::account_id.eq(caller.account_id));
        diesel::update(ours.filter(requests::closed_at.is_null())).set(closed).execute(conn)?;
        Answer::ok(&find(conn, &caller, id)?)
    };
    attempt.finish(work).await
}

fn find(
    conn: &mut Connection,
    user: &User,
    id: MaintenanceId,
) -> Result<MaintenanceRequest, Problem> {
    match requests::table.find(id).first::<MaintenanceRequest>(conn).optional()? {
        Some(request) if can_access(conn, user, request.lease_id)? => Ok(request),
        _ => Err(Problem::not_found("maintenance request")),
    }
}
