//! The payment row.

use chrono::NaiveDate;
use diesel::prelude::*;

use super::due::{Batch, Due, load_due};
use super::lease::{Lease, LockedLease};
use crate::clock::Moment;
use crate::db::schema::payments;
use crate::db::{
    AccountId, Backend, Connection, EntryId, LeaseId, PaymentId, UserId, on_backend, text_enum,
    update,
};
use crate::gateway::{Intent, NOT_THE_PAYERS_FAULT};
use crate::rules::money::Currency;
use crate::rules::status::PaymentStatus;

/// The code of a payment that is more than was owed.
pub const EXCEEDS_PAYABLE: &str = "amount_exceeds_payable";

text_enum! {
    Origin {
        Tenant = "tenant",
        Autopay = "autopay",
        /// Money that came outside the gateway, such as a cheque, recorded by a manager.
        Offline = "offline",
    }
}

/// The fields with `skip_update` are fixed when the payment is made, and are never saved again.
#[derive(Clone, PartialEq, Queryable, Selectable, Insertable, AsChangeset)]
#[diesel(table_name = payments, check_for_backend(Backend))]
#[diesel(treat_none_as_default_value = false, treat_none_as_null = true)]
pub struct Payment {
    pub id: PaymentId,
    #[diesel(skip_update)]
    pub account_id: AccountId,
    #[diesel(skip_update)]
    pub lease_id: LeaseId,
    /// The tenant who paid, or the manager who recorded an offline payment.
    #[diesel(skip_update)]
    pub user_id: UserId,
    #[diesel(skip_update)]
    pub origin: Origin,
    #[diesel(skip_update)]
    pub amount: i64,
    #[diesel(skip_update)]
    pub currency: Currency,
    #[diesel(skip_update)]
    pub payment_method: String,
    #[diesel(skip_update)]
    pub gateway_customer: Option<String>,
    #[diesel(skip_update)]
    pub reference: Option<String>,
    #[diesel(skip_update)]
    pub idempotency_key: Option<String>,
    #[diesel(skip_update)]
    pub request_hash: Option<Vec<u8>>,
    pub paid_on: NaiveDate,
    #[diesel(skip_update)]
    pub created_at: Moment,
    pub status: PaymentStatus,
    pub gateway_intent: Option<String>,
    pub decline_code: Option<String>,
    /// The sum of the refunds that have not failed, and at most `amount`.
    pub refunded: i64,
    /// What the bank has taken back.
    pub returned: i64,
    pub needs_review: bool,
    /// Set while the status rests on a manager's word and not on the gateway's.
    pub resolved_by: Option<UserId>,
    pub check_at: Option<Moment>,
    pub checks: i32,
    /// It may be more than is payable, and is meant for rent.
    #[diesel(skip_update)]
    pub prepay: bool,
    /// On autopay, the due date that it pays.
    #[diesel(skip_update)]
    pub due_on: Option<NaiveDate>,
    /// When it was booked as succeeded or failed.
    pub settled_at: Option<Moment>,
    /// Why it was taken back, while any of it is.
    pub return_code: Option<String>,
    /// Where the payer comes back to after 3-D Secure. With none, nobody is there to answer it.
    #[diesel(skip_update)]
    pub return_url: Option<String>,
    pub open_sends: i32,
    /// The entry, or else the category, that it pays first.
    #[diesel(skip_update)]
    pub applies_to: Option<EntryId>,
    #[diesel(skip_update)]
    pub category: Option<String>,
    /// Who paid an offline payment, if the manager said.
    #[diesel(skip_update)]
    pub tenant_id: Option<UserId>,
}

impl Payment {
    /// A pending payment by a tenant who is present. It has not been sent.
    pub fn new(id: PaymentId, lease: &Lease, payer: UserId, amount: i64, now: Moment) -> Self {
        Self {
            id,
            account_id: lease.account_id,
            lease_id: lease.id,
            user_id: payer,
            origin: Origin::Tenant,
            amount,
            currency: lease.currency,
            payment_method: String::new(),
            gateway_customer: None,
            reference: None,
            idempotency_key: None,
            request_hash: None,
            paid_on: lease.date_at(now),
            created_at: now,
            status: PaymentStatus::Pending,
            gateway_intent: None,
            decline_code: None,
            refunded: 0,
            returned: 0,
            needs_review: false,
            resolved_by: None,
            check_at: None,
            checks: 0,
            prepay: false,
            due_on: None,
            settled_at: None,
            return_code: None,
            return_url: None,
            open_sends: 0,
            applies_to: None,
            category: None,
            tenant_id: None,
        }
    }

    pub fn payer(&self) -> Option<UserId> {
        if self.origin == Origin::Offline { self.tenant_id } else { Some(self.user_id) }
    }

    /// Whether it failed for any reason but that we gave up on sending it.
    pub fn was_declined(&self) -> bool {
        let ours = [NOT_THE_PAYERS_FAULT, EXCEEDS_PAYABLE, Intent::CANCELED];
        let is_ours = self.decline_code.as_deref().is_some_and(|code| ours.contains(&code));
        self.status == PaymentStatus::Failed && !(is_ours && self.open_sends == 0)
    }

    pub fn get(conn: &mut Connection, id: PaymentId) -> QueryResult<Option<Self>> {
        let row = payments::table.find(id);
        on_backend!(conn, |conn| row.select(Self::as_select()).first(conn)).optional()
    }

    /// Inserts a pending payment. Its amount stops being payable at once, so that a roommate
    /// who comes next cannot pay the same debt.
    pub fn insert(&self, lease: &mut LockedLease<'_>) -> QueryResult<()> {
        let insert = diesel::insert_into(payments::table).values(self);
        on_backend!(lease.conn, |conn| insert.execute(conn))?;
        lease.pending += self.amount;
        lease.add_event("payment.created", &self.event_data());
        Ok(())
    }

    /// Runs `work` on one of the lease's payments as it is now, saves what changed, and returns
    /// the payment. This is the only place that saves one, and `work` must not come here again.
    pub fn change<T, E: From<diesel::result::Error>>(
        lease: &mut LockedLease<'_>,
        id: PaymentId,
        work: impl FnOnce(&mut LockedLease<'_>, &mut Self) -> Result<T, E>,
    ) -> Result<(Self, T), E> {
        let found = Self::get(lease.conn, id)?.filter(|payment| payment.lease_id == lease.id);
        let before = found.ok_or(diesel::NotFound)?;
        let mut payment = before.clone();
        let result = work(lease, &mut payment)?;
        if payment != before {
            update(payments::table, payments::id.eq(id), &payment).execute(lease.conn)?;
        }
        if payment.status != before.status {
            let (from, to) = (before.status.as_str(), payment.status.as_str());
            tracing::info!(payment = %id, from, to, "a payment changed its status");
            lease.add_event(&format!("payment.{to}"), &payment.event_data());
        } else if payment != before && payment.event_data() != before.event_data() {
            lease.add_event("payment.updated", &payment.event_data());
        }
        Ok((payment, result))
    }

    fn event_data(&self) -> serde_json::Value {
        serde_json::json!({
            "id": self.id, "lease_id": self.lease_id, "user_id": self.user_id, "origin": self.origin,
            "status": self.status, "amount": self.amount, "currency": self.currency,
            "refunded": self.refunded, "returned": self.returned, "paid_on": self.paid_on,
            "decline_code": self.decline_code, "needs_review": self.needs_review,
        })
    }

    /// What can still be refunded through the gateway.
    pub fn refundable(&self) -> i64 {
        let at_gateway = self.status == PaymentStatus::Succeeded && self.gateway_intent.is_some();
        if at_gateway { self.amount - self.refunded } else { 0 }
    }
}

/// What the sweep needs to know of a payment to skip news that it already has.
#[derive(Queryable, Selectable)]
#[diesel(table_name = payments, check_for_backend(Backend))]
pub struct PaymentState {
    pub id: PaymentId,
    pub status: PaymentStatus,
    pub gateway_intent: Option<String>,
    pub resolved_by: Option<UserId>,
}

pub fn states(conn: &mut Connection, ids: &[PaymentId]) -> QueryResult<Vec<PaymentState>> {
    payments::table.filter(payments::id.eq_any(ids)).select(PaymentState::as_select()).load(conn)
}

pub fn all_of(conn: &mut Connection, lease: LeaseId) -> QueryResult<Vec<Payment>> {
    payments::table.filter(payments::lease_id.eq(lease)).select(Payment::as_select()).load(conn)
}

pub fn lease_of(conn: &mut Connection, id: PaymentId) -> QueryResult<LeaseId> {
    payments::table.find(id).select(payments::lease_id).first(conn)
}

pub fn due(conn: &mut Connection, batch: Batch<PaymentId>) -> QueryResult<Vec<Due<PaymentId>>> {
    load_due!(conn, batch, payments::table, payments::check_at, payments::id)
}

/// When the oldest payment was made that has this status and is not left to a manager.
pub fn oldest(conn: &mut Connection, status: PaymentStatus) -> QueryResult<Option<Moment>> {
    let followed = payments::check_at.is_not_null().and(payments::status.eq(status));
    let oldest = payments::table.filter(followed).order(payments::created_at);
    oldest.select(payments::created_at).first(conn).optional()
}
