//! Hints: an event, or a line of a list, that tells us which debit to fetch.
//!
//! Events come late, twice, out of order or never, and show the object as it was. So what a hint
//! says is only ever used to skip it. The books change on the object's current state.

use serde::Deserialize;
use serde_json::Value;

use super::metadata::Metadata;
use super::objects::{
    Dispute, Intent, IntentStatus, Refund, RefundStatus, default_if_null, listed,
};
use super::read::Unreadable;

/// The events that can change the books, or whom autopay can debit.
pub const EVENT_TYPES: [&str; 16] = [
    "payment_intent.succeeded",
    "payment_intent.processing",
    "payment_intent.payment_failed",
    "payment_intent.canceled",
    "payment_intent.requires_action",
    "refund.created",
    "refund.updated",
    "refund.failed",
    "charge.dispute.created",
    "charge.dispute.updated",
    "charge.dispute.funds_withdrawn",
    "charge.dispute.funds_reinstated",
    "charge.dispute.closed",
    "customer.created",
    "payment_method.detached",
    "mandate.updated",
];

#[derive(Deserialize)]
pub struct Event {
    pub id: String,
    #[serde(default, rename = "type")]
    kind: String,
    #[serde(default, deserialize_with = "default_if_null")]
    pub created: i64,
    /// Its shape follows the account's API version and not ours, so no field is insisted on.
    #[serde(default)]
    data: Value,
}

listed!(Event, "events");

#[derive(Clone, Debug)]
pub struct Hint {
    /// The same for the same piece of news, so that it is followed only once.
    pub id: String,
    pub intent_id: String,
    pub subject: Subject,
    /// That of the debit or the refund, if the hint shows it.
    pub metadata: Option<Metadata>,
    /// When it happened, in Unix seconds. Only an event says.
    pub at: Option<i64>,
}

/// What the news is about.
#[derive(Clone, Debug)]
pub enum Subject {
    Debit(IntentStatus),
    /// A debit that has neither moved money nor failed.
    WaitingDebit,
    Refund {
        id: String,
        status: Option<RefundStatus>,
    },
    Dispute,
}

/// News of a customer or a saved method, with the id of the object to fetch.
pub enum MethodHint {
    CustomerCreated(String, Metadata),
    MethodDetached(String),
    MandateChanged(String),
}

impl Event {
    pub fn method_hint(&self) -> Option<MethodHint> {
        let object = &self.data["object"];
        let id = object["id"].as_str()?.to_owned();
        match self.kind.as_str() {
            "customer.created" => Some(MethodHint::CustomerCreated(
                id,
                Metadata::deserialize(&object["metadata"]).ok()?,
            )),
            "payment_method.detached" => Some(MethodHint::MethodDetached(id)),
            "mandate.updated" => Some(MethodHint::MandateChanged(id)),
            _ => None,
        }
    }

    pub fn hint(&self) -> Option<Hint> {
        let object = &self.data["object"];
        let text = |name: &str| Some(object[name].as_str()?.to_owned());
        let (intent_id, subject) = match self.kind.rsplit_once('.')? {
            ("payment_intent", change) => {
                let subject = match change {
                    "succeeded" => Subject::Debit(IntentStatus::Succeeded),
                    "processing" => Subject::Debit(IntentStatus::Processing),
                    "payment_failed" | "canceled" => Subject::Debit(IntentStatus::Canceled),
                    _ => Subject::WaitingDebit,
                };
                (text("id")?, subject)
            }
            ("refund", _) => {
                let status = RefundStatus::deserialize(&object["status"]).ok();
                (text("payment_intent")?, Subject::Refund { id: text("id")?, status })
            }
            ("charge.dispute", _) => (text("payment_intent")?, Subject::Dispute),
            _ => return None,
        };
        let metadata = object.get("metadata").and_then(|pairs| Metadata::deserialize(pairs).ok());
        Some(Hint { id: self.id.clone(), intent_id, subject, metadata, at: Some(self.created) })
    }
}

impl Intent {
    pub fn hint(&self) -> Hint {
        Hint {
            id: format!("{}:{:?}", self.id, self.status),
            intent_id: self.id.clone(),
            subject: if self.is_waiting() {
                Subject::WaitingDebit
            } else {
                Subject::Debit(self.status)
            },
            metadata: Some(self.metadata.clone()),
            at: None,
        }
    }
}

impl Refund {
    pub fn hint(&self) -> Option<Hint> {
        Some(Hint {
            id: format!("{}:{:?}", self.id, self.status),
            intent_id: self.payment_intent.clone()?,
            subject: Subject::Refund { id: self.id.clone(), status: Some(self.status) },
            metadata: Some(self.metadata.clone()),
            at: None,
        })
    }
}

impl Dispute {
    pub fn hint(&self) -> Option<Hint> {
        Some(Hint {
            id: format!("{}:{}", self.id, self.balance_transactions.len()),
            intent_id: self.payment_intent.clone()?,
            subject: Subject::Dispute,
            metadata: None,
            at: None,
        })
    }
}

impl Unreadable {
    /// Following it books the debit if the rest can be read, and otherwise lists it for the operator.
    pub fn hint(&self) -> Option<Hint> {
        let (id, debit) = (self.id().to_owned(), self.json["payment_intent"].as_str());
        let (intent_id, subject) = match self.json["object"].as_str() {
            Some("payment_intent") => (id.clone(), Subject::Debit(IntentStatus::Unknown)),
            Some("refund") => (debit?.into(), Subject::Refund { id: id.clone(), status: None }),
            _ => (debit?.into(), Subject::Dispute),
        };
        let metadata = Metadata::deserialize(&self.json["metadata"]).ok();
        Some(Hint { id: format!("{id}:unreadable"), intent_id, subject, metadata, at: None })
    }
}
