//! What the gateway's codes mean for autopay, and how much of them a payer is told.
//!
//! A code that is not in the table is an ordinary decline: the payer sees it, and autopay tries
//! the same method again next period. Lack of funds is one, and so is a debit that staff cancel.

use crate::gateway::NOT_THE_PAYERS_FAULT;

/// Each of these ends the sentence "Autopay has stopped, because".
pub const NO_MANDATE: &str = "your bank no longer allows debits from that account";
const REVOKED: &str = "your bank reports that you have withdrawn your permission";
const UNAUTHORISED: &str = "your bank reported a payment as not authorised";
pub const UNUSABLE: &str = "its payment method can no longer be debited";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Decline,
    /// The gateway asks that the payer be told no more than that it was declined.
    SecretDecline,
    Return,
}

use Kind::{Decline, Return, SecretDecline};

/// A code, what it comes with, and why it ends autopay with that method, if it does.
const CODES: &[(&str, Kind, Option<&str>)] = &[
    ("authorization_revoked", Decline, Some(REVOKED)),
    ("revocation_of_authorization", Decline, Some(REVOKED)),
    ("revocation_of_all_authorizations", Decline, Some(REVOKED)),
    ("stop_payment_order", Decline, Some(REVOKED)),
    ("debit_not_authorized", Decline, Some(UNAUTHORISED)),
    ("debit_disputed", Decline, Some(UNAUTHORISED)),
    ("mandate_required", Decline, Some(NO_MANDATE)),
    ("payment_intent_mandate_invalid", Decline, Some(NO_MANDATE)),
    ("account_closed", Decline, Some(UNUSABLE)),
    ("account_frozen", Decline, Some(UNUSABLE)),
    ("bank_account_restricted", Decline, Some(UNUSABLE)),
    ("bank_account_unusable", Decline, Some(UNUSABLE)),
    ("branch_does_not_exist", Decline, Some(UNUSABLE)),
    ("invalid_account", Decline, Some(UNUSABLE)),
    ("invalid_account_number", Decline, Some(UNUSABLE)),
    ("no_account", Decline, Some(UNUSABLE)),
    ("payment_method_bank_account_blocked", Decline, Some(UNUSABLE)),
    ("pickup_card", Decline, Some(UNUSABLE)),
    ("recipient_deceased", Decline, Some(UNUSABLE)),
    ("lost_card", SecretDecline, Some(UNUSABLE)),
    ("stolen_card", SecretDecline, Some(UNUSABLE)),
    // These two are the gateway's own suspicion. The payer's bank has said nothing.
    ("fraudulent", SecretDecline, None),
    ("merchant_blacklist", SecretDecline, None),
    ("debit_not_authorized", Return, Some(UNAUTHORISED)),
    ("fraudulent", Return, Some(UNAUTHORISED)),
    ("unrecognized", Return, Some(UNAUTHORISED)),
    ("subscription_canceled", Return, Some(REVOKED)),
    ("incorrect_account_details", Return, Some(UNUSABLE)),
];

/// Why a decline with this code ends autopay with its method, if it does.
pub fn ends_autopay(code: &str) -> Option<&'static str> {
    CODES.iter().find(|row| row.0 == code && row.1 != Return)?.2
}

/// The same, for the reason of a return.
pub fn return_ends_autopay(reason: &str) -> Option<&'static str> {
    CODES.iter().find(|row| row.0 == reason && row.1 == Return)?.2
}

pub fn code_for_payer(code: String) -> String {
    let is_secret = CODES.iter().any(|row| row.0 == code && row.1 == SecretDecline);
    if is_secret { "generic_decline".into() } else { code }
}

/// What an app is told of a payment that has failed.
pub fn detail(code: &str) -> &'static str {
    match code {
        "amount_too_small" => "The amount is too small for the gateway, and no money moved.",
        "url_invalid" => "The gateway refused the return_url, and no money moved. Send another.",
        _ => "The payment was declined, and no money moved.",
    }
}

/// Ends the sentence "Your payment", for one that has failed. A second sentence is for a payer who
/// has something left to pay.
pub fn news_for_payer(code: &str, could_authenticate: bool) -> (&'static str, &'static str) {
    match code {
        "amount_exceeds_payable" => ("was not made, as it is more than you owe", ""),
        "amount_too_small" => ("was not made, as it is too small for the gateway", ""),
        "authentication_required" if could_authenticate => {
            ("was not confirmed with your bank in time, and no money moved", "")
        }
        "canceled" => ("was cancelled, and no money moved", ""),
        NOT_THE_PAYERS_FAULT => {
            ("could not be made, through a fault on our side", " Please try again later.")
        }
        _ => ("was declined", " Please pay another way."),
    }
}
