//! Real processes, killed, frozen and stopped in the middle of moving money.

use crate::support::*;

#[derive(Clone, Copy, PartialEq)]
enum Moving {
    Payment,
    Refund,
}

#[derive(Clone, Copy, PartialEq)]
enum Then {
    Retry,
    Silence,
}

/// Kills the service while a request is held at `step`, and checks what becomes of the money.
fn crash(moving: Moving, step: &str, then: Then) {
    let mut world = World::hasty();
    let s = world.scenario();
    s.lose_webhooks();
    let (request, list, at_gateway) = match moving {
        Moving::Payment => (s.pay(HALF), "/api/payments", "debits"),
        Moving::Refund => {
            let payment = s.pay(RENT).gets(201).json;
            (s.refund(&payment, json!({ "amount": HALF })), "/api/refunds", "refunds")
        }
    };
    let (request, before) = (request.key("k"), s.sums().0);

    let first = s.hold(step, &request);
    world.restart();
    assert!(first.join().unwrap().is_none());
    s.release();

    if then == Then::Retry {
        let answer = request.persist();
        assert_eq!(json!([answer.status, answer["status"]]), json!([201, "succeeded"]));
        assert_eq!(answer.is_replay(), step == "committed");
    }
    // Before anything is recorded, a client that never returns has simply not paid.
    let times = usize::from(then == Then::Retry || step != "claimed");
    let statuses = || column(&s.manager.list(list).into(), "status");
    until("the outcome is recorded", || statuses() == json!(vec!["succeeded"; times]));
    world.pass_hours(48);

    assert_eq!(statuses(), json!(vec!["succeeded"; times]));
    assert_eq!(s.moved(at_gateway), vec![HALF; times]);
    assert_eq!(s.sums(), (if times == 1 { HALF } else { before }, 0));
}

macro_rules! matrix {
    ($($module:ident: $step:literal,)+) => {$(
        mod $module {
            use super::{Moving, Then, crash};

            #[test]
            fn a_payment_that_is_retried() {
                crash(Moving::Payment, $step, Then::Retry);
            }

            #[test]
            fn a_payment_that_is_never_retried() {
                crash(Moving::Payment, $step, Then::Silence);
            }

            #[test]
            fn a_refund_that_is_retried() {
                crash(Moving::Refund, $step, Then::Retry);
            }

            #[test]
            fn a_refund_that_is_never_retried() {
                crash(Moving::Refund, $step, Then::Silence);
            }
        }
    )+};
}

matrix! {
    killed_after_the_claim: "claimed",
    killed_before_the_debit: "before_debit",
    killed_after_the_debit: "after_debit",
    killed_after_the_commit: "committed",
}

#[test]
#[cfg(unix)]
fn a_frozen_process_that_wakes_commits_nothing() {
    for step in ["claimed", "after_debit"] {
        // The pause between renewals is long enough to be frozen in, outside any transaction.
        let world = World::with(&["--claim-timeout=3s", "--worker-interval=1h"]);
        let (s, sleeper) = (world.scenario(), world.replica());
        s.lose_webhooks();
        let pay = s.pay(HALF).key("k");
        let original = s.hold(step, &pay.via(&sleeper.url));
        sleeper.signal("STOP");
        s.release();

        let retry = pay.persist();
        assert_eq!((retry.status, retry.is_replay()), (201, false));
        sleeper.signal("CONT");
        assert_eq!(original.join().unwrap().unwrap()["code"], "idempotency_key_in_use");

        assert_eq!(pay.via(&sleeper.url).gets(201).text, retry.text);
        assert_eq!(s.debits(), [HALF]);
        assert_eq!(s.ledger(), ["rent 150000", "payment -75000"]);
    }
}

#[test]
#[cfg(unix)]
fn sigterm_finishes_running_requests_and_leaves_no_claim() {
    let world = World::new();
    let (s, mut stopping) = (world.scenario(), world.replica());
    let running = s.hold("before_debit", &s.pay(HALF).key("k").via(&stopping.url));
    stopping.signal("TERM");
    let ready = Client::new(&stopping.url).request("GET", "/readyz");
    until("it turns new requests away", || ready.send().status == 503);

    s.release();
    assert_eq!(running.join().unwrap().unwrap().status, 201);
    assert!(stopping.wait().success());
    assert_eq!(world.db.count("idempotency_keys WHERE claim_token IS NOT NULL"), 0);
}
