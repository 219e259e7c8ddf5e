//! What one tenant's autopay should debit for one period, as the books stand now.

use std::collections::HashMap;

use chrono::NaiveDate;
use diesel::QueryResult;

use crate::db::{PaymentId, UserId};
use crate::models::autopay::Autopay;
use crate::models::history::History;
use crate::models::lease::{self, Lease, LockedLease};
use crate::models::payment::{self, Payment};
use crate::rules::allocation::paid_towards;
use crate::rules::calendar::Period;
use crate::rules::parts::{self, Bill, Terms};
use crate::rules::status::PaymentStatus;

#[derive(Default)]
pub struct Instalment {
    pub amount: i64,
    /// What stays unpaid that this tenant should hear of, and the reason.
    pub left_unpaid: Option<(i64, &'static str)>,
}

/// The payment `without` is left out, to ask whether the books still call for it.
pub fn instalment(
    lease: &mut LockedLease<'_>,
    own: &Autopay,
    due_on: NaiveDate,
    without: Option<PaymentId>,
) -> QueryResult<Instalment> {
    let mut payments = payment::all_of(lease.conn, lease.id)?;
    let tries: Vec<_> = payments.iter().filter(|it| it.due_on == Some(due_on)).cloned().collect();
    payments.retain(|it| it.status != PaymentStatus::Failed && Some(it.id) != without);
    let autopays = answering_for(lease, due_on, &tries)?;
    let Some(index) = autopays.iter().position(|it| it.tenant == own.tenant_id) else {
        return Ok(Instalment::default());
    };
    let (history, tenants) = (
        History::with_payments(lease.parts(), &payments)?,
        lease::tenant_ids(lease.conn, lease.id)?,
    );
    let mut costs = HashMap::<NaiveDate, i64>::new();
    for (period, amount) in history.debts.iter().filter_map(|it| Some((it.period()?, it.amount))) {
        *costs.entry(period).or_default() += amount;
    }
    let bill = |due_on| bill_of(lease, due_on, costs.get(&due_on).copied().unwrap_or(0));
    // Whoever has left the lease has no later part for an advance to wait for.
    let limit = |due_on, payer: UserId| {
        if tenants.contains(&payer) {
            parts::part_of(payer, bill(due_on), &autopays)
        } else {
            i64::MAX
        }
    };
    let mut paid = paid_towards(&history.events, due_on, &limit);
    // A decline can end an autopay. That part waits for its tenant, and does not fall to a roommate.
    for declined in tries.iter().filter(|it| it.was_declined()) {
        if autopays.iter().all(|it| it.tenant != declined.user_id) {
            let theirs = paid.otherwise.entry(Some(declined.user_id)).or_default();
            *theirs = declined.amount.max(*theirs);
        }
    }
    let plan = parts::plan(bill(due_on), &autopays, &paid);

    let debited =
        payments.iter().filter(|it| (it.due_on, it.user_id) == (Some(due_on), own.tenant_id));
    let room = own.max_amount - debited.map(|it| it.amount).sum::<i64>();
    let why = if plan.is_capped[index] {
        Some("that is beyond the limit that you set")
    } else {
        (autopays.len() == tenants.len()).then_some("the tenants' autopays do not cover it all")
    };
    // A roommate's advance may be covering it.
    let unpaid = plan.uncovered.min(lease.payable() - plan.debits.iter().sum::<i64>());
    Ok(Instalment {
        amount: if waits_for_its_tenant(own, &tries) { 0 } else { plan.debits[index].min(room) },
        left_unpaid: why
            .filter(|_| unpaid >= lease.currency.smallest_debit())
            .map(|why| (unpaid, why)),
    })
}

/// The autopays that were on when the period fell due, or have been tried for it.
fn answering_for(
    lease: &mut LockedLease<'_>,
    due_on: NaiveDate,
    tries: &[Payment],
) -> QueryResult<Vec<Terms>> {
    let answers =
        |it: &Autopay| it.first_on <= due_on || tries.iter().any(|one| one.user_id == it.tenant_id);
    let terms =
        |it: Autopay| Terms { tenant: it.tenant_id, share: it.share, max_amount: it.max_amount };
    Ok(Autopay::all_of(lease.conn, lease.id)?.into_iter().filter(answers).map(terms).collect())
}

fn bill_of(lease: &Lease, due_on: NaiveDate, cost: i64) -> Bill {
    let period = Period::containing(due_on, lease.due_day);
    let last_day = lease.ends_on.unwrap_or(NaiveDate::MAX).min(period.last_day());
    let days_billed = ((last_day - due_on).num_days() + 1).max(0);
    Bill { cost, days_billed, days: (period.next_due - period.first_day).num_days() }
}

/// After a decline, a period gets one more try, and only with another method. A failure that rests on
/// a manager's word gets none, since it may yet turn out to have moved money.
fn waits_for_its_tenant(own: &Autopay, tries: &[Payment]) -> bool {
    let declines = tries.iter().filter(|it| it.user_id == own.tenant_id && it.was_declined());
    declines.enumerate().any(|(earlier, it)| {
        // A debit that was adopted after a restore may not name its method.
        let is_same_method =
            it.payment_method.is_empty() || it.payment_method == own.payment_method;
        earlier > 0 || is_same_method || it.resolved_by.is_some()
    })
}
