//! What the middleware needs from a database. Read on only to write a store of your own.
//!
//! A store keeps one [`Record`] for each user and key. Implement [`Store`], then run
//! [`conformance::check_store`](crate::conformance::check_store). That is enough for plain handlers.
//!
//! To commit an effect and its answer together, also give `Attempt<YourStore>` a `transaction` and
//! a `finish`, through an extension trait. [`Attempt::fence`](crate::Attempt::fence) has the steps.

use std::time::SystemTime;

use uuid::Uuid;

use crate::answer::Answer;
use crate::fingerprint::Fingerprint;
use crate::key::Key;

/// One request's hold on a key.
///
/// It *holds* while its token is on the key's record, even past its deadline.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Claim {
    /// Whose key it is.
    pub user_id: String,
    /// The key.
    pub key: Key,
    /// The request's fingerprint.
    pub fingerprint: Fingerprint,
    /// Tells this claim from every other on the same key.
    pub token: Uuid,
    /// When another request may take the key over, unless the claim is renewed.
    pub deadline: SystemTime,
    /// When the key's retention begins.
    pub created_at: SystemTime,
}

/// What a store keeps for one user and key. Times must be kept to the microsecond or better.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// The fingerprint of the last claim.
    pub fingerprint: Vec<u8>,
    /// The answer, once there is one.
    pub answer: Option<Answer>,
    /// Whether a claim's token is on the record.
    pub is_claimed: bool,
    /// The claim's deadline, or the time at which the claim ended.
    pub deadline: SystemTime,
    /// When the key's retention began.
    pub created_at: SystemTime,
}

/// What [`Store::claim`] found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Claimed {
    /// The key was new, and the claim holds.
    Won,
    /// The key has this record, which was not changed.
    Found(Record),
    /// Another request made the record at the same moment. The middleware will ask again.
    Raced,
}

/// Where keys, claims and answers are kept.
///
/// Each method is one atomic step, also among processes. A method that returns a `bool` says
/// whether it changed the record: all but `take_over` do so only if the claim still holds.
pub trait Store: Send + Sync + 'static {
    /// A failure of the database. The client gets 503.
    type Error: std::error::Error + Send + Sync + 'static;

    /// The present, by the clock that all deadlines go by. A store that several machines share must
    /// give its own, or a machine whose clock is fast would take over claims that are alive.
    fn now(&self) -> impl Future<Output = Result<SystemTime, Self::Error>> + Send {
        async { Ok(SystemTime::now()) }
    }

    /// Makes a record that `claim` holds, unless the key has one. Of all who try at once, one wins.
    fn claim(&self, claim: &Claim) -> impl Future<Output = Result<Claimed, Self::Error>> + Send;

    /// Replaces the key's record with a new one that `claim` holds, if it still has the deadline of
    /// `seen`, and still has an answer or still has none.
    fn take_over(
        &self,
        claim: &Claim,
        seen: &Record,
    ) -> impl Future<Output = Result<bool, Self::Error>> + Send;

    /// Moves the deadline.
    fn renew(
        &self,
        claim: &Claim,
        deadline: SystemTime,
    ) -> impl Future<Output = Result<bool, Self::Error>> + Send;

    /// Keeps the answer durably, and ends the claim as `release` does.
    fn store(
        &self,
        claim: &Claim,
        answer: &Answer,
    ) -> impl Future<Output = Result<bool, Self::Error>> + Send;

    /// Ends the claim: takes its token off, and sets the deadline to the present.
    fn release(&self, claim: &Claim) -> impl Future<Output = Result<bool, Self::Error>> + Send;

    /// Deletes the record.
    fn forget(&self, claim: &Claim) -> impl Future<Output = Result<bool, Self::Error>> + Send;

    /// Deletes the records that were created by `cutoff` and whose deadline has passed, and
    /// counts them. It need not be atomic, and must not hold requests up.
    fn prune(&self, cutoff: SystemTime) -> impl Future<Output = Result<usize, Self::Error>> + Send;
}
