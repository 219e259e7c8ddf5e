//! The autopay row, and the job that pays.

use chrono::{Days, NaiveDate};
use diesel::prelude::*;

use crate::accounts::User;
use crate::billing::{self, Period};
use crate::clock::{HOUR, Moment};
use crate::context::Context;
use crate::db::schema::{autopays, users};
use crate::db::{Connection, LeaseId, PaymentId, UserId};
use crate::gateway::{Intent, Known, Turn};
use crate::http::Problem;
use crate::idempotency::derive_id;
use crate::leases::{Lease, locked};
use crate::payments::{Origin, Payment, checks, pay};

#[derive(Queryable, Insertable)]
#[diesel(table_name = autopays)]
pub struct Autopay {
    pub lease_id: LeaseId,
    pub tenant_id: UserId,
    pub payment_method: String,
    pub max_amount: i64,
    pub next_on: NaiveDate,
    pub run_at: Moment,
}

/// One tenant's autopay for one period.
type Instalment = (LeaseId, UserId, NaiveDate);

/// The first due date from `day` on.
pub fn next_due(lease: &Lease, day: NaiveDate) -> NaiveDate {
    if day <= lease.bill_from {
        return lease.bill_from;
    }
    Period::containing(day - Days::new(1), lease.due_day).next_due
}

/// There is no client to make a key, so the id comes from what makes the payment unique. It is
/// a stored format.
fn payment_id((lease, tenant, due_on): Instalment) -> PaymentId {
    let due_on = due_on.to_string();
    PaymentId(derive_id(&[b"autopay", lease.0.as_bytes(), tenant.0.as_bytes(), due_on.as_bytes()]))
}

pub fn due(conn: &mut Connection, now: Moment, limit: i64) -> QueryResult<Vec<Instalment>> {
    let due = autopays::table.filter(autopays::run_at.le(now)).order(autopays::run_at).limit(limit);
    due.select((autopays::lease_id, autopays::tenant_id, autopays::next_on)).load(conn)
}

pub async fn run(cx: &Context, due: Instalment) -> Result<(), Problem> {
    let (context, earlier) = (cx.clone(), earlier_debit(cx, due).await?);
    let found = earlier.clone();
    let first_step = move |conn: &mut Connection| {
        locked(conn, due.0, |conn, lease| record(conn, &context, lease, due, found))
    };
    let Some(payment) = cx.db.write(first_step).await? else { return Ok(()) };
    let known = match earlier {
        Some(intent) => Known::Object(intent),
        None => pay::debit(cx, &payment, Turn::First).await,
    };
    checks::settle(cx, payment, known).await
}

/// An instalment that runs late may be running again, on a restored backup, and the gateway may
/// forget its key before our 23 hours of sending are over. So it is looked for first.
async fn earlier_debit(cx: &Context, due: Instalment) -> Result<Option<Intent>, Problem> {
    let row = autopays::table.find((due.0, due.1)).inner_join(users::table);
    let row = row.select((autopays::run_at, users::gateway_customer));
    let row = cx.db.read(move |conn| row.first::<(Moment, Option<String>)>(conn).optional());
    let now = cx.clock.now();
    let Some((run_at, customer)) = row.await?.filter(|(at, _)| now.since(*at) > HOUR) else {
        return Ok(None);
    };
    let made = run_at - HOUR..now + HOUR;
    Ok(cx.gateway.search_debits(payment_id(due).0, made, customer.as_deref()).await?)
}

/// Moves autopay on to its next period, and records this period's payment if there is one.
fn record(
    conn: &mut Connection,
    cx: &Context,
    lease: &mut Lease,
    due: Instalment,
    earlier: Option<Intent>,
) -> Result<Option<Payment>, Problem> {
    let ((_, tenant, due_on), now) = (due, cx.clock.now());
    let row = autopays::table.find((lease.id, tenant)).filter(autopays::next_on.eq(due_on));
    if lease.has_ended_by(lease.today(now)) {
        diesel::delete(row).execute(conn)?;
        return Ok(None);
    }
    let next_on = next_due(lease, due_on + Days::new(1));
    let next =
        (autopays::next_on.eq(next_on), autopays::run_at.eq(lease.time_zone.start_of(next_on)));
    // No row means that it was cancelled, or that another worker came first.
    let Some(autopay) = diesel::update(row).set(next).get_result::<Autopay>(conn).optional()?
    else {
        return Ok(None);
    };

    // The billing job may not have come to this lease yet.
    billing::bill(conn, lease, now)?;
    let id = payment_id(due);
    let amount = earlier.as_ref().map_or(lease.payable().min(autopay.max_amount), |it| it.amount);
    if amount < lease.currency.smallest_debit() || Payment::get(conn, id)?.is_some() {
        return Ok(None);
    }
    let payer = User::find(conn, lease.account_id, tenant)?;
    let payment = Payment {
        origin: Origin::Autopay,
        gateway_intent: earlier.map(|intent| intent.id),
        check_at: Some(now + cx.claim_timeout),
        ..Payment::new(id, lease, &payer, amount, autopay.payment_method, now)
    };
    payment.open(conn, lease)?;
    Ok(Some(payment))
}

#[cfg(test)]
mod tests {
    use uuid::Uuid;

    use super::*;

    #[test]
    fn the_payment_id_is_pinned() {
        let (lease, tenant) = (LeaseId(Uuid::from_u128(1)), UserId(Uuid::from_u128(2)));
        let id = payment_id((lease, tenant, "2027-01-01".parse().unwrap()));
        assert_eq!(id.to_string(), "171aec78-6c0e-83af-9a8f-e88d5685808a");
    }
}
