//! Maintenance requests. Filing one is the shortest example of a record that is made only once.

use actix_web::http::Method;
use actix_web::web::Data;
use diesel::prelude::*;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::access::{check_lease, visible};
use super::auth::Caller;
use super::listing::page_by_age;
use super::resume::is_first_time;
use crate::clock::Moment;
use crate::db::Attempt;
use crate::db::schema::maintenance_requests as requests;
use crate::db::{Connection, LeaseId, MaintenanceId, UserId};
use crate::http::Access::{Both, Manager, Tenant};
use crate::http::{
    Description, Endpoint, Json, OptionalJson, Order, PageSize, Path, Problem, Query, created, ok,
};
use crate::models::lease::ids_of_tenant;
use crate::models::maintenance::{self, MaintenanceRequest, MaintenanceStatus};
use crate::models::user::{Role, User};
use crate::workflows::context::Context;
use rentonce_idempotency::Answer;

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        Endpoint::new(Method::POST, "/api/maintenance-requests", Tenant, file)
            .summary("File a maintenance request")
            .body::<NewMaintenanceRequest>()
            .answers::<RequestView>(201),
        Endpoint::new(Method::GET, "/api/maintenance-requests", Both, list)
            .summary("List maintenance requests, oldest first")
            .query::<Filter>()
            .lists::<RequestView>(),
        Endpoint::new(Method::GET, "/api/maintenance-requests/{id}", Both, read)
            .summary("Read a maintenance request")
            .answers::<RequestView>(200),
        Endpoint::new(Method::POST, "/api/maintenance-requests/{id}/close", Manager, close)
            .summary("Close a maintenance request")
            .optional_body::<Closing>()
            .answers::<RequestView>(200),
    ]
}

#[derive(Serialize, ToSchema)]
#[schema(as = MaintenanceRequest)]
struct RequestView {
    id: MaintenanceId,
    lease_id: LeaseId,
    tenant_id: UserId,
    description: String,
    status: MaintenanceStatus,
    created_at: Moment,
    closed_at: Option<Moment>,
    /// What the manager wrote on closing it.
    note: Option<String>,
}

impl From<MaintenanceRequest> for RequestView {
    fn from(request: MaintenanceRequest) -> Self {
        let MaintenanceRequest { id, lease_id, tenant_id, status, created_at, closed_at, .. } =
            request;
        let (description, note) = (request.description, request.note);
        Self { id, lease_id, tenant_id, description, status, created_at, closed_at, note }
    }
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
    let (this, id) = (attempt.clone(), MaintenanceId(attempt.id()));
    let request = MaintenanceRequest {
        id,
        account_id: tenant.account_id,
        lease_id: new.lease_id,
        tenant_id: tenant.id,
        description: new.description.0,
        status: MaintenanceStatus::Open,
        created_at: cx.clock.now(),
        closed_at: None,
        note: None,
    };
    let work = move |conn: &mut Connection| {
        check_lease(conn, &tenant, request.lease_id)?;
        if is_first_time(conn, &this)? {
            request.insert(conn)?;
        }
        Ok(created(&format!("/api/maintenance-requests/{id}"), &find(conn, &tenant, id)?))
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
    cursor: Option<MaintenanceId>,
    order: Option<Order>,
}

async fn list(
    cx: Data<Context>,
    caller: Caller,
    Query(filter): Query<Filter>,
) -> Result<Answer, Problem> {
    let work = move |conn: &mut Connection| {
        let all = requests::table.into_boxed();
        let mut rows = match (filter.lease_id, caller.role) {
            (Some(id), _) => {
                check_lease(conn, &caller, id).map(|()| all.filter(requests::lease_id.eq(id)))?
            }
            (None, Role::Manager) => all.filter(requests::account_id.eq(caller.account_id)),
            (None, Role::Tenant) => all.filter(requests::lease_id.eq_any(ids_of_tenant(caller.id))),
        };
        if let Some(status) = filter.status {
            rows = rows.filter(requests::status.eq(status));
        }
        let rows = page_by_age!(conn, &caller, rows, requests, filter.cursor, filter);
        let rows = rows.select(MaintenanceRequest::as_select()).load(conn)?;
        Ok(ok(&filter.limit.page(rows, |row| row.id).map(RequestView::from)))
    };
    cx.db.read(work).await
}

async fn read(
    cx: Data<Context>,
    caller: Caller,
    Path(id): Path<MaintenanceId>,
) -> Result<Answer, Problem> {
    Ok(ok(&cx.db.read(move |conn| find(conn, &caller, id)).await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Closing {
    /// The tenants can read it.
    note: Option<Description>,
}

async fn close(
    cx: Data<Context>,
    caller: Caller,
    attempt: Attempt,
    Path(id): Path<MaintenanceId>,
    OptionalJson(Closing { note }): OptionalJson<Closing>,
) -> Result<Answer, Problem> {
    let work = move |conn: &mut Connection| {
        find(conn, &caller, id)?;
        maintenance::close(conn, id, note.map(|note| note.0), cx.clock.now())?;
        Ok(ok(&find(conn, &caller, id)?))
    };
    attempt.finish(work).await
}

fn find(conn: &mut Connection, user: &User, id: MaintenanceId) -> Result<RequestView, Problem> {
    let request = MaintenanceRequest::get(conn, id)?;
    Ok(visible(conn, user, "maintenance request", request, |request| request.lease_id)?.into())
}
