//! Autopay: on each due date, and again whenever more of that period becomes unpaid.

use chrono::{Days, NaiveDate};
use diesel::QueryResult;

use super::context::Context;
use super::error::{Error, Result};
use super::freshness::Swept;
use super::instalment::{Instalment, instalment};
use super::transfer::{Recorded, send_for_job};
use super::{autopay_stop, bill, ids, notify, pay};
use crate::db::{Connection, LeaseId, PaymentId, UserId};
use crate::models::autopay::{self, Autopay};
use crate::models::lease::{Lease, LockedLease, with_lock};
use crate::models::payment::{self, Origin, Payment};
use crate::models::{ended_method, pause, unplaced, user};
use crate::rules::calendar::Period;
use crate::rules::declines;

/// The most payments for one tenant and one period. In an outage, one is given up each day.
const MAX_TRIES: usize = 100;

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
    let first_due = next_due(lease, lease.today());
    let (first_on, next_on, revisit_from) = earlier
        .map_or((first_due, first_due, None), |it| (it.first_on, it.next_on, it.revisit_from));
    // A new method may pay what the last one could not.
    let this_period = lease.due_date_of(lease.today());
    let is_declined = |it: &Payment| {
        (it.user_id, it.due_on) == (tenant_id, Some(this_period)) && it.was_declined()
    };
    let was_declined = payment::all_of(lease.conn, lease.id)?.iter().any(is_declined);
    let revisit_from =
        revisit_from.or((was_declined && this_period < next_on).then_some(this_period));
    let (lease_id, run_at) = (lease.id, lease.now);
    let autopay = Autopay {
        lease_id,
        tenant_id,
        payment_method,
        max_amount,
        next_on,
        run_at,
        share,
        revisit_from,
        first_on,
    };
    Ok(schedule(lease, autopay)?)
}

/// Saves it, with the time of its next run.
fn schedule(lease: &mut LockedLease<'_>, mut autopay: Autopay) -> QueryResult<Autopay> {
    let due_at = lease.time_zone.start_of(autopay.next_on);
    autopay.run_at = if autopay.revisit_from.is_some() { lease.now } else { due_at };
    autopay.put(lease).map(|()| autopay)
}

/// Moves every autopay to the lease's first due date, after that has changed.
pub fn start_over(lease: &mut LockedLease<'_>) -> QueryResult<()> {
    for it in Autopay::all_of(lease.conn, lease.id)? {
        let first_on = lease.bill_from;
        schedule(lease, Autopay { first_on, next_on: first_on, revisit_from: None, ..it })?;
    }
    Ok(())
}

/// Carries on with each autopay that the end of the lease had paused, and tells its tenant.
pub fn resume(lease: &mut LockedLease<'_>) -> QueryResult<()> {
    if lease.has_ended_by(lease.today()) {
        return Ok(());
    }
    for paused in Autopay::all_of(lease.conn, lease.id)?.into_iter().filter(Autopay::is_paused) {
        let (tenant, next_on) = (paused.tenant_id, paused.next_on);
        schedule(lease, paused)?;
        let body = format!(
            "Your lease for {} goes on, and so does your autopay, from the rent due on {next_on}.",
            lease.unit
        );
        let cause = format!("autopay_resumed:{}:{next_on}", lease.id);
        notify::text_tenant(lease, tenant, &cause, &body);
    }
    Ok(())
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
            with_lock(conn, lease_id, context.clock.now(), |lease| {
                next_payment(lease)?.map(|it| pay::record(lease, &context, it, true)).transpose()
            })
        };
        let Some(Recorded::ToSend(payment, order)) = cx.db.write(first_step).await? else {
            return Ok(());
        };
        send_for_job::<Payment>(cx, payment.id, &order).await?;
    }
}

/// The payment for the oldest period that is due and has anything to pay. The caller records it.
pub(super) fn next_payment(lease: &mut LockedLease<'_>) -> QueryResult<Option<Payment>> {
    stop_where_the_method_has_ended(lease)?;
    while let Some(autopay) = Autopay::next_due(lease)? {
        // The billing job may not have come to this lease yet.
        bill::post_rent(lease)?;
        let due_on = autopay.revisit_from.unwrap_or(autopay.next_on);
        if autopay.revisit_from.is_none() && lease.has_ended_by(due_on) {
            Autopay { run_at: autopay::paused(), ..autopay }.put(lease)?;
            continue;
        }
        let following = next_due(lease, due_on + Days::new(1));
        let revisit_from = Some(following).filter(|day| *day < autopay.next_on);
        let next_on = following.max(autopay.next_on);
        let autopay = schedule(lease, Autopay { next_on, revisit_from, ..autopay })?;
        if let Some(payment) = payment_for(lease, autopay, due_on)? {
            return Ok(Some(payment));
        }
    }
    Ok(None)
}

/// A method may have ended with a payment on another lease.
fn stop_where_the_method_has_ended(lease: &mut LockedLease<'_>) -> QueryResult<()> {
    for Autopay { tenant_id, payment_method: method, .. } in Autopay::all_of(lease.conn, lease.id)?
    {
        let customer = user::customer_of(lease.conn, tenant_id)?;
        if ended_method::has(lease.conn, customer.as_deref(), &method)? {
            autopay_stop::stop(lease, tenant_id, None, &method, declines::UNUSABLE)?;
        }
    }
    Ok(())
}

fn payment_for(
    lease: &mut LockedLease<'_>,
    autopay: Autopay,
    due_on: NaiveDate,
) -> QueryResult<Option<Payment>> {
    let tenant = autopay.tenant_id;
    let Instalment { amount, left_unpaid } = instalment(lease, &autopay, due_on, None)?;
    if let Some((unpaid, why)) = left_unpaid {
        let (unit, unpaid) = (&lease.unit, lease.currency.display(unpaid));
        let body = format!(
            "Autopay leaves {unpaid} unpaid of what is due on {due_on} for {unit}, because {why}."
        );
        notify::text_tenant(lease, tenant, &format!("unpaid:{}:{due_on}", lease.id), &body);
    }
    if amount < lease.currency.smallest_debit() {
        return Ok(None);
    }
    let Some(id) = unused_id(lease.conn, ids::autopay(lease.id, tenant, due_on))? else {
        return Ok(None);
    };
    Ok(Some(Payment {
        origin: Origin::Autopay,
        due_on: Some(due_on),
        // A roommate's advance can make it more than is payable.
        prepay: true,
        payment_method: autopay.payment_method,
        gateway_customer: user::customer_of(lease.conn, tenant)?,
        ..Payment::new(id, lease, tenant, amount, lease.now)
    }))
}

/// Each further payment's id derives from the last, so restored books come to the same ids again.
fn unused_id(conn: &mut Connection, mut id: PaymentId) -> QueryResult<Option<PaymentId>> {
    for _ in 0..MAX_TRIES {
        if unplaced::has_moved(conn, id)? {
            break;
        } else if Payment::get(conn, id)?.is_none() {
            return Ok(Some(id));
        }
        id = ids::next_autopay(id);
    }
    Ok(None)
}
