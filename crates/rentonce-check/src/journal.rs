//! What a client sent, and what it got back. No header but the key, no query and no body is kept,
//! since any of them can hold a credential.

use std::cmp::Reverse;
use std::collections::VecDeque;

use actix_web::HttpRequest;
use chrono::{DateTime, SubsecRound, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use super::fault::RequestLine;
use super::socket::Watch;
use crate::key_place::{KeyPlace, unpacked};
use rentonce_idempotency::Fingerprint;

const MAX_REQUESTS: usize = 500;

/// One request, as the client saw it.
#[derive(Clone, Serialize, ToSchema)]
#[schema(as = JournalRequest)]
pub struct Request {
    pub id: Uuid,
    /// Null at the proxy, which does not know who the users are.
    pub user_id: Option<Uuid>,
    #[serde(flatten)]
    pub line: RequestLine,
    pub key: Option<String>,
    pub started_at: DateTime<Utc>,
    pub ended_at: Option<DateTime<Utc>>,
    /// For an answer that was lost, the status that it had.
    pub status: Option<u16>,
    pub outcome: Seen,
    /// What the service did, which a fault may have hidden from the client.
    pub handled: Option<Seen>,
    /// In seconds.
    pub retry_after: Option<u64>,
    #[serde(skip)]
    pub fingerprint: Fingerprint,
    /// It is known to do harm if it runs twice.
    #[serde(skip)]
    pub needs_key: bool,
    /// It may be a search or the like, as far as the proxy can tell.
    #[serde(skip)]
    pub may_be_harmless: bool,
    /// Digests of the values by which a client could look it up.
    #[serde(skip)]
    pub names: Vec<u64>,
    /// The id of what it made.
    #[serde(skip)]
    pub subject: Option<String>,
    #[serde(skip)]
    pub learned: Learned,
    #[serde(skip)]
    connection: Watch,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Seen {
    Running,
    Executed,
    Replayed,
    InUse,
    Mismatch,
    Refused,
    /// A fault answered in the service's place.
    Failed,
    /// No whole answer reached the client.
    Dropped,
}

/// What the client knows of how a request ended, from the least to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Learned {
    Nothing,
    /// This try was turned away unread, as by a 401. That says nothing about any other try.
    TurnedAway,
    /// The outcome was in a list that the client read, perhaps for some other reason.
    Listed,
    /// The client asked for the outcome by its key, at this time. Earlier counts as more.
    LookedUp(Reverse<DateTime<Utc>>),
    /// The outcome was in the answer, or the client followed the answer to it.
    Outcome,
}

impl Request {
    pub fn new(request: &HttpRequest, body: &[u8], key_place: &KeyPlace) -> Self {
        let body = unpacked(request.headers(), body).unwrap_or(body.into());
        let (key, body) = key_place.split(request.headers(), &body);
        Self {
            id: Uuid::now_v7(),
            user_id: None,
            line: RequestLine::of(request),
            key,
            started_at: now(),
            ended_at: None,
            status: None,
            outcome: Seen::Running,
            handled: None,
            retry_after: None,
            fingerprint: Fingerprint::of(request, &body),
            needs_key: false,
            may_be_harmless: false,
            names: Vec::new(),
            subject: None,
            learned: Learned::Nothing,
            connection: Watch::of(request),
        }
    }

    /// Whether it is still running, and its client has not hung up.
    pub fn is_awaited(&self) -> bool {
        self.outcome == Seen::Running && !self.connection.is_closed()
    }
}

#[derive(Clone, Default)]
pub struct Journal {
    /// Those that can have an effect, oldest first.
    pub requests: VecDeque<Request>,
    pub reads: VecDeque<Request>,
}

impl Journal {
    /// Adds a request, or replaces its earlier state.
    pub fn write(&mut self, request: &Request) {
        let list = if request.line.is_read() { &mut self.reads } else { &mut self.requests };
        match list.iter_mut().rfind(|earlier| earlier.id == request.id) {
            Some(earlier) => {
                let learned = earlier.learned.max(request.learned);
                *earlier = Request { learned, ..request.clone() };
            }
            None => push_bounded(list, request.clone(), MAX_REQUESTS),
        }
    }

    /// Notes what a read has told the client about the requests that `is_about` picks.
    pub fn learn(&mut self, learned: Learned, is_about: impl Fn(&Request) -> bool) {
        for request in self.requests.iter_mut().filter(|request| is_about(request)) {
            request.learned = request.learned.max(learned);
        }
    }

    pub fn is_running(&self) -> bool {
        self.requests.iter().chain(&self.reads).any(|request| request.outcome == Seen::Running)
    }
}

/// Appends an item, and forgets the oldest if the log is full.
pub fn push_bounded<T>(log: &mut VecDeque<T>, item: T, most: usize) {
    if log.len() == most {
        log.pop_front();
    }
    log.push_back(item);
}

/// The present, to the microsecond, which is as much as most languages' parsers read.
pub fn now() -> DateTime<Utc> {
    Utc::now().trunc_subsecs(6)
}
