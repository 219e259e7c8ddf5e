//! The money that moved at the gateway, matched one to one with our rows.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use diesel::prelude::*;
use uuid::Uuid;

use super::copy::{GatewayCopy, Kind, Move};
use super::report::Report;
use super::unswept::{Doubt, Doubts};
use crate::clock::Moment;
use crate::db::schema::{payments, refunds, unplaced};
use crate::db::{Connection, Database, PaymentId, facts};
use crate::models::payment::{Origin, Payment};
use crate::models::refund::Refund;
use crate::rules::status::{PaymentStatus, RefundStatus};

/// Reports what no later news could explain, and returns the differences that it might.
pub async fn compare(
    db: &Database,
    copy: &GatewayCopy,
    started: Moment,
    report: &mut Report,
) -> QueryResult<Doubts> {
    let mut found = Found { report, started, doubts: Doubts::default() };
    let copied_at = db.read(|conn| facts::get(conn, "copied_at")).await?;
    let copied_at = copied_at.and_then(|text| text.parse::<DateTime<Utc>>().ok().map(Moment::from));
    let mut after = PaymentId(Uuid::nil());
    loop {
        let (payments, refunds) = db.read(move |conn| page_after(conn, after)).await?;
        let Some(last) = payments.last() else { break };
        after = last.id;
        let intents = payments.iter().filter_map(|payment| payment.gateway_intent.clone());
        let theirs = unless_listed(db, copy.take(intents.collect()).await?).await?;
        let mut theirs = group(theirs, |one| Some(one.intent.clone()));
        let mut refunds = group(refunds, |refund| refund.payment_id);
        for payment in &payments {
            let theirs = theirs.remove(&payment.gateway_intent).unwrap_or_default();
            // A newer payment may have reached the gateway after its list was read. On a copy of the
            // books, the payments from before it was made are the original's.
            let is_new = payment.created_at >= started;
            if theirs.is_empty() && (is_new || Some(payment.created_at) <= copied_at) {
                continue;
            }
            found.compare_debit(payment, &theirs);
            found.compare_refunds(
                payment,
                &refunds.remove(&payment.id).unwrap_or_default(),
                &theirs,
            );
        }
    }
    let mut after = String::new();
    loop {
        let debits = copy.debits_after(after).await?;
        let Some(last) = debits.last() else { return Ok(found.doubts) };
        after = last.intent.clone();
        for debit in unless_listed(db, debits).await? {
            let id =
                PaymentId(debit.our_id.as_ref().and_then(|id| id.parse().ok()).unwrap_or_default());
            found.unmatched_debit(&debit, id, db.read(move |conn| Payment::get(conn, id)).await?);
        }
    }
}

fn page_after(conn: &mut Connection, after: PaymentId) -> QueryResult<(Vec<Payment>, Vec<Refund>)> {
    let page =
        payments::table.filter(payments::id.gt(after).and(payments::origin.ne(Origin::Offline)));
    let payments = page.order(payments::id).limit(500).select(Payment::as_select()).load(conn)?;
    let theirs = refunds::payment_id.eq_any(payments.iter().map(|payment| payment.id));
    let refunds = refunds::table
        .filter(theirs)
        .filter(refunds::method.is_null())
        .select(Refund::as_select())
        .load(conn)?;
    Ok((payments, refunds))
}

/// Leaves out what is unplaced. It is reported as that, until the operator has settled it.
async fn unless_listed(db: &Database, mut moves: Vec<Move>) -> QueryResult<Vec<Move>> {
    let ids: Vec<_> = moves.iter().map(|one| one.id.clone()).collect();
    let listed =
        unplaced::table.filter(unplaced::id.eq_any(ids).and(unplaced::amount.is_not_null()));
    let listed: Vec<String> = db.read(move |conn| listed.select(unplaced::id).load(conn)).await?;
    moves.retain(|one| !listed.contains(&one.id));
    Ok(moves)
}

fn group<T, K: Eq + std::hash::Hash>(items: Vec<T>, key: impl Fn(&T) -> K) -> HashMap<K, Vec<T>> {
    let mut groups = HashMap::<K, Vec<T>>::new();
    for item in items {
        groups.entry(key(&item)).or_default().push(item);
    }
    groups
}

struct Found<'a> {
    report: &'a mut Report,
    started: Moment,
    doubts: Doubts,
}

impl Found<'_> {
    fn differs(&mut self, payment: PaymentId, what: &str) {
        self.report.differences.add(format!("payment {payment}: {what}"));
    }

    /// A difference, unless the gateway has news of this payment that is not swept yet.
    fn may_differ(&mut self, payment: &Payment, theirs: Option<&Move>, is_open: bool, what: &str) {
        let Some(intent) = theirs.map(|one| &one.intent).or(payment.gateway_intent.as_ref()) else {
            return self.differs(payment.id, what);
        };
        let (line, created) =
            (format!("payment {}: {what}", payment.id), theirs.map(|one| one.created));
        self.doubts.add(Doubt { intent: intent.clone(), created, is_open, line }, self.report);
    }

    fn compare_debit(&mut self, payment: &Payment, theirs: &[Move]) {
        let (amount, status) = (payment.amount, payment.status.as_str());
        let is_open = payment.status.is_open()
            || payment.settled_at.is_some_and(|settled| settled >= self.started);
        let is_paid = matches!(payment.status, PaymentStatus::Succeeded | PaymentStatus::Returned);
        let Some(debit) = theirs.iter().find(|one| one.kind == Kind::Debit) else {
            if payment.status == PaymentStatus::Processing
                || (is_paid && amount != payment.returned)
            {
                let what = format!("it is {status} for {amount}, and the gateway has no debit");
                self.may_differ(payment, None, is_open, &what);
            }
            return;
        };
        let Move { id, amount: debited, currency, .. } = debit;
        let returns = || theirs.iter().filter(|one| one.kind == Kind::Return);
        let returned: i64 = returns().map(|one| one.amount).sum();
        if (*debited, currency.as_str()) != (amount, payment.currency.as_str()) {
            let what =
                format!("it is {status} for {amount}, and debit {id} is for {debited} {currency}");
            self.differs(payment.id, &what);
        } else if (debit.is_under_way, !debit.is_under_way)
            != (payment.status == PaymentStatus::Processing, is_paid)
        {
            let state = if debit.is_under_way { "is still processing" } else { "has succeeded" };
            self.may_differ(
                payment,
                Some(debit),
                is_open,
                &format!("it is {status}, and debit {id} {state}"),
            );
        } else if returned != payment.returned {
            let what =
                format!("{} is returned here, and {returned} on debit {id}", payment.returned);
            self.may_differ(payment, returns().max_by_key(|one| one.created), false, &what);
        }
    }

    fn compare_refunds(&mut self, payment: &Payment, ours: &[Refund], theirs: &[Move]) {
        let theirs = || theirs.iter().filter(|one| one.kind == Kind::Refund);
        let is_its_record = |refund: &Refund, one: &Move| match &refund.gateway_refund {
            Some(id) => *id == one.id,
            None => one.our_id == Some(refund.id.to_string()),
        };
        for refund in ours {
            let record = theirs().find(|one| is_its_record(refund, one));
            let agrees = match (refund.status, record) {
                (RefundStatus::Failed, None) => true,
                (RefundStatus::Pending, None) => refund.gateway_refund.is_none(),
                (RefundStatus::Pending, Some(one)) => {
                    one.is_under_way && one.amount == refund.amount
                }
                (RefundStatus::Succeeded, Some(one)) => {
                    !one.is_under_way && one.amount == refund.amount
                }
                _ => false,
            };
            if !agrees {
                let has =
                    record.map(|one| format!("{} for {}", one.id, one.amount)).unwrap_or_default();
                let (id, status, amount) = (refund.id, refund.status.as_str(), refund.amount);
                let what = format!(
                    "refund {id}: it is {status} for {amount}, and the gateway has [{has}]"
                );
                let is_open =
                    refund.status == RefundStatus::Pending || refund.created_at >= self.started;
                self.may_differ(payment, record, is_open, &what);
            }
        }
        for one in theirs().filter(|one| !ours.iter().any(|refund| is_its_record(refund, one))) {
            let what = format!(
                "refund {} of {} has no record, on debit {}",
                one.id, one.amount, one.intent
            );
            self.may_differ(payment, Some(one), false, &what);
        }
    }

    /// A debit that no row named when its turn came. `payment` is the row with the id it carries.
    fn unmatched_debit(&mut self, debit: &Move, id: PaymentId, payment: Option<Payment>) {
        let Move { id: intent, amount, currency, created, .. } = debit;
        match payment {
            Some(payment) if payment.gateway_intent.as_ref() == Some(intent) => {}
            Some(Payment { gateway_intent: Some(first), status, .. })
                if status != PaymentStatus::Failed =>
            {
                self.differs(id, &format!("the gateway has 2 debits: {first}, {intent}"));
            }
            Some(payment) => {
                let (status, is_open) = (payment.status.as_str(), payment.status.is_open());
                let what = format!(
                    "it is {status} for {}, and debit {intent} is for {amount} {currency}",
                    payment.amount
                );
                self.may_differ(&payment, Some(debit), is_open, &what);
            }
            // Other systems have payment ids too. Ours always come with a lease's.
            None if !debit.names_a_lease => {}
            None => {
                let line = format!(
                    "debit {intent} of {amount} {currency} has no record: payment {id} is missing"
                );
                let doubt =
                    Doubt { intent: intent.clone(), created: Some(*created), is_open: false, line };
                self.doubts.add(doubt, self.report);
            }
        }
    }
}
