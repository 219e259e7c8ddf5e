//! Refunds: which are allowed, and how each ends.

use diesel::QueryResult;
use serde_json::{Value, json};

use super::form::Form;
use super::methods::{self, ACH, Behaviour, CARD};
use super::reply::Reply;
use super::store::{self, DAY, DISPUTE, INTENT, REFUND, text};
use super::tx::Tx;

const ENDS_AFTER: i64 = DAY;

/// `POST /v1/refunds`.
pub fn create(tx: &mut Tx<'_>, form: &Form) -> Result<Reply, Reply> {
    form.only(&["payment_intent", "amount", "metadata", "reason"])?;
    let (asked, metadata) = (form.number("amount")?, form.metadata("metadata")?);
    let intent = store::get(tx.conn, INTENT, form.required("payment_intent")?)?;
    let intent = intent.ok_or_else(|| Reply::unknown("payment_intent"))?;
    let left = refundable(tx, &intent)?;
    let (amount, method) = (asked.unwrap_or(left), methods::of(&intent));
    if !(1..=left).contains(&amount) {
        return Err(Reply::refused("amount_too_large", "amount", "must be from 1 to what is left"));
    } else if method.kind == ACH && amount != store::amount(&intent) {
        let why = "must be whole for an ACH debit";
        return Err(Reply::refused("partial_refund_not_supported", "amount", why));
    }
    let by_bank = method.kind != CARD;
    let mut refund = json!({
        "amount": amount, "currency": intent["currency"], "payment_intent": intent["id"],
        "metadata": metadata, "reason": form.get("reason"),
        "status": if by_bank { "pending" } else { "succeeded" },
    });
    fill_in(&mut refund);
    let refund = tx.create(REFUND, &store::new_id("re"), refund)?;
    let changes_later = by_bank || method.behaviour == Behaviour::RefundFails;
    tx.save(&refund, changes_later.then_some(tx.now + ENDS_AFTER), &["refund.created"])?;
    Ok(Reply::ok(&refund))
}

/// How much of a debit can still be refunded, or why none of it can.
fn refundable(tx: &mut Tx<'_>, intent: &Value) -> Result<i64, Reply> {
    let id = text(intent, "id");
    let refuse = |code, why| Err(Reply::refused(code, "payment_intent", why));
    if intent["status"] != "succeeded" {
        return refuse("payment_intent_unexpected_state", "has not succeeded");
    }
    let disputes = store::under(tx.conn, DISPUTE, id)?;
    if disputes.iter().any(|dispute| dispute["is_charge_refundable"] == false) {
        return refuse("charge_disputed", "is disputed");
    }
    let earlier = store::under(tx.conn, REFUND, id)?;
    let refunded = earlier.iter().filter(|refund| refund["status"] != "failed").map(store::amount);
    match store::amount(intent) - refunded.sum::<i64>() {
        0 => refuse("charge_already_refunded", "is refunded already"),
        left => Ok(left),
    }
}

/// Adds the members that Stripe always sends.
pub fn fill_in(refund: &mut Value) {
    let charge = store::with_prefix("ch", text(refund, "payment_intent"));
    store::fill(refund, json!({ "charge": charge, "reason": null }));
}

/// A refund comes due if it is a bank's, which succeeds then, or one that is made to fail.
pub fn advance(tx: &mut Tx<'_>, mut refund: Value) -> QueryResult<()> {
    if refund["status"] == "pending" {
        refund["status"] = json!("succeeded");
        return tx.save(&refund, None, &["refund.updated"]);
    }
    let failed = json!({ "status": "failed", "failure_reason": "expired_or_canceled_card" });
    store::set(&mut refund, failed);
    tx.save(&refund, None, &["refund.failed"])
}
