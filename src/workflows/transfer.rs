//! A transfer is a payment or a refund: money that we ask the gateway to move. Both are sent in
//! turns. A turn is taken in one transaction, sent with no connection held, and ended in another.

use diesel::QueryResult;
use uuid::Uuid;

use super::context::Context;
use super::error::{Error, Result};
use crate::db::{Connection, LeaseId};
use crate::gateway::{Gateway, Metadata, Order, Sent};
use crate::models::follow_up::FollowedUp;
use crate::models::lease::{LockedLease, with_lock};
use crate::models::unplaced::Unplaced;
use crate::rules::follow_up::{Delivery, Stage};

pub trait Transfer: FollowedUp + Sized + Send + 'static {
    type Id: Copy + Send + Into<Uuid> + 'static;
    /// The gateway's record of one.
    type Record: Send + 'static;

    fn ids(&self) -> (LeaseId, Self::Id);
    fn lease_of(conn: &mut Connection, id: Self::Id) -> QueryResult<LeaseId>;

    /// Runs `work` on the row as it is now, saves what changed, and returns the row.
    fn change<T>(
        lease: &mut LockedLease<'_>,
        id: Self::Id,
        work: impl FnOnce(&mut LockedLease<'_>, &mut Self) -> QueryResult<T>,
    ) -> QueryResult<(Self, T)>;

    /// The gateway's id of the debit that it is or that it refunds, if that is known.
    fn intent_id(&self, conn: &mut Connection) -> QueryResult<Option<String>>;

    /// The code to fail it with, if its amount no longer fits the books.
    fn misfit(&self, lease: &mut LockedLease<'_>) -> QueryResult<Option<&'static str>>;

    fn order(&self, conn: &mut Connection, metadata: Metadata) -> QueryResult<Order>;
    async fn send(gateway: &Gateway, order: &Order) -> Sent<Self::Record>;
    fn apply(&mut self, lease: &mut LockedLease<'_>, record: &Self::Record) -> QueryResult<()>;
    fn fail(&mut self, lease: &mut LockedLease<'_>, code: String) -> QueryResult<()>;
}

/// Leave to send a transfer once, with its quick retries.
pub struct Turn {
    order: Order,
    /// If no earlier turn can have moved money, the row's `checks` when this one was taken.
    alone_at: Option<i32>,
}

/// A turn that has been sent.
pub struct Report<T: Transfer> {
    alone_at: Option<i32>,
    pub sent: Sent<T::Record>,
}

impl Turn {
    /// Notes on the row, before anything is sent, that from now on money may have moved.
    pub fn take<T: Transfer>(
        conn: &mut Connection,
        cx: &Context,
        row: &mut T,
    ) -> QueryResult<Self> {
        let metadata =
            Metadata::default().with(Metadata::DATABASE_ID, Some(cx.identity().database_id));
        let alone_at = row.follow_up(|follow_up| {
            let before = std::mem::replace(&mut follow_up.delivery, Delivery::Unknown);
            matches!(before, Delivery::Unsent | Delivery::TurnedAway).then_some(follow_up.checks)
        });
        Ok(Self { order: row.order(conn, metadata)?, alone_at })
    }

    pub async fn send<T: Transfer>(self, gateway: &Gateway) -> Report<T> {
        Report { alone_at: self.alone_at, sent: T::send(gateway, &self.order).await }
    }

    /// Sends it and ends it, for a job, which has no answer to store.
    pub async fn run<T: Transfer>(self, cx: &Context, (lease, id): (LeaseId, T::Id)) -> Result<()> {
        let (report, now) = (self.send::<T>(&cx.paced_gateway).await, cx.clock.now());
        let end = move |lease: &mut LockedLease<'_>| end_turn(lease, id, Some(report));
        cx.db.write(move |conn| with_lock(conn, lease, now, end)).await?;
        Ok(())
    }
}

/// Applies what came of a turn, if there was one, and returns the row as it then stands.
pub fn end_turn<T: Transfer>(
    lease: &mut LockedLease<'_>,
    id: T::Id,
    report: Option<Report<T>>,
) -> QueryResult<T> {
    let apply = |lease: &mut LockedLease<'_>, row: &mut T| {
        let Some(Report { alone_at, sent }) = report else { return Ok(()) };
        // Anyone else who took it up meanwhile has raised `checks`, and may have sent it too.
        let alone = row.follow_up(|follow_up| alone_at == Some(follow_up.checks));
        let delivery = match sent {
            Sent::Recorded(record) => return row.apply(lease, &record),
            _ if row.stage() != Stage::Unanswered => return Ok(()),
            Sent::Declined { code } => return row.fail(lease, code),
            Sent::Refused { code } if alone => return row.fail(lease, code),
            Sent::TurnedAway if alone => Delivery::TurnedAway,
            Sent::Unrepeatable => Delivery::Unrepeatable,
            _ => return Ok(()),
        };
        row.follow_up(|follow_up| follow_up.delivery = delivery);
        Ok(())
    };
    Ok(T::change(lease, id, apply)?.0)
}

/// A transfer as a request's first transaction leaves it.
pub enum Recorded<T> {
    /// It is new, and is sent now.
    ToSend(T, Turn),
    /// It is new, and the books are behind. The worker sends it when they have caught up.
    Deferred(T),
    /// An earlier try of the same request recorded it.
    Resumed(T),
}

impl<T: Transfer> Recorded<T> {
    /// Schedules a new row, and takes its first turn if `caught_up`. The caller inserts the row.
    pub fn new(
        lease: &mut LockedLease<'_>,
        cx: &Context,
        mut row: T,
        caught_up: bool,
    ) -> QueryResult<Self> {
        // A sweep that ended after the request had looked may have found money with this id.
        let is_found = cx.freshness.caught_up(&cx.db).is_none_or(|swept| swept.any_unplaced)
            && Unplaced::carrying(lease.conn, row.ids().1.into())?.is_some();
        let may_send = caught_up && !is_found;
        let check_at = if may_send { lease.now + cx.claim_timeout } else { lease.now };
        row.follow_up(|follow_up| follow_up.check_at = Some(check_at));
        if !may_send {
            return Ok(Self::Deferred(row));
        }
        let turn = Turn::take(lease.conn, cx, &mut row)?;
        Ok(Self::ToSend(row, turn))
    }

    pub fn row(&self) -> &T {
        match self {
            Self::ToSend(row, _) | Self::Deferred(row) | Self::Resumed(row) => row,
        }
    }
}

/// A refusal tells the client that no money moved. Books that are behind cannot know that: the
/// request may be a retry of one that a restore has lost.
pub fn unless_behind<T>(caught_up: bool, result: Result<T>) -> Result<T> {
    match result {
        Err(Error::NotFound(_) | Error::Refused { .. }) if !caught_up => {
            Err(Error::BooksBehind("a refusal could be wrong".into()))
        }
        other => other,
    }
}
