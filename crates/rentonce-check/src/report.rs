//! A journal as it is shown: the requests, what is wrong with them, and the state of the script.

use std::collections::VecDeque;

use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use super::advice::advice;
use super::findings::{Finding, findings};
use super::journal::{Journal, Request};

#[derive(Serialize, ToSchema)]
#[schema(as = Journal)]
pub struct Report {
    #[schema(value_type = Vec<Request>)]
    requests: VecDeque<Request>,
    #[schema(value_type = Vec<Request>)]
    reads: VecDeque<Request>,
    findings: Vec<Finding>,
    advice: Vec<Finding>,
    /// The script's state, and in a sandbox the gateway's records and the keys' rows.
    #[serde(flatten)]
    #[schema(value_type = std::collections::HashMap<String, Value>)]
    rest: Value,
}

impl Report {
    pub fn new(journal: Journal, rest: Value) -> Self {
        let (findings, advice) = (findings(&journal), advice(&journal));
        Self { requests: journal.requests, reads: journal.reads, findings, advice, rest }
    }
}
