//! The worker's side: finishing payments whose client never came back, and polling slow ones.

use diesel::prelude::*;

use super::{Payment, PaymentStatus, outcome, pay};
use crate::clock::{HOUR, Moment};
use crate::context::Context;
use crate::db::schema::payments;
use crate::db::{Connection, PaymentId};
use crate::gateway::{Intent, Known, Turn};
use crate::http::Problem;

pub fn due(conn: &mut Connection, now: Moment, limit: i64) -> QueryResult<Vec<PaymentId>> {
    let due = payments::table.filter(payments::check_at.le(now)).order(payments::check_at);
    due.select(payments::id).limit(limit).load(conn)
}

pub async fn check(cx: &Context, id: PaymentId) -> Result<(), Problem> {
    let context = cx.clone();
    let Some(payment) = cx.db.write(move |conn| take(conn, &context, id)).await? else {
        return Ok(());
    };
    let known = match (&payment.gateway_intent, payment.status) {
        (Some(intent), _) => cx.gateway.poll_debit(intent).await,
        (None, PaymentStatus::Pending) => pay::debit(cx, &payment, Turn::Again).await,
        // A manager has resolved it, so it must not be sent again.
        (None, _) => {
            let customer = payment.gateway_customer.as_deref();
            cx.gateway.find_debit(&payment.order(Turn::Again), customer).await
        }
    };
    settle(cx, payment, known).await
}

/// Applies what is known, for a caller that has no answer to store.
pub async fn settle(
    cx: &Context,
    mut payment: Payment,
    known: Known<Intent>,
) -> Result<(), Problem> {
    let now = cx.clock.now();
    let work = move |conn: &mut Connection| {
        payment.change(conn, |conn, lease, payment| {
            Ok(outcome::apply(conn, lease, payment, &known, now)?)
        })
    };
    cx.db.write(work).await
}

/// Puts the next check off before doing this one. So other workers leave the payment alone, and
/// a payment that fails every time cannot hold up the rest.
fn take(conn: &mut Connection, cx: &Context, id: PaymentId) -> Result<Option<Payment>, Problem> {
    let (mut payment, now) = (payments::table.find(id).first::<Payment>(conn)?, cx.clock.now());
    let taken = payment.change(conn, |_, _, payment| {
        let due = payment.check_at.is_some_and(|at| at <= now);
        if due {
            payment.check_at = Some(now.back_off(payment.checks, cx.claim_timeout, HOUR));
            payment.checks += 1;
        }
        Ok(due)
    })?;
    Ok(taken.then_some(payment))
}

/// When the oldest payment with an unknown outcome was made.
pub fn oldest_pending(conn: &mut Connection) -> QueryResult<Option<Moment>> {
    let pending = payments::check_at.is_not_null().and(payments::status.eq(PaymentStatus::Pending));
    let oldest = payments::table.filter(pending).order(payments::created_at);
    oldest.select(payments::created_at).first(conn).optional()
}
