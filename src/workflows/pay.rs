//! Recording a payment, and what makes a payment a [`Transfer`].

use diesel::QueryResult;

use super::context::Context;
use super::error::{Error, Result};
use super::instalment::instalment;
use super::payment_outcome::{self, DECLINED};
use super::transfer::{Recorded, Transfer, end_send};
use super::{fees, notify, returns};
use crate::db::{Connection, EntryId, LeaseId, PaymentId};
use crate::gateway::{Debit, Gateway, Intent, Metadata, Order, Outcome};
use crate::models::autopay::{self, Autopay};
use crate::models::entry;
use crate::models::follow_up::FollowUp;
use crate::models::lease::{self, Lease, LockedLease};
use crate::models::payment::{self, EXCEEDS_PAYABLE, Origin, Payment};
use crate::rules::status::PaymentStatus;

/// Records a new payment as pending.
pub fn record(
    lease: &mut LockedLease<'_>,
    cx: &Context,
    payment: Payment,
    caught_up: bool,
) -> Result<Recorded<Payment>> {
    check_applies_to(lease, payment.applies_to)?;
    check_payable(lease, &payment)?;
    check_smallest("amount", lease, payment.amount)?;
    let recorded = Recorded::new(lease, cx, payment, caught_up)?;
    recorded.row().insert(lease)?;
    Ok(recorded)
}

/// Applies what a request's call brought, and returns the payment for the request to answer with.
pub fn finish(
    lease: &mut LockedLease<'_>,
    id: PaymentId,
    outcome: Option<Outcome<Intent>>,
) -> QueryResult<Payment> {
    let payment = end_send::<Payment>(lease, id, outcome)?;
    if payment.status == PaymentStatus::Failed {
        // The payer is about to see the decline on their screen.
        notify::withdraw_text(lease, &payment, DECLINED)?;
    }
    Ok(payment)
}

/// Records a cheque or cash. No gateway is involved, so it succeeds at once.
pub fn record_offline(lease: &mut LockedLease<'_>, payment: &Payment) -> Result<Payment> {
    if payment.paid_on > lease.today() {
        return Err(Error::invalid_field("received_on", "must not be in the future"));
    }
    let tenants = lease::tenant_ids(lease.conn, lease.id)?;
    if payment.tenant_id.is_some_and(|payer| !tenants.contains(&payer)) {
        return Err(Error::invalid_field("tenant_id", "must be one of the lease's tenants"));
    }
    check_applies_to(lease, payment.applies_to)?;
    check_payable(lease, payment)?;
    payment.insert(lease)?;
    let succeed = |lease: &mut LockedLease<'_>, payment: &mut Payment| {
        payment_outcome::report(lease, payment, PaymentStatus::Succeeded, None)
    };
    Ok(Payment::change(lease, payment.id, succeed)?.0)
}

/// Takes back a cheque that has bounced.
pub fn return_offline(
    lease: &mut LockedLease<'_>,
    cx: &Context,
    id: PaymentId,
) -> QueryResult<Payment> {
    let (payment, ()) = Payment::change(lease, id, returns::take_back_whole)?;
    // The manager sees the fee that it had kept away at once, unless some money may be missing
    // from the books. Then the worker posts it when that is settled.
    let is_whole = cx.freshness.caught_up(&cx.db).is_some_and(|swept| !swept.any_unplaced);
    if is_whole && Autopay::next_due(lease)?.is_none() {
        fees::judge(lease)?;
    }
    Ok(payment)
}

/// Keys cannot stop two different intents, such as two roommates'. This check does, because it
/// runs under the lease's lock.
fn check_payable(lease: &LockedLease<'_>, payment: &Payment) -> Result<()> {
    let payable = lease.payable();
    if payment.amount > payable && !payment.prepay {
        let detail = format!("Only {payable} is payable. To pay ahead, set prepay.");
        return Err(Error::Refused {
            code: EXCEEDS_PAYABLE,
            detail,
            limit: Some(("payable", payable)),
        });
    }
    Ok(())
}

pub fn check_applies_to(lease: &mut LockedLease<'_>, entry: Option<EntryId>) -> Result<()> {
    if entry.map_or(Ok(true), |id| entry::is_debt(lease, id))? {
        return Ok(());
    }
    Err(Error::invalid_field("applies_to", "must be the id of this lease's rent, charge or fee"))
}

pub fn check_smallest(field: &str, lease: &Lease, amount: i64) -> Result<()> {
    let smallest = lease.currency.smallest_debit();
    if amount < smallest {
        return Err(Error::invalid_field(field, format!("the smallest debit is {smallest}")));
    }
    Ok(())
}

impl Transfer for Payment {
    type Id = PaymentId;
    type Record = Intent;

    fn id(&self) -> PaymentId {
        self.id
    }

    fn follow_up(&mut self) -> FollowUp<'_> {
        self.follow_up()
    }

    fn lease_of(conn: &mut Connection, id: PaymentId) -> QueryResult<LeaseId> {
        payment::lease_of(conn, id)
    }

    fn change<T>(
        lease: &mut LockedLease<'_>,
        id: PaymentId,
        work: impl FnOnce(&mut LockedLease<'_>, &mut Self) -> QueryResult<T>,
    ) -> QueryResult<(Self, T)> {
        Self::change(lease, id, work)
    }

    fn intent_id(&self, _: &mut Connection) -> QueryResult<Option<String>> {
        Ok(self.gateway_intent.clone())
    }

    fn reason_not_to_send(&self, lease: &mut LockedLease<'_>) -> QueryResult<Option<&'static str>> {
        if let Some(due_on) = self.due_on {
            let autopay = Autopay::get(lease.conn, lease.id, self.user_id)?;
            let Some(autopay) = autopay.filter(|it| it.payment_method == self.payment_method)
            else {
                return Ok(Some(Intent::CANCELED));
            };
            let due = instalment(lease, &autopay, due_on, Some(self.id))?.amount;
            return Ok((due < self.amount).then_some(EXCEEDS_PAYABLE));
        }
        // The pending sum includes this payment.
        Ok((lease.pending > lease.balance && !self.prepay).then_some(EXCEEDS_PAYABLE))
    }

    fn order(&self, _: &mut Connection, metadata: Metadata) -> QueryResult<Order> {
        let debit = Debit {
            amount: self.amount,
            currency: self.currency.as_str(),
            payment_method: &self.payment_method,
            customer: self.gateway_customer.as_deref(),
            off_session: self.origin == Origin::Autopay,
            return_url: self.return_url.as_deref(),
        };
        let metadata = metadata
            .with(Metadata::LEASE_ID, Some(self.lease_id))
            .with(Metadata::PAYER_ID, Some(self.user_id))
            .with(Metadata::CLIENT_KEY, self.idempotency_key.as_ref())
            .with(Metadata::REQUEST_HASH, self.request_hash.as_ref().map(hex::encode))
            .with(Metadata::PREPAY, self.prepay.then_some(true))
            .with(Metadata::APPLIES_TO, self.applies_to)
            .with(Metadata::DUE_ON, self.due_on);
        Ok(Order::debit(self.id.0, self.created_at, &debit, metadata))
    }

    async fn send(gateway: &Gateway, order: &Order) -> Outcome<Intent> {
        gateway.debit(order).await
    }

    fn apply(&mut self, lease: &mut LockedLease<'_>, intent: &Intent) -> QueryResult<()> {
        payment_outcome::apply(lease, self, intent)
    }

    fn fail(&mut self, lease: &mut LockedLease<'_>, code: &str) -> QueryResult<()> {
        payment_outcome::report(lease, self, PaymentStatus::Failed, Some(code.into()))
    }

    /// Nobody declined it, so an autopay that is still on pays what is left of its period.
    fn give_up(&mut self, lease: &mut LockedLease<'_>, code: &str) -> QueryResult<()> {
        self.fail(lease, code)?;
        self.due_on.map_or(Ok(()), |due_on| autopay::revisit(lease, due_on))
    }
}
