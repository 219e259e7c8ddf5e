//! Autopay: once a period, on the due date, sent as any payment is.

use chrono::{Days, NaiveDate};
use diesel::QueryResult;

use super::context::Context;
use super::error::{Error, Result};
use super::freshness::Swept;
use super::transfer::{Recorded, send_for_job};
use super::{autopay_stop, bill, ids, notify, pay};
use crate::db::{Connection, LeaseId, PaymentId, UserId};
use crate::models::autopay::{self, Autopay};
use crate::models::lease::{Lease, LockedLease, with_lock};
use crate::models::payment::{self, Origin, Payment};
use crate::models::unplaced;
use crate::models::user;
use crate::models::{ended_method, entry, pause};
use crate::rules::calendar::Period;
use crate::rules::declines;
use crate::rules::fees::day_after_grace;
use crate::rules::status::PaymentStatus;

pub(super) const METHOD_HAS_ENDED: &str =
    "can no longer be debited. Save it again, or save another";

/// What a tenant chooses for their autopay.
pub struct Terms {
    pub payment_method: String,
    pub max_amount: i64,
    pub share: Option<i64>,
}

/// Turns a tenant's autopay on, or changes it. A change keeps its place in the calendar.
pub fn set(lease: &mut LockedLease<'_>, tenant_id: UserId, terms: Terms) -> Result<Autopay> {
    let Terms { payment_method, max_amount, share } = terms;
    if lease.has_ended_by(lease.today()) {
        return Err(Error::refused("lease_ended", "The lease has ended."));
    }
    pay::check_smallest("max_amount", lease, max_amount)?;
    pay::check_smallest("share", lease, share.unwrap_or(max_amount))?;
    let customer = user::customer_of(lease.conn, tenant_id)?;
    if ended_method::has(lease.conn, customer.as_deref(), &payment_method)? {
        return Err(Error::invalid_field("payment_method", METHOD_HAS_ENDED));
    }
    let earlier = Autopay::get(lease.conn, lease.id, tenant_id)?;
    let next_on = earlier.map_or_else(|| next_due(lease, lease.today()), |it| it.next_on);
    let retry_of = period_to_retry(lease, tenant_id, &payment_method)?;
    let run_at = if retry_of.is_some() { lease.now } else { lease.time_zone.start_of(next_on) };
    let lease_id = lease.id;
    let autopay = Autopay {
        lease_id,
        tenant_id,
        payment_method,
        max_amount,
        next_on,
        run_at,
        share,
        retry_of,
    };
    autopay.put(lease)?;
    Ok(autopay)
}

/// The current period's due date, if its payment was declined on another method.
fn period_to_retry(
    lease: &mut LockedLease<'_>,
    tenant: UserId,
    payment_method: &str,
) -> QueryResult<Option<NaiveDate>> {
    let due_on = due_date_of(lease, lease.today());
    let first = Payment::get(lease.conn, ids::autopay(lease.id, tenant, due_on))?;
    // A failure that rests on a manager's word may yet turn out to have moved money.
    let declined =
        first.filter(|it| it.status == PaymentStatus::Failed && it.resolved_by.is_none());
    Ok(declined.filter(|it| it.payment_method != payment_method).map(|_| due_on))
}

/// Carries on with each autopay that the end of the lease had paused, and tells its tenant.
pub fn resume(lease: &mut LockedLease<'_>) -> QueryResult<()> {
    if lease.has_ended_by(lease.today()) {
        return Ok(());
    }
    for paused in Autopay::all_of(lease.conn, lease.id)?.into_iter().filter(Autopay::is_paused) {
        let (tenant, next_on) = (paused.tenant_id, paused.next_on);
        Autopay { run_at: lease.time_zone.start_of(next_on), ..paused }.put(lease)?;
        let body = format!(
            "Your lease for {} goes on, and so does your autopay, from the rent due on {next_on}.",
            lease.unit
        );
        let cause = format!("autopay_resumed:{}:{next_on}", lease.id);
        notify::text_tenant(lease, tenant, &cause, &body);
    }
    Ok(())
}

/// The due date of the period that has `day` in it.
fn due_date_of(lease: &Lease, day: NaiveDate) -> NaiveDate {
    Period::containing(day, lease.due_day).first_day.max(lease.bill_from)
}

/// The first due date from `day` on.
fn next_due(lease: &Lease, day: NaiveDate) -> NaiveDate {
    if day <= lease.bill_from {
        return lease.bill_from;
    }
    Period::containing(day - Days::new(1), lease.due_day).next_due
}

/// Pays each of a lease's instalments that is due. The sweep has booked any payment that a
/// restore had lost, so rent that is paid already is not debited again.
pub async fn run(cx: &Context, lease_id: LeaseId, swept: Swept) -> Result<()> {
    loop {
        let context = cx.clone();
        let first_step = move |conn: &mut Connection| {
            if !swept.allows_sending(&context.db) {
                return Err(Error::BooksBehind("the last sweep is out of date".into()));
            }
            if pause::current(conn)?.is_some() {
                return Ok(None);
            }
            with_lock(conn, lease_id, context.clock.now(), |lease| record_next(lease, &context))
        };
        let Some(Recorded::ToSend(payment, order)) = cx.db.write(first_step).await? else {
            return Ok(());
        };
        send_for_job::<Payment>(cx, payment.id, &order).await?;
    }
}

/// Records the payment of the oldest due instalment that has anything to pay.
fn record_next(lease: &mut LockedLease<'_>, cx: &Context) -> Result<Option<Recorded<Payment>>> {
    while let Some(autopay) = Autopay::next_due(lease)? {
        if lease.has_ended_by(lease.today()) {
            Autopay { run_at: autopay::paused(), retry_of: None, ..autopay }.put(lease)?;
            continue;
        }
        let next_on = match autopay.retry_of {
            Some(_) => autopay.next_on,
            None => next_due(lease, autopay.next_on + Days::new(1)),
        };
        let run_at = lease.time_zone.start_of(next_on);
        Autopay { next_on, run_at, retry_of: None, ..autopay.clone() }.put(lease)?;
        if let Some(payment) = instalment(lease, autopay)? {
            return pay::record(lease, cx, payment, true).map(Some);
        }
    }
    Ok(None)
}

fn instalment(lease: &mut LockedLease<'_>, autopay: Autopay) -> QueryResult<Option<Payment>> {
    let (tenant, due_on) = (autopay.tenant_id, autopay.retry_of.unwrap_or(autopay.next_on));
    // The billing jobs may not have come to this lease yet. If autopay is late, its own period
    // must not earn a fee for that, so fees are judged as of the day that it should have run.
    bill::post_rent(lease)?;
    if lease.fees_at.is_some_and(|at| at <= autopay.run_at) {
        bill::post_fees(lease, lease.date_at(autopay.run_at))?;
    }
    let first_try = ids::autopay(lease.id, tenant, due_on);
    let id = if autopay.retry_of.is_some() { ids::autopay_retry(first_try) } else { first_try };
    let amount =
        tenants_part(lease, &autopay, due_on)?.min(autopay.max_amount).min(lease.payable());
    if amount < lease.currency.smallest_debit() || was_made(lease.conn, id)? {
        return Ok(None);
    }
    // It may have ended with a payment on another lease.
    let (customer, method) = (user::customer_of(lease.conn, tenant)?, &autopay.payment_method);
    if ended_method::has(lease.conn, customer.as_deref(), method)? {
        return autopay_stop::stop(lease, tenant, None, method, declines::UNUSABLE).map(|()| None);
    }
    Ok(Some(Payment {
        origin: Origin::Autopay,
        due_on: Some(due_on),
        payment_method: autopay.payment_method,
        gateway_customer: customer,
        ..Payment::new(id, lease, tenant, amount, lease.now)
    }))
}

fn was_made(conn: &mut Connection, id: PaymentId) -> QueryResult<bool> {
    Ok(Payment::get(conn, id)?.is_some() || unplaced::has_moved(conn, id)?)
}

/// What is left for this tenant to pay of a period, after what they have paid by hand.
fn tenants_part(
    lease: &mut LockedLease<'_>,
    autopay: &Autopay,
    due_on: NaiveDate,
) -> QueryResult<i64> {
    let (part, counted_from) = match (autopay.share, autopay.retry_of) {
        (Some(share), _) => (share, day_after_last_grace(lease, due_on)?),
        // The text about the decline asked them to pay another way, and they may have.
        (None, Some(_)) => (autopay.max_amount, Some(due_on)),
        (None, None) => return Ok(autopay.max_amount),
    };
    Ok(part - payment::paid_by_hand(lease, autopay.tenant_id, counted_from)?)
}

/// The day after grace ended for the period before the one due on `due_on`, if there was one.
fn day_after_last_grace(
    lease: &mut LockedLease<'_>,
    due_on: NaiveDate,
) -> QueryResult<Option<NaiveDate>> {
    if due_on <= lease.bill_from {
        return Ok(None);
    }
    let last_due = due_date_of(lease, due_on - Days::new(1));
    let posted_on = entry::rent_posted_on(lease, last_due)?.unwrap_or(last_due);
    Ok(Some(day_after_grace(last_due, posted_on, lease.grace_days.unwrap_or(0))))
}
