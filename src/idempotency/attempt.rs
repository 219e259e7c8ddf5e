//! What a handler uses to make its writes happen once.

use std::future::{Ready, ready};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use actix_web::dev::Payload;
use actix_web::{FromRequest, HttpMessage, HttpRequest};
use uuid::Uuid;

use super::builder::Settings;
use super::record::Claim;
use super::{derive_id, is_final, key_in_use, key_reused};
use crate::db::{Connection, Database};
use crate::http::{Answer, MAX_ANSWER_BYTES, Problem};

/// An extractor for handlers behind [`Idempotency`](crate::Idempotency): one try at a request.
///
/// The middleware alone still acts twice when a handler commits and then fails, dies, or stalls
/// until a retry has taken over. `Attempt` closes those gaps:
///
/// - [`finish`](Self::finish) commits the effect and the answer together, so there is never one
///   without the other.
/// - Its transactions are *fenced*: they commit only while this request holds the claim.
/// - [`id`](Self::id) is the same on every retry, for work that takes several steps.
///
/// A request with no key gets an `Attempt` too, with plain transactions and a fresh id.
///
/// ```
/// use actix_web::http::StatusCode;
/// use diesel::prelude::*;
/// use rentonce::{Answer, Attempt, Problem};
///
/// diesel::table! { orders (id) { id -> Text } }
///
/// async fn order(attempt: Attempt) -> Result<Answer, Problem> {
///     let id = uuid::Uuid::new_v4().to_string();
///     attempt
///         .finish(move |conn| {
///             diesel::insert_into(orders::table).values(orders::id.eq(&id)).execute(conn)?;
///             Answer::json(StatusCode::CREATED, &id)?.at(&format!("/orders/{id}"))
///         })
///         .await
/// }
/// ```
#[derive(Clone)]
pub struct Attempt(Arc<Inner>);

struct Inner {
    db: Database,
    claim: Option<Claim>,
    id: Uuid,
    finished: AtomicBool,
}

impl Attempt {
    pub(super) fn new(settings: &Settings, claim: Option<Claim>) -> Self {
        let id = claim.as_ref().map_or_else(Uuid::new_v4, |claim| {
            derive_id(&[b"attempt", claim.user_id.as_bytes(), claim.key.as_str().as_bytes()])
        });
        Self(Arc::new(Inner {
            db: settings.db.clone(),
            claim,
            id,
            finished: AtomicBool::new(false),
        }))
    }

    /// An id derived from the user and the key, so the same on every retry, on every server and
    /// after the key has expired. Give it to the row that you create, so that a retry finds that
    /// row, and to any service that you call, as its idempotency key.
    ///
    /// Look for that row before you insert it: the id comes again after a takeover, and also when
    /// an expired key is sent again, perhaps with another body. If the row does not match the
    /// request, refuse it. A handler that calls only [`finish`](Self::finish) can use a random id.
    ///
    /// Anyone who knows the user's id and the key can work it out, so it is not a secret.
    #[must_use]
    pub fn id(&self) -> Uuid {
        self.0.id
    }

    /// Runs `work` in a transaction that commits only if this request still holds its claim.
    /// Use it for the steps before the last, such as recording a payment before sending it.
    ///
    /// # Errors
    ///
    /// What `work` returns, a 409 if a retry has taken over, or a 503 if the database is down.
    /// Each rolls the transaction back.
    pub async fn transaction<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        let attempt = self.clone();
        let fenced = move |conn: &mut Connection| match attempt.claim() {
            Some(claim) if !claim.fence(conn)? => Err(key_in_use()),
            _ => work(conn),
        };
        self.0.db.write(fenced).await
    }

    /// The last transaction. It is fenced, and stores the answer that `work` returns in the same
    /// commit as whatever `work` wrote. Return that answer from the handler.
    ///
    /// # Errors
    ///
    /// As for [`transaction`](Self::transaction). An answer that means "try again" (408, 409,
    /// 425, 429 or 5xx) or is over 1 MiB could never be replayed, so it rolls back and becomes a 500.
    pub async fn finish(
        self,
        work: impl FnOnce(&mut Connection) -> Result<Answer, Problem> + Send + 'static,
    ) -> Result<Answer, Problem> {
        let attempt = self.clone();
        let with_answer = move |conn: &mut Connection| {
            let answer = work(conn)?;
            if !is_final(answer.status) || answer.body.len() > MAX_ANSWER_BYTES {
                return Err(Problem::internal("`finish` was given an answer that it cannot store"));
            }
            if let Some(claim) = attempt.claim() {
                claim.store(conn, &answer)?;
            }
            Ok(answer)
        };
        let answer = self.transaction(with_answer).await?;
        self.0.finished.store(true, Ordering::SeqCst);
        Ok(answer)
    }

    pub(super) fn claim(&self) -> Option<&Claim> {
        self.0.claim.as_ref()
    }

    pub(super) fn is_finished(&self) -> bool {
        self.0.finished.load(Ordering::SeqCst)
    }

    pub(crate) fn key(&self) -> Option<String> {
        self.claim().map(|claim| claim.key.as_str().to_owned())
    }

    /// The fingerprint, to keep in the row that takes [`Self::id`].
    pub(crate) fn request_hash(&self) -> Option<Vec<u8>> {
        self.claim().map(|claim| claim.fingerprint.0.to_vec())
    }

    /// Checks that the row which already has [`Self::id`] was made by this same request. The
    /// key's own row cannot say so once it has expired.
    pub(crate) fn resume(&self, request_hash: Option<&[u8]>) -> Result<(), Problem> {
        if self.request_hash().as_deref() == request_hash { Ok(()) } else { Err(key_reused()) }
    }

    /// Marks the answer about a resumed row as a replay when the key had expired. After a
    /// takeover it is not one: the earlier try gave no answer, so this is the first.
    pub(crate) fn mark(&self, answer: Answer, resumed: bool) -> Answer {
        Answer {
            replayed: resumed && self.claim().is_some_and(|claim| !claim.taken_over),
            ..answer
        }
    }
}

impl FromRequest for Attempt {
    type Error = Problem;
    type Future = Ready<Result<Self, Problem>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let missing =
            || Problem::internal("this route uses Attempt, but has no Idempotency around it");
        ready(request.extensions().get::<Self>().cloned().ok_or_else(missing))
    }
}
