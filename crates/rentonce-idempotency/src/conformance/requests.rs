//! Which requests run, which are replayed, and which are refused.

use std::time::{Duration, SystemTime};

use actix_web::error::InternalError;
use actix_web::http::Method;
use actix_web::test::TestRequest;
use actix_web::{HttpResponse, ResponseError};

use super::rig::{builder, forgetful, gist, persist, post, send, send_plain, status};
use crate::answer::Answer;
use crate::attempt::Attempt;
use crate::builder::Idempotency;
use crate::store::Store;

pub async fn check(store: &(impl Store + Clone)) {
    final_answers_are_replayed_and_the_others_run_again(store).await;
    a_key_serves_one_request(store).await;
    a_multipart_retry_may_have_a_new_boundary(store).await;
    reads_pass_through_unless_they_are_protected(store).await;
    refusals_can_take_the_apps_form(store).await;
    a_handler_that_wakes_after_a_takeover_overwrites_nothing(store).await;
    a_row_that_outlives_its_key_still_guards_it(store).await;
}

async fn final_answers_are_replayed_and_the_others_run_again(store: &(impl Store + Clone)) {
    let (usual, strict) =
        (builder(store).build(), builder(store).store_auth_failures(true).build());
    for (once, codes, stored) in [
        (&usual, &[200, 201, 303, 400, 402, 404, 422][..], true),
        (&usual, &[401, 403, 408, 409, 425, 429, 500, 503], false),
        (&strict, &[401, 403], true),
    ] {
        for &code in codes {
            let first = send_plain(once, post(&code.to_string()), code, "first").await;
            assert_eq!(gist(&first), (code, "first", false));
            let second = send_plain(once, post(&code.to_string()), 200, "second").await;
            let expected = if stored { (code, "first", true) } else { (200, "second", false) };
            assert_eq!(gist(&second), expected);
        }
    }
}

async fn a_key_serves_one_request(store: &(impl Store + Clone)) {
    let once = builder(store).claim_timeout(Duration::from_hours(1)).build();
    let meanwhile = once.clone();
    let retry_while_running = async move |_| send_plain(&meanwhile, post("k"), 200, "twice").await;
    assert_eq!(send(&once, post("k"), retry_while_running).await.status, 409);
    // That 409 released the key, which keeps its fingerprint.
    assert_eq!(send_plain(&once, post("k").set_payload("other"), 200, "").await.status, 422);
    assert_eq!(gist(&send_plain(&once, post("k"), 200, "ran").await), (200, "ran", false));
}

async fn a_multipart_retry_may_have_a_new_boundary(store: &(impl Store + Clone)) {
    let once = builder(store).build();
    let form = |boundary: &str, text: &str| {
        post("k")
            .insert_header(("content-type", format!("multipart/form-data; boundary={boundary}")))
            .set_payload(format!("--{boundary}\r\n\r\n{text}\r\n--{boundary}--\r\n"))
    };
    send_plain(&once, form("one", "a"), 201, "first").await;
    assert_eq!(gist(&send_plain(&once, form("two", "a"), 201, "").await), (201, "first", true));
    assert_eq!(send_plain(&once, form("one", "b"), 201, "").await.status, 422);
}

async fn reads_pass_through_unless_they_are_protected(store: &(impl Store + Clone)) {
    let usual = builder(store).build();
    let strict = builder(store).protect_safe_methods(true).build();
    for (once, method, expected) in [
        (&usual, Method::GET, "second"),
        (&usual, Method::PATCH, "first"),
        (&usual, Method::DELETE, "first"),
        (&strict, Method::GET, "first"),
    ] {
        let request = || post(method.as_str()).method(method.clone());
        send_plain(once, request(), 200, "first").await;
        assert_eq!(send_plain(once, request(), 200, "second").await.body, expected, "{method}");
    }
    assert_eq!(send_plain(&usual, TestRequest::get(), 200, "").await.status, 200);
    assert_eq!(send_plain(&usual, TestRequest::post(), 200, "").await.status, 400);
}

async fn refusals_can_take_the_apps_form(store: &(impl Store + Clone)) {
    let once = builder(store)
        .max_body_bytes(4)
        .on_refusal(|refusal| InternalError::new(refusal.code(), refusal.status_code()))
        .build();
    let large = send_plain(&once, post("k").set_payload("12345"), 200, "").await;
    assert_eq!(gist(&large), (413, "body_too_large", false));
    assert_eq!(
        gist(&send_plain(&once, post(""), 200, "").await),
        (400, "idempotency_key_invalid", false)
    );
}

async fn a_handler_that_wakes_after_a_takeover_overwrites_nothing(store: &(impl Store + Clone)) {
    let once = forgetful(store);
    let meanwhile = once.clone();
    let stalled = async move |_| {
        persist(async || send_plain(&meanwhile, post("k"), 200, "retry").await).await;
        Answer::new(status(200), "original")
    };
    assert_eq!(send(&once, post("k"), stalled).await.status, 409);
    assert_eq!(gist(&send_plain(&once, post("k"), 200, "").await), (200, "retry", true));
}

/// Follows the docs of [`Attempt::id`], with the first answer's body standing for the app's row.
async fn a_row_that_outlives_its_key_still_guards_it<S: Store + Clone>(store: &S) {
    let user = uuid::Uuid::new_v4();
    let after_days = |days: u64| {
        Idempotency::builder(store.clone(), async move |_| Ok(user.to_string()))
            .clock(move || SystemTime::now() + Duration::from_hours(24 * days))
            .build()
    };
    let create = async |it: Attempt<S>| {
        Answer::new(status(201), [it.id().as_bytes(), it.fingerprint().unwrap()].concat())
    };
    let row = send(&after_days(0), post("k"), create).await.body;
    let resume = async move |it: Attempt<S>| {
        assert_eq!(it.id().as_bytes(), &row[..16]);
        match it.resume_if_same_request(Some(&row[16..])) {
            Ok(()) => HttpResponse::Created().body("the old row"),
            Err(_) => HttpResponse::BadRequest().body("the app's own error"),
        }
    };
    let later = after_days(4);
    assert_eq!(send(&later, post("k").set_payload("other"), resume.clone()).await.status, 422);
    assert_eq!(gist(&send(&later, post("k"), resume).await), (201, "the old row", true));
}
