//! What a fault is, and which ones make sense.

use std::collections::BTreeMap;

use actix_web::HttpRequest;
use actix_web::http::StatusCode;
use actix_web::http::header::TryIntoHeaderPair;
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

use crate::input::any_case;
use crate::problem::Problem;
use rentonce_idempotency::is_final;

/// The longest hold or delay.
pub const LONGEST_MS: u32 = 60_000;
const LONGEST_PATH: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Arrived,
    Claimed,
    BeforeDebit,
    AfterDebit,
    Committed,
    Webhook,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Drop,
    Truncate,
    Hold,
    Delay,
    Fail,
    Double,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ErrorBody {
    Problem,
    Html,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Fault {
    #[serde(deserialize_with = "any_case")]
    pub at: Step,
    #[serde(rename = "do", deserialize_with = "any_case")]
    pub action: Action,
    /// For `delay`: how long.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ms: Option<u32>,
    /// For `fail`: the status. 500, if not given.
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<u16>,
    /// For `fail`: the seconds in `Retry-After`, or null for no such header. If it is not given, a
    /// 409, 429 or 503 asks for one second.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<u32>)]
    pub retry_after: Option<Option<u32>>,
    /// For a `fail` of the gateway with 500: it stores no error under the key, and asks for a retry.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub should_retry: Option<bool>,
    /// For `fail`: `html` answers with a page, as a proxy does.
    #[serde(default, deserialize_with = "any_case", skip_serializing_if = "Option::is_none")]
    pub body: Option<ErrorBody>,
    /// For a `fail` at the proxy: headers to answer with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub headers: Option<BTreeMap<String, String>>,
    /// For a `fail` at the proxy: the body to answer with, such as the upstream's own error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub json: Option<serde_json::Value>,
    /// The only method that it fires on. If none is given, it spares a `GET`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub method: Option<String>,
    /// The only path that it fires on. A final `*` stands for any ending.
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<String>,
    /// How many times it is still to fire. Once, if not given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub times: Option<u32>,
}

fn given<'de, T: Deserialize<'de>, D: Deserializer<'de>>(input: D) -> Result<Option<T>, D::Error> {
    T::deserialize(input).map(Some)
}

/// The body of a request to queue faults.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Faults {
    pub faults: Vec<Fault>,
}

/// What a fault can choose a request by. The query is left out, since it may hold a credential.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct RequestLine {
    pub method: String,
    pub path: String,
}

impl RequestLine {
    pub fn of(request: &HttpRequest) -> Self {
        let method = format!("{:.10}", request.method().as_str());
        Self { method, path: format!("{:.LONGEST_PATH$}", request.path()) }
    }

    pub fn is_read(&self) -> bool {
        matches!(self.method.as_str(), "GET" | "HEAD" | "OPTIONS")
    }
}

/// A field that makes no sense, and why.
pub type Flaw = (&'static str, &'static str);

impl Fault {
    pub fn status(&self) -> StatusCode {
        let status = self.status.and_then(|status| StatusCode::from_u16(status).ok());
        status.unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
    }

    pub fn names_method(&self, methods: &[&str]) -> bool {
        let named = self.method.as_deref().unwrap_or_default();
        methods.iter().any(|method| method.eq_ignore_ascii_case(named))
    }

    /// Whether it names a method or a path that is not this request's.
    pub fn names_another(&self, request: Option<&RequestLine>) -> bool {
        let Some(request) = request else { return self.method.is_some() || self.path.is_some() };
        let path_fits = self.path.as_deref().is_none_or(|path| match path.strip_suffix('*') {
            Some(start) => request.path.starts_with(start),
            None => request.path == path,
        });
        !path_fits || (self.method.is_some() && !self.names_method(&[&request.method]))
    }

    /// Refuses the first fault that makes no sense anywhere, or in which `flaw_here` finds a flaw.
    pub fn check_all(faults: &[Self], flaw_here: fn(&Self) -> Option<Flaw>) -> Result<(), Problem> {
        for (index, fault) in faults.iter().enumerate() {
            let flaw = flaw_here(fault).or(fault.flaw_in_action()).or(fault.flaw_in_options());
            if let Some((field, why)) = flaw {
                return Err(Problem::invalid_field(&format!("faults[{index}].{field}"), why));
            }
        }
        Ok(())
    }

    fn flaw_in_action(&self) -> Option<Flaw> {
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

    fn flaw_in_options(&self) -> Option<Flaw> {
        const ONLY_FAIL: &str = "only fail takes it, at arrived, claimed or committed";
        const ONLY_REQUESTS: &str = "only a fault at arrived, claimed or committed takes it";
        let meets_client = matches!(self.at, Step::Arrived | Step::Claimed | Step::Committed);
        let answers_client = meets_client && self.action == Action::Fail;
        let is_path = |path: &String| {
            path.starts_with('/')
                && path.len() <= LONGEST_PATH
                && !path.strip_suffix('*').unwrap_or(path).contains(['*', '?'])
        };
        let is_header =
            |(name, value): (&String, &String)| (&**name, &**value).try_into_pair().is_ok();
        let flaws = [
            (self.retry_after.is_some() && !answers_client, "retry_after", ONLY_FAIL),
            (self.retry_after > Some(Some(86_400)), "retry_after", "must be from 0 to 86400"),
            (
                self.should_retry.is_some()
                    && (meets_client || self.action != Action::Fail || self.status() != 500),
                "should_retry",
                "only a fail with 500 takes it, at before_debit or after_debit",
            ),
            (self.body.is_some() && !answers_client, "body", ONLY_FAIL),
            (self.headers.is_some() && !answers_client, "headers", ONLY_FAIL),
            (
                !self.headers.iter().flatten().all(is_header),
                "headers",
                "must have valid names and values",
            ),
            (self.json.is_some() && !answers_client, "json", ONLY_FAIL),
            (self.json.is_some() && self.body.is_some(), "json", "give this or body, and not both"),
            (self.method.is_some() && !meets_client, "method", ONLY_REQUESTS),
            (self.path.is_some() && !meets_client, "path", ONLY_REQUESTS),
            (
                self.method.is_some()
                    && !self.names_method(&["GET", "POST", "PUT", "PATCH", "DELETE"]),
                "method",
                "must be GET, POST, PUT, PATCH or DELETE",
            ),
            (self.names_method(&["GET"]) && self.at == Step::Claimed, "at", "a GET claims no key"),
            (
                !self.path.iter().all(is_path),
                "path",
                "must start with /, and have at most 200 characters, no query, and * only at the end",
            ),
        ];
        flaws.into_iter().find(|flaw| flaw.0).map(|(_, field, why)| (field, why))
    }
}
