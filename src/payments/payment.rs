//! The payment row, and how the API shows it.

use chrono::NaiveDate;
use diesel::prelude::*;
use serde::Serialize;
use utoipa::ToSchema;

use super::PaymentStatus;
use crate::accounts::User;
use crate::clock::Moment;
use crate::db::schema::payments;
use crate::db::{AccountId, Connection, LeaseId, PaymentId, UserId, text_enum, update};
use crate::gateway::{Debit, Order, Turn};
use crate::http::Problem;
use crate::leases::{Lease, can_access, locked};
use crate::money::Currency;

text_enum! {
    Origin {
        Tenant = "tenant",
        Autopay = "autopay",
        /// A cheque or cash, recorded by a manager.
        Offline = "offline",
    }
}

#[derive(Clone, PartialEq, Queryable, Insertable)]
#[diesel(table_name = payments, treat_none_as_default_value = false)]
pub struct Payment {
    pub id: PaymentId,
    pub account_id: AccountId,
    pub lease_id: LeaseId,
    /// The tenant who paid, or the manager who recorded an offline payment.
    pub user_id: UserId,
    pub origin: Origin,
    pub amount: i64,
    pub currency: Currency,
    pub payment_method: String,
    pub gateway_customer: Option<String>,
    pub reference: Option<String>,
    pub idempotency_key: Option<String>,
    pub request_hash: Option<Vec<u8>>,
    pub paid_on: NaiveDate,
    pub created_at: Moment,
    // Only the fields from here on ever change.
    pub status: PaymentStatus,
    pub gateway_intent: Option<String>,
    pub decline_code: Option<String>,
    pub refunded: i64,
    pub returned: i64,
    pub needs_review: bool,
    pub resolved_by: Option<UserId>,
    pub check_at: Option<Moment>,
    pub checks: i32,
}

impl Payment {
    /// A pending payment by a tenant who is present.
    pub fn new(
        id: PaymentId,
        lease: &Lease,
        payer: &User,
        amount: i64,
        method: String,
        now: Moment,
    ) -> Self {
        Self {
            id,
            account_id: lease.account_id,
            lease_id: lease.id,
            user_id: payer.id,
            origin: Origin::Tenant,
            amount,
            currency: lease.currency,
            payment_method: method,
            gateway_customer: payer.gateway_customer.clone(),
            reference: None,
            idempotency_key: None,
            request_hash: None,
            paid_on: lease.today(now),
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
        }
    }

    pub fn get(conn: &mut Connection, id: PaymentId) -> QueryResult<Option<Self>> {
        payments::table.find(id).first(conn).optional()
    }

    /// A payment that the user may see. Any other is a 404.
    pub fn find(conn: &mut Connection, user: &User, id: PaymentId) -> Result<Self, Problem> {
        match Self::get(conn, id)? {
            Some(payment) if can_access(conn, user, payment.lease_id)? => Ok(payment),
            _ => Err(Problem::not_found("payment")),
        }
    }

    /// Inserts a pending payment. Its amount stops being payable at once, so that a roommate
    /// who comes next cannot pay the same debt.
    pub fn open(&self, conn: &mut Connection, lease: &mut Lease) -> QueryResult<()> {
        diesel::insert_into(payments::table).values(self).execute(conn)?;
        lease.pending += self.amount;
        Ok(())
    }

    /// Locks the lease, runs `work` on this payment as it is now, and saves what changed.
    pub fn change<T>(
        &mut self,
        conn: &mut Connection,
        work: impl FnOnce(&mut Connection, &mut Lease, &mut Self) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        locked(conn, self.lease_id, |conn, lease| {
            let before: Self = payments::table.find(self.id).first(conn)?;
            self.clone_from(&before);
            let result = work(conn, lease, self)?;
            if *self != before {
                self.save(conn)?;
            }
            Ok(result)
        })
    }

    pub(super) fn save(&self, conn: &mut Connection) -> QueryResult<()> {
        let changes = (
            payments::status.eq(self.status),
            payments::gateway_intent.eq(&self.gateway_intent),
            payments::decline_code.eq(&self.decline_code),
            payments::refunded.eq(self.refunded),
            payments::returned.eq(self.returned),
            payments::needs_review.eq(self.needs_review),
            payments::resolved_by.eq(self.resolved_by),
            payments::check_at.eq(self.check_at),
            payments::checks.eq(self.checks),
        );
        update(payments::table, payments::id.eq(self.id), changes).execute(conn).map(drop)
    }

    /// What can still be refunded through the gateway.
    pub fn refundable(&self) -> i64 {
        let at_gateway = self.status == PaymentStatus::Succeeded && self.gateway_intent.is_some();
        if at_gateway { self.amount - self.refunded } else { 0 }
    }

    pub(super) fn order(&self, turn: Turn) -> Order {
        Order { id: self.id.0, amount: self.amount, created_at: self.created_at, turn }
    }

    pub(super) fn debit(&self) -> Debit<'_> {
        Debit {
            currency: self.currency.as_str(),
            payment_method: &self.payment_method,
            customer: self.gateway_customer.as_deref(),
            off_session: self.origin == Origin::Autopay,
            lease_id: self.lease_id.0,
            client_key: self.idempotency_key.as_deref(),
        }
    }

    pub fn location(&self) -> String {
        format!("/api/payments/{}", self.id)
    }
}

/// A payment. Its payment method is not shown, because roommates see each other's payments.
#[derive(Serialize, ToSchema)]
#[schema(as = Payment)]
pub struct PaymentView {
    id: PaymentId,
    status: PaymentStatus,
    amount: i64,
    currency: Currency,
    lease_id: LeaseId,
    /// The tenant who paid, or the manager who recorded an offline payment.
    user_id: UserId,
    origin: Origin,
    /// On an offline payment: `cheque` or `cash`.
    #[serde(skip_serializing_if = "Option::is_none")]
    method: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reference: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    decline_code: Option<String>,
    idempotency_key: Option<String>,
    /// The sum of the refunds that have not failed.
    refunded: i64,
    /// The gateway cannot say what happened, and a manager must resolve it.
    needs_review: bool,
    /// The day, in the lease's time zone, on which it was started or received.
    paid_on: NaiveDate,
    created_at: Moment,
}

impl From<Payment> for PaymentView {
    fn from(payment: Payment) -> Self {
        Self {
            id: payment.id,
            status: payment.status,
            amount: payment.amount,
            currency: payment.currency,
            lease_id: payment.lease_id,
            user_id: payment.user_id,
            origin: payment.origin,
            method: (payment.origin == Origin::Offline).then_some(payment.payment_method),
            reference: payment.reference,
            decline_code: payment.decline_code,
            idempotency_key: payment.idempotency_key,
            refunded: payment.refunded,
            needs_review: payment.needs_review,
            paid_on: payment.paid_on,
            created_at: payment.created_at,
        }
    }
}
