//! Payment intents: each is one debit, from its creation to its outcome.

use diesel::QueryResult;
use serde_json::{Value, json};

use super::form::Form;
use super::methods::{self, Behaviour, CARD};
use super::reply::Reply;
use super::store::{self, DAY, INTENT, text};
use super::tx::Tx;
use super::{challenges, customers};
use crate::money::MAX_AMOUNT;

const BANK_SETTLES_AFTER: i64 = 3 * DAY;
const BANK_RETURNS_AFTER: i64 = 7 * DAY;

/// `POST /v1/payment_intents`.
pub fn create(tx: &mut Tx<'_>, form: &Form) -> Result<Reply, Reply> {
    let (asked, return_url) = (read_form(form)?, form.url("return_url")?);
    customers::check_method(tx.conn, &asked)?;
    let (method, allowed) = (methods::of(&asked), form.list("allowed_payment_method_types"));
    if !allowed.is_empty() && !allowed.contains(&method.kind) {
        return Err(Reply::unusable("is of a type that allowed_payment_method_types leaves out"));
    }
    let mut intent = tx.create(INTENT, &store::new_id("pi"), asked)?;
    fill_in(&mut intent);
    if customers::mandate_has_ended(tx.conn, text(&intent, "payment_method"))? {
        tx.save(&intent, None, &[])?;
        let message = "This bank account has no active mandate.";
        let error = json!({ "type": "invalid_request_error", "message": message });
        return Err(error_about(intent, 400, error));
    }

    let cannot_wait = form.is_true("off_session") || form.is_true("error_on_requires_action");
    match method.behaviour {
        behaviour if method.kind != CARD => {
            let due = (behaviour != Behaviour::NeverSettles).then_some(tx.now + BANK_SETTLES_AFTER);
            move_to(tx, &mut intent, "processing", due)?;
        }
        Behaviour::Fails(decline_code) => decline(tx, &mut intent, "card_declined", decline_code)?,
        Behaviour::Authenticates if cannot_wait => {
            decline(tx, &mut intent, "authentication_required", "authentication_required")?;
        }
        Behaviour::Authenticates => {
            intent["next_action"] = challenges::open(tx, &intent, return_url)?;
            move_to(tx, &mut intent, "requires_action", None)?;
        }
        _ => move_to(tx, &mut intent, "succeeded", None)?,
    }
    match intent["last_payment_error"].clone() {
        Value::Null => Ok(Reply::ok(&intent)),
        error => Err(error_about(intent, 402, error)),
    }
}

fn error_about(intent: Value, status: u16, mut error: Value) -> Reply {
    error["payment_intent"] = intent;
    Reply::error(status, &error)
}

fn read_form(form: &Form) -> Result<Value, Reply> {
    form.only(&[
        "amount",
        "currency",
        "payment_method",
        "confirm",
        "customer",
        "description",
        "metadata",
        "off_session",
        "automatic_payment_methods",
        "allowed_payment_method_types",
        "error_on_requires_action",
        "return_url",
    ])?;
    for name in ["confirm", "amount", "currency", "payment_method"] {
        form.required(name)?;
    }
    if !form.is_true("confirm") {
        let why = "must be true at the fake gateway";
        return Err(Reply::invalid("parameter_invalid", "confirm", why));
    }
    let amount = form.number("amount")?.unwrap_or_default();
    let currency = form.currency()?;
    if currency.is_some_and(|currency| amount < currency.smallest_debit()) {
        return Err(Reply::refused("amount_too_small", "amount", "is too small"));
    } else if amount > MAX_AMOUNT {
        return Err(Reply::refused("amount_too_large", "amount", "is too large"));
    }
    Ok(json!({
        "amount": amount,
        "currency": currency,
        "customer": form.get("customer"),
        "description": form.get("description"),
        "metadata": form.metadata("metadata")?,
        "payment_method": form.get("payment_method"),
        "status": "requires_confirmation",
    }))
}

/// Adds the members that Stripe always sends, and updates those that follow from the status.
pub fn fill_in(intent: &mut Value) {
    let (id, status) = (text(intent, "id"), text(intent, "status"));
    let defaults = json!({
        "amount_capturable": 0, "canceled_at": null, "cancellation_reason": null,
        "capture_method": "automatic_async", "confirmation_method": "automatic",
        "client_secret": store::new_id(&format!("{id}_secret")), "last_payment_error": null,
        "latest_charge": null, "livemode": false, "next_action": null,
        "payment_method_types": [methods::of(intent).kind],
    });
    let received = if status == "succeeded" { store::amount(intent) } else { 0 };
    let mut changes = json!({ "amount_received": received });
    if matches!(status, "succeeded" | "processing" | "requires_payment_method") {
        changes["latest_charge"] = json!(store::with_prefix("ch", id));
    }
    store::fill(intent, defaults);
    store::set(intent, changes);
}

/// The event that announces an intent's status.
pub fn event_type(status: &str) -> String {
    match status {
        "requires_payment_method" => "payment_intent.payment_failed".into(),
        _ => format!("payment_intent.{status}"),
    }
}

fn move_to(tx: &mut Tx<'_>, intent: &mut Value, status: &str, due: Option<i64>) -> QueryResult<()> {
    intent["status"] = json!(status);
    if status != "requires_action" {
        intent["next_action"] = Value::Null;
    }
    fill_in(intent);
    tx.save(intent, due, &[&event_type(status)])
}

fn decline(tx: &mut Tx<'_>, intent: &mut Value, code: &str, decline_code: &str) -> QueryResult<()> {
    intent["last_payment_error"] = json!({
        "type": "card_error", "code": code, "decline_code": decline_code,
        "message": "The payment method was declined.",
    });
    move_to(tx, intent, "requires_payment_method", None)
}

/// Ends a bank debit that was `processing`, as of the time `at`. With a code, it fails.
pub fn settle(
    tx: &mut Tx<'_>,
    intent: &mut Value,
    failure_code: Option<&str>,
    at: i64,
) -> QueryResult<()> {
    if let Some(code) = failure_code {
        // Any other code means that the account cannot be debited again.
        if code != "insufficient_funds" {
            customers::end_mandate(tx, text(intent, "payment_method"))?;
        }
        return decline(tx, intent, code, "generic_decline");
    }
    let is_returned = matches!(methods::of(intent).behaviour, Behaviour::IsReturned(_));
    move_to(tx, intent, "succeeded", is_returned.then_some(at + BANK_RETURNS_AFTER))
}

pub fn pass_challenge(tx: &mut Tx<'_>, intent: &mut Value) -> QueryResult<()> {
    move_to(tx, intent, "succeeded", None)
}

pub fn fail_challenge(tx: &mut Tx<'_>, intent: &mut Value) -> QueryResult<()> {
    intent["last_payment_error"] = json!({
        "type": "invalid_request_error", "code": "payment_intent_authentication_failure",
        "message": "The payer failed 3-D Secure.",
    });
    move_to(tx, intent, "requires_payment_method", None)
}

/// `POST /v1/payment_intents/{id}/cancel`.
pub fn cancel(tx: &mut Tx<'_>, form: &Form, id: &str) -> Result<Reply, Reply> {
    form.only(&["cancellation_reason"])?;
    let mut intent = store::get(tx.conn, INTENT, id)?.ok_or_else(Reply::missing)?;
    if intent["status"] == "requires_action" && challenges::passes_at_cancel(tx, &intent)? {
        pass_challenge(tx, &mut intent)?;
    }
    let status = text(&intent, "status");
    if !status.starts_with("requires_") {
        let message = format!("An intent that is {status} cannot be canceled.");
        let error = json!({
            "type": "invalid_request_error", "code": "payment_intent_unexpected_state",
            "message": message,
        });
        return Err(error_about(intent, 400, error));
    }
    mark_canceled(tx, &mut intent, form.get("cancellation_reason"))?;
    Ok(Reply::ok(&intent))
}

pub fn mark_canceled(tx: &mut Tx<'_>, intent: &mut Value, reason: Option<&str>) -> QueryResult<()> {
    let changes =
        json!({ "canceled_at": tx.now, "cancellation_reason": reason, "last_payment_error": null });
    store::set(intent, changes);
    move_to(tx, intent, "canceled", None)
}
