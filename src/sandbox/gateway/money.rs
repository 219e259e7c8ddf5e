//! What the fake does with debits and refunds, and what its banks do later.

use std::collections::BTreeMap;

use diesel::QueryResult;
use serde_json::{Map, Value, json};

use super::api::Reply;
use super::store::{self, DISPUTE, INTENT, REFUND, Tx};
use crate::money::{Currency, MAX_AMOUNT};

const DAY: i64 = 24 * 60 * 60;
const BANK_SETTLES_AFTER: i64 = 3 * DAY;
const BANK_RETURNS_AFTER: i64 = 7 * DAY;
const REFUND_ENDS_AFTER: i64 = DAY;

const BANK: &str = "pm_usBankAccount_";

/// A request's form fields.
pub struct Form(pub BTreeMap<String, String>);

impl Form {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    fn required(&self, name: &str) -> Result<&str, Reply> {
        self.get(name).ok_or_else(|| Reply::invalid("parameter_missing", name, "is required"))
    }

    pub fn number(&self, name: &str) -> Result<Option<i64>, Reply> {
        let number = self.get(name).map(str::parse).transpose();
        number.map_err(|_| Reply::invalid("parameter_invalid_integer", name, "must be an integer"))
    }

    /// Refuses a field that is not in `known`. `metadata` stands for any `metadata[...]`.
    pub fn only(&self, known: &[&str]) -> Result<(), Reply> {
        let unknown =
            self.0.keys().find(|name| !known.contains(&name.split('[').next().unwrap_or_default()));
        unknown.map_or(Ok(()), |name| {
            Err(Reply::invalid("parameter_unknown", name, "is not a known parameter"))
        })
    }

    fn metadata(&self) -> Map<String, Value> {
        let pairs = self.0.iter().filter_map(|(name, value)| {
            Some((name.strip_prefix("metadata[")?.strip_suffix(']')?.to_owned(), json!(value)))
        });
        pairs.collect()
    }
}

/// `POST /v1/payment_intents`. An `Err` is a request that was never begun, and is not stored.
pub fn debit(tx: &mut Tx<'_>, form: &Form) -> Result<Reply, Reply> {
    let mut intent = new_intent(form)?;
    let method = form.required("payment_method")?;
    let off_session = form.get("off_session") == Some("true");
    let (status, decline) = match (method, method.strip_prefix(BANK)) {
        ("pm_card_visa" | "pm_card_refundFail", _) => ("succeeded", None),
        ("pm_card_visa_chargeDeclined", _) => ("", Some("generic_decline")),
        ("pm_card_visa_chargeDeclinedInsufficientFunds", _) => ("", Some("insufficient_funds")),
        ("pm_card_authenticationRequired", _) if off_session => {
            ("", Some("authentication_required"))
        }
        ("pm_card_authenticationRequired", _) => ("requires_action", None),
        (_, Some("success" | "insufficientFunds" | "dispute" | "processing")) => {
            ("processing", None)
        }
        _ => {
            return Err(Reply::invalid(
                "resource_missing",
                "payment_method",
                "is not a test payment method",
            ));
        }
    };
    (intent["payment_method"], intent["status"]) = (json!(method), json!(status));
    let mut intent = tx.create(INTENT, intent)?;
    if let Some(code) = decline {
        fail(tx, &mut intent, code)?;
        let mut error = intent["last_payment_error"].clone();
        error["payment_intent"] = intent;
        return Ok(Reply::error(402, error));
    }
    let settles = status == "processing" && !method.ends_with("_processing");
    tx.save(
        &intent,
        settles.then_some(tx.now + BANK_SETTLES_AFTER),
        &[&format!("payment_intent.{status}")],
    )?;
    Ok(Reply::ok(&intent))
}

fn new_intent(form: &Form) -> Result<Value, Reply> {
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
    ])?;
    if !form.required("confirm")?.eq_ignore_ascii_case("true") {
        return Err(Reply::invalid(
            "parameter_invalid",
            "confirm",
            "must be true at the fake gateway",
        ));
    }
    form.required("amount")?;
    let amount = form.number("amount")?.unwrap_or_default();
    let currency = form.required("currency")?.parse::<Currency>();
    let currency = currency.map_err(|why| Reply::invalid("parameter_invalid", "currency", &why))?;
    if amount < currency.smallest_debit() {
        return Err(Reply::invalid("amount_too_small", "amount", "is too small"));
    } else if amount > MAX_AMOUNT {
        return Err(Reply::invalid("amount_too_large", "amount", "is too large"));
    }
    Ok(json!({
        "amount": amount,
        "currency": currency,
        "customer": form.get("customer"),
        "metadata": form.metadata(),
        "client_secret": format!("pi_secret_{}", uuid::Uuid::new_v4().simple()),
        "last_payment_error": null,
        "cancellation_reason": null,
        "livemode": false,
    }))
}

fn fail(tx: &mut Tx<'_>, intent: &mut Value, decline_code: &str) -> QueryResult<()> {
    intent["status"] = json!("requires_payment_method");
    intent["last_payment_error"] = json!({
        "type": "card_error", "code": "card_declined", "decline_code": decline_code,
        "message": "The payment method was declined.",
    });
    tx.save(intent, None, &["payment_intent.payment_failed"])
}

/// `POST /v1/payment_intents/{id}/cancel`.
pub fn cancel(tx: &mut Tx<'_>, form: &Form, id: &str) -> Result<Reply, Reply> {
    form.only(&["cancellation_reason"])?;
    let mut intent = store::get(tx.conn, INTENT, id)?.ok_or_else(Reply::missing)?;
    if !matches!(intent["status"].as_str(), Some("requires_action" | "requires_payment_method")) {
        return Err(Reply::invalid(
            "payment_intent_unexpected_state",
            "intent",
            "cannot be canceled now",
        ));
    }
    (intent["status"], intent["cancellation_reason"]) =
        (json!("canceled"), json!(form.get("cancellation_reason")));
    tx.save(&intent, None, &["payment_intent.canceled"])?;
    Ok(Reply::ok(&intent))
}

/// `POST /v1/refunds`.
pub fn refund(tx: &mut Tx<'_>, form: &Form) -> Result<Reply, Reply> {
    form.only(&["payment_intent", "amount", "metadata", "reason"])?;
    let id = form.required("payment_intent")?;
    let intent = store::get(tx.conn, INTENT, id)?.ok_or_else(Reply::missing)?;
    if intent["status"] != "succeeded" {
        return Err(Reply::invalid(
            "payment_intent_unexpected_state",
            "payment_intent",
            "has not succeeded",
        ));
    }
    let open =
        |dispute: &Value| !matches!(dispute["status"].as_str(), Some("won" | "warning_closed"));
    if store::under(tx.conn, DISPUTE, id)?.iter().any(open) {
        return Err(Reply::invalid("charge_disputed", "payment_intent", "is disputed"));
    }
    let amount_of = |object: &Value| object["amount"].as_i64().unwrap_or_default();
    let earlier = store::under(tx.conn, REFUND, id)?;
    let left = amount_of(&intent)
        - earlier.iter().filter(|one| one["status"] != "failed").map(amount_of).sum::<i64>();
    let amount = form.number("amount")?.unwrap_or(left);
    let method = intent["payment_method"].as_str().unwrap_or_default();
    let by_bank = method.starts_with(BANK);
    if left == 0 {
        return Err(Reply::invalid(
            "charge_already_refunded",
            "payment_intent",
            "is refunded already",
        ));
    } else if !(1..=left).contains(&amount) {
        return Err(Reply::invalid("amount_too_large", "amount", "must be from 1 to what is left"));
    } else if by_bank && amount != amount_of(&intent) {
        return Err(Reply::invalid(
            "partial_refund_not_supported",
            "amount",
            "must be whole for a bank debit",
        ));
    }
    let refund = json!({
        "amount": amount, "currency": intent["currency"], "payment_intent": id, "metadata": form.metadata(),
        "status": if by_bank { "pending" } else { "succeeded" },
    });
    let refund = tx.create(REFUND, refund)?;
    let changes_later = by_bank || method == "pm_card_refundFail";
    tx.save(&refund, changes_later.then_some(tx.now + REFUND_ENDS_AFTER), &["refund.created"])?;
    Ok(Reply::ok(&refund))
}

/// Makes the change that has been due longest.
pub fn advance(tx: &mut Tx<'_>) -> QueryResult<()> {
    let Some((json, due)) = store::next_due(tx.conn, tx.now)? else { return Ok(()) };
    let mut object = store::parse(&json);
    let field = |name: &str| object[name].as_str().unwrap_or_default().to_owned();
    let (kind, status, method) = (field("object"), field("status"), field("payment_method"));
    match (kind.as_str(), status.as_str(), method.strip_prefix(BANK)) {
        (INTENT, "processing", Some("insufficientFunds")) => {
            fail(tx, &mut object, "insufficient_funds")
        }
        (INTENT, "processing", method) => {
            object["status"] = json!("succeeded");
            let returns = (method == Some("dispute")).then_some(due + BANK_RETURNS_AFTER);
            tx.save(&object, returns, &["payment_intent.succeeded"])
        }
        (INTENT, ..) => {
            tx.save(&object, None, &[])?;
            dispute(tx, &object, "lost").map(drop)
        }
        (_, "pending", _) => {
            object["status"] = json!("succeeded");
            tx.save(&object, None, &["refund.updated"])
        }
        _ => {
            (object["status"], object["failure_reason"]) =
                (json!("failed"), json!("expired_or_canceled_card"));
            tx.save(&object, None, &["refund.failed"])
        }
    }
}

/// Opens a dispute on an intent, or moves the one that it has to a new status.
pub fn dispute(tx: &mut Tx<'_>, intent: &Value, status: &str) -> QueryResult<Value> {
    let earlier = store::under(tx.conn, DISPUTE, intent["id"].as_str().unwrap_or_default())?.pop();
    let withdraws = |status: &str| !status.starts_with("warning_");
    let was_withdrawn =
        earlier.as_ref().and_then(|one| one["status"].as_str()).is_some_and(withdraws);
    let events = [
        (earlier.is_none(), "charge.dispute.created"),
        (withdraws(status) && !was_withdrawn, "charge.dispute.funds_withdrawn"),
        (status == "won", "charge.dispute.funds_reinstated"),
        (matches!(status, "won" | "lost" | "warning_closed"), "charge.dispute.closed"),
    ];
    let new = json!({ "amount": intent["amount"], "currency": intent["currency"], "payment_intent": intent["id"] });
    let mut dispute = match earlier {
        Some(earlier) => earlier,
        None => tx.create(DISPUTE, new)?,
    };
    dispute["status"] = json!(status);
    let events: Vec<_> =
        events.into_iter().filter_map(|(wanted, kind)| wanted.then_some(kind)).collect();
    tx.save(&dispute, None, &events)?;
    Ok(dispute)
}
