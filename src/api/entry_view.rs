//! A ledger entry as the API shows it.

use chrono::NaiveDate;
use serde::Serialize;
use utoipa::ToSchema;

use crate::clock::Moment;
use crate::db::{EntryId, LeaseId, PaymentId};
use crate::models::entry::{Entry, EntryKind};

#[derive(Serialize, ToSchema)]
#[schema(as = Entry)]
pub struct EntryView {
    pub id: EntryId,
    pub lease_id: LeaseId,
    pub kind: EntryKind,
    /// A positive amount raises the balance.
    pub amount: i64,
    pub description: String,
    /// For rent, its due date. For a payment, the day that it was started or received.
    pub effective_on: NaiveDate,
    /// The due date of the period, on rent, its move-out credit and its late fee.
    pub period_on: Option<NaiveDate>,
    pub payment_id: Option<PaymentId>,
    pub category: Option<String>,
    /// The day, in the lease's time zone, on which it was added to the ledger.
    pub posted_on: NaiveDate,
    /// On a credit, the entry that it pays first.
    applies_to: Option<EntryId>,
    created_at: Moment,
}

impl From<Entry> for EntryView {
    fn from(entry: Entry) -> Self {
        Self {
            id: entry.id,
            lease_id: entry.lease_id,
            kind: entry.kind,
            amount: entry.amount,
            description: entry.description,
            effective_on: entry.effective_on,
            period_on: entry.period_on,
            payment_id: entry.payment_id,
            category: entry.category,
            posted_on: entry.posted_on,
            applies_to: entry.applies_to,
            created_at: entry.created_at,
        }
    }
}
