//! What each of the gateway's answers is taken to mean, and how it is called.

use std::time::{Duration, Instant};

use super::steps::*;
use crate::support::*;

fn no_such_method(message: &str) -> Canned {
    let error =
        json!({ "code": "resource_missing", "param": "payment_method", "message": message });
    Canned::error(400, &error)
}

#[test]
fn a_refusal_after_nothing_but_429s_frees_the_balance() {
    let (world, relay) = World::relayed(NO_WORKER);
    world.settle();
    let too_many = || Canned::error(429, &json!({ "code": "rate_limit" }));
    let (at_once, later) = (world.scenario(), world.scenario());
    relay.answer(DEBIT, vec![too_many(), no_such_method("")]);
    at_once.pay(RENT).gets_problem(402, "payment_declined");

    relay.answer(DEBIT, vec![too_many(), too_many(), too_many(), no_such_method("")]);
    later.pay(RENT).gets(202);
    world.pass_hours(1);
    assert_eq!((at_once.sums(), later.sums()), ((RENT, 0), (RENT, 0)));
    assert_texted(&later, "was declined");
}

#[test]
fn a_key_of_the_wrong_mode_is_logged_for_the_operator_and_is_not_a_decline() {
    let (world, relay) = World::relayed(NO_WORKER);
    let s = world.scenario();
    world.settle();
    let words = "A similar object exists in live mode, but a test mode key was used.";
    relay.answer(DEBIT, vec![no_such_method(words).header("request-id", "req_wrong_mode")]);
    s.pay(RENT).gets(202);
    let is_told = |line: &str| line.contains(words) && line.contains("req_wrong_mode");
    until("it is logged", || world.process.log().lines().any(is_told));
    world.pass_hours(1);
    assert_eq!((s.debits(), s.sums()), (vec![RENT], (0, 0)));
}

#[test]
fn a_decline_that_only_a_webhook_brings_is_texted() {
    let (world, relay) = World::relayed(NO_WORKER);
    let s = world.scenario();
    world.settle();
    relay.fail(DEBIT, 504);
    let accepted = s.pay_by("pm_card_visa_chargeDeclined", RENT).gets(202);
    // The call reaches the gateway long after its caller has given up.
    let late_call = &relay.calls(DEBIT)[0].body;
    world.gateway.post_form("/v1/payment_intents", late_call).gets(402);
    until("the webhook has come", || s.tenant.read(accepted.location())["status"] == "failed");
    world.settle();
    assert_texted(&s, "was declined");
}

#[test]
fn a_bank_debit_that_fails_with_no_error_is_failed_and_one_that_never_ends_is_flagged() {
    let (world, relay) = World::relayed(&[]);
    let (failing, endless) = (world.scenario(), world.scenario());
    relay.script(|call, forward| {
        let mut intent = call.is("GET /v1/payment_intents/").then(forward)?;
        intent.json["last_payment_error"] = Value::Null;
        Some(intent)
    });
    failing.pay_by("pm_usBankAccount_insufficientFunds", RENT).gets(202);
    endless.pay_by("pm_usBankAccount_processing", RENT).gets(202);
    for (days, is_flagged) in [(13, false), (2, true)] {
        world.pass_hours(days * 24);
        assert_eq!(endless.payments()[0]["needs_review"], is_flagged);
    }
    assert_eq!((&failing.payments()[0]["status"], failing.sums()), (&json!("failed"), (RENT, 0)));
}

#[test]
fn the_gateway_says_whether_a_call_is_worth_sending_again() {
    let (world, relay) = World::relayed(NO_WORKER);
    let s = world.scenario();
    world.settle();
    for (status, should_retry, answer, sends) in [(500, "true", 201, 2), (503, "false", 202, 1)] {
        let error = Canned::error(status, &json!({})).header("stripe-should-retry", should_retry);
        relay.answer(DEBIT, vec![error]);
        relay.forget_calls();
        s.pay(HALF).gets(answer);
        world.pass_hours(1);
        assert_eq!(relay.calls(DEBIT).len(), sends, "{status}");
    }
}

#[test]
fn nulls_in_answers_are_accepted_and_every_post_names_its_content_type() {
    let (world, relay) = World::relayed(&[]);
    let s = world.scenario();
    relay.script(|call, forward| {
        let mut page = (call.is("GET /v1/refunds") || call.is("GET /v1/disputes")).then(forward)?;
        for object in page.json["data"].as_array_mut()? {
            (object["metadata"], object["balance_transactions"]) = (Value::Null, Value::Null);
        }
        Some(page)
    });
    s.pay(HALF).gets(201);
    refund_at_gateway(&world, &intent(&s), 100);
    dispute(&world, &intent(&s), json!({ "status": "warning_needs_response" }));
    // Cancelling a debit is the one call that can have an empty body.
    s.pay_by("pm_card_authenticationRequired", 1000).send();
    world.pass_hours(25);
    assert_eq!((s.sums(), unplaced(&world)), ((HALF + 100, 0), json!([])));

    let posts = relay.calls("POST /v1");
    assert!(posts.iter().any(|call| call.line.ends_with("/cancel")), "{posts:?}");
    for call in posts {
        assert_eq!(call.headers["content-type"], "application/x-www-form-urlencoded");
    }
}

#[test]
fn background_calls_keep_to_the_gateway_rate() {
    let (world, relay) = World::relayed(NO_WORKER);
    let s = world.scenario();
    world.switch_webhooks(false);
    world.settle();
    s.pay(RENT).gets(201);
    let debit = intent(&s);
    for _ in 0..5 {
        refund_at_gateway(&world, &debit, 100);
    }
    relay.forget_calls();
    let started = Instant::now();
    assert_eq!(run(&mut world.command(&["jobs", "run", "--gateway-rate=10"])).code, 0);
    // A busy machine can only make this take longer.
    let (took, pauses) =
        (started.elapsed(), u32::try_from(relay.calls("GET /v1").len()).unwrap() - 1);
    assert!(pauses >= 10 && took >= pauses * Duration::from_millis(100), "{pauses} in {took:?}");
}

#[test]
fn an_answer_over_the_size_limit_is_no_answer_and_the_payment_settles_later() {
    let (world, relay) = World::relayed(NO_WORKER);
    world.switch_webhooks(false);
    world.settle();
    for (padding, status) in [(4_000_000, 201), (4 * 1024 * 1024, 202)] {
        let s = world.scenario();
        relay.script(move |call, forward| {
            let mut answer = call.is(DEBIT).then(forward)?;
            answer.json["padding"] = "x".repeat(padding).into();
            Some(answer)
        });
        s.pay(RENT).gets(status);
        relay.mend();
        world.pass_hours(1);
        assert_eq!((s.debits(), s.sums()), (vec![RENT], (0, 0)));
    }
}

#[test]
fn a_list_that_goes_round_in_a_circle_is_given_up() {
    const DEBITS: &str = "GET /v1/payment_intents?";
    let (world, relay) = World::relayed(NO_WORKER);
    let s = world.scenario();
    (0..3).for_each(|_| drop(s.pay(1000).gets(201)));
    world.settle();
    let debits = world.gateway.read("/v1/payment_intents")["data"].take();
    for pages_in_circle in 1..=3 {
        let page = |n: usize| json!({ "data": [debits[n % pages_in_circle]], "has_more": true });
        relay.answer(DEBITS, (0..50).map(|n| Canned::ok(page(n))).collect());
        relay.forget_calls();
        let audit = world.audit();
        assert!(audit.code == 2 && audit.stderr.contains("does not advance"), "{audit:?}");
        assert_eq!(relay.calls(DEBITS).len(), pages_in_circle + 1);
    }
    relay.mend();
}
