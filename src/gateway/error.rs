//! The gateway's errors, and what each one means for the money.

use serde::Deserialize;

#[derive(Debug, thiserror::Error)]
pub enum CallError {
    #[error("the gateway answered {} ({})", .0.status, .0.error.reason())]
    Answered(Box<ErrorAnswer>),
    #[error("the gateway could not be reached: {0}")]
    Unreached(String),
    #[error("the gateway gave no readable answer: {0}")]
    NoAnswer(String),
    /// The gateway works, but this one object is not as its documentation says.
    #[error("the gateway sent an object that cannot be read: {0}")]
    Unreadable(String),
}

/// The code of an order that failed through no fault of its own.
pub const NOT_THE_PAYERS_FAULT: &str = "gateway_refused";

#[derive(Debug)]
pub struct ErrorAnswer {
    pub status: u16,
    pub error: ApiError,
    /// The `Stripe-Should-Retry` header.
    pub should_retry: Option<bool>,
    /// It is the answer that the gateway stored under the key at an earlier send.
    pub replayed: bool,
    pub request_id: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct ApiError {
    #[serde(rename = "type")]
    kind: Option<String>,
    code: Option<String>,
    decline_code: Option<String>,
    pub(super) param: Option<String>,
    pub(super) message: Option<String>,
    /// The debit that the failed call left behind.
    pub(super) payment_intent: Option<Reference>,
}

#[derive(Clone, Debug, Deserialize)]
pub(super) struct Reference {
    pub id: String,
}

/// Did the money move?
#[derive(Debug, PartialEq, Eq)]
pub enum Outcome<T> {
    /// The gateway gave its record, or the code with which it has declined the key for good.
    Settled(Result<T, String>),
    /// This send began no work. With the code of a `refusal`, no later one will either.
    NeverStarted { refusal: Option<String> },
    /// Only a sweep can tell, unless it is worth a `resend`.
    MayHave { resend: bool },
}

impl ApiError {
    /// The most exact code that the gateway gave.
    pub fn reason(&self) -> &str {
        if self.param.as_deref() == Some("return_url") {
            return "url_invalid";
        }
        let code = self.code.as_deref();
        // A failed bank debit has its cause in `code`, beside a decline code that says nothing.
        let code_says_more = self.decline_code.as_deref() == Some("generic_decline")
            && code.is_some_and(|code| code != "card_declined");
        let decline_code = self.decline_code.as_deref().filter(|_| !code_says_more);
        decline_code.or(code).or(self.kind.as_deref()).unwrap_or("declined")
    }

    /// Whether it is about this one payment or refund, and not about how we are set up.
    pub(super) fn is_about_the_order(&self) -> bool {
        const PARAMS: [&str; 6] =
            ["payment_method", "amount", "currency", "customer", "payment_intent", "return_url"];
        const CODES: [&str; 7] = [
            "resource_missing",
            "amount_",
            "charge_",
            "refund_",
            "payment_method_",
            "payment_intent_",
            "bank_account_",
        ];
        let about_it = match (self.param.as_deref(), self.code.as_deref()) {
            (Some(param), _) => PARAMS.contains(&param),
            (None, Some(code)) => CODES.iter().any(|start| code.starts_with(start)),
            (None, None) => self.payment_intent.is_some(),
        };
        about_it && !self.is_of_the_other_mode()
    }

    /// To a test key, a live object looks missing, and the other way round. Only the words differ.
    fn is_of_the_other_mode(&self) -> bool {
        let message = self.message.as_deref().unwrap_or_default();
        message.contains("test mode key") || message.contains("live mode key")
    }
}

impl CallError {
    pub fn status(&self) -> Option<u16> {
        self.answer().map(|answer| answer.status)
    }

    pub fn is_missing_object(&self) -> bool {
        let error = self.answer().map(|answer| &answer.error);
        error.is_some_and(|error| {
            error.reason() == "resource_missing" && !error.is_of_the_other_mode()
        })
    }

    /// The parameter that the gateway refused.
    pub fn param(&self) -> Option<&str> {
        self.answer()?.error.param.as_deref()
    }

    /// Whether an earlier call has left the key with nothing to give but an error.
    pub(super) fn is_key_spent(&self) -> bool {
        self.answer().is_some_and(|answer| {
            let has_other_parameters = answer.error.kind.as_deref() == Some("idempotency_error");
            answer.replayed || (answer.status == 400 && has_other_parameters)
        })
    }

    pub(super) fn answer(&self) -> Option<&ErrorAnswer> {
        match self {
            Self::Answered(answer) => Some(answer),
            _ => None,
        }
    }

    /// Whether the same call may work after a short pause.
    pub(super) fn is_worth_retrying(&self) -> bool {
        self.answer().is_none_or(|answer| {
            let by_status = matches!(answer.status, 409 | 424 | 429 | 501..);
            answer.should_retry.unwrap_or(by_status || answer.error.reason() == "rate_limit")
        })
    }

    /// What this error of a send means for the money.
    pub(super) fn outcome<T>(&self) -> Outcome<T> {
        let ErrorAnswer { status, error, should_retry, replayed, .. } = match self {
            Self::Answered(answer) => &**answer,
            Self::Unreached(_) => return Outcome::NeverStarted { refusal: None },
            Self::NoAnswer(_) | Self::Unreadable(_) => return Outcome::MayHave { resend: true },
        };
        let refusal = error.is_about_the_order().then(|| error.reason().to_owned());
        match status {
            402 => Outcome::Settled(Err(error.reason().into())),
            // The key was used with other parameters, and that use may have moved money.
            400 if error.kind.as_deref() == Some("idempotency_error") => {
                Outcome::MayHave { resend: false }
            }
            400 | 404 if *replayed => {
                Outcome::Settled(Err(refusal.unwrap_or(NOT_THE_PAYERS_FAULT.into())))
            }
            400 | 404 if !self.is_worth_retrying() => Outcome::NeverStarted { refusal },
            400 | 401 | 403 | 404 | 429 => Outcome::NeverStarted { refusal: None },
            // The gateway stores a 500 under the key, unless it asks for a retry.
            _ => Outcome::MayHave { resend: should_retry.unwrap_or(*status != 500) },
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn answer(status: u16, error: Value, should_retry: Option<bool>, replayed: bool) -> CallError {
        let error = serde_json::from_value(error).unwrap();
        let answer = ErrorAnswer { status, error, should_retry, replayed, request_id: None };
        CallError::Answered(Box::new(answer))
    }

    fn refused(code: &str) -> Outcome<()> {
        Outcome::NeverStarted { refusal: Some(code.into()) }
    }

    const TURNED_AWAY: Outcome<()> = Outcome::NeverStarted { refusal: None };
    const RESEND: Outcome<()> = Outcome::MayHave { resend: true };
    const SWEEP: Outcome<()> = Outcome::MayHave { resend: false };

    #[test]
    fn each_answer_has_its_outcome() {
        let missing = json!({ "code": "resource_missing", "param": "payment_method" });
        let other_mode = json!({
            "code": "resource_missing", "param": "payment_method",
            "message": "It exists in live mode, but a test mode key was used.",
        });
        for (status, error, outcome, worth_retrying) in [
            (402, json!({}), Outcome::Settled(Err("declined".into())), false),
            (400, missing.clone(), refused("resource_missing"), false),
            (404, json!({ "code": "resource_missing" }), refused("resource_missing"), false),
            (400, json!({ "code": "charge_disputed" }), refused("charge_disputed"), false),
            (400, json!({ "param": "return_url" }), refused("url_invalid"), false),
            (400, other_mode, TURNED_AWAY, false),
            (400, json!({ "code": "testmode_charges_only" }), TURNED_AWAY, false),
            (400, json!({ "code": "parameter_unknown", "param": "x" }), TURNED_AWAY, false),
            (400, json!({ "code": "rate_limit" }), TURNED_AWAY, true),
            (400, json!({ "type": "idempotency_error" }), SWEEP, false),
            (401, json!({}), TURNED_AWAY, false),
            (403, json!({}), TURNED_AWAY, false),
            (409, json!({ "type": "idempotency_error" }), RESEND, true),
            (424, json!({}), RESEND, true),
            (429, json!({}), TURNED_AWAY, true),
            (500, json!({}), SWEEP, false),
            (502, json!({}), RESEND, true),
            (504, json!({}), RESEND, true),
        ] {
            let error = answer(status, error, None, false);
            assert_eq!((error.outcome(), error.is_worth_retrying()), (outcome, worth_retrying));
        }
        let stored = Outcome::<()>::Settled(Err("resource_missing".into()));
        assert_eq!(answer(400, missing, None, true).outcome(), stored);
        assert_eq!(CallError::NoAnswer("reset".into()).outcome(), RESEND);
    }

    #[test]
    fn the_gateway_has_the_last_word_on_retrying() {
        for (status, should_retry, outcome) in [(500, true, RESEND), (503, false, SWEEP)] {
            let error = answer(status, json!({}), Some(should_retry), false);
            assert_eq!((error.outcome(), error.is_worth_retrying()), (outcome, should_retry));
        }
    }
}
