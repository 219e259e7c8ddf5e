//! Entries, and the one function that posts them.

use chrono::NaiveDate;
use diesel::prelude::*;
use uuid::Uuid;

use super::lease::LockedLease;
use crate::clock::Moment;
use crate::db::schema::entries;
use crate::db::{
    AccountId, Backend, Connection, EntryId, LeaseId, PaymentId, insert_if_absent, text_enum,
};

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

#[derive(Clone, Queryable, Selectable, Insertable)]
#[diesel(table_name = entries, check_for_backend(Backend), treat_none_as_default_value = false)]
pub struct Entry {
    pub id: EntryId,
    pub lease_id: LeaseId,
    pub position: i64,
    pub source: String,
    pub kind: EntryKind,
    /// A positive amount raises the balance.
    pub amount: i64,
    pub description: String,
    pub effective_on: NaiveDate,
    pub period_on: Option<NaiveDate>,
    pub payment_id: Option<PaymentId>,
    pub created_at: Moment,
    pub category: Option<String>,
    pub account_id: AccountId,
    /// The day of `created_at` in the lease's time zone.
    pub posted_on: NaiveDate,
    /// The entry that this credit pays first.
    pub applies_to: Option<EntryId>,
    /// The lease's unit when this was posted. Formats 1 and 2 did not keep it.
    pub unit: Option<String>,
}

/// The category of a deposit's charge, and of the credit that gives it up.
pub const DEPOSIT: &str = "deposit";

/// The category that names the late fees, on a credit or a payment.
pub const LATE_FEE: &str = "late_fee";

/// The start of the source of a credit that takes back a fee which was not due.
pub const FEE_REVERSAL: &str = "fee_reversal";

impl Entry {
    pub fn is_in(&self, category: &str) -> bool {
        let is_its_kind = self.kind != EntryKind::Charge && self.kind.as_str() == category;
        is_its_kind || self.category.as_deref() == Some(category)
    }

    /// The due date of the period that this rent or recurring charge is for.
    pub fn period(&self) -> Option<NaiveDate> {
        self.billed_item()?.rsplit(':').next()?.parse().ok()
    }

    pub fn is_deposit(&self) -> bool {
        self.category.as_deref() == Some(DEPOSIT)
    }

    /// Names the period's rent or recurring charge that this entry bills or corrects. The name is
    /// the source of the entry that was posted on the due date.
    pub fn billed_item(&self) -> Option<String> {
        match (self.kind, self.period_on) {
            (EntryKind::Rent | EntryKind::Credit, Some(due_on)) => Some(format!("rent:{due_on}")),
            _ if self.source.starts_with("recurring:") => {
                Some(self.source.split(':').take(3).collect::<Vec<_>>().join(":"))
            }
            _ => None,
        }
    }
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
    pub category: Option<String>,
    pub applies_to: Option<EntryId>,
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
            category: None,
            applies_to: None,
        }
    }
}

/// Posts an entry and moves the balance. It posts nothing, and returns `None`,
/// if the amount is zero or the source has its entry already.
pub fn post(lease: &mut LockedLease<'_>, new: NewEntry) -> QueryResult<Option<Entry>> {
    let entry = Entry {
        id: EntryId(Uuid::now_v7()),
        lease_id: lease.id,
        position: lease.entry_count + 1,
        source: new.source,
        kind: new.kind,
        amount: new.amount,
        description: new.description,
        effective_on: new.effective_on.unwrap_or_else(|| lease.today()),
        period_on: new.period_on,
        payment_id: new.payment_id,
        created_at: lease.now,
        category: new.category,
        account_id: lease.account_id,
        posted_on: lease.today(),
        applies_to: new.applies_to,
        unit: Some(lease.unit.clone()),
    };
    // Only the source may conflict. A clash of positions would mean that the lock had failed.
    let source = (entries::lease_id, entries::source);
    if entry.amount == 0 || !insert_if_absent!(&mut *lease.conn, entries::table, &entry, source)? {
        return Ok(None);
    }
    lease.entry_count = entry.position;
    lease.balance += entry.amount;
    if entry.is_deposit() {
        lease.deposit += entry.amount;
    }
    let data = serde_json::json!({
        "id": entry.id, "lease_id": entry.lease_id, "kind": entry.kind, "amount": entry.amount,
        "currency": lease.currency, "description": entry.description, "category": entry.category,
        "effective_on": entry.effective_on, "payment_id": entry.payment_id, "balance": lease.balance,
    });
    lease.add_event("entry.posted", &data);
    Ok(Some(entry))
}

/// A lease's entries, in the order of posting.
pub fn all_of(conn: &mut Connection, lease: LeaseId) -> QueryResult<Vec<Entry>> {
    let all = entries::table.filter(entries::lease_id.eq(lease)).order(entries::position);
    all.select(Entry::as_select()).load(conn)
}

/// Whether this is one of the lease's entries that money can pay.
pub fn is_debt(lease: &mut LockedLease<'_>, id: EntryId) -> QueryResult<bool> {
    let debts = entries::kind.eq_any([EntryKind::Rent, EntryKind::Charge, EntryKind::LateFee]);
    let it =
        entries::table.filter(entries::lease_id.eq(lease.id).and(entries::id.eq(id)).and(debts));
    diesel::select(diesel::dsl::exists(it)).get_result(lease.conn)
}

/// The entries of the bank's returns of one payment.
pub fn returns_of(lease: &mut LockedLease<'_>, payment: PaymentId) -> QueryResult<Vec<Entry>> {
    let its = entries::lease_id.eq(lease.id).and(entries::payment_id.eq(payment));
    let returns = entries::table.filter(its).filter(entries::kind.eq(EntryKind::Return));
    returns.select(Entry::as_select()).load(lease.conn)
}
