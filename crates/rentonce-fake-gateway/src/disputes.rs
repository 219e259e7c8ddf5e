//! Disputes, and the balance transactions that say what each did to the money.

use diesel::QueryResult;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::customers;
use super::methods::{self, CARD};
use super::store::{self, DISPUTE, text};
use super::tx::Tx;
use crate::money::Currency;
use rentonce_check::input::any_case;

/// What the gateway charges for a withdrawal, in minor units.
const FEE: i64 = 1500;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    WarningNeedsResponse,
    WarningUnderReview,
    WarningClosed,
    NeedsResponse,
    UnderReview,
    AppealNeedsResponse,
    AppealUnderReview,
    Lost,
    Won,
    Prevented,
}

impl Status {
    /// In these, the payer's bank holds the money.
    fn is_chargeback(self) -> bool {
        use Status::{AppealNeedsResponse, AppealUnderReview, Lost, NeedsResponse, UnderReview};
        matches!(self, NeedsResponse | UnderReview | AppealNeedsResponse | AppealUnderReview | Lost)
    }

    fn is_closed(self) -> bool {
        matches!(self, Self::WarningClosed | Self::Lost | Self::Won | Self::Prevented)
    }
}

/// A dispute's next state. It is the body of `POST /fake/disputes`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Change {
    pub payment_intent: String,
    #[serde(deserialize_with = "any_case")]
    pub status: Status,
    pub id: Option<String>,
    pub amount: Option<i64>,
    pub reason: Option<String>,
    /// The transactions to add, in place of those that the status implies.
    pub balance_transactions: Option<Vec<Movement>>,
    pub settlement: Option<Settlement>,
}

impl Change {
    pub fn to(status: Status, payment_intent: &str) -> Self {
        Self {
            payment_intent: payment_intent.into(),
            status,
            id: None,
            amount: None,
            reason: None,
            balance_transactions: None,
            settlement: None,
        }
    }
}

/// Money that leaves the balance if the amount is negative, and comes back if it is positive.
#[derive(Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Movement {
    pub amount: i64,
    #[serde(default)]
    pub fee: i64,
}

/// The balance's currency, when it is not the debit's.
#[derive(Clone, Copy, Deserialize)]
pub struct Settlement {
    pub currency: Currency,
    pub exchange_rate: f64,
}

/// Moves `earlier` to a new state, or opens a dispute if there is none.
pub fn apply(
    tx: &mut Tx<'_>,
    intent: &Value,
    earlier: Option<Value>,
    change: &Change,
) -> QueryResult<Value> {
    let mut events = Vec::new();
    let mut dispute = if let Some(earlier) = earlier {
        earlier
    } else {
        events.push("charge.dispute.created");
        let new = json!({
            "amount": intent["amount"], "currency": intent["currency"],
            "payment_intent": intent["id"],
        });
        tx.create(DISPUTE, &change.id.clone().unwrap_or_else(|| store::new_id("dp")), new)?
    };
    for movement in update(&mut dispute, intent, change, tx.now) {
        events.push(match movement.amount {
            ..0 => "charge.dispute.funds_withdrawn",
            _ => "charge.dispute.funds_reinstated",
        });
    }
    if change.status.is_closed() {
        events.push("charge.dispute.closed");
    } else if events.is_empty() {
        events.push("charge.dispute.updated");
    }
    tx.save(&dispute, None, &events)?;
    if is_withdrawn(&dispute) {
        customers::end_mandate(tx, text(intent, "payment_method"))?;
    }
    Ok(dispute)
}

/// Changes a dispute in memory, and returns what that did to the money.
pub fn update(dispute: &mut Value, intent: &Value, change: &Change, now: i64) -> Vec<Movement> {
    let by_card = methods::of(intent).kind == CARD;
    let defaults = json!({
        "balance_transactions": [], "charge": store::with_prefix("ch", text(intent, "id")),
        "enhanced_eligibility_types": [], "evidence": {}, "livemode": false, "metadata": {},
        "evidence_details": {
            "due_by": null, "enhanced_eligibility": {}, "has_evidence": false, "past_due": false,
            "submission_count": 0,
        },
        "reason": if by_card { "general" } else { "debit_not_authorized" },
    });
    store::fill(dispute, defaults);
    if let Some(amount) = change.amount {
        dispute["amount"] = json!(amount);
    }
    if let Some(reason) = &change.reason {
        dispute["reason"] = json!(reason);
    }
    let inherited = || Settlement::deserialize(last_transaction(dispute)?).ok();
    let settlement = change.settlement.or_else(inherited);
    let movements = change.balance_transactions.clone();
    let movements = movements.unwrap_or_else(|| implied(dispute, change.status, settlement));
    for movement in &movements {
        add_transaction(dispute, *movement, settlement, now);
    }
    let is_refundable = !change.status.is_chargeback() && !is_withdrawn(dispute);
    store::set(dispute, json!({ "status": change.status, "is_charge_refundable": is_refundable }));
    movements
}

fn last_transaction(dispute: &Value) -> Option<&Value> {
    dispute["balance_transactions"].as_array()?.last()
}

fn is_withdrawn(dispute: &Value) -> bool {
    last_transaction(dispute).is_some_and(|last| store::amount(last) < 0)
}

/// What usually happens to the money when a dispute moves to `status`.
fn implied(dispute: &Value, status: Status, settlement: Option<Settlement>) -> Vec<Movement> {
    let rate = settlement.map_or(1.0, |settlement| settlement.exchange_rate);
    #[expect(
        clippy::cast_possible_truncation,
        clippy::cast_precision_loss,
        reason = "both are small"
    )]
    let amount = ((store::amount(dispute) as f64 * rate).round() as i64).max(1);
    let (out, back) = (Movement { amount: -amount, fee: FEE }, Movement { amount, fee: 0 });
    match (status, is_withdrawn(dispute)) {
        (Status::Won, true) => vec![back],
        (Status::Won, false)
            if last_transaction(dispute).is_none() && dispute["status"] != "won" =>
        {
            vec![out, back]
        }
        (_, false) if status.is_chargeback() => vec![out],
        _ => Vec::new(),
    }
}

fn add_transaction(
    dispute: &mut Value,
    Movement { amount, fee }: Movement,
    settlement: Option<Settlement>,
    now: i64,
) {
    let mut transactions = dispute["balance_transactions"].as_array().cloned().unwrap_or_default();
    // The id depends only on the dispute, so two upgraded copies of one file agree on it.
    let id = format!("txn_{}_{}", text(dispute, "id"), transactions.len() + 1);
    transactions.push(json!({
        "id": id, "object": "balance_transaction", "type": "adjustment", "source": dispute["id"],
        "amount": amount, "fee": fee, "fee_details": [], "net": amount - fee,
        "currency": settlement.map_or(text(dispute, "currency"), |other| other.currency.as_str()),
        "exchange_rate": settlement.map(|other| other.exchange_rate),
        "reporting_category": if amount < 0 { "dispute" } else { "dispute_reversal" },
        "created": now, "available_on": now, "status": "available", "balance_type": "payments",
    }));
    dispute["balance_transactions"] = transactions.into();
}
