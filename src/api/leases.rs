//! Routes that create, list and read leases.

use actix_web::http::Method;
use actix_web::web::Data;
use chrono::Days;
use diesel::dsl::not;
use diesel::prelude::*;
use diesel::sql_types::Text;
use serde::Deserialize;
use utoipa::IntoParams;

use super::access::{find_lease, find_user};
use super::auth::Caller;
use super::lease_terms::{self, NewLease};
use super::lease_view::LeaseView;
use super::listing::page_by_age;
use super::resume::is_first_time;
use crate::clock::Moment;
use crate::db::Attempt;
use crate::db::schema::leases;
use crate::db::{Backend, Connection, LeaseId, UserId};
use crate::http::Access::{Both, Manager};
use crate::http::{Endpoint, Json, Name, Order, PageSize, Path, Problem, Query, created, ok};
use crate::models::lease::{Lease, ids_of_tenant};
use crate::models::user::{Role, User};
use crate::workflows::context::Context;
use rentonce_idempotency::Answer;

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        Endpoint::new(Method::POST, "/api/leases", Manager, create)
            .summary("Create a lease, and post the rent that is already due")
            .body::<NewLease>()
            .answers::<LeaseView>(201),
        Endpoint::new(Method::GET, "/api/leases", Both, list)
            .summary("List leases")
            .query::<Filter>()
            .lists::<LeaseView>(),
        Endpoint::new(Method::GET, "/api/leases/{id}", Both, read)
            .summary("Read a lease and its balance")
            .answers::<LeaseView>(200),
    ]
}

async fn create(
    cx: Data<Context>,
    caller: Caller,
    attempt: Attempt,
    Json(terms): Json<NewLease>,
) -> Result<Answer, Problem> {
    let (this, id, now) = (attempt.clone(), LeaseId(attempt.id()), cx.clock.now());
    let work = move |conn: &mut Connection| {
        let lease = if is_first_time(conn, &this)? {
            lease_terms::create(conn, id, caller.account_id, &terms, now)?
        } else {
            find_lease(conn, &caller, id)?
        };
        Ok(created(&format!("/api/leases/{id}"), &LeaseView::load(conn, lease, now)?))
    };
    attempt.finish(work).await
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
struct Filter {
    /// The whole name of the unit. The letters A to Z match in either case.
    #[param(value_type = Option<String>)]
    unit: Option<Name>,
    tenant_id: Option<UserId>,
    /// A lease is active until its last day is over, or it is voided. A page can then be short.
    active: Option<bool>,
    #[serde(default)]
    limit: PageSize,
    /// The `next_cursor` of the page before.
    cursor: Option<LeaseId>,
    order: Option<Order>,
}

diesel::define_sql_function!(fn lower(text: Text) -> Text);

impl Filter {
    fn rows(&self, caller: &User, now: Moment) -> leases::BoxedQuery<'static, Backend> {
        let mut rows = leases::table.into_boxed();
        let tenants = [self.tenant_id, (caller.role == Role::Tenant).then_some(caller.id)];
        for tenant in tenants.into_iter().flatten() {
            rows = rows.filter(leases::id.eq_any(ids_of_tenant(tenant)));
        }
        if tenants == [None, None] {
            rows = rows.filter(leases::account_id.eq(caller.account_id));
        }
        if let Some(Name(unit)) = self.unit.clone() {
            rows = rows.filter(lower(leases::unit).eq(lower(unit)));
        }
        // Today differs by time zone, so this keeps a day's margin and `list` has the last word.
        let (today, is_void) = (now.utc().date_naive(), leases::voided_at.is_not_null());
        match self.active {
            Some(true) => {
                let goes_on =
                    leases::ends_on.is_null().or(leases::ends_on.ge(today - Days::new(1)));
                rows.filter(goes_on).filter(not(is_void))
            }
            Some(false) => rows.filter(leases::ends_on.le(today).or(is_void)),
            None => rows,
        }
    }
}

async fn list(
    cx: Data<Context>,
    caller: Caller,
    Query(filter): Query<Filter>,
) -> Result<Answer, Problem> {
    let now = cx.clock.now();
    let work = move |conn: &mut Connection| {
        if let Some(tenant) = filter.tenant_id {
            find_user(conn, &caller, tenant)?;
        }
        let rows =
            page_by_age!(conn, &caller, filter.rows(&caller, now), leases, filter.cursor, filter);
        let mut page = filter.limit.page(rows.select(Lease::as_select()).load(conn)?, |it| it.id);
        page.data.retain(|lease| filter.active != Some(lease.has_ended_by(lease.date_at(now))));
        Ok(ok(&page.try_map(|lease| LeaseView::load(conn, lease, now))?))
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
        let lease = find_lease(conn, &caller, id)?;
        Ok(ok(&LeaseView::load(conn, lease, now)?))
    };
    cx.db.read(work).await
}
