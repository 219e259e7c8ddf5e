//! What a fault is, and which ones make sense.

use actix_web::http::StatusCode;
use serde::{Deserialize, Serialize};

use crate::db::text_enum;
use crate::http::Problem;
use crate::idempotency::is_final;

/// The longest hold or delay.
pub const LONGEST_MS: u32 = 60_000;

text_enum! {
    Step {
        Arrived = "arrived",
        Claimed = "claimed",
        BeforeDebit = "before_debit",
        AfterDebit = "after_debit",
        Committed = "committed",
        Webhook = "webhook",
    }
}

text_enum! {
    Action {
        Drop = "drop",
        Truncate = "truncate",
        Hold = "hold",
        Delay = "delay",
        Fail = "fail",
        Double = "double",
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fault {
    pub at: Step,
    #[serde(rename = "do")]
    pub action: Action,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ms: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<u16>,
    /// How many more times it fires. Once, if not given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub times: Option<u32>,
}

impl Fault {
    pub fn status(self) -> StatusCode {
        let status = self.status.and_then(|status| StatusCode::from_u16(status).ok());
        status.unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
    }

    pub fn check_all(faults: &[Self]) -> Result<(), Problem> {
        faults.iter().enumerate().try_for_each(|(index, fault)| match fault.flaw() {
            Some((field, why)) => {
                Err(Problem::invalid_field(&format!("faults[{index}].{field}"), why))
            }
            None => Ok(()),
        })
    }

    /// The field that makes no sense, and why.
    fn flaw(self) -> Option<(&'static str, &'static str)> {
        use Action::{Delay, Double, Fail, Hold, Truncate};
        use Step::{AfterDebit, Arrived, BeforeDebit, Claimed, Webhook};
        let nothing_done = matches!(self.at, Arrived | BeforeDebit);
        let uncertain =
            !is_final(self.status()) || (self.at == AfterDebit && self.status == Some(424));
        Some(match (self.at, self.action) {
            (Arrived | Claimed | BeforeDebit, Truncate) => {
                ("do", "there is no answer to truncate yet. Use drop")
            }
            (Webhook, Truncate | Hold | Fail) => {
                ("do", "a webhook can only be dropped, delayed or doubled")
            }
            (at, Double) if at != Webhook => ("do", "only a webhook can be doubled"),
            (_, Delay) if self.ms.is_none_or(|ms| ms > LONGEST_MS) => {
                ("ms", "a delay needs 0 to 60000")
            }
            (_, action) if action != Delay && self.ms.is_some() => ("ms", "only a delay takes it"),
            (_, action) if action != Fail && self.status.is_some() => {
                ("status", "only fail takes it")
            }
            _ if self.status.is_some_and(|status| !(400..600).contains(&status)) => {
                ("status", "must be from 400 to 599")
            }
            (_, Fail) if !nothing_done && !uncertain => {
                ("status", "at this step a refusal would be a lie. Use 408, 409, 425, 429 or a 5xx")
            }
            _ if self.times.is_some_and(|times| !(1..=1000).contains(&times)) => {
                ("times", "must be from 1 to 1000")
            }
            _ => return None,
        })
    }
}
