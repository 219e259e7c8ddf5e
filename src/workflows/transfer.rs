//! A transfer is a payment or a refund: money that we ask the gateway to move. Each send of one is
//! begun in one transaction, made with no connection held, and ended in another.

use diesel::QueryResult;
use uuid::Uuid;

use super::context::Context;
use super::error::{Error, Result};
use crate::db::{Connection, LeaseId};
use crate::gateway::{Gateway, Metadata, Order, Outcome};
use crate::models::follow_up::FollowUp;
use crate::models::lease::{LockedLease, with_lock};
use crate::models::unplaced;

pub trait Transfer: Sized + Send + 'static {
    type Id: Copy + Send + Into<Uuid> + 'static;
    /// The gateway's record of one.
    type Record: Send + 'static;

    fn id(&self) -> Self::Id;
    fn follow_up(&mut self) -> FollowUp<'_>;
    fn lease_of(conn: &mut Connection, id: Self::Id) -> QueryResult<LeaseId>;

    /// Runs `work` on the row as it is now, saves what changed, and returns the row.
    fn change<T>(
        lease: &mut LockedLease<'_>,
        id: Self::Id,
        work: impl FnOnce(&mut LockedLease<'_>, &mut Self) -> QueryResult<T>,
    ) -> QueryResult<(Self, T)>;

    /// The gateway's id of the debit that it is or that it refunds, if that is known.
    fn intent_id(&self, conn: &mut Connection) -> QueryResult<Option<String>>;

    /// The code to fail it with, if the books no longer call for it.
    fn reason_not_to_send(&self, lease: &mut LockedLease<'_>) -> QueryResult<Option<&'static str>>;

    fn order(&self, conn: &mut Connection, metadata: Metadata) -> QueryResult<Order>;
    async fn send(gateway: &Gateway, order: &Order) -> Outcome<Self::Record>;
    fn apply(&mut self, lease: &mut LockedLease<'_>, record: &Self::Record) -> QueryResult<()>;
    fn fail(&mut self, lease: &mut LockedLease<'_>, code: &str) -> QueryResult<()>;

    /// Fails one that never started, because it is too old or no longer fits.
    fn give_up(&mut self, lease: &mut LockedLease<'_>, code: &str) -> QueryResult<()> {
        self.fail(lease, code)
    }
}

/// Notes on the row, before anything is sent, that from now on money may have moved.
pub fn begin_send(
    conn: &mut Connection,
    cx: &Context,
    row: &mut impl Transfer,
) -> QueryResult<Order> {
    *row.follow_up().open_sends += 1;
    row.order(
        conn,
        Metadata::default().with(Metadata::DATABASE_ID, Some(cx.identity().database_id)),
    )
}

/// Applies the outcome of a send, if there was one, and returns the row as it then stands.
pub fn end_send<T: Transfer>(
    lease: &mut LockedLease<'_>,
    id: T::Id,
    outcome: Option<Outcome<T::Record>>,
) -> QueryResult<T> {
    let apply = |lease: &mut LockedLease<'_>, row: &mut T| {
        let follow_up = row.follow_up();
        match outcome {
            Some(Outcome::Settled(Ok(record))) => return row.apply(lease, &record),
            _ if !follow_up.is_unanswered => {}
            Some(Outcome::Settled(Err(code))) => return row.fail(lease, &code),
            _ if *follow_up.needs_review => {}
            Some(Outcome::NeverStarted { refusal }) => {
                *follow_up.open_sends -= 1;
                // Any other send, by a process that has died or by one that still runs, may have.
                if let Some(code) = refusal.filter(|_| follow_up.has_never_started()) {
                    return row.fail(lease, &code);
                }
            }
            Some(Outcome::MayHave { resend: false }) => {
                *follow_up.check_at = Some(follow_up.deadline());
            }
            Some(Outcome::MayHave { resend: true }) | None => {}
        }
        Ok(())
    };
    Ok(T::change(lease, id, apply)?.0)
}

/// Makes a send and ends it, for a job, which has no answer to store.
pub async fn send_for_job<T: Transfer>(cx: &Context, id: T::Id, order: &Order) -> Result<()> {
    let (outcome, now) = (T::send(&cx.paced_gateway, order).await, cx.clock.now());
    let end = move |conn: &mut Connection| {
        let lease_id = T::lease_of(conn, id)?;
        with_lock(conn, lease_id, now, |lease| end_send::<T>(lease, id, Some(outcome)))
    };
    Ok(cx.db.write(end).await.map(drop)?)
}

/// A transfer as a request's first transaction leaves it.
pub enum Recorded<T> {
    /// It is new, and is sent now.
    ToSend(T, Order),
    /// It is new, and the books are behind. The worker sends it when they have caught up.
    Deferred(T),
    /// An earlier try of the same request recorded it.
    Resumed(T),
}

impl<T: Transfer> Recorded<T> {
    /// Schedules a new row, and begins its first send if `caught_up`. The caller inserts the row.
    pub fn new(
        lease: &mut LockedLease<'_>,
        cx: &Context,
        mut row: T,
        caught_up: bool,
    ) -> QueryResult<Self> {
        // A sweep that ended after the request had looked may have found money with this id.
        let is_found = cx.freshness.caught_up(&cx.db).is_none_or(|swept| swept.any_unplaced)
            && unplaced::has_moved(lease.conn, row.id())?;
        if !caught_up || is_found {
            *row.follow_up().check_at = Some(lease.now);
            return Ok(Self::Deferred(row));
        }
        *row.follow_up().check_at = Some(lease.now + cx.claim_timeout);
        let order = begin_send(lease.conn, cx, &mut row)?;
        Ok(Self::ToSend(row, order))
    }

    pub fn row(&self) -> &T {
        match self {
            Self::ToSend(row, _) | Self::Deferred(row) | Self::Resumed(row) => row,
        }
    }
}

/// A refusal tells the client that no money moved. Books that are behind cannot know that: the
/// request may be a retry of one that a restore has lost.
pub fn refuse_only_if<T>(caught_up: bool, result: Result<T>) -> Result<T> {
    match result {
        Err(Error::NotFound(_) | Error::Refused { .. }) if !caught_up => {
            Err(Error::BooksBehind("a refusal could be wrong".into()))
        }
        other => other,
    }
}
