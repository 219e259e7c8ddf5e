//! Entries, and the one function that posts them.

use chrono::NaiveDate;
use diesel::prelude::*;
use serde::Serialize;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::clock::Moment;
use crate::db::schema::entries;
use crate::db::{Connection, EntryId, LeaseId, PaymentId, insert_if_absent, text_enum};
use crate::leases::Lease;

text_enum! {
    /// A `refund` or a `return` with a negative amount undoes an earlier one.
    EntryKind {
        Rent = "rent",
        LateFee = "late_fee",
        Charge = "charge",
        Credit = "credit",
        Payment = "payment",
        Refund = "refund",
        Return = "return",
    }
}

#[derive(Queryable, Insertable, Serialize, ToSchema)]
#[diesel(table_name = entries, treat_none_as_default_value = false)]
pub struct Entry {
    pub id: EntryId,
    pub lease_id: LeaseId,
    #[serde(skip)]
    pub position: i64,
    #[serde(skip)]
    pub source: String,
    pub kind: EntryKind,
    /// A positive amount raises the balance.
    pub amount: i64,
    pub description: String,
    /// For rent, its due date. For a payment, the day that it was started or received.
    pub effective_on: NaiveDate,
    /// The due date of the period, on rent, its move-out credit and its late fee.
    pub period_on: Option<NaiveDate>,
    pub payment_id: Option<PaymentId>,
    pub created_at: Moment,
}

pub struct NewEntry {
    /// Names the cause, such as `rent:2027-01-01`. It is the entry's own idempotency key.
    pub source: String,
    pub kind: EntryKind,
    pub amount: i64,
    pub description: String,
    /// Today, if not given.
    pub effective_on: Option<NaiveDate>,
    pub period_on: Option<NaiveDate>,
    pub payment_id: Option<PaymentId>,
}

impl NewEntry {
    pub fn new(
        source: String,
        kind: EntryKind,
        amount: i64,
        description: impl Into<String>,
    ) -> Self {
        let description = description.into();
        Self {
            source,
            kind,
            amount,
            description,
            effective_on: None,
            period_on: None,
            payment_id: None,
        }
    }
}

/// Posts an entry to a locked lease and moves its balance. It posts nothing, and returns `None`,
/// if the amount is zero or the source has its entry already.
pub fn post(
    conn: &mut Connection,
    lease: &mut Lease,
    new: NewEntry,
    now: Moment,
) -> QueryResult<Option<Entry>> {
    let entry = Entry {
        id: EntryId(Uuid::now_v7()),
        lease_id: lease.id,
        position: lease.entry_count + 1,
        source: new.source,
        kind: new.kind,
        amount: new.amount,
        description: new.description,
        effective_on: new.effective_on.unwrap_or_else(|| lease.today(now)),
        period_on: new.period_on,
        payment_id: new.payment_id,
        created_at: now,
    };
    // Only the source may conflict. A clash of positions would mean that the lock had failed.
    let source = (entries::lease_id, entries::source);
    if entry.amount == 0 || !insert_if_absent!(conn, entries::table, &entry, source)? {
        return Ok(None);
    }
    lease.entry_count = entry.position;
    lease.balance += entry.amount;
    Ok(Some(entry))
}

/// A lease's entries of the given kinds, in the order of posting.
pub fn entries_of(
    conn: &mut Connection,
    lease: LeaseId,
    kinds: &[EntryKind],
) -> QueryResult<Vec<Entry>> {
    let wanted = entries::lease_id.eq(lease).and(entries::kind.eq_any(kinds));
    entries::table.filter(wanted).order(entries::position).load(conn)
}
