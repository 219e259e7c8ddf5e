//! The account's entries, by the day of their posting.
//!
//! A row has the lease's unit as it was at the posting. So the rows of a month that is over never
//! change, unless a payer's name is corrected.

use std::collections::HashMap;

use chrono::NaiveDate;
use diesel::dsl::sql;
use diesel::prelude::*;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::csv::{Cell, Row};
use super::entry_view::EntryView;
use super::export::{self, Export};
use super::listing::{check_range, in_index};
use crate::clock::Moment;
use crate::db::schema::{entries, payments, refunds};
use crate::db::{Backend, Connection, EntryId, PaymentId, RefundId, UserId, sql_types};
use crate::http::{Access::Manager, Date, Endpoint, Name, Order, Page, PageSize, Problem};
use crate::models::entry::{Entry, EntryKind};
use crate::models::lease;
use crate::models::payment::Payment;
use crate::models::user::{self, User};
use crate::rules::money::Currency;

pub fn endpoints() -> Vec<Endpoint> {
    export::endpoints::<Filter>(Manager, "List the account's entries, in the order of posting")
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
struct Filter {
    /// The first day of posting, in each lease's own time zone.
    #[param(value_type = Option<NaiveDate>)]
    posted_from: Option<Date>,
    /// The last day of posting.
    #[param(value_type = Option<NaiveDate>)]
    posted_to: Option<Date>,
    kind: Option<EntryKind>,
    #[param(value_type = Option<String>)]
    category: Option<Name>,
    #[serde(default)]
    limit: PageSize,
    /// The `next_cursor` of the page before.
    #[param(value_type = Option<String>)]
    cursor: Option<Position>,
    order: Option<Order>,
}

/// A place in the list: an entry's day of posting, and its id.
#[derive(Clone, Copy, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(try_from = "String")]
struct Position(NaiveDate, EntryId);

impl TryFrom<String> for Position {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let place = text.split_once('_').and_then(|(day, id)| {
            Some(Self(Date::try_from(day.to_owned()).ok()?.0, EntryId(id.parse().ok()?)))
        });
        place.ok_or("is not from this list")
    }
}

impl Filter {
    fn rows(&self, caller: &User) -> entries::BoxedQuery<'static, Backend> {
        let mut rows =
            entries::table.filter(entries::account_id.eq(caller.account_id)).into_boxed();
        if let Some(kind) = self.kind {
            rows = rows.filter(entries::kind.eq(kind));
            if kind != EntryKind::Payment {
                rows = rows.filter(in_index("kind <> 'payment'"));
            }
        }
        if let Some(Name(category)) = &self.category {
            rows = rows.filter(entries::category.eq(category.to_lowercase()));
        }

        // Each end has one bound, on both columns at once. So the index leads straight to the
        // page, even on a due date that has a row for every lease.
        let mut after = self.posted_from.map(|day| Position(day.0, EntryId(uuid::Uuid::nil())));
        let mut before = self.posted_to.map(|day| Position(day.0, EntryId(uuid::Uuid::max())));
        if self.order == Some(Order::Newest) {
            before = before.into_iter().chain(self.cursor).min();
            rows = rows.order((entries::posted_on.desc(), entries::id.desc()));
        } else {
            after = after.max(self.cursor);
            rows = rows.order((entries::posted_on, entries::id));
        }
        for (side, place) in [(">", after), ("<", before)] {
            if let Some(Position(day, id)) = place {
                let bound = sql::<sql_types::Bool>(&format!("(posted_on, id) {side} ("));
                let bound = bound.bind::<sql_types::Date, _>(day).sql(", ");
                rows = rows.filter(bound.bind::<sql_types::Uuid, _>(id).sql(")"));
            }
        }
        rows
    }
}

impl Export for Filter {
    type Row = AccountEntry;
    const PATHS: [&'static str; 2] = ["/api/entries", "/api/entries.csv"];

    fn page(
        &self,
        conn: &mut Connection,
        caller: &User,
        _: Moment,
    ) -> Result<Page<AccountEntry>, Problem> {
        check_range(("posted_from", self.posted_from), ("posted_to", self.posted_to))?;
        let rows = self.rows(caller).limit(self.limit.and_one());
        let rows: Vec<Entry> = rows.select(Entry::as_select()).load(conn)?;
        let leases = lease::units_and_currencies(conn, rows.iter().map(|row| row.lease_id))?;
        let paid = payments::id.eq_any(rows.iter().filter_map(|row| row.payment_id));
        let paid = payments::table.filter(paid).select((payments::id, Payment::as_select()));
        let paid: HashMap<PaymentId, Payment> = paid.load(conn)?.into_iter().collect();
        let refunded = refunds::table.filter(refunds::id.eq_any(rows.iter().filter_map(refund_id)));
        let refunded = refunded.select((refunds::id, refunds::gateway_refund)).load(conn)?;
        let refunded: HashMap<RefundId, Option<String>> = refunded.into_iter().collect();
        let names = user::names(conn, paid.values().filter_map(Payment::payer))?;

        let page = self.limit.page(rows, |entry| format!("{}_{}", entry.posted_on, entry.id));
        Ok(page.map(|mut row| {
            let ((unit, currency), payment) =
                (&leases[&row.lease_id], row.payment_id.and_then(|id| paid.get(&id)));
            let tenant_id = payment.and_then(Payment::payer);
            AccountEntry {
                currency: *currency,
                unit: row.unit.take().unwrap_or_else(|| unit.clone()),
                tenant_id,
                tenant_name: tenant_id.and_then(|id| names.get(&id).cloned()),
                gateway_id: match refund_id(&row) {
                    Some(id) => refunded.get(&id).cloned().flatten(),
                    None => dispute_id(&row).or_else(|| payment?.gateway_intent.clone()),
                },
                entry: row.into(),
            }
        }))
    }
}

#[derive(Serialize, ToSchema)]
struct AccountEntry {
    #[serde(flatten)]
    entry: EntryView,
    currency: Currency,
    unit: String,
    /// On a payment, a refund or a return: who had paid, if that is known.
    tenant_id: Option<UserId>,
    tenant_name: Option<String>,
    /// The gateway's id of the debit, the refund or the dispute.
    gateway_id: Option<String>,
}

fn refund_id(entry: &Entry) -> Option<RefundId> {
    let id = entry.source.split(':').nth(1).filter(|_| entry.kind == EntryKind::Refund)?;
    id.parse().ok().map(RefundId)
}

/// A return's source is `return:PAYMENT:DISPUTE`, or `return:PAYMENT:unpaid` if there was none.
fn dispute_id(entry: &Entry) -> Option<String> {
    let id = entry.source.split(':').nth(2).filter(|_| entry.kind == EntryKind::Return)?;
    (id != "unpaid").then(|| id.to_owned())
}

impl Row for AccountEntry {
    const COLUMNS: &[&str] = &[
        "id",
        "lease_id",
        "posted_on",
        "effective_on",
        "kind",
        "category",
        "description",
        "amount",
        "currency",
        "period_on",
        "payment_id",
        "unit",
        "tenant_id",
        "tenant_name",
        "gateway_id",
    ];

    fn cells(&self) -> Vec<Cell> {
        let Self { entry, currency, .. } = self;
        vec![
            Cell::text(entry.id),
            Cell::text(entry.lease_id),
            Cell::text(entry.posted_on),
            Cell::text(entry.effective_on),
            Cell::text(entry.kind.as_str()),
            Cell::optional(entry.category.as_ref()),
            Cell::text(&entry.description),
            Cell::money(*currency, entry.amount),
            Cell::text(currency.as_str()),
            Cell::optional(entry.period_on),
            Cell::optional(entry.payment_id),
            Cell::text(&self.unit),
            Cell::optional(self.tenant_id),
            Cell::optional(self.tenant_name.as_ref()),
            Cell::optional(self.gateway_id.as_ref()),
        ]
    }
}
