//! Recording a refund, and what makes a refund a [`Transfer`].

use diesel::QueryResult;
use diesel::result::Error::NotFound;

use super::context::Context;
use super::error::{Error, Result};
use super::refund_outcome;
use super::transfer::{Recorded, Transfer};
use crate::db::{Connection, LeaseId, PaymentId, RefundId};
use crate::gateway::{self, Gateway, Metadata, Order, Outcome};
use crate::models::follow_up::FollowUp;
use crate::models::lease::LockedLease;
use crate::models::payment::Payment;
use crate::models::refund::{self, Refund};
use crate::rules::status::{PaymentStatus, RefundStatus};

pub const EXCEEDS_REFUNDABLE: &str = "amount_exceeds_refundable";

pub struct RefundRequest {
    pub id: RefundId,
    pub payment_id: PaymentId,
    /// With none, all that is not refunded yet.
    pub amount: Option<i64>,
    pub request_hash: Option<Vec<u8>>,
}

/// Records a new refund as pending.
pub fn record(
    lease: &mut LockedLease<'_>,
    cx: &Context,
    request: RefundRequest,
    caught_up: bool,
) -> Result<Recorded<Refund>> {
    let payment = Payment::get(lease.conn, request.payment_id)?.ok_or(NotFound)?;
    let refundable = payment.refundable();
    let amount = request.amount.unwrap_or(refundable);
    if refundable == 0 || amount > refundable {
        let (status, origin) = (payment.status.as_str(), payment.origin.as_str());
        let detail =
            format!("The gateway can refund {refundable} of this {status} {origin} payment.");
        let limit = Some(("refundable", refundable));
        return Err(Error::Refused { code: EXCEEDS_REFUNDABLE, detail, limit });
    }
    let refund = Refund::new(request.id, &payment, amount, lease.now);
    let refund = Refund { request_hash: request.request_hash, ..refund };
    let recorded = Recorded::new(lease, cx, refund, caught_up)?;
    recorded.row().insert(lease)?;
    Ok(recorded)
}

/// Records money that was paid back outside the gateway, so it succeeds at once.
pub fn record_offline(
    lease: &mut LockedLease<'_>,
    request: RefundRequest,
    (method, reference): (String, String),
) -> Result<Refund> {
    let payment = Payment::get(lease.conn, request.payment_id)?.ok_or(NotFound)?;
    let is_paid = payment.status == PaymentStatus::Succeeded;
    let refundable = if is_paid { payment.amount - payment.refunded } else { 0 };
    let amount = request.amount.unwrap_or(refundable);
    if refundable == 0 || amount > refundable {
        let status = payment.status.as_str();
        let detail = format!("Only {refundable} of this {status} payment can be refunded.");
        let limit = Some(("refundable", refundable));
        return Err(Error::Refused { code: EXCEEDS_REFUNDABLE, detail, limit });
    }
    let refund = Refund {
        request_hash: request.request_hash,
        method: Some(method),
        reference: Some(reference),
        ..Refund::new(request.id, &payment, amount, lease.now)
    };
    refund.insert(lease)?;
    let succeed = |lease: &mut LockedLease<'_>, refund: &mut Refund| {
        refund_outcome::report(lease, refund, RefundStatus::Succeeded, None)
    };
    Ok(Refund::change(lease, refund.id, succeed)?.0)
}

impl Transfer for Refund {
    type Id = RefundId;
    type Record = gateway::Refund;

    fn id(&self) -> RefundId {
        self.id
    }

    fn follow_up(&mut self) -> FollowUp<'_> {
        self.follow_up()
    }

    fn lease_of(conn: &mut Connection, id: RefundId) -> QueryResult<LeaseId> {
        refund::lease_of(conn, id)
    }

    fn change<T>(
        lease: &mut LockedLease<'_>,
        id: RefundId,
        work: impl FnOnce(&mut LockedLease<'_>, &mut Self) -> QueryResult<T>,
    ) -> QueryResult<(Self, T)> {
        Self::change(lease, id, work)
    }

    fn intent_id(&self, conn: &mut Connection) -> QueryResult<Option<String>> {
        Ok(Payment::get(conn, self.payment_id)?.and_then(|payment| payment.gateway_intent))
    }

    fn reason_not_to_send(&self, lease: &mut LockedLease<'_>) -> QueryResult<Option<&'static str>> {
        let payment = Payment::get(lease.conn, self.payment_id)?.ok_or(NotFound)?;
        let fits = payment.status == PaymentStatus::Succeeded
            && refund::sum_of(lease.conn, payment.id)? <= payment.amount;
        Ok((!fits).then_some(EXCEEDS_REFUNDABLE))
    }

    fn order(&self, conn: &mut Connection, metadata: Metadata) -> QueryResult<Order> {
        // A refund is recorded only for a payment that the gateway has.
        let intent_id = self.intent_id(conn)?.ok_or(NotFound)?;
        let request_hash = self.request_hash.as_ref().map(hex::encode);
        let metadata = metadata.with(Metadata::REQUEST_HASH, request_hash);
        Ok(Order::refund(self.id.0, self.created_at, (intent_id, self.amount), metadata))
    }

    async fn send(gateway: &Gateway, order: &Order) -> Outcome<gateway::Refund> {
        gateway.refund(order).await
    }

    fn apply(&mut self, lease: &mut LockedLease<'_>, theirs: &gateway::Refund) -> QueryResult<()> {
        refund_outcome::apply(lease, self, theirs)
    }

    fn fail(&mut self, lease: &mut LockedLease<'_>, code: &str) -> QueryResult<()> {
        refund_outcome::report(lease, self, RefundStatus::Failed, Some(code.into()))
    }
}
