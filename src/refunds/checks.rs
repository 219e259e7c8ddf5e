//! The worker's side: finishing pending refunds, and watching for one that fails later.

use diesel::prelude::*;

use super::{Refund, RefundStatus, outcome};
use crate::clock::{DAY, HOUR, Moment};
use crate::context::Context;
use crate::db::schema::refunds;
use crate::db::{Connection, RefundId};
use crate::gateway::Turn;
use crate::http::Problem;

pub fn due(conn: &mut Connection, now: Moment, limit: i64) -> QueryResult<Vec<RefundId>> {
    let due = refunds::table.filter(refunds::check_at.le(now)).order(refunds::check_at);
    due.select(refunds::id).limit(limit).load(conn)
}

pub async fn check(cx: &Context, id: RefundId) -> Result<(), Problem> {
    let context = cx.clone();
    let Some((mut refund, intent)) = cx.db.write(move |conn| take(conn, &context, id)).await?
    else {
        return Ok(());
    };
    let order = refund.order(Turn::Again);
    // A resend would replay the first answer, so a refund that the gateway has is looked up.
    let known = match (refund.status, &refund.gateway_refund) {
        (RefundStatus::Pending, None) => cx.gateway.refund(&order, &intent).await,
        _ => cx.gateway.find_refund(&order, &intent).await,
    };
    let now = cx.clock.now();
    let work = move |conn: &mut Connection| {
        refund.change(conn, |conn, locked| Ok(outcome::apply(conn, locked, &known, now)?))
    };
    cx.db.write(work).await
}

/// Puts the next check off before doing this one, so that other workers leave it alone.
fn take(
    conn: &mut Connection,
    cx: &Context,
    id: RefundId,
) -> Result<Option<(Refund, String)>, Problem> {
    let (mut refund, now) = (refunds::table.find(id).first::<Refund>(conn)?, cx.clock.now());
    let taken = refund.change(conn, |_, locked| {
        let refund = locked.refund;
        let due = refund.check_at.is_some_and(|at| at <= now);
        if due {
            refund.check_at = Some(match refund.status {
                RefundStatus::Pending => now.back_off(refund.checks, cx.claim_timeout, HOUR),
                _ => now.back_off(refund.checks, HOUR, DAY),
            });
            refund.checks += 1;
        }
        Ok(due)
    })?;
    let intent = refund.intent(conn)?;
    Ok(taken.then_some((refund, intent)))
}
