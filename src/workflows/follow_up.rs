//! Seeing a transfer through, by the request that made it, by a retry, or by the worker.
//!
//! The gateway forgets a key after a day, and neither our clock nor our rows can prove that it has
//! not. So only a send's own quick retries resend blindly. Any later send comes after a
//! recent sweep, which would have found the money if it had moved.

use diesel::QueryResult;

use super::context::Context;
use super::error::Result;
use super::freshness::Swept;
use super::reconcile;
use super::transfer::{Recorded, Transfer, begin_send, send_for_job};
use crate::db::Connection;
use crate::gateway::{NOT_THE_PAYERS_FAULT, Order, Outcome};
use crate::models::lease::{LockedLease, with_lock};
use crate::models::{pause, unplaced};

/// A request's call to the gateway, made with no connection held. It makes none if the transfer
/// has its outcome already, or may not be sent now.
pub async fn send<T: Transfer>(
    cx: &Context,
    recorded: Recorded<T>,
) -> Result<Option<Outcome<T::Record>>> {
    let order = match recorded {
        Recorded::ToSend(_, order) => Some(order),
        Recorded::Deferred(_) => None,
        Recorded::Resumed(mut row) => {
            let is_unanswered = row.follow_up().is_unanswered;
            let swept = if is_unanswered { reconcile::sweep_briefly(cx).await } else { None };
            let Some(swept) = swept else { return Ok(None) };
            let resend = move |lease: &mut LockedLease<'_>, cx: &Context, row: &mut T| {
                begin_resend(lease, cx, row, Some(swept))
            };
            change(cx, row.id(), resend).await?
        }
    };
    let Some(order) = order else { return Ok(None) };
    let outcome = T::send(&cx.gateway, &order).await;
    if matches!(outcome, Outcome::MayHave { resend: false }) {
        // Only a sweep can tell now, and it often can at once.
        reconcile::sweep_briefly(cx).await;
    }
    Ok(Some(outcome))
}

/// The worker's part, for a transfer that was due before `swept` began.
pub async fn check<T: Transfer>(cx: &Context, id: T::Id, swept: Option<Swept>) -> Result<()> {
    let decide = move |lease: &mut LockedLease<'_>, cx: &Context, row: &mut T| {
        // Whoever came first has put the next check off.
        let is_due = row.follow_up().check_at.is_some_and(|at| at <= lease.now);
        if !is_due || pause::current(lease.conn)?.is_some() {
            return Ok((None, None));
        }
        let (order, it) = (begin_resend(lease, cx, row, swept)?, row.follow_up());
        let is_overdue = it.is_open && !it.is_unanswered && (!it.is_with_bank || *it.needs_review);
        let must_cancel = !it.is_with_bank;
        let overdue = if is_overdue { row.intent_id(lease.conn)? } else { None };
        Ok((order, overdue.map(|intent_id| (intent_id, must_cancel))))
    };
    match change(cx, id, decide).await? {
        (Some(order), _) => send_for_job::<T>(cx, id, &order).await,
        (_, Some((intent_id, must_cancel))) => {
            // Its payer has not come back, and left alone it could still succeed.
            if must_cancel {
                cx.paced_gateway.cancel(&intent_id, None).await?;
            }
            reconcile::refresh(cx, &intent_id, None).await
        }
        (None, None) => Ok(()),
    }
}

/// Puts the next check off, and returns the order if it is to be sent now.
fn begin_resend(
    lease: &mut LockedLease<'_>,
    cx: &Context,
    row: &mut impl Transfer,
    swept: Option<Swept>,
) -> QueryResult<Option<Order>> {
    let is_found = unplaced::has_moved(lease.conn, row.id())?;
    let mut it = row.follow_up();
    *it.open_sends = (*it.open_sends).max(is_found.into());
    it.put_off(lease.now, cx.claim_timeout);
    let is_swept = swept.is_some_and(|swept| swept.allows_sending(&cx.db));
    if !it.is_unanswered || *it.needs_review || is_found || !is_swept {
        return Ok(None);
    }
    if it.has_never_started() {
        let too_old = (lease.now >= it.deadline()).then_some(NOT_THE_PAYERS_FAULT);
        if let Some(code) = row.reason_not_to_send(lease)?.or(too_old) {
            return row.give_up(lease, code).map(|()| None);
        }
    }
    begin_send(lease.conn, cx, row).map(Some)
}

/// Changes a transfer's row in a transaction of its own, under its lease's lock.
pub(super) async fn change<T: Transfer, R: Send + 'static>(
    cx: &Context,
    id: T::Id,
    work: impl FnOnce(&mut LockedLease<'_>, &Context, &mut T) -> QueryResult<R> + Send + 'static,
) -> Result<R> {
    let context = cx.clone();
    let locked = move |conn: &mut Connection| {
        let lease_id = T::lease_of(conn, id)?;
        with_lock(conn, lease_id, context.clock.now(), |lease| {
            T::change(lease, id, |lease, row| work(lease, &context, row))
        })
    };
    Ok(cx.db.write(locked).await?.1)
}
