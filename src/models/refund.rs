//! The refund row.

use diesel::prelude::*;

use super::due::{Batch, Due, load_due};
use super::lease::LockedLease;
use super::payment::Payment;
use crate::clock::Moment;
use crate::db::schema::refunds;
use crate::db::{AccountId, Backend, Connection, LeaseId, PaymentId, RefundId, UserId};
use crate::rules::status::RefundStatus;

#[derive(Clone, PartialEq, Queryable, Selectable, Insertable, AsChangeset)]
#[diesel(table_name = refunds, check_for_backend(Backend), treat_none_as_null = true)]
pub struct Refund {
    pub id: RefundId,
    pub payment_id: PaymentId,
    pub lease_id: LeaseId,
    pub amount: i64,
    pub request_hash: Option<Vec<u8>>,
    pub created_at: Moment,
    pub status: RefundStatus,
    pub gateway_refund: Option<String>,
    pub failure_code: Option<String>,
    pub needs_review: bool,
    /// Set while the status rests on a manager's word and not on the gateway's.
    pub resolved_by: Option<UserId>,
    pub check_at: Option<Moment>,
    pub checks: i32,
    /// Both are set on an offline refund, which never goes to the gateway.
    pub method: Option<String>,
    pub reference: Option<String>,
    pub account_id: AccountId,
    pub open_sends: i32,
}

impl Refund {
    /// A pending refund. It has not been sent.
    pub fn new(id: RefundId, payment: &Payment, amount: i64, now: Moment) -> Self {
        Self {
            id,
            payment_id: payment.id,
            lease_id: payment.lease_id,
            amount,
            request_hash: None,
            created_at: now,
            status: RefundStatus::Pending,
            gateway_refund: None,
            failure_code: None,
            needs_review: false,
            resolved_by: None,
            check_at: None,
            checks: 0,
            method: None,
            reference: None,
            account_id: payment.account_id,
            open_sends: 0,
        }
    }

    pub fn get(conn: &mut Connection, id: RefundId) -> QueryResult<Option<Self>> {
        refunds::table.find(id).select(Self::as_select()).first(conn).optional()
    }

    pub fn get_all(conn: &mut Connection, ids: &[RefundId]) -> QueryResult<Vec<Self>> {
        refunds::table.filter(refunds::id.eq_any(ids)).select(Self::as_select()).load(conn)
    }

    /// Inserts a pending refund. It counts before it is sent, so that two refunds at once cannot
    /// exceed the payment.
    pub fn insert(&self, lease: &mut LockedLease<'_>) -> QueryResult<()> {
        diesel::insert_into(refunds::table).values(self).execute(lease.conn)?;
        lease.add_event("refund.created", &self.event_data());
        recount(lease, self.payment_id)
    }

    fn event_data(&self) -> serde_json::Value {
        serde_json::json!({
            "id": self.id, "payment_id": self.payment_id, "lease_id": self.lease_id,
            "status": self.status, "amount": self.amount, "failure_code": self.failure_code,
            "needs_review": self.needs_review,
        })
    }

    /// Runs `work` on one of the lease's refunds as it is now, saves what changed, and returns
    /// the refund. This is the only place that saves one.
    pub fn change<T, E: From<diesel::result::Error>>(
        lease: &mut LockedLease<'_>,
        id: RefundId,
        work: impl FnOnce(&mut LockedLease<'_>, &mut Self) -> Result<T, E>,
    ) -> Result<(Self, T), E> {
        let row = refunds::table.find(id).filter(refunds::lease_id.eq(lease.id));
        let before = row.select(Self::as_select()).first(lease.conn)?;
        let mut refund = before.clone();
        let result = work(lease, &mut refund)?;
        if refund != before {
            diesel::update(refunds::table.find(id)).set(&refund).execute(lease.conn)?;
        }
        if refund.status != before.status {
            let (from, to) = (before.status.as_str(), refund.status.as_str());
            tracing::info!(refund = %id, from, to, "a refund changed its status");
            lease.add_event(&format!("refund.{to}"), &refund.event_data());
            recount(lease, refund.payment_id)?;
        } else if refund.needs_review != before.needs_review {
            lease.add_event("refund.updated", &refund.event_data());
        }
        Ok((refund, result))
    }
}

/// The sum of a payment's refunds that have not failed.
pub fn sum_of(conn: &mut Connection, payment: PaymentId) -> QueryResult<i64> {
    let standing = refunds::payment_id.eq(payment).and(refunds::status.ne(RefundStatus::Failed));
    Ok(refunds::table.filter(standing).select(refunds::amount).load::<i64>(conn)?.iter().sum())
}

/// The sum can be over the payment for a while: a refund made at the gateway can take the place
/// of one of ours that the gateway has yet to refuse.
fn recount(lease: &mut LockedLease<'_>, id: PaymentId) -> QueryResult<()> {
    let count = |lease: &mut LockedLease<'_>, payment: &mut Payment| {
        payment.refunded = sum_of(lease.conn, id)?.min(payment.amount);
        QueryResult::Ok(())
    };
    Payment::change(lease, id, count).map(drop)
}

pub fn lease_of(conn: &mut Connection, id: RefundId) -> QueryResult<LeaseId> {
    refunds::table.find(id).select(refunds::lease_id).first(conn)
}

pub fn due(conn: &mut Connection, batch: Batch<RefundId>) -> QueryResult<Vec<Due<RefundId>>> {
    load_due!(conn, batch, refunds::table, refunds::check_at, refunds::id)
}
