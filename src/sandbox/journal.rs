//! What each scenario's client sent, and what it got back.

use std::collections::VecDeque;

use serde::Serialize;
use serde_json::Value;
use uuid::Uuid;

use super::recent::Recent;
use crate::clock::Moment;
use crate::db::{AccountId, UserId};
use crate::idempotency::{Fingerprint, Outcome};

const MAX_SCENARIOS: usize = 1000;
const MAX_REQUESTS: usize = 500;

/// One `POST`, as the client saw it.
#[derive(Clone, Serialize)]
pub struct Request {
    pub id: Uuid,
    pub user_id: UserId,
    pub path: String,
    pub key: Option<String>,
    pub started_at: Moment,
    pub ended_at: Option<Moment>,
    /// For an answer that was lost, the status that it had.
    pub status: Option<u16>,
    pub outcome: Seen,
    /// What the service did, which a fault may have hidden from the client.
    pub handled: Option<&'static str>,
    /// In seconds.
    pub retry_after: Option<u64>,
    #[serde(skip)]
    pub fingerprint: Fingerprint,
    /// The id of what it made.
    #[serde(skip)]
    pub subject: Option<String>,
    /// The client knows how it ended, from its answer or from reading it later.
    #[serde(skip)]
    pub learned: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Seen {
    Running,
    Answered(Outcome),
    /// A fault answered in the service's place.
    Failed,
    /// No whole answer reached the client.
    Dropped,
}

impl Serialize for Seen {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(match self {
            Self::Running => "running",
            Self::Answered(outcome) => outcome.as_str(),
            Self::Failed => "failed",
            Self::Dropped => "dropped",
        })
    }
}

#[derive(Default)]
pub struct Journals(Recent<VecDeque<Request>, MAX_SCENARIOS>);

impl Journals {
    /// Adds a request, or replaces its earlier state.
    pub fn write(&self, scenario: AccountId, request: &Request) {
        self.0.with(scenario.0, |requests| {
            if let Some(earlier) = requests.iter_mut().rfind(|earlier| earlier.id == request.id) {
                let learned = earlier.learned || request.learned;
                *earlier = Request { learned, ..request.clone() };
                return;
            }
            if requests.len() == MAX_REQUESTS {
                requests.pop_front();
            }
            requests.push_back(request.clone());
        });
    }

    /// Notes that a user has read a payment or refund, or a page of them.
    pub fn note_reading(&self, scenario: AccountId, user: UserId, body: &Value) {
        let objects = body["data"].as_array().map_or(std::slice::from_ref(body), Vec::as_slice);
        self.0.with(scenario.0, |requests| {
            for object in objects.iter().filter(|object| object["status"] != "pending") {
                let is = |ours: &Option<String>, name| {
                    ours.as_ref().is_some_and(|ours| object[name] == **ours)
                };
                for request in requests.iter_mut().filter(|request| request.user_id == user) {
                    request.learned |=
                        is(&request.subject, "id") || is(&request.key, "idempotency_key");
                }
            }
        });
    }

    pub fn read(&self, scenario: AccountId) -> Vec<Request> {
        self.0.peek(scenario.0, |requests| requests.iter().cloned().collect()).unwrap_or_default()
    }
}
