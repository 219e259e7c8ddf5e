//! The test payment methods, and what each does when it is debited.

use serde_json::{Value, json};

use super::store;

pub const CARD: &str = "card";
pub const ACH: &str = "us_bank_account";
pub const SEPA: &str = "sepa_debit";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Behaviour {
    Succeeds,
    /// Fails with this code: a card at once, and a bank debit when it settles.
    Fails(&'static str),
    /// Asks for 3-D Secure.
    Authenticates,
    /// Succeeds, but a refund of it fails a day later.
    RefundFails,
    /// Succeeds, and then the bank takes the money back for this reason.
    IsReturned(&'static str),
    NeverSettles,
}

use Behaviour::{Authenticates, Fails, IsReturned, NeverSettles, RefundFails, Succeeds};

pub struct TestMethod {
    pub id: &'static str,
    pub kind: &'static str,
    /// No two test methods share it.
    last4: &'static str,
    pub behaviour: Behaviour,
}

const fn method(
    id: &'static str,
    kind: &'static str,
    last4: &'static str,
    behaviour: Behaviour,
) -> TestMethod {
    TestMethod { id, kind, last4, behaviour }
}

const NO_FUNDS: &str = "insufficient_funds";

static TEST_METHODS: [TestMethod; 14] = [
    method("pm_card_visa", CARD, "4242", Succeeds),
    method("pm_card_visa_chargeDeclined", CARD, "0002", Fails("generic_decline")),
    method("pm_card_visa_chargeDeclinedInsufficientFunds", CARD, "9995", Fails(NO_FUNDS)),
    method("pm_card_visa_chargeDeclinedLostCard", CARD, "9987", Fails("lost_card")),
    method(
        "pm_card_visa_chargeDeclinedRevoked",
        CARD,
        "9901",
        Fails("revocation_of_authorization"),
    ),
    method("pm_card_radarBlock", CARD, "0019", Fails("fraudulent")),
    method("pm_card_authenticationRequired", CARD, "3184", Authenticates),
    method("pm_card_refundFail", CARD, "5126", RefundFails),
    method("pm_usBankAccount_success", ACH, "6789", Succeeds),
    method("pm_usBankAccount_insufficientFunds", ACH, "2227", Fails(NO_FUNDS)),
    method("pm_usBankAccount_dispute", ACH, "5559", IsReturned("debit_not_authorized")),
    method("pm_usBankAccount_returnedInsufficientFunds", ACH, "5560", IsReturned(NO_FUNDS)),
    method("pm_usBankAccount_processing", ACH, "0009", NeverSettles),
    method("pm_sepaDebit_success", SEPA, "3000", Succeeds),
];

pub fn find(id: &str) -> Option<&'static TestMethod> {
    TEST_METHODS.iter().find(|method| method.id == id)
}

/// The test method that an intent debits, itself or through a saved copy.
pub fn of(intent: &Value) -> &'static TestMethod {
    let id = store::text(intent, "payment_method");
    let is_it = |one: &&TestMethod| one.id == id || id.split('_').nth(1) == Some(one.last4);
    TEST_METHODS.iter().find(is_it).unwrap_or(&TEST_METHODS[0])
}

/// Whether a type of method can be debited in a currency.
pub fn takes(kind: &str, currency: &str) -> bool {
    matches!((kind, currency), (CARD, _) | (ACH, "usd") | (SEPA, "eur"))
}

impl TestMethod {
    /// The id of a saved copy. It holds the last four digits, by which [`of`] knows the original.
    pub fn new_id(&self) -> String {
        store::new_id(&format!("pm_{}", self.last4))
    }

    /// Stripe's object for this method, attached to no customer.
    pub fn object(&self) -> Value {
        let details = match self.kind {
            CARD => json!({
                "brand": "visa", "last4": self.last4, "exp_month": 12, "exp_year": 2099,
                "funding": "credit",
            }),
            ACH => json!({
                "bank_name": "Test Bank", "last4": self.last4, "routing_number": "110000000",
                "account_type": "checking", "account_holder_type": "individual",
                "fingerprint": null, "status_details": null,
            }),
            _ => json!({ "bank_code": "37040044", "country": "DE", "last4": self.last4 }),
        };
        json!({
            "id": self.id, "object": store::METHOD, "created": 0, "livemode": false,
            "billing_details": {}, "customer": null, "metadata": {}, "type": self.kind,
            self.kind: details,
        })
    }
}
