//! Checkout sessions in setup mode, each with the setup intent that saves a payment method.

use diesel::QueryResult;
use serde_json::{Value, json};

use super::customers;
use super::form::Form;
use super::methods::{self, ACH, CARD, SEPA, TestMethod};
use super::reply::Reply;
use super::store::{self, DAY, SESSION, SETUP, text};
use super::tx::Tx;

pub const PAGE: &str = "/fake/checkout";
const SHORTEST_LIFE: i64 = 30 * 60;

/// `POST /v1/checkout/sessions`.
pub fn create(tx: &mut Tx<'_>, form: &Form) -> Result<Reply, Reply> {
    let mut session = read_form(form, tx.now)?;
    let metadata = form.metadata("setup_intent_data[metadata]")?;
    if let Some(customer) = form.get("customer") {
        customers::living(tx.conn, customer)?.ok_or_else(|| Reply::unknown("customer"))?;
    }
    let (id, setup_id) = (store::new_id("cs_test"), store::new_id("seti"));
    let setup = json!({
        "client_secret": store::new_id(&format!("{setup_id}_secret")),
        "customer": session["customer"], "last_setup_error": null, "livemode": false,
        "mandate": null, "metadata": metadata, "next_action": null, "payment_method": null,
        "payment_method_types": session["payment_method_types"],
        "status": "requires_payment_method", "usage": "off_session",
    });
    let setup = tx.create(SETUP, &setup_id, setup)?;
    tx.save(&setup, None, &["setup_intent.created"])?;

    let url = format!("{}{PAGE}/{id}", tx.origin);
    store::set(&mut session, json!({ "setup_intent": setup_id, "url": url }));
    let session = tx.create(SESSION, &id, session)?;
    tx.save(&session, session["expires_at"].as_i64(), &[])?;
    Ok(Reply::ok(&session))
}

fn read_form(form: &Form, now: i64) -> Result<Value, Reply> {
    form.only(&[
        "allowed_payment_method_types",
        "cancel_url",
        "client_reference_id",
        "currency",
        "customer",
        "expires_at",
        "metadata",
        "mode",
        "payment_method_options",
        "setup_intent_data",
        "success_url",
    ])?;
    let invalid = |param, why| Err(Reply::invalid("parameter_invalid", param, why));
    if form.required("mode")? != "setup" {
        return invalid("mode", "must be setup at the fake gateway");
    }
    form.required("success_url")?;
    let expires_at = form.number("expires_at")?.unwrap_or(now + DAY);
    if !(now + SHORTEST_LIFE..=now + DAY).contains(&expires_at) {
        return invalid("expires_at", "must be from 30 minutes to 24 hours ahead");
    }
    let allowed = form.list("allowed_payment_method_types");
    if allowed.is_empty() {
        form.required("currency")?;
    }
    let currency = form.currency()?;
    let mut kinds = vec![CARD, ACH, SEPA];
    kinds.retain(|kind| allowed.is_empty() || allowed.contains(kind));
    kinds.retain(|kind| currency.is_none_or(|currency| methods::takes(kind, currency.as_str())));
    if kinds.is_empty() {
        return invalid("allowed_payment_method_types", "leaves no type that can be saved");
    }
    Ok(json!({
        "automatic_tax": { "enabled": false }, "cancel_url": form.url("cancel_url")?,
        "client_reference_id": form.get("client_reference_id"), "currency": currency,
        "custom_fields": [], "custom_text": {}, "customer": form.get("customer"),
        "expires_at": expires_at, "livemode": false, "metadata": form.metadata("metadata")?,
        "mode": "setup", "payment_method_types": kinds, "payment_status": "no_payment_required",
        "shipping_options": [], "status": "open", "success_url": form.url("success_url")?,
    }))
}

/// `POST /v1/checkout/sessions/{id}/expire`.
pub fn expire_now(tx: &mut Tx<'_>, form: &Form, id: &str) -> Result<Reply, Reply> {
    form.only(&[])?;
    let mut session = store::get(tx.conn, SESSION, id)?.ok_or_else(Reply::missing)?;
    if session["status"] != "open" {
        let message = "Only a session that is open can be expired.";
        return Err(Reply { is_stored: true, ..Reply::failure(400, message) });
    }
    expire(tx, &mut session)?;
    Ok(Reply::ok(&session))
}

pub fn expire(tx: &mut Tx<'_>, session: &mut Value) -> QueryResult<()> {
    let canceled = json!({ "status": "canceled", "last_setup_error": null });
    change_setup(tx, session, canceled, "setup_intent.canceled")?;
    store::set(session, json!({ "status": "expired", "url": null }));
    tx.save(session, None, &["checkout.session.expired"])
}

/// The payer saves a method on the hosted page.
pub fn complete(tx: &mut Tx<'_>, session: &mut Value, chosen: &TestMethod) -> QueryResult<()> {
    let (method, mandate) = customers::save_method(tx, chosen, session["customer"].as_str())?;
    let saved = json!({
        "status": "succeeded", "payment_method": method, "mandate": mandate,
        "last_setup_error": null,
    });
    change_setup(tx, session, saved, "setup_intent.succeeded")?;
    store::set(session, json!({ "status": "complete", "url": null }));
    tx.save(session, None, &["checkout.session.completed"])
}

/// The payer's card is refused on the hosted page. The session stays open for another try.
pub fn refuse(tx: &mut Tx<'_>, session: &Value) -> QueryResult<()> {
    let error = json!({
        "type": "card_error", "code": "card_declined", "decline_code": "generic_decline",
        "message": "The card was declined.",
    });
    change_setup(tx, session, json!({ "last_setup_error": error }), "setup_intent.setup_failed")
}

fn change_setup(tx: &mut Tx<'_>, session: &Value, changes: Value, event: &str) -> QueryResult<()> {
    let setup = store::get(tx.conn, SETUP, text(session, "setup_intent"))?;
    let mut setup = setup.ok_or(diesel::NotFound)?;
    store::set(&mut setup, changes);
    tx.save(&setup, None, &[event])
}
