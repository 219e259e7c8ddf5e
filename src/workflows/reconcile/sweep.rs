//! One sweep: from the gateway's newest event back to the cursor.

use std::time::{Duration, Instant};

use super::follow::follow_all;
use super::methods::follow_method_events;
use crate::clock::{DAY, HOUR, Moment};
use crate::db::Connection;
use crate::gateway::{Dispute, EVENT_TYPES, Event, Hint, Intent, Listed, Refund, Unreadable};
use crate::models::sweep_cursor::{self, SweepCursor};
use crate::models::{payment, unplaced};
use crate::rules::status::PaymentStatus;
use crate::workflows::context::Context;
use crate::workflows::error::{Error, Result};
use crate::workflows::freshness::Swept;
use crate::workflows::{gateway_account, pausing};

/// An event may become visible a little after newer ones. So the cursor stays this many seconds
/// behind, and the next sweep reads those seconds again.
const OVERLAP_SECONDS: i64 = 10;

/// The gateway keeps events for this long, and the first sweep reads this far back.
const EVENT_LIFE: Duration = DAY.saturating_mul(30);

/// How long after it was made a refund can still fail, and a dispute can still change.
const REFUND_LIFE: Duration = DAY.saturating_mul(60);
const DISPUTE_LIFE: Duration = DAY.saturating_mul(180);

pub(super) async fn sweep_once(cx: &Context, began: Instant) -> Result<Swept> {
    cx.db.notice_replacement().await?;
    let connections_lost = cx.db.connections_lost();
    if let Some(pause) = pausing::check(cx).await? {
        tracing::error!("{}", pause.cause);
    }
    if cx.freshness.caught_up(&cx.db).is_none() {
        cx.reload_identity().await?;
        gateway_account::check(cx).await?;
    }
    let (old, now) = (cx.db.read(SweepCursor::load).await?, cx.clock.now());
    let since = old.as_ref().map_or((now - EVENT_LIFE).unix(), |old| old.created);

    let (event, created) = match read_events(cx, old.as_ref(), now).await {
        Ok(Walk { newest_settled: Some((id, created)), is_whole: true }) => (Some(id), created),
        Ok(Walk { newest_settled: None, is_whole: true }) => (old.and_then(|old| old.event), since),
        Ok(Walk { newest_settled, is_whole: false }) => {
            let listed_up_to = read_lists(cx, since, now).await?;
            newest_settled.map_or((None, listed_up_to), |(id, created)| (Some(id), created))
        }
        Err(Error::Gateway(error)) if error.status() == Some(403) => {
            tracing::warn!("the gateway key may not read events, so each sweep reads the lists");
            (None, read_lists(cx, since, now).await?)
        }
        Err(error) => return Err(error),
    };

    let cursor =
        SweepCursor { event, created, swept_at_us: cx.clock.now().utc().timestamp_micros() };
    cx.db.notice_replacement().await?;
    let db = cx.db.clone();
    let finish = move |conn: &mut Connection| {
        let swept = Swept { began, connections_lost, any_unplaced: unplaced::any(conn)? };
        // Otherwise this may be a restored database, which lacks what the sweep saw or booked.
        if !swept.still_holds(&db) {
            return Err(Error::BooksBehind("the database was lost during the sweep".into()));
        }
        Ok((swept, cursor.save(conn)?))
    };
    let (swept, count) = cx.db.write(finish).await?;
    cx.freshness.set_sweeps_seen(count);
    Ok(swept)
}

struct Walk {
    /// The id and time of the newest event that is older than the overlap and newer than the cursor.
    newest_settled: Option<(String, i64)>,
    /// Whether the events held all that has happened since the cursor.
    is_whole: bool,
}

/// Each event is only a hint to fetch the current state, so the newest can be followed first.
async fn read_events(cx: &Context, cursor: Option<&SweepCursor>, now: Moment) -> Result<Walk> {
    let last_read = cursor.and_then(|cursor| cursor.event.as_deref());
    let mut pages = cx.paced_gateway.pages(our_events());
    let (mut newest_settled, mut latest) = (None, now.unix());
    while let Some(page) = pages.next::<Event>().await? {
        let mut events = readable(page);
        let known_from = events.iter().position(|event| Some(event.id.as_str()) == last_read);
        events.truncate(known_from.unwrap_or(events.len()));
        follow_events(cx, &events).await?;

        latest = events.iter().map(|event| event.created).fold(latest, i64::max);
        let settled = events.into_iter().find(|event| event.created < latest - OVERLAP_SECONDS);
        newest_settled = newest_settled.or(settled.map(|event| (event.id, event.created)));
        // The first sweep needs the events only for a cursor. The lists tell it the rest.
        if known_from.is_some() || (cursor.is_none() && newest_settled.is_some()) {
            return Ok(Walk { newest_settled, is_whole: known_from.is_some() });
        }
    }
    // The cursor's event is forgotten, or there was none. In that case the events are whole unless
    // the last sweep was so long ago that some have come and gone.
    let a_day_short = (now - EVENT_LIFE + DAY).utc().timestamp_micros();
    let is_whole = cursor.is_some_and(|it| it.event.is_none() && it.swept_at_us > a_day_short);
    Ok(Walk { newest_settled, is_whole })
}

fn our_events() -> Vec<(&'static str, String)> {
    EVENT_TYPES.map(|kind| ("types[]", kind.into())).into()
}

/// An event needs no more than an id and a type, so one that lacks them tells of nothing.
fn readable(page: Vec<Result<Event, Unreadable>>) -> Vec<Event> {
    let log = |it: &Unreadable| tracing::error!(event = it.id(), error = %it.error, "an event is skipped");
    page.into_iter().filter_map(|event| event.inspect_err(log).ok()).collect()
}

async fn follow_events(cx: &Context, events: &[Event]) -> Result<()> {
    follow_all(cx, events.iter().filter_map(Event::hint).collect()).await?;
    follow_method_events(cx, events).await
}

/// Reads the last day's events again, once an hour. That finds any which the gateway listed too late
/// for the overlap. The others cost no call, since the books have their news.
pub async fn reread_events(cx: &Context) -> Result<()> {
    let (last, now) = (cx.db.read(sweep_cursor::reread_at).await?, cx.clock.now());
    if last.is_some_and(|last| now < last + HOUR) || cx.freshness.caught_up(&cx.db).is_none() {
        return Ok(());
    }
    if let Some(last) = last {
        let since = ("created[gte]", (last - DAY).unix().to_string());
        let mut pages = cx.paced_gateway.pages([our_events(), vec![since]].concat());
        loop {
            match pages.next::<Event>().await {
                // With such a key, each sweep reads the lists far enough back.
                Err(error) if error.status() == Some(403) => break,
                Ok(None) => break,
                page => follow_events(cx, &readable(page?.unwrap_or_default())).await?,
            }
        }
    }
    Ok(cx.db.write(move |conn| sweep_cursor::set_reread_at(conn, now)).await?)
}

/// A list is filtered by when an object was made, and not by when it changed. So each is read
/// back as far as its objects can still change. Returns the time up to which debits are booked.
async fn read_lists(cx: &Context, since: i64, now: Moment) -> Result<i64> {
    let oldest = cx.db.read(|conn| payment::oldest(conn, PaymentStatus::Processing)).await?;
    let debits_since = oldest.map_or(since, |made| since.min((made - DAY).unix()));
    let newest_debit = read_list(cx, debits_since, |debit: &Intent| Some(debit.hint())).await?;
    read_list(cx, since.min((now - REFUND_LIFE).unix()), Refund::hint).await?;
    read_list(cx, since.min((now - DISPUTE_LIFE).unix()), Dispute::hint).await?;
    Ok(since.max(newest_debit - OVERLAP_SECONDS))
}

/// Returns when the newest object was made.
async fn read_list<T: Listed>(
    cx: &Context,
    since: i64,
    hint: fn(&T) -> Option<Hint>,
) -> Result<i64> {
    let (mut pages, mut newest) =
        (cx.paced_gateway.pages(vec![("created[gte]", since.to_string())]), 0);
    while let Some(objects) = pages.next::<T>().await? {
        newest = objects.iter().flatten().map(T::created).fold(newest, i64::max);
        let hints = objects.iter().filter_map(|it| it.as_ref().map_or_else(Unreadable::hint, hint));
        follow_all(cx, hints.collect()).await?;
    }
    Ok(newest)
}
