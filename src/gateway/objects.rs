//! The gateway's objects, with only the fields that we read. `client_secret` is never one.

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Deserializer};

use super::error::ApiError;
use super::metadata::Metadata;

/// An object that can be listed. Its id is the cursor.
pub trait Listed: DeserializeOwned {
    const PATH: &str;
    fn id(&self) -> &str;
    /// When it was made, in Unix seconds by the gateway's clock.
    fn created(&self) -> i64;
}

macro_rules! listed {
    ($name:ty, $path:literal) => {
        impl $crate::gateway::objects::Listed for $name {
            const PATH: &str = $path;

            fn id(&self) -> &str {
                &self.id
            }

            fn created(&self) -> i64 {
                self.created
            }
        }
    };
}
pub(super) use listed;

listed!(Intent, "payment_intents");
listed!(Refund, "refunds");
listed!(Dispute, "disputes");

/// A payment intent: the gateway's record of one debit.
#[derive(Clone, Debug, Deserialize)]
pub struct Intent {
    pub id: String,
    pub amount: i64,
    pub currency: String,
    pub status: IntentStatus,
    #[serde(default)]
    pub created: i64,
    pub customer: Option<String>,
    pub payment_method: Option<String>,
    #[serde(default)]
    pub metadata: Metadata,
    pub last_payment_error: Option<ApiError>,
    pub cancellation_reason: Option<String>,
    next_action: Option<NextAction>,
    /// It has one once it has been put to the card's network or the bank.
    latest_charge: Option<IgnoredAny>,
}

#[derive(Clone, Debug, Deserialize)]
struct NextAction {
    redirect_to_url: Option<Redirect>,
}

#[derive(Clone, Debug, Deserialize)]
struct Redirect {
    url: Option<SecretLink>,
}

/// A link to one of the gateway's pages. Whoever has it can act as the payer, so it goes to the
/// payer alone, and never to a log or the database.
#[derive(Clone, Deserialize)]
pub struct SecretLink(String);

impl SecretLink {
    pub fn expose(self) -> String {
        self.0
    }
}

impl std::fmt::Debug for SecretLink {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("SecretLink")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum IntentStatus {
    Succeeded,
    Processing,
    /// It has failed, or has not been tried yet.
    RequiresPaymentMethod,
    /// A bank debit with no mandate.
    RequiresConfirmation,
    /// A card that asks for 3-D Secure.
    RequiresAction,
    Canceled,
    #[serde(other)]
    Unknown,
}

impl Intent {
    /// The reason that we give when we cancel a bank debit that has no mandate.
    pub(super) const NO_MANDATE: &str = "abandoned";
    /// The failure code of such a debit.
    const MANDATE_REQUIRED: &str = "mandate_required";
    /// The reason that we give when its payer or a manager cancels it.
    pub const ON_REQUEST: &str = "requested_by_customer";
    /// The failure code of a debit that somebody cancelled.
    pub const CANCELED: &str = "canceled";

    pub fn has_moved_money(&self) -> bool {
        matches!(self.status, IntentStatus::Succeeded | IntentStatus::Processing)
    }

    /// Whether it has neither moved money nor failed, and so could still do either.
    pub fn is_waiting(&self) -> bool {
        match self.status {
            IntentStatus::RequiresAction | IntentStatus::RequiresConfirmation => true,
            IntentStatus::RequiresPaymentMethod => {
                // A payer who was given its link could still try it again with another card.
                self.last_payment_error.is_none() || self.is_payer_present()
            }
            _ => false,
        }
    }

    pub(super) fn is_payer_present(&self) -> bool {
        self.metadata.get(Metadata::PAYER_IS_PRESENT) == Some(true)
    }

    /// The page on which the payer can answer 3-D Secure now.
    pub fn action_link(&self) -> Option<SecretLink> {
        let is_open = self.status == IntentStatus::RequiresAction && self.is_payer_present();
        self.next_action.as_ref().filter(|_| is_open)?.redirect_to_url.as_ref()?.url.clone()
    }

    /// Why no money moved, if that is so for good.
    pub fn failure_code(&self) -> Option<String> {
        let code = match (self.status, self.cancellation_reason.as_deref()) {
            _ if self.is_waiting() => return None,
            (IntentStatus::RequiresPaymentMethod | IntentStatus::Canceled, _)
                if self.last_payment_error.is_some() =>
            {
                self.last_payment_error.as_ref()?.reason()
            }
            // Staff can pick any reason in the dashboard, and we cancel only what was never tried.
            (IntentStatus::Canceled, _)
                if self.latest_charge.is_some() && !self.is_payer_present() =>
            {
                Self::CANCELED
            }
            // We give no reason when we cancel for 3-D Secure.
            (IntentStatus::Canceled, None) => "authentication_required",
            (IntentStatus::Canceled, Some(Self::NO_MANDATE)) => Self::MANDATE_REQUIRED,
            (IntentStatus::Canceled, Some(_)) => Self::CANCELED,
            _ => return None,
        };
        Some(code.to_owned())
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct Refund {
    pub id: String,
    pub amount: i64,
    #[serde(default, deserialize_with = "default_if_null")]
    pub status: RefundStatus,
    #[serde(default)]
    pub created: i64,
    pub payment_intent: Option<String>,
    #[serde(default)]
    pub metadata: Metadata,
    pub failure_reason: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RefundStatus {
    #[default]
    #[serde(alias = "requires_action")]
    Pending,
    Succeeded,
    #[serde(alias = "canceled")]
    Failed,
    #[serde(other)]
    Unknown,
}

/// How a bank's return reaches us. Its status is left out, as it does not say what the money did.
#[derive(Clone, Debug, Deserialize)]
pub struct Dispute {
    pub id: String,
    pub amount: i64,
    #[serde(default)]
    pub created: i64,
    /// That of the debit.
    pub currency: Option<String>,
    pub payment_intent: Option<String>,
    pub reason: Option<String>,
    #[serde(default, deserialize_with = "default_if_null")]
    pub balance_transactions: Vec<BalanceTransaction>,
}

/// A change of our balance at the gateway.
#[derive(Clone, Debug, Deserialize)]
pub struct BalanceTransaction {
    pub id: String,
    /// Negative when money left us. It does not include the gateway's fee for the dispute.
    pub amount: i64,
    pub currency: String,
    #[serde(default)]
    pub created: i64,
    reporting_category: Option<String>,
}

impl BalanceTransaction {
    /// Whether it is a fee of its own, which is between us and the gateway.
    pub fn is_fee(&self) -> bool {
        self.reporting_category.as_deref() == Some("fee")
    }
}

pub(super) fn default_if_null<'de, T: Default + Deserialize<'de>, D: Deserializer<'de>>(
    input: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(input)?.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_intent_has_failed_only_once_it_has_been_tried() {
        let bank = json!({ "code": "account_closed", "decline_code": "generic_decline" });
        let card = json!({ "code": "card_declined", "decline_code": "generic_decline" });
        for (error, code) in
            [(json!(null), None), (bank, Some("account_closed")), (card, Some("generic_decline"))]
        {
            let intent = json!({
                "id": "pi_1", "amount": 1, "currency": "usd", "status": "requires_payment_method",
                "last_payment_error": error,
            });
            let intent: Intent = serde_json::from_value(intent).unwrap();
            assert_eq!(
                (intent.failure_code().as_deref(), intent.is_waiting()),
                (code, code.is_none())
            );
        }
    }

    #[test]
    fn null_is_accepted_wherever_the_gateway_sends_it() {
        let refund = json!({
            "id": "re_1", "amount": 1, "status": null, "metadata": null, "payment_intent": null,
        });
        assert_eq!(serde_json::from_value::<Refund>(refund).unwrap().status, RefundStatus::Pending);
    }
}
