//! Noticing that the books may be stale, and going on once the operator says that they are not.

use diesel::prelude::*;

use super::context::Context;
use super::identity::Identity;
use crate::clock::Moment;
use crate::db::schema::{autopays, leases, messages, payments, refunds};
use crate::db::{Connection, Database, LeaseId, UserId, Whereabouts};
use crate::models::pause::{self, Cause, Pause};
use crate::models::{copy, sweep_cursor};

/// Pauses the books if they have been moved or restored, and returns the pause that holds.
pub async fn check(cx: &Context) -> QueryResult<Option<Pause>> {
    cx.db.notice_replacement().await?;
    let (db, sweeps_seen) = (cx.db.clone(), cx.freshness.sweeps_seen());
    let signs = cx.db.read(move |conn| {
        // A restore from the server's own files keeps the place, but not what came after them.
        let went_back = sweep_cursor::count(conn)? < sweeps_seen;
        QueryResult::Ok((went_back, db.whereabouts(conn)?, pause::current(conn)?))
    });
    let (went_back, whereabouts, current) = signs.await?;
    if !went_back && whereabouts == Whereabouts::Here {
        return Ok(current);
    }
    let (db, now) = (cx.db.clone(), cx.clock.now());
    let current =
        cx.db.write(move |conn| arrive(conn, &db, went_back.then_some(Cause::Restored), now));
    let current = current.await?;
    cx.freshness.set_sweeps_seen(0);
    // Until then, an older copy's own log would look like that of the file which it replaced.
    cx.db.checkpoint().await?;
    Ok(current)
}

/// Records that the books run here, and pauses them for `cause` or if they ran elsewhere before.
pub fn arrive(
    conn: &mut Connection,
    db: &Database,
    cause: Option<Cause>,
    now: Moment,
) -> QueryResult<Option<Pause>> {
    let has_moved = db.whereabouts(conn)? == Whereabouts::Moved;
    if let Some(cause) = cause.or(has_moved.then_some(Cause::Moved)) {
        pause::begin(conn, cause, now)?;
    }
    db.record_place(conn)?;
    pause::current(conn)
}

/// Ends the pause, and drops the texts from before it. Returns how many, or `None` with no pause.
pub fn resume(conn: &mut Connection, now: Moment) -> QueryResult<Option<usize>> {
    let Some(Pause { since, .. }) = pause::end(conn, now)? else { return Ok(None) };
    let old_texts = messages::endpoint_id.is_null().and(messages::created_at.le(since));
    diesel::delete(messages::table.filter(old_texts)).execute(conn).map(Some)
}

/// Makes the books another deployment's, which can reach nobody that the original knows.
pub fn become_a_copy(conn: &mut Connection, now: Moment) -> QueryResult<()> {
    Identity::renew(conn, now)?;
    super::gateway_account::forget(conn)?;
    copy::cut_ties(conn)
}

/// The work that is due, and that a pause holds back.
pub struct Waiting {
    /// The lease, the tenant and the most that is debited.
    pub autopays: Vec<(LeaseId, UserId, i64)>,
    pub transfers: i64,
    pub leases_to_judge: i64,
}

impl Waiting {
    pub fn load(conn: &mut Connection, now: Moment) -> QueryResult<Self> {
        let autopays = autopays::table.filter(autopays::run_at.le(now)).order(autopays::lease_id);
        let payments = payments::table.filter(payments::check_at.le(now)).count();
        let refunds = refunds::table.filter(refunds::check_at.le(now)).count();
        Ok(Self {
            autopays: autopays
                .select((autopays::lease_id, autopays::tenant_id, autopays::max_amount))
                .load(conn)?,
            transfers: payments.get_result::<i64>(conn)? + refunds.get_result::<i64>(conn)?,
            leases_to_judge: leases::table
                .filter(leases::fees_at.le(now))
                .count()
                .get_result(conn)?,
        })
    }
}
