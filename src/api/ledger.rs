//! Routes for charges, credits, entries, open items and overdue leases.

use actix_web::http::Method;
use actix_web::web::Data;
use chrono::NaiveDate;
use diesel::prelude::*;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::access::{LEASE_VOID, change_lease, check_lease, find_lease};
use super::auth::Caller;
use super::entry_view::EntryView;
use super::lease_view::LeaseView;
use super::listing::{in_index, page_by, page_by_age};
use super::resume::is_first_time;
use crate::db::Attempt;
use crate::db::schema::{entries, leases};
use crate::db::{Connection, EntryId, LeaseId};
use crate::http::Access::{Both, Manager};
use crate::http::{Category, Date, Description, Endpoint, Json, Order, Page, created, ok};
use crate::http::{PageSize, Paging, Path, Problem, Query};
use crate::models::entry::{Entry, EntryKind, NewEntry};
use crate::models::lease::Lease;
use crate::models::standing::{OpenItem, Standing};
use crate::rules::money::Amount;
use crate::workflows::context::Context;
use crate::workflows::lease_change;
use rentonce_idempotency::Answer;

pub fn endpoints() -> Vec<Endpoint> {
    let adjustment = |path, kind, summary| {
        Endpoint::new(Method::POST, path, Manager, move |a, b, c, d, e| adjust(kind, a, b, c, d, e))
            .summary(summary)
            .body::<Adjustment>()
            .answers::<EntryView>(201)
            .refuses(422, LEASE_VOID)
    };
    vec![
        adjustment("/api/leases/{id}/charges", EntryKind::Charge, "Add a one-off charge"),
        adjustment("/api/leases/{id}/credits", EntryKind::Credit, "Add a one-off credit"),
        Endpoint::new(Method::GET, "/api/leases/{id}/entries", Both, list)
            .summary("List a lease's entries, oldest first")
            .query::<EntryPaging>()
            .lists::<EntryView>(),
        Endpoint::new(Method::GET, "/api/leases/{id}/entries/{entry_id}", Both, read)
            .summary("Read an entry")
            .answers::<EntryView>(200),
        Endpoint::new(Method::GET, "/api/leases/{id}/open-items", Both, open_items)
            .summary("List what is unpaid, item by item. Payments on their way do not count")
            .query::<EntryPaging>()
            .lists::<OpenItemView>(),
        Endpoint::new(Method::GET, "/api/overdue-leases", Manager, overdue)
            .summary("List the leases that owe money from before today. A page can be short")
            .query::<Paging>()
            .lists::<OverdueLease>(),
    ]
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Adjustment {
    amount: Amount,
    description: Description,
    /// By default today, and never later.
    effective_on: Option<Date>,
    /// A credit pays the charges in its category first. With `late_fee`, it waives open fees.
    category: Option<Category>,
    /// On a credit: the id of the rent, charge or fee that it pays first.
    applies_to: Option<EntryId>,
}

async fn adjust(
    kind: EntryKind,
    cx: Data<Context>,
    caller: Caller,
    attempt: Attempt,
    Path(id): Path<LeaseId>,
    Json(adjustment): Json<Adjustment>,
) -> Result<Answer, Problem> {
    let Adjustment { amount, description, effective_on, category, applies_to } = adjustment;
    let amount = if kind == EntryKind::Credit { -amount.0 } else { amount.0 };
    // The source is what makes an entry unique. Its id keeps the lists in the order of posting.
    let (this, source) = (attempt.clone(), format!("manual:{}", attempt.id()));
    let new = NewEntry::new(source, kind, amount, description.0);
    let (effective_on, category) = (effective_on.map(|day| day.0), category.map(|name| name.0));
    let new = NewEntry { effective_on, category, applies_to, ..new };
    let work = move |conn: &mut Connection| {
        let entry = if is_first_time(conn, &this)? {
            change_lease(conn, &caller, id, cx.clock.now(), |lease| {
                lease_change::adjust(lease, new)
            })?
        } else {
            let first = entries::lease_id.eq(id).and(entries::source.eq(new.source));
            entries::table.filter(first).select(Entry::as_select()).first(conn)?
        };
        Ok(created(&format!("/api/leases/{id}/entries/{}", entry.id), &EntryView::from(entry)))
    };
    attempt.finish(work).await
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
struct EntryPaging {
    #[serde(default)]
    limit: PageSize,
    /// The `next_cursor` of the page before.
    cursor: Option<u32>,
    order: Option<Order>,
}

async fn list(
    cx: Data<Context>,
    caller: Caller,
    Path(id): Path<LeaseId>,
    Query(paging): Query<EntryPaging>,
) -> Result<Answer, Problem> {
    let work = move |conn: &mut Connection| {
        check_lease(conn, &caller, id)?;
        let rows = entries::table.filter(entries::lease_id.eq(id)).into_boxed();
        let rows = page_by!(rows, entries::position, paging.cursor.map(i64::from), paging);
        let rows = rows.select(Entry::as_select()).load(conn)?;
        Ok(ok(&paging.limit.page(rows, |entry| entry.position).map(EntryView::from)))
    };
    cx.db.read(work).await
}

async fn read(
    cx: Data<Context>,
    caller: Caller,
    Path((id, entry_id)): Path<(LeaseId, EntryId)>,
) -> Result<Answer, Problem> {
    let work = move |conn: &mut Connection| {
        check_lease(conn, &caller, id)?;
        let entry = entries::table.filter(entries::lease_id.eq(id).and(entries::id.eq(entry_id)));
        let entry = entry.select(Entry::as_select()).first(conn).optional()?;
        Ok(ok(&EntryView::from(entry.ok_or_else(|| Problem::not_found("entry"))?)))
    };
    cx.db.read(work).await
}

#[derive(Serialize, ToSchema)]
#[schema(as = OpenItem)]
struct OpenItemView {
    entry_id: EntryId,
    kind: EntryKind,
    category: Option<String>,
    description: String,
    due_on: NaiveDate,
    /// What was billed, less any move-out credit or reversal.
    amount: i64,
    /// What is still unpaid of it.
    open: i64,
}

impl From<OpenItem> for OpenItemView {
    fn from(OpenItem { entry, open }: OpenItem) -> Self {
        let Entry { id, kind, category, description, effective_on, amount, .. } = entry;
        Self { entry_id: id, kind, category, description, due_on: effective_on, amount, open }
    }
}

async fn open_items(
    cx: Data<Context>,
    caller: Caller,
    Path(id): Path<LeaseId>,
    Query(paging): Query<EntryPaging>,
) -> Result<Answer, Problem> {
    let work = move |conn: &mut Connection| {
        let lease = find_lease(conn, &caller, id)?;
        let (mut items, cursor) =
            (Standing::load(conn, &lease)?.items, paging.cursor.map(i64::from));
        if paging.order == Some(Order::Newest) {
            items.reverse();
            items.retain(|item| cursor.is_none_or(|seen| item.entry.position < seen));
        } else {
            items.retain(|item| cursor.is_none_or(|seen| item.entry.position > seen));
        }
        Ok(ok(&paging.limit.page(items, |item| item.entry.position).map(OpenItemView::from)))
    };
    cx.db.read(work).await
}

#[derive(Serialize, ToSchema)]
struct OverdueLease {
    #[serde(flatten)]
    lease: LeaseView,
    /// The part of `payable` that fell due before today.
    overdue: i64,
}

async fn overdue(
    cx: Data<Context>,
    caller: Caller,
    Query(paging): Query<Paging>,
) -> Result<Answer, Problem> {
    let now = cx.clock.now();
    let work = move |conn: &mut Connection| {
        let owing = leases::table
            .filter(
                leases::account_id.eq(caller.account_id).and(leases::balance.gt(leases::pending)),
            )
            .into_boxed();
        let owing = page_by_age!(conn, &caller, owing, leases, paging.cursor.map(LeaseId), paging);
        let owing =
            paging.limit.page(owing.select(Lease::as_select()).load(conn)?, |lease| lease.id);
        let mut data = Vec::new();
        for lease in owing.data {
            // A return or a refund reopens an old debt, so only these two can be new today.
            let due_today = entries::table
                .filter(
                    entries::lease_id
                        .eq(lease.id)
                        .and(entries::effective_on.ge(lease.date_at(now))),
                )
                .filter(in_index("kind IN ('rent', 'charge')"))
                .select(entries::amount);
            let overdue = lease.payable() - due_today.load::<i64>(conn)?.iter().sum::<i64>();
            if overdue > 0 {
                data.push(OverdueLease { lease: LeaseView::load(conn, lease, now)?, overdue });
            }
        }
        Ok(ok(&Page { data, next_cursor: owing.next_cursor }))
    };
    cx.db.read(work).await
}
