//! The refund row.

use diesel::prelude::*;
use serde::Serialize;
use utoipa::ToSchema;

use crate::clock::Moment;
use crate::db::schema::{payments, refunds};
use crate::db::{Connection, LeaseId, PaymentId, RefundId, UserId, text_enum};
use crate::gateway::{Order, Turn};
use crate::http::Problem;
use crate::leases::Lease;
use crate::payments::Payment;

text_enum! {
    RefundStatus {
        /// The outcome is unknown, or the gateway is still working on it.
        Pending = "pending",
        /// It can still fail, for some days.
        Succeeded = "succeeded",
        Failed = "failed",
    }
}

#[derive(Clone, PartialEq, Queryable, Insertable, AsChangeset, Serialize, ToSchema)]
#[diesel(table_name = refunds, treat_none_as_null = true)]
pub struct Refund {
    pub id: RefundId,
    pub payment_id: PaymentId,
    pub lease_id: LeaseId,
    pub amount: i64,
    #[serde(skip)]
    pub request_hash: Option<Vec<u8>>,
    pub created_at: Moment,
    pub status: RefundStatus,
    #[serde(skip)]
    pub gateway_refund: Option<String>,
    pub failure_code: Option<String>,
    /// The gateway cannot say what happened, and a manager must resolve it.
    pub needs_review: bool,
    #[serde(skip)]
    pub resolved_by: Option<UserId>,
    #[serde(skip)]
    pub check_at: Option<Moment>,
    #[serde(skip)]
    pub checks: i32,
}

/// A refund with the rows that are locked above it.
pub struct Locked<'a> {
    pub lease: &'a mut Lease,
    pub payment: &'a mut Payment,
    pub refund: &'a mut Refund,
}

impl Refund {
    pub fn get(conn: &mut Connection, id: RefundId) -> QueryResult<Option<Self>> {
        refunds::table.find(id).first(conn).optional()
    }

    /// Locks the lease, runs `work` on this refund as it is now, and saves what changed.
    pub fn change<T>(
        &mut self,
        conn: &mut Connection,
        work: impl FnOnce(&mut Connection, Locked<'_>) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        let mut payment: Payment = payments::table.find(self.payment_id).first(conn)?;
        payment.change(conn, |conn, lease, payment| {
            let before: Self = refunds::table.find(self.id).first(conn)?;
            self.clone_from(&before);
            let result = work(conn, Locked { lease, payment, refund: self })?;
            if *self != before {
                diesel::update(refunds::table.find(self.id)).set(&*self).execute(conn)?;
            }
            Ok(result)
        })
    }

    /// The gateway's id of the debit. A refund is made only for a payment that has one.
    pub(super) fn intent(&self, conn: &mut Connection) -> QueryResult<String> {
        let payment = payments::table.find(self.payment_id);
        payment.select(payments::gateway_intent.assume_not_null()).first(conn)
    }

    pub(super) fn order(&self, turn: Turn) -> Order {
        Order { id: self.id.0, amount: self.amount, created_at: self.created_at, turn }
    }
}
