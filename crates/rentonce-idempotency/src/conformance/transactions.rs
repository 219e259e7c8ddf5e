//! The fence, and the one commit for an effect and its answer.

use actix_web::test::TestRequest;
use uuid::Uuid;

use super::rig::{builder, forgetful, gist, persist, post, send, send_plain, status};
use crate::answer::Answer;
use crate::attempt::Attempt;
use crate::key::KeyPolicy;
use crate::store::Store;

/// How the suite writes through a store's `transaction` and `finish`. An *effect* is a row with a
/// name, in a table of the test's own that has no unique key.
#[allow(async_fn_in_trait, reason = "the suite runs on one thread")]
pub trait Effects<S>: Clone + 'static {
    /// Adds an effect in `transaction`, and says whether that committed.
    async fn add(&self, attempt: &Attempt<S>, name: String) -> bool;

    /// Adds an effect in `finish`, whose work then returns `answer`, or an error if it is `None`.
    /// Returns what `finish` did, with `None` for an error.
    async fn finish(
        &self,
        attempt: Attempt<S>,
        name: String,
        answer: Option<Answer>,
    ) -> Option<Answer>;

    /// How many effects of this name are committed.
    async fn count(&self, name: String) -> i64;
}

/// Checks a store's fenced transactions.
pub async fn check_transactions<S: Store + Clone>(store: S, effects: impl Effects<S>) {
    let new = || Effect { effects: effects.clone(), name: Uuid::new_v4() };
    the_answer_commits_with_the_effect(&store, new()).await;
    what_cannot_be_stored_rolls_back(&store, new()).await;
    an_original_that_wakes_after_a_takeover_commits_nothing(&store, new()).await;
    a_request_with_no_key_commits_every_time(&store, new()).await;
}

#[derive(Clone)]
struct Effect<E> {
    effects: E,
    name: Uuid,
}

impl<E> Effect<E> {
    /// Sends a request whose handler adds the effect in `finish`, and answers 500 if that fails.
    async fn send<S: Store>(
        &self,
        once: &crate::builder::Idempotency<S>,
        request: TestRequest,
        answer: Option<Answer>,
    ) -> Answer
    where
        E: Effects<S>,
    {
        let Self { effects, name } = self.clone();
        send(once, request, async move |attempt| {
            let finished = effects.finish(attempt, name.to_string(), answer).await;
            finished.unwrap_or(Answer::new(status(500), ""))
        })
        .await
    }

    async fn count<S>(&self) -> i64
    where
        E: Effects<S>,
    {
        self.effects.count(self.name.to_string()).await
    }
}

fn made() -> Answer {
    Answer::new(status(201), "made")
}

async fn the_answer_commits_with_the_effect<S: Store + Clone>(
    store: &S,
    effect: Effect<impl Effects<S>>,
) {
    let (once, Effect { effects, name }) = (builder(store).build(), effect.clone());
    let fails_after_commit = async move |attempt| {
        assert!(effects.add(&attempt, name.to_string()).await);
        let answer = made().with_header(("etag", "1")).with_header(("set-cookie", "a=b"));
        let finished = effects.finish(attempt, name.to_string(), Some(answer.clone())).await;
        assert_eq!(finished, Some(answer));
        Answer::new(status(500), "late")
    };
    assert_eq!(gist(&send(&once, post("k"), fails_after_commit).await), (500, "late", false));
    let replay = effect.send(&once, post("k"), Some(made())).await;
    assert_eq!((gist(&replay), effect.count().await), ((201, "made", true), 2));
    let mut names: Vec<_> = replay.headers.iter().map(|(name, _)| name.as_str()).collect();
    names.sort_unstable();
    assert_eq!(names, ["etag", "idempotent-replayed"]);
}

async fn what_cannot_be_stored_rolls_back<S: Store + Clone>(
    store: &S,
    effect: Effect<impl Effects<S>>,
) {
    let once = builder(store).max_answer_bytes(4).build();
    for answer in
        [None, Some(Answer::new(status(201), "12345")), Some(Answer::new(status(429), ""))]
    {
        let failed = effect.send(&once, post("k"), answer).await;
        assert_eq!((failed.status.as_u16(), effect.count().await), (500, 0));
    }
    assert_eq!(gist(&effect.send(&once, post("k"), Some(made())).await), (201, "made", false));
    assert_eq!(effect.count().await, 1);
}

async fn an_original_that_wakes_after_a_takeover_commits_nothing<S: Store + Clone>(
    store: &S,
    effect: Effect<impl Effects<S>>,
) {
    let once = forgetful(store);
    let (meanwhile, same) = (once.clone(), effect.clone());
    let stalled = async move |attempt| {
        persist(async || same.send(&meanwhile, post("k"), Some(made())).await).await;
        assert!(!same.effects.add(&attempt, same.name.to_string()).await);
        assert_eq!(same.effects.finish(attempt, same.name.to_string(), Some(made())).await, None);
        Answer::new(status(400), "the app's own error")
    };
    assert_eq!(send(&once, post("k"), stalled).await.status, 409);
    assert_eq!(gist(&send_plain(&once, post("k"), 200, "").await), (201, "made", true));
    assert_eq!(effect.count().await, 1);
}

async fn a_request_with_no_key_commits_every_time<S: Store + Clone>(
    store: &S,
    effect: Effect<impl Effects<S>>,
) {
    let once = builder(store).key_policy(KeyPolicy::Optional).build();
    for count in 1..=2 {
        let answer = effect.send(&once, TestRequest::post(), Some(made())).await;
        assert_eq!((gist(&answer), effect.count().await), ((201, "made", false), count));
    }
}
