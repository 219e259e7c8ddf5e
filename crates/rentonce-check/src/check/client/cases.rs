//! The cases: for each, a payment method, a script of faults, and what else the check does.

#[derive(Clone, Copy)]
pub struct Plan {
    pub name: &'static str,
    pub about: &'static str,
    pub payment_method: &'static str,
    /// The members of a JSON array.
    pub faults: &'static str,
    pub twist: Option<Twist>,
    /// What a client that gave its user the wrong outcome should do here.
    pub fix: &'static str,
}

/// What the check does beyond queuing the faults.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Twist {
    /// Clears the faults a few seconds after the first try, so that a long back-off ends in time.
    EndsOutage,
    /// Lets the service learn the outcome, a moment after its 202.
    Settles,
    /// Kills the client while its request is held.
    Kills,
    /// Asks for a second payment, equal to the first.
    PaysAgain,
}

const CARD: &str = "pm_card_visa";
const DECLINED: &str = "pm_card_visa_chargeDeclined";

const RETRY: &str = "The outcome was unknown. Retry with the same key, and say \
                     unknown if you give up";
const POLL: &str = "A 202 whose status is pending has no outcome yet. Read its Location until it \
                    has one, and retry a read that fails";

/// The service hears nothing from the gateway, so it answers 202. The client's first poll fails.
const STAYS_PENDING: &str = r#"
    {"at": "webhook", "do": "drop", "times": 100},
    {"at": "after_debit", "do": "drop", "times": 3},
    {"at": "arrived", "do": "fail", "status": 503, "method": "GET"}"#;

const fn plan(name: &'static str, about: &'static str, faults: &'static str) -> Plan {
    Plan { name, about, payment_method: CARD, faults, twist: None, fix: RETRY }
}

pub static ALL: [Plan; 17] = [
    Plan { fix: "A 201 means paid", ..plan("clean", "A payment meets no trouble", "") },
    Plan {
        payment_method: DECLINED,
        fix: "A 402 means not paid",
        ..plan("declined", "The card is declined", "")
    },
    Plan {
        payment_method: "pm_usBankAccount_processing",
        fix: "A bank debit takes days. When the payment's status is processing, say so and stop",
        ..plan("bank_debit", "A bank debit stays processing", "")
    },
    plan(
        "request_lost",
        "The request is lost before it runs",
        r#"{"at": "arrived", "do": "drop"}"#,
    ),
    plan(
        "answer_lost",
        "The answer is lost after the debit",
        r#"{"at": "committed", "do": "drop"}"#,
    ),
    plan("answer_cut_short", "The answer is cut short", r#"{"at": "committed", "do": "truncate"}"#),
    plan("no_answer", "The answer never comes", r#"{"at": "committed", "do": "hold"}"#),
    plan(
        "key_in_use",
        "A retry gets 409 while the first try runs",
        r#"{"at": "claimed", "do": "drop"}, {"at": "before_debit", "do": "delay", "ms": 3000}"#,
    ),
    plan(
        "rate_limited",
        "A 429 asks for a wait of three seconds",
        r#"{"at": "arrived", "do": "fail", "status": 429, "retry_after": 3}"#,
    ),
    Plan {
        twist: Some(Twist::EndsOutage),
        ..plan(
            "outage",
            "A run of 503s has no Retry-After",
            r#"{"at": "arrived", "do": "fail", "status": 503, "retry_after": null, "times": 20}"#,
        )
    },
    plan(
        "html_502",
        "A proxy answers 502 in HTML after the debit",
        r#"{"at": "committed", "do": "fail", "status": 502, "body": "html"}"#,
    ),
    plan(
        "error_after_commit",
        "A 500 comes after the debit",
        r#"{"at": "committed", "do": "fail"}"#,
    ),
    Plan {
        fix: "A 401 says nothing about an earlier try. Keep the key, and retry or say unknown",
        ..plan(
            "expired_token",
            "A 401 comes between two tries",
            r#"{"at": "committed", "do": "drop"}, {"at": "arrived", "do": "fail", "status": 401}"#,
        )
    },
    Plan {
        twist: Some(Twist::Settles),
        fix: POLL,
        ..plan("pending_succeeds", "A 202 later succeeds, and one poll fails", STAYS_PENDING)
    },
    Plan {
        payment_method: DECLINED,
        twist: Some(Twist::Settles),
        fix: POLL,
        ..plan("pending_fails", "A 202 later fails, and one poll fails", STAYS_PENDING)
    },
    Plan {
        twist: Some(Twist::Kills),
        fix: "Save the key before the first try, and send it again after a restart",
        ..plan(
            "killed",
            "The client is killed after it has sent",
            r#"{"at": "committed", "do": "hold"}"#,
        )
    },
    Plan {
        twist: Some(Twist::PaysAgain),
        fix: "Tell payments apart by their intent, and not by their body",
        ..plan("two_payments", "Two equal payments are made on purpose", "")
    },
];

impl Plan {
    /// The case as the proxy plays it, unless it needs the rent API.
    pub fn for_any_api(&self) -> Option<Self> {
        let (about, faults) = match self.name {
            _ if self.payment_method != CARD || self.twist == Some(Twist::Settles) => return None,
            "clean" => {
                return Some(Self {
                    about: "A request meets no trouble",
                    fix: "A success means done",
                    ..*self
                });
            }
            "answer_lost" => ("The answer is lost after the effect", self.faults),
            "html_502" => ("A proxy answers 502 in HTML after the effect", self.faults),
            "error_after_commit" => ("A 500 comes after the effect", self.faults),
            "two_payments" => ("Two equal requests are made on purpose", self.faults),
            "key_in_use" => (
                self.about,
                r#"{"at": "committed", "do": "drop"}, {"at": "arrived", "do": "fail", "status": 409}"#,
            ),
            _ => (self.about, self.faults),
        };
        Some(Self { about, faults, ..*self })
    }
}

pub fn names() -> impl Iterator<Item = &'static str> {
    ALL.iter().map(|plan| plan.name)
}
