//! Late news from the gateway.

use hmac::{Hmac, KeyInit, Mac};

use crate::support::*;

fn signed(world: &World, secret: &str, age_seconds: i64, event: Value) -> Request {
    let time = chrono::Utc::now().timestamp() - age_seconds;
    let mac = Hmac::<sha2::Sha256>::new_from_slice(secret.as_bytes()).unwrap();
    let mac = hex::encode(mac.chain_update(format!("{time}.{event}")).finalize().into_bytes());
    world
        .api
        .post("/webhooks/gateway", event)
        .header("stripe-signature", &format!("t={time},v1={mac}"))
}

/// The event claims that the debit has succeeded, whatever the truth is.
fn event(world: &World, id: &str, kind: &str, intent: &str) -> Request {
    let object = json!({ "id": intent, "payment_intent": intent, "status": "succeeded" });
    signed(
        world,
        "whsec_sandbox",
        0,
        json!({ "id": id, "type": kind, "data": { "object": object } }),
    )
}

fn intent(s: &Scenario) -> String {
    id(&s.journal()["debits"][0])
}

fn dispute(world: &World, s: &Scenario, status: &str) {
    let dispute = json!({ "payment_intent": intent(s), "status": status });
    world.gateway.post("/fake/disputes", dispute).gets(200);
}

#[test]
fn only_a_fresh_and_true_signature_passes() {
    let world = World::new();
    let body = || json!({ "id": "evt_1", "type": "customer.created" });
    signed(&world, "whsec_sandbox", 0, body()).gets(200);
    signed(&world, "whsec_other", 0, body()).gets_problem(400, "signature_invalid");
    signed(&world, "whsec_sandbox", 301, body()).gets_problem(400, "signature_invalid");
    world.api.post("/webhooks/gateway", body()).gets_problem(400, "signature_invalid");
    signed(&world, "whsec_sandbox", 0, json!([])).gets_problem(400, "malformed_request");
    event(&world, "evt_2", "payment_intent.succeeded", "pi_not_ours").gets(200);
}

#[test]
fn bank_debits_end_the_same_whatever_becomes_of_the_webhooks() {
    let world = World::new();
    let endings: [(&str, &str, &[&str], usize); 4] = [
        ("success", "succeeded", &["payment -150000"], 1),
        ("insufficientFunds", "failed", &[], 1),
        ("dispute", "returned", &["payment -150000", "return 150000"], 2),
        ("processing", "processing", &[], 0),
    ];
    let mut cases = Vec::new();
    for ending in endings {
        for fault in [
            json!({ "at": "webhook", "do": "delay", "ms": 0 }),
            json!({ "at": "webhook", "do": "delay", "ms": 60_000, "times": 2 }),
            json!({ "at": "webhook", "do": "double", "times": 100 }),
            json!({ "at": "webhook", "do": "drop", "times": 100 }),
        ] {
            let s = world.scenario();
            s.fault(fault.clone());
            let accepted = s.pay_by(&format!("pm_usBankAccount_{}", ending.0), RENT).gets(202);
            assert_eq!((&accepted["status"], s.sums()), (&json!("processing"), (RENT, RENT)));
            cases.push((s, fault, ending));
        }
    }
    world.pass_hours(4 * 24);
    world.pass_hours(8 * 24);
    for (s, fault, (method, status, entries, texts)) in cases {
        assert_eq!(s.payments()[0]["status"], status, "{method} {fault}");
        assert_eq!(s.ledger()[1..], *entries, "{method} {fault}");
        assert_eq!(s.journal()["messages"].as_array().unwrap().len(), texts, "{method} {fault}");
    }
}

#[test]
fn a_return_reopens_the_balance_once_and_reinstated_funds_close_it() {
    let world = World::new();
    let (told, untold) = (world.scenario(), world.scenario());
    untold.lose_webhooks();
    for s in [&told, &untold] {
        s.pay(RENT).gets(201);
        dispute(&world, s, "warning_needs_response");
        assert_eq!(s.sums(), (0, 0));
        dispute(&world, s, "needs_response");
    }
    assert_eq!((told.sums(), &told.payments()[0]["status"]), ((RENT, 0), &json!("returned")));
    dispute(&world, &told, "won");
    dispute(&world, &untold, "won");
    world.settle();
    for s in [&told, &untold] {
        assert_eq!(
            s.ledger(),
            ["rent 150000", "payment -150000", "return 150000", "return -150000"]
        );
        assert_eq!(s.payments()[0]["status"], "succeeded");
    }
}

#[test]
fn an_event_is_a_hint_and_repeating_it_changes_nothing() {
    let world = World::with(&["--worker-interval=1h"]);
    let (waiting, returned) = (world.scenario(), world.scenario());
    waiting.pay_by("pm_usBankAccount_processing", RENT).gets(202);
    event(&world, "evt_lie", "payment_intent.succeeded", &intent(&waiting)).gets(200);
    assert_eq!(waiting.sums(), (RENT, RENT));

    returned.lose_webhooks();
    returned.pay(RENT).gets(201);
    dispute(&world, &returned, "lost");
    let kinds = ["charge.dispute.closed", "payment_intent.succeeded", "charge.dispute.created"];
    let events =
        (0..12).map(|n| event(&world, &format!("evt_{}", n % 6), kinds[n % 3], &intent(&returned)));
    assert!(at_once(events).iter().all(|reply| reply.status == 200));
    assert_eq!(returned.ledger(), ["rent 150000", "payment -150000", "return 150000"]);
}

#[test]
fn news_can_come_before_the_gateways_own_answer() {
    let world = World::new();
    let s = world.scenario();
    s.lose_webhooks();
    let request = s.hold("after_debit", &s.pay(RENT).key("k"));
    dispute(&world, &s, "lost");
    event(&world, "evt_1", "charge.dispute.funds_withdrawn", &intent(&s)).gets(200);
    s.release();
    assert_eq!(request.join().unwrap().unwrap()["status"], "returned");
    assert_eq!(s.ledger(), ["rent 150000", "payment -150000", "return 150000"]);
}
