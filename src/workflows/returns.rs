//! Returns: money that the bank takes back from a payment, and may give to us again.

use diesel::QueryResult;

use super::{autopay_stop, notify, older_formats};
use crate::clock::DAY;
use crate::gateway::Dispute;
use crate::models::entry::{self, EntryKind, NewEntry};
use crate::models::lease::LockedLease;
use crate::models::payment::{Origin, Payment};
use crate::rules::status::PaymentStatus::{Returned, Succeeded};
use crate::rules::{declines, disputes};

/// The return code of an offline payment that never came.
const MISTAKE: &str = "entered_by_mistake";

/// An entry to post: its source, and how much the bank took.
type Taking = (String, i64);

/// Books what a dispute's money did. The books end the same whichever of its events were lost,
/// and the tenant hears only of what is owed at the end.
pub fn apply_dispute(
    lease: &mut LockedLease<'_>,
    payment: &mut Payment,
    dispute: &Dispute,
) -> QueryResult<()> {
    if !matches!(payment.status, Succeeded | Returned) {
        return Ok(());
    }
    let movements = disputes::movements(dispute, payment.currency.as_str());
    let booked = entry::returns_of(lease, payment.id)?;
    let stem = format!("return:{}:{}", payment.id, dispute.id);
    let takings = if booked.iter().any(|entry| entry.source == stem) {
        let taken = movements.iter().map(|one| one.taken).sum();
        Vec::from_iter(older_formats::dispute_correction(
            &booked,
            &dispute.id,
            &stem,
            (movements.len(), taken),
        ))
    } else {
        movements.iter().map(|one| (format!("{stem}:{}", one.id), one.taken)).collect()
    };
    let occasion = format!("{}:{}", dispute.id, movements.len());
    post_all(lease, payment, takings, &occasion, dispute.reason.as_deref().unwrap_or("unknown"))
}

/// Reopens the balance for a payment that brought no money after all, such as a bounced cheque.
pub fn take_back_whole(lease: &mut LockedLease<'_>, payment: &mut Payment) -> QueryResult<()> {
    let code = if payment.origin == Origin::Offline { "bounced" } else { "payment_failed" };
    take_back(lease, payment, code)
}

/// Reopens the balance for an offline payment that a manager entered by mistake.
pub fn take_back_mistake(lease: &mut LockedLease<'_>, payment: &mut Payment) -> QueryResult<()> {
    take_back(lease, payment, MISTAKE)
}

fn take_back(lease: &mut LockedLease<'_>, payment: &mut Payment, code: &str) -> QueryResult<()> {
    let taking = (format!("return:{}:unpaid", payment.id), payment.amount);
    post_all(lease, payment, vec![taking], "unpaid", code)
}

fn post_all(
    lease: &mut LockedLease<'_>,
    payment: &mut Payment,
    takings: Vec<Taking>,
    occasion: &str,
    code: &str,
) -> QueryResult<()> {
    let before = payment.returned;
    for (source, taken) in takings {
        let about = match code {
            MISTAKE => "Payment entered by mistake",
            _ if taken > 0 => "Payment returned",
            _ => "Returned payment reinstated",
        };
        let new = NewEntry::new(source, EntryKind::Return, taken, about);
        if entry::post(lease, NewEntry { payment_id: Some(payment.id), ..new })?.is_some() {
            payment.returned += taken;
        }
    }
    payment.status = if payment.returned > 0 { Returned } else { Succeeded };
    payment.return_code.take_if(|_| payment.returned == 0);

    let (owed_again, now) = (payment.returned - before, lease.now);
    if owed_again <= 0 {
        if owed_again < 0 {
            lease.judge_fees_by(now);
        }
        return Ok(());
    }
    payment.return_code = Some(code.to_owned());
    // The payment may have kept a late fee away. After a mistake, the manager has a day in which
    // to enter the right payment.
    lease.judge_fees_by(if code == MISTAKE { now + DAY } else { now });
    let (whole, unit) = (payment.currency.display(payment.amount), &lease.unit);
    let [is_owed, it_is_owed] = if lease.payable() > 0 {
        [", and is owed again", ", and it is owed again"]
    } else {
        [""; 2]
    };
    let body = if code == MISTAKE {
        format!("A payment of {whole} for {unit} was entered by mistake, and has been removed.")
    } else if owed_again == payment.amount {
        format!("Your payment of {whole} for {unit} was returned by the bank{is_owed}.")
    } else {
        let part = payment.currency.display(owed_again);
        format!("The bank took back {part} from your payment for {unit}{it_is_owed}.")
    };
    notify::text_payer(lease, payment, occasion, &body)?;
    autopay_stop::end_method(lease, payment, declines::return_ends_autopay(code))
}
