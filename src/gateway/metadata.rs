//! What we write on each debit and refund, so that its row can be made again after a restore.

use std::collections::BTreeMap;
use std::str::FromStr;

use serde::Deserialize;

/// An object's metadata. Other systems on the same gateway account write other things here.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "Option<BTreeMap<String, String>>")]
pub struct Metadata(BTreeMap<String, String>);

impl From<Option<BTreeMap<String, String>>> for Metadata {
    fn from(pairs: Option<BTreeMap<String, String>>) -> Self {
        Self(pairs.unwrap_or_default())
    }
}

/// These names are a stored format. Format 1 wrote only the first four.
impl Metadata {
    pub const PAYMENT_ID: &str = "payment_id";
    pub const REFUND_ID: &str = "refund_id";
    pub const LEASE_ID: &str = "lease_id";
    /// The client's own key. It is never sent as the header, because the gateway's keys are
    /// shared by the whole account and two clients can pick the same one.
    pub const CLIENT_KEY: &str = "idempotency_key";
    /// Tells our objects from those of another deployment on the same gateway account.
    pub const DATABASE_ID: &str = "database_id";
    pub const PAYER_ID: &str = "payer_id";
    pub const REQUEST_HASH: &str = "request_hash";
    pub const PREPAY: &str = "prepay";
    /// On autopay only.
    pub const DUE_ON: &str = "due_on";
    pub const APPLIES_TO: &str = "applies_to";
    /// On a debit whose payer can be sent to the gateway's page for 3-D Secure.
    pub const PAYER_IS_PRESENT: &str = "payer_is_present";
    /// On a customer and a setup, for support staff.
    pub const ACCOUNT_ID: &str = "account_id";

    pub(super) fn fields(self) -> impl Iterator<Item = (String, String)> {
        self.0.into_iter().map(|(name, value)| (format!("metadata[{name}]"), value))
    }

    /// Adds a value, if there is one.
    #[must_use]
    pub fn with(mut self, name: &str, value: Option<impl ToString>) -> Self {
        self.0.extend(value.map(|value| (name.to_owned(), value.to_string())));
        self
    }

    /// A value, unless it is missing or is not a `T`.
    pub fn get<T: FromStr>(&self, name: &str) -> Option<T> {
        self.0.get(name)?.parse().ok()
    }
}
