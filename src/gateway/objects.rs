//! The gateway's objects, with only the fields that we read. `client_secret` is never one.

use serde::Deserialize;
use uuid::Uuid;

/// A payment intent: the gateway's record of one debit.
#[derive(Clone, Debug, Deserialize)]
pub struct Intent {
    pub id: String,
    pub amount: i64,
    pub currency: String,
    pub status: IntentStatus,
    #[serde(default)]
    pub metadata: Metadata,
    pub last_payment_error: Option<ApiError>,
    pub cancellation_reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum IntentStatus {
    Succeeded,
    Processing,
    RequiresPaymentMethod,
    RequiresAction,
    Canceled,
    #[serde(other)]
    Other,
}

impl Intent {
    /// Why no money moved, if that is so for good.
    pub fn failure_code(&self) -> Option<String> {
        match self.status {
            // With no error, it has not been tried yet.
            IntentStatus::RequiresPaymentMethod => {
                self.last_payment_error.clone().map(ApiError::reason)
            }
            // We cancel only for 3-D Secure, and give no reason when we do.
            IntentStatus::Canceled if self.cancellation_reason.is_none() => {
                Some("authentication_required".into())
            }
            IntentStatus::Canceled => Some("canceled".into()),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct Refund {
    pub id: String,
    pub amount: i64,
    pub status: RefundStatus,
    pub payment_intent: Option<String>,
    #[serde(default)]
    pub metadata: Metadata,
    pub failure_reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RefundStatus {
    Succeeded,
    #[serde(alias = "canceled")]
    Failed,
    #[serde(other)]
    Pending,
}

/// How a bank's return reaches us.
#[derive(Clone, Debug, Deserialize)]
pub struct Dispute {
    pub id: String,
    pub amount: i64,
    pub status: String,
    pub payment_intent: Option<String>,
}

/// What a dispute has done to the money so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Funds {
    Untouched,
    Withdrawn,
    Reinstated,
}

impl Dispute {
    pub fn funds(&self) -> Funds {
        match self.status.as_str() {
            "won" => Funds::Reinstated,
            status if status.starts_with("warning_") => Funds::Untouched,
            _ => Funds::Withdrawn,
        }
    }
}

/// Our ids on an object. Other systems on the same gateway account write other things here.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Metadata {
    payment_id: Option<String>,
    refund_id: Option<String>,
    lease_id: Option<String>,
}

impl Metadata {
    pub fn payment_id(&self) -> Option<Uuid> {
        self.payment_id.as_ref()?.parse().ok()
    }

    pub fn refund_id(&self) -> Option<Uuid> {
        self.refund_id.as_ref()?.parse().ok()
    }

    pub fn lease_id(&self) -> Option<Uuid> {
        self.lease_id.as_ref()?.parse().ok()
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct ApiError {
    #[serde(rename = "type")]
    pub kind: Option<String>,
    code: Option<String>,
    decline_code: Option<String>,
}

impl ApiError {
    /// The most exact code that the gateway gave.
    pub fn reason(self) -> String {
        self.decline_code.or(self.code).or(self.kind).unwrap_or_else(|| "declined".into())
    }
}

/// An object that can be listed. Its id is the cursor.
pub trait Listed: serde::de::DeserializeOwned {
    const PATH: &str;
    fn id(&self) -> &str;
}

impl Listed for Intent {
    const PATH: &str = "payment_intents";
    fn id(&self) -> &str {
        &self.id
    }
}

impl Listed for Refund {
    const PATH: &str = "refunds";
    fn id(&self) -> &str {
        &self.id
    }
}

impl Listed for Dispute {
    const PATH: &str = "disputes";
    fn id(&self) -> &str {
        &self.id
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn an_intent_has_failed_only_once_it_has_been_tried() {
        for (error, code) in [(json!(null), None), (json!({ "code": "expired" }), Some("expired"))]
        {
            let intent = json!({
                "id": "pi_1", "amount": 1, "currency": "usd", "status": "requires_payment_method",
                "last_payment_error": error,
            });
            let intent: super::Intent = serde_json::from_value(intent).unwrap();
            assert_eq!(intent.failure_code().as_deref(), code);
        }
    }
}
