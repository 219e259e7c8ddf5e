//! Reading what earlier formats left in the books and at the gateway. No new data takes these paths.
//!
//! `database_id` and `close_past_periods` stay for good, because any backup must open. The other two can go when no debit
//! of format 1 can change any more, which is 180 days after the last upgrade from it.

use chrono::NaiveDate;
use diesel::QueryResult;
use uuid::Uuid;

use super::ids;
use crate::clock::Moment;
use crate::db::{Connection, Database, PaymentId, UserId, facts};
use crate::gateway::{Intent, Metadata};
use crate::models::entry::Entry;
use crate::models::lease::{self, Lease};
use crate::models::user;
use crate::rules::calendar::Period;

/// The id for a database that has users and no id, which makes it one of format 1. The id comes from
/// its first user, so that any backup of it gets the same id again when it is restored.
pub fn database_id(conn: &mut Connection) -> QueryResult<Option<Uuid>> {
    Ok(user::first_id(conn)?.map(ids::database))
}

/// Formats 1 and 2 applied money by other rules, so the periods that they judged are not judged again.
pub async fn close_past_periods(db: &Database, now: Moment) -> QueryResult<()> {
    const DONE: &str = "past_periods_closed";
    if db.read(|conn| facts::get(conn, DONE)).await?.is_some() {
        return Ok(());
    }
    let close = move |conn: &mut Connection| {
        conn.allow_long_statements()?;
        if facts::add(conn, DONE, "yes")? { lease::restart_fee_rules(conn, now) } else { Ok(()) }
    };
    db.write(close).await
}

/// Format 1 named no payer. But the payment's id derives from the payer, together with
/// the client's key or with the due date.
pub fn payer_from_id(
    lease: &Lease,
    tenant: UserId,
    intent: &Intent,
    id: PaymentId,
) -> Option<(UserId, Option<NaiveDate>)> {
    if let Some(key) = intent.metadata.get::<String>(Metadata::CLIENT_KEY) {
        return (ids::attempt(tenant, &key) == id.0).then_some((tenant, None));
    }
    let due_date_of = |day: NaiveDate| Period::containing(day, lease.due_day).first_day;
    let latest = due_date_of(lease.date_at(Moment::from_unix(intent.created)));
    // After downtime, autopay pays for earlier periods too.
    let due_dates = std::iter::successors(Some(latest), |day| day.pred_opt().map(due_date_of));
    let due_on = due_dates
        .take(12)
        .chain([lease.bill_from])
        .find(|day| ids::autopay(lease.id, tenant, *day) == id)?;
    Some((tenant, Some(due_on)))
}

/// Format 1 booked a dispute by its status, in entries that name no balance transaction.
/// For such a dispute, only the difference between those entries and the truth is posted.
pub fn dispute_correction(
    booked: &[Entry],
    dispute_id: &str,
    stem: &str,
    (movements, taken): (usize, i64),
) -> Option<(String, i64)> {
    let its_entries = booked.iter().filter(|one| one.source.split(':').nth(2) == Some(dispute_id));
    // A correction names how many movements it had seen, so an older view cannot undo a newer one.
    let seen = |entry: &Entry| entry.source.split(':').nth(3)?.parse::<usize>().ok();
    let is_newest = its_entries.clone().filter_map(seen).all(|seen| seen < movements);
    let difference = taken - its_entries.map(|entry| entry.amount).sum::<i64>();
    is_newest.then(|| (format!("{stem}:{movements}"), difference))
}
