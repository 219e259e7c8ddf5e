//! Seeing a transfer through, by the request that made it, by a retry, or by the worker.
//!
//! The gateway forgets a key after a day, and neither our clock nor our rows can prove that it has
//! not. So only a turn's own quick retries resend blindly. Any later turn comes straight after a
//! sweep, which would have found the money if it had moved.

use diesel::QueryResult;

use super::context::Context;
use super::error::Result;
use super::freshness::Swept;
use super::reconcile;
use super::transfer::{Recorded, Report, Transfer, Turn};
use crate::db::{Connection, LeaseId};
use crate::gateway::Sent;
use crate::models::lease::{LockedLease, with_lock};
use crate::models::pause;
use crate::models::unplaced::Unplaced;
use crate::rules::follow_up::{Delivery, Stage, Step};

/// A request's call to the gateway, made with no connection held. It makes none if the transfer
/// has its outcome already, or may not be sent now.
pub async fn send<T: Transfer>(cx: &Context, recorded: Recorded<T>) -> Result<Option<Report<T>>> {
    let turn = match recorded {
        Recorded::ToSend(_, turn) => turn,
        Recorded::Resumed(row) if row.stage() == Stage::Unanswered => {
            let Some(swept) = reconcile::sweep_briefly(cx).await else { return Ok(None) };
            match take_up::<T>(cx, row.ids().1, Some(swept), When::Now).await?.1 {
                Next::Send(turn) => turn,
                _ => return Ok(None),
            }
        }
        Recorded::Resumed(_) | Recorded::Deferred(_) => return Ok(None),
    };
    let report = turn.send::<T>(&cx.gateway).await;
    if matches!(report.sent, Sent::Unrepeatable) {
        // Only a sweep can tell now, and it often can at once.
        reconcile::sweep_briefly(cx).await;
    }
    Ok(Some(report))
}

/// The worker's part, for a transfer that was due before `swept` began.
pub async fn check<T: Transfer>(cx: &Context, id: T::Id, swept: Option<Swept>) -> Result<()> {
    match take_up::<T>(cx, id, swept, When::IfDue).await? {
        (_, Next::Nothing) => Ok(()),
        (lease, Next::Send(turn)) => turn.run::<T>(cx, (lease, id)).await,
        (_, Next::Fetch { intent_id, cancel }) => {
            if cancel {
                cx.paced_gateway.conclude(&intent_id).await?;
            }
            reconcile::refresh(cx, &intent_id, None).await
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum When {
    Now,
    IfDue,
}

enum Next {
    Nothing,
    Send(Turn),
    Fetch { intent_id: String, cancel: bool },
}

async fn take_up<T: Transfer>(
    cx: &Context,
    id: T::Id,
    swept: Option<Swept>,
    when: When,
) -> Result<(LeaseId, Next)> {
    let context = cx.clone();
    let work = move |conn: &mut Connection| {
        let (cx, lease_id) = (&context, T::lease_of(conn, id)?);
        if when == When::IfDue && pause::current(conn)?.is_some() {
            return Ok((lease_id, Next::Nothing));
        }
        let (_, next) = with_lock(conn, lease_id, cx.clock.now(), |lease| {
            T::change(lease, id, |lease, row| {
                // Whoever came first has put the next check off.
                let is_due = row.follow_up(|it| it.check_at.is_some_and(|at| at <= lease.now));
                if is_due || when == When::Now {
                    decide(lease, cx, row, swept)
                } else {
                    Ok(Next::Nothing)
                }
            })
        })?;
        Ok((lease_id, next))
    };
    cx.db.write(work).await
}

fn decide<T: Transfer>(
    lease: &mut LockedLease<'_>,
    cx: &Context,
    row: &mut T,
    swept: Option<Swept>,
) -> QueryResult<Next> {
    let stage = row.stage();
    let fetch = |intent_id| Next::Fetch { intent_id, cancel: stage == Stage::Waiting };
    match row.follow_up(|follow_up| follow_up.take_up(stage, lease.now, cx.claim_timeout)) {
        Step::Fetch => return Ok(row.intent_id(lease.conn)?.map_or(Next::Nothing, fetch)),
        Step::Send if swept.is_some_and(|swept| swept.allows_sending(&cx.db)) => {}
        Step::Send | Step::Nothing => return Ok(Next::Nothing),
    }
    // A sweep did find money with this id, and could not book it.
    if let Some(found) = Unplaced::carrying(lease.conn, row.ids().1.into())? {
        return Ok(fetch(found.gateway_intent));
    }
    // It was accepted on books that were behind, and the sweep may have changed them since.
    if row.follow_up(|follow_up| follow_up.delivery == Delivery::Unsent)
        && let Some(code) = row.misfit(lease)?
    {
        row.fail(lease, code.into())?;
        return Ok(Next::Nothing);
    }
    Turn::take(lease.conn, cx, row).map(Next::Send)
}
