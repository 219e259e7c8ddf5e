//! What a handler uses to make its writes happen once.

use std::future::{Ready, ready};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use actix_web::dev::Payload;
use actix_web::{FromRequest, HttpMessage, HttpRequest};
use uuid::Uuid;

use crate::answer::{Answer, is_final};
use crate::claim::Held;
use crate::fingerprint::derive_id;
use crate::refusal::Refusal;
use crate::settings::Settings;
use crate::store::{Claim, Store};

/// An extractor for handlers behind [`Idempotency`](crate::Idempotency): one try at a request.
///
/// The middleware alone cannot tell whether a handler that failed, died or stalled has committed.
/// `Attempt` closes that gap:
///
/// - `finish` commits the effect and the answer together, so there is never one without the other.
/// - Its transactions are *fenced*: they commit only while this request holds the claim.
/// - [`id`](Self::id) is the same on every retry, for work that takes several steps.
///
/// Each store has `finish` and `transaction` for its own kind of connection. A request with no key
/// gets an `Attempt` too, with plain transactions and a fresh id.
pub struct Attempt<S>(Arc<Inner<S>>);

struct Inner<S> {
    settings: Arc<Settings<S>>,
    held: Option<Held>,
    id: Uuid,
    extracted: AtomicBool,
    finished: AtomicBool,
    resumed: AtomicBool,
    refused: AtomicBool,
}

impl<S> Clone for Attempt<S> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<S> Attempt<S> {
    pub(crate) fn new(settings: Arc<Settings<S>>, held: Option<Held>) -> Self {
        let id = held.as_ref().map_or_else(Uuid::new_v4, |Held { claim, .. }| {
            derive_id(&[b"attempt", claim.user_id.as_bytes(), claim.key.as_str().as_bytes()])
        });
        let (extracted, finished, resumed, refused) = Default::default();
        Self(Arc::new(Inner { settings, held, id, extracted, finished, resumed, refused }))
    }

    /// An id derived from the user and the key, so the same on every retry, on every server and
    /// after the key has expired. Give it to the row that you create, so that a retry finds that
    /// row, and to any service that you call, as its idempotency key. A handler that calls only
    /// `finish` can use a random id instead.
    ///
    /// Keep [`fingerprint`](Self::fingerprint) in that row, and look for the row before you insert
    /// it. If it is there, call [`resume_if_same_request`](Self::resume_if_same_request): the id
    /// also comes again when an expired key is sent with another body.
    ///
    /// Anyone who knows the user's id and the key can work it out, so it is not a secret.
    #[must_use]
    pub fn id(&self) -> Uuid {
        self.0.id
    }

    /// The request's key, if it has one.
    #[must_use]
    pub fn key(&self) -> Option<&str> {
        self.0.held.as_ref().map(|held| held.claim.key.as_str())
    }

    /// The request's fingerprint if it has a key, to keep in the row that takes [`id`](Self::id).
    #[must_use]
    pub fn fingerprint(&self) -> Option<&[u8]> {
        self.0.held.as_ref().map(|held| &held.claim.fingerprint.0[..])
    }

    /// Carries on with the row that already has [`id`](Self::id), given the fingerprint in that row.
    ///
    /// If the key had expired, the answer gets `Idempotent-Replayed: true`. After a takeover it
    /// does not, because the earlier try gave no answer.
    ///
    /// # Errors
    ///
    /// [`refuse_reused_key`](Self::refuse_reused_key), if another request made the row.
    pub fn resume_if_same_request(&self, fingerprint: Option<&[u8]>) -> Result<(), Refusal> {
        match (&self.0.held, fingerprint) {
            (Some(held), Some(fingerprint)) if held.fingerprints.include(fingerprint) => {}
            (None, None) => {}
            _ => return Err(self.refuse_reused_key()),
        }
        self.0.resumed.store(true, SeqCst);
        Ok(())
    }

    /// Says that the key belongs to a different request. Then return any error: the client gets
    /// 422 `idempotency_key_reused`, and nothing is stored. An ordinary error would be stored under
    /// the key, and would lock the rightful request out.
    #[must_use]
    pub fn refuse_reused_key(&self) -> Refusal {
        self.0.refused.store(true, SeqCst);
        Refusal::KeyReused
    }

    /// For the author of a store, to build `transaction` and `finish` with. Handlers do not need it.
    ///
    /// Both begin a transaction and run the handler's work in it. Then, if there is a claim,
    /// `transaction` locks its record, and `finish` stores [`Fence::answer_to_store`] in it. If the
    /// claim does not hold, they roll back with [`Refusal::KeyInUse`]. After its commit, `finish`
    /// calls [`Fence::set_finished`].
    #[must_use]
    pub fn fence(&self) -> Fence<'_, S> {
        Fence(&self.0)
    }

    pub(crate) fn settings(&self) -> &Arc<Settings<S>> {
        &self.0.settings
    }

    /// Whether the handler has asked for it. One that has not is a *plain* handler.
    pub(crate) fn is_extracted(&self) -> bool {
        self.0.extracted.load(SeqCst)
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.0.finished.load(SeqCst)
    }

    pub(crate) fn is_refused(&self) -> bool {
        self.0.refused.load(SeqCst)
    }

    pub(crate) fn is_replay(&self) -> bool {
        self.0.resumed.load(SeqCst) && self.0.held.as_ref().is_some_and(|held| !held.taken_over)
    }
}

impl<S: Store> FromRequest for Attempt<S> {
    type Error = Refusal;
    type Future = Ready<Result<Self, Refusal>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let why = "this route uses Attempt, but has no Idempotency of the same store around it";
        let attempt = request.extensions().get::<Self>().cloned();
        let attempt = attempt.inspect(|it| it.0.extracted.store(true, SeqCst));
        ready(attempt.ok_or_else(|| Refusal::internal(why)))
    }
}

/// What a store needs of an attempt to fence its transactions. Made by [`Attempt::fence`].
pub struct Fence<'a, S>(&'a Inner<S>);

impl<'a, S> Fence<'a, S> {
    /// The store that the middleware was built with.
    #[must_use]
    pub fn store(&self) -> &'a S {
        &self.0.settings.store
    }

    /// The request's claim. A request with no key has none.
    #[must_use]
    pub fn claim(&self) -> Option<&'a Claim> {
        self.0.held.as_ref().map(|held| &held.claim)
    }

    /// The setting [`transaction_timeout`](crate::IdempotencyBuilder::transaction_timeout).
    #[must_use]
    pub fn transaction_timeout(&self) -> Option<Duration> {
        self.0.settings.transaction_timeout
    }

    /// The answer with only the headers that are to be replayed.
    ///
    /// # Errors
    ///
    /// A 500 if the answer is too large or means "try again". The transaction must roll back.
    pub fn answer_to_store(&self, answer: &Answer) -> Result<Answer, Refusal> {
        let (settings, Answer { status, headers, body }) = (&self.0.settings, answer);
        if !is_final(*status) {
            return Err(Refusal::internal("`finish` was given a status that means \"try again\""));
        } else if body.len() > settings.max_answer_bytes {
            return Err(Refusal::internal("`finish` was given an answer over `max_answer_bytes`"));
        }
        let headers = settings.headers_to_replay(headers.iter().map(|(name, value)| (name, value)));
        Ok(Answer { status: *status, headers, body: body.clone() })
    }

    /// Tells the middleware that the answer is committed, so that it does not store another.
    pub fn set_finished(&self) {
        self.0.finished.store(true, SeqCst);
    }
}
