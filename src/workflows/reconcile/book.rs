//! Booking the current state of one debit, with its refunds and disputes, in one transaction.

use diesel::QueryResult;
use uuid::Uuid;

use super::adopt::{self, Booking, Consent};
use crate::clock::Moment;
use crate::db::{Connection, LeaseId, TransferId};
use crate::gateway::{self, Dispute, Intent, Metadata};
use crate::models::lease::{LockedLease, with_lock};
use crate::models::pause;
use crate::models::payment::Payment;
use crate::models::refund::Refund;
use crate::models::unplaced::{self, Reason, Unplaced};
use crate::workflows::error::Result;
use crate::workflows::identity::Identity;
use crate::workflows::{payment_outcome, refund_outcome, returns};

/// How far the gateway's clock may be behind ours.
const CLOCK_ERROR: std::time::Duration = std::time::Duration::from_mins(1);

pub(super) struct News {
    pub intent: Intent,
    pub refunds: Vec<gateway::Refund>,
    pub disputes: Vec<Dispute>,
    /// Whether both the refunds and the disputes were fetched.
    pub is_whole: bool,
    /// When it happened, if an event told of it.
    pub at: Option<Moment>,
}

pub(super) fn book(
    conn: &mut Connection,
    identity: &Identity,
    news: &News,
    consent: Option<&Consent>,
    now: Moment,
) -> Result<()> {
    let intent = &news.intent;
    let consent_for = |id: &str| consent.filter(|consent| consent.object_id == id);
    // Money of ours that has no row shows that these books are a backup or a copy.
    let note_loss = |conn: &mut Connection, created| match consent {
        Some(_) => Ok(()),
        None => pause::for_lost_money(conn, Moment::from_unix(created), now),
    };
    let payment = match adopt::booking_of_debit(conn, identity, intent, consent_for(&intent.id))? {
        Booking::Row(payment) => payment,
        Booking::Unplaced(reason) => {
            let has_our_id =
                intent.metadata.get(Metadata::DATABASE_ID) == Some(identity.database_id);
            let is_news =
                Unplaced::get(conn, &intent.id)?.is_none_or(|it| it.reason == Reason::Failed);
            // Even if the operator has resumed: they cannot have booked what was not listed yet.
            if has_our_id && is_news && Reason::OF_LOST_RECORDS.contains(&reason) {
                pause::begin(conn, pause::Cause::LostMoney, now)?;
            }
            return Ok(unplaced_debit(intent, reason).list(conn)?);
        }
        Booking::MovedNothing => return Ok(unplaced::remove(conn, &intent.id)?),
        Booking::NotOurs => return Ok(list_changes_since_settled(conn, news)?),
    };
    with_lock(conn, payment.lease_id, now, |lease| {
        let Some((payment, was_lost)) = book_debit(lease, &payment, news)? else {
            return Ok(unplaced_debit(intent, Reason::Mismatch).list(lease.conn)?);
        };
        if was_lost {
            note_loss(lease.conn, intent.created)?;
            lease.judge_fees_by(now);
        }
        // The books that these were copied from have told the payer.
        if was_lost || news.at.map_or(Ok(false), |at| pause::is_old_news(lease.conn, at))? {
            lease.drop_new_texts();
        }
        // While it was listed, news of its refunds and disputes may have gone by unbooked.
        if news.is_whole {
            unplaced::remove(lease.conn, &intent.id)?;
        } else {
            unplaced::try_again(lease.conn, &intent.id)?;
        }
        for theirs in
            news.refunds.iter().filter(|one| one.payment_intent.as_ref() == Some(&intent.id))
        {
            match adopt::booking_of_refund(
                lease.conn,
                identity,
                &payment,
                theirs,
                consent_for(&theirs.id),
            )? {
                Booking::Row(refund) => {
                    if book_refund(lease, &refund, theirs)? {
                        note_loss(lease.conn, theirs.created)?;
                    }
                }
                Booking::Unplaced(reason) => {
                    unplaced_refund(intent, &payment, theirs, reason).list(lease.conn)?;
                }
                Booking::MovedNothing => unplaced::remove(lease.conn, &theirs.id)?,
                Booking::NotOurs => {}
            }
        }
        Ok(())
    })
}

/// Returns the payment as it then stands and whether its debit had been lost, or `None` if its row
/// turns out to be for other money.
fn book_debit(
    lease: &mut LockedLease<'_>,
    row: &Payment,
    news: &News,
) -> QueryResult<Option<(Payment, bool)>> {
    // Looked for again under the lock, since another sweep or a retry may have just made the row.
    let is_adopted = Payment::get(lease.conn, row.id)?.is_none();
    if is_adopted {
        row.insert(lease)?;
        tracing::warn!(payment = %row.id, intent = news.intent.id, "a debit with no row is adopted");
    }
    let mut was_lost = is_adopted;
    let (payment, is_its_debit) = Payment::change(lease, row.id, |lease, payment| {
        if !payment_outcome::is_debit_of(&news.intent, payment) {
            return Ok(false);
        }
        let debited_at = Moment::from_unix(news.intent.created);
        if payment.follow_up().has_never_started() && debited_at + CLOCK_ERROR < payment.created_at
        {
            // This row is a retry of an older debit, and counts from that debit's day.
            payment.paid_on = payment.paid_on.min(lease.date_at(debited_at));
            was_lost = true;
        }
        payment_outcome::apply(lease, payment, &news.intent)?;
        for dispute in
            news.disputes.iter().filter(|one| one.payment_intent.as_ref() == Some(&news.intent.id))
        {
            returns::apply_dispute(lease, payment, dispute)?;
        }
        QueryResult::Ok(true)
    })?;
    Ok(is_its_debit.then_some((payment, was_lost)))
}

/// Returns whether it is a refund of ours that had been lost. One from the dashboard never had a row.
fn book_refund(
    lease: &mut LockedLease<'_>,
    row: &Refund,
    theirs: &gateway::Refund,
) -> QueryResult<bool> {
    let is_adopted = Refund::get(lease.conn, row.id)?.is_none();
    if is_adopted {
        row.insert(lease)?;
        tracing::warn!(refund = %row.id, theirs = theirs.id, "a refund with no row is adopted");
    }
    Refund::change(lease, row.id, |lease, refund| refund_outcome::apply(lease, refund, theirs))?;
    unplaced::remove(lease.conn, &theirs.id)?;
    Ok(is_adopted && theirs.metadata.get::<Uuid>(Metadata::REFUND_ID).is_some())
}

/// The operator's correction for a debit holds only for the debit as it was then. If it has since
/// failed, or been refunded or disputed, that change is listed in its turn.
fn list_changes_since_settled(conn: &mut Connection, news: &News) -> QueryResult<()> {
    let intent = &news.intent;
    let Some(since) = Unplaced::get(conn, &intent.id)?.and_then(|it| it.settled_at) else {
        return Ok(());
    };
    let failure = (!intent.has_moved_money())
        .then(|| (format!("{}:failed", intent.id), intent.amount, intent.created));
    let refunds = news.refunds.iter().map(|one| (one.id.clone(), one.amount, one.created));
    let returns = news.disputes.iter().flat_map(|dispute| {
        let moves = dispute.balance_transactions.iter().filter(|one| !one.is_fee());
        moves.map(|one| (one.id.clone(), dispute.amount, one.created))
    });
    let later = refunds.chain(returns).filter(|(.., created)| *created >= since.unix());
    failure.into_iter().chain(later).try_for_each(|(id, amount, created)| {
        let (amount, created_at) = (Some(amount), Moment::from_unix(created));
        let debit = unplaced_debit(intent, Reason::ChangedSinceSettled);
        Unplaced { id, transfer_id: None, amount, created_at, ..debit }.list(conn)
    })
}

fn unplaced_debit(intent: &Intent, reason: Reason) -> Unplaced {
    let id = |name| intent.metadata.get::<Uuid>(name);
    Unplaced {
        id: intent.id.clone(),
        gateway_intent: intent.id.clone(),
        transfer_id: id(Metadata::PAYMENT_ID).map(TransferId),
        lease_id: id(Metadata::LEASE_ID).map(LeaseId),
        amount: Some(intent.amount),
        currency: Some(intent.currency.clone()),
        reason,
        created_at: Moment::from_unix(intent.created),
        settled_at: None,
    }
}

fn unplaced_refund(
    intent: &Intent,
    payment: &Payment,
    theirs: &gateway::Refund,
    reason: Reason,
) -> Unplaced {
    Unplaced {
        id: theirs.id.clone(),
        transfer_id: theirs.metadata.get(Metadata::REFUND_ID).map(TransferId),
        lease_id: Some(payment.lease_id),
        amount: Some(theirs.amount),
        created_at: Moment::from_unix(theirs.created),
        ..unplaced_debit(intent, reason)
    }
}
