//! A sample payment and refund that need a manager's review. No request can make one at once,
//! because it takes 23 hours of silence from the gateway. The gateway has neither of them.

use uuid::Uuid;

use super::examples::Values;
use crate::db::{LeaseId, PaymentId, RefundId, UserId};
use crate::models::lease::{LockedLease, with_lock};
use crate::models::payment::Payment;
use crate::models::refund::Refund;
use crate::workflows::context::Context;

pub const PAYMENT: &str = "flagged_payment";
pub const REFUND: &str = "flagged_refund";

/// Makes [`PAYMENT`] or [`REFUND`], and returns its `Location`.
pub async fn make(cx: &Context, name: &'static str, values: &Values) -> Option<String> {
    let id_of = |sample| values.get(sample)?.parse().ok();
    let (lease_id, tenant) = (LeaseId(id_of("lease")?), UserId(id_of("tenant")?));
    let (paid, id, now) = (PaymentId(id_of("payment")?), Uuid::new_v4(), cx.clock.now());
    let insert = move |lease: &mut LockedLease<'_>| {
        if name == PAYMENT {
            let mut payment = Payment::new(PaymentId(id), lease, tenant, 1000, now);
            payment.payment_method = "pm_card_visa".into();
            payment.follow_up().ask_for_review();
            return payment.insert(lease).map(|()| format!("/api/payments/{id}"));
        }
        let paid = Payment::get(lease.conn, paid)?.ok_or(diesel::NotFound)?;
        let mut refund = Refund::new(RefundId(id), &paid, 100, now);
        refund.follow_up().ask_for_review();
        refund.insert(lease).map(|()| format!("/api/refunds/{id}"))
    };
    cx.db.write(move |conn| with_lock(conn, lease_id, now, insert)).await.ok()
}
