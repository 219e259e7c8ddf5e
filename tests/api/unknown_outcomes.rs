//! The gateway's answer is lost or unclear.

use crate::support::*;

fn quiet_scenario(world: &World, fault: Value) -> Scenario {
    let s = world.scenario();
    s.lose_webhooks();
    s.fault(fault);
    s
}

#[test]
fn a_brief_trouble_is_settled_within_the_request() {
    let world = World::new();
    let resent = [409, 424, 429, 502, 503, 504]
        .map(|status| (json!({ "at": "after_debit", "do": "fail", "status": status }), 2));
    let others = [
        (json!({ "at": "before_debit", "do": "drop" }), 2),
        (json!({ "at": "after_debit", "do": "drop" }), 2),
        (json!({ "at": "after_debit", "do": "truncate" }), 2),
        // A resend would only replay the 500, so the debit is looked up.
        (json!({ "at": "after_debit", "do": "fail", "status": 500 }), 1),
    ];
    for (fault, sends) in resent.into_iter().chain(others) {
        let s = quiet_scenario(&world, fault.clone());
        let key = format!("payment-{}", id(&s.pay(HALF).key("k").gets(201).json));
        assert_eq!(
            column(&s.journal()["gateway_calls"], "gateway_key"),
            json!(vec![key; sends]),
            "{fault}"
        );
        assert_eq!(s.debits(), [HALF], "{fault}");
    }
}

#[test]
fn a_timeout_is_not_a_failure() {
    let world =
        World::with(&["--gateway-timeout=1s", "--claim-timeout=1s", "--worker-interval=50ms"]);
    let s = quiet_scenario(&world, json!({ "at": "before_debit", "do": "hold" }));
    let accepted = s.pay(HALF).key("k").gets(202);
    assert_eq!((&accepted["status"], s.sums()), (&json!("pending"), (RENT, HALF)));

    s.release();
    until("the worker finishes it", || s.tenant.read(accepted.location())["status"] == "succeeded");
    assert_eq!(s.pay(HALF).key("k").gets(202).text, accepted.text);
    assert_eq!(s.debits(), [HALF]);
}

#[test]
fn a_wrong_gateway_key_is_not_a_decline() {
    let world = World::new();
    let s = quiet_scenario(&world, json!({ "at": "before_debit", "do": "fail", "status": 401 }));
    s.pay(HALF).key("k").gets(202);
    world.pass_hours(1);
    assert_eq!((s.debits(), s.sums()), (vec![HALF], (HALF, 0)));
}

#[test]
fn a_400_is_a_refusal_only_on_the_very_first_call() {
    let world = World::new();
    let refusal = json!({ "at": "before_debit", "do": "fail", "status": 400 });
    quiet_scenario(&world, refusal.clone()).pay(HALF).key("k").gets(402);
    let s = quiet_scenario(&world, json!({ "at": "before_debit", "do": "drop" }));
    s.fault(refusal);
    s.pay(HALF).key("k").gets(202);
}

#[test]
fn after_23_hours_a_payment_is_looked_up_and_never_sent() {
    let world = World::new();
    let s = quiet_scenario(&world, json!({ "at": "after_debit", "do": "drop", "times": 3 }));
    s.pay(HALF).key("k").gets(202);
    // By now the gateway has forgotten the key, and a resend would debit again.
    world.pass_hours(25);
    assert_eq!((s.debits(), s.sums()), (vec![HALF], (HALF, 0)));
}

fn resolve(s: &Scenario, subject: &Reply, outcome: &str) -> Request {
    s.manager.post(&format!("{}/resolution", subject.location()), json!({ "outcome": outcome }))
}

#[test]
fn what_nobody_can_find_is_flagged_for_a_manager() {
    let world = World::new();
    let s = quiet_scenario(&world, json!({ "at": "before_debit", "do": "fail", "status": 500 }));
    let unknown = s.pay(RENT).key("k").gets(202);
    world.pass_hours(22);
    resolve(&s, &unknown, "failed").gets_problem(422, "review_not_needed");

    world.pass_hours(3);
    let flagged = s.manager.list("/api/payments?needs_review=true");
    assert_eq!((column(&flagged.into(), "status"), s.sums()), (json!(["pending"]), (RENT, RENT)));
    assert_eq!(resolve(&s, &unknown, "failed").gets(200)["status"], "failed");
    world.pass_hours(24);
    assert_eq!((s.debits(), s.sums()), (vec![], (RENT, 0)));
}

#[test]
fn the_gateway_can_disprove_a_manager() {
    let world = World::with(&["--gateway-timeout=1s"]);
    let s = quiet_scenario(&world, json!({ "at": "before_debit", "do": "hold" }));
    let unknown = s.pay(HALF).key("k").gets(202);
    world.pass_hours(24);
    resolve(&s, &unknown, "failed").gets(200);

    s.release();
    until("the gateway debits", || s.debits() == [HALF]);
    world.pass_hours(2);
    assert_eq!(s.tenant.read(unknown.location())["status"], "succeeded");
    assert_eq!(s.sums(), (HALF, 0));
}

#[test]
fn a_refund_that_nobody_can_find_is_flagged_too() {
    let world = World::new();
    let s = world.scenario();
    let payment = s.pay(RENT).gets(201).json;
    s.fault(json!({ "at": "before_debit", "do": "fail", "status": 500 }));
    let unknown = s.refund(&payment, json!({})).key("k").gets(202);
    s.refund(&payment, json!({})).gets_problem(422, "amount_exceeds_refundable");

    world.pass_hours(25);
    assert_eq!(s.manager.list("/api/refunds?needs_review=true").len(), 1);
    resolve(&s, &unknown, "failed").gets(200);
    s.refund(&payment, json!({})).gets(201);
    world.pass_hours(25);
    assert_eq!(s.moved("refunds"), [RENT]);
}

#[test]
fn one_bad_item_does_not_block_the_rest() {
    let world = World::new();
    let outage = json!({ "at": "before_debit", "do": "fail", "status": 503, "times": 3 });
    let [bad, good] = [1000, 2000].map(|amount| {
        let s = quiet_scenario(&world, outage.clone());
        s.pay(amount).gets(202);
        s
    });
    world.db.execute("UPDATE payments SET currency = 'damaged' WHERE amount = 1000").unwrap();
    let moved = world.api.post("/sandbox/clock", json!({ "to": "2027-01-10T13:00:00Z" })).gets(200);
    assert_eq!(moved["failed_jobs"], 1);
    assert_eq!((bad.debits(), good.debits()), (vec![], vec![2000]));

    assert_eq!(run(&mut world.command(&["jobs", "run"])).code, 1);
    world.db.execute("UPDATE payments SET currency = 'usd'").unwrap();
    assert_eq!(run(&mut world.command(&["jobs", "run"])).code, 0);
    until("the mended payment is sent", || bad.debits() == [1000]);
}

#[test]
fn a_decline_that_comes_after_a_202_is_texted() {
    let world = World::new();
    let outage = json!({ "at": "before_debit", "do": "fail", "status": 503, "times": 3 });
    let s = quiet_scenario(&world, outage);
    s.pay_by("pm_card_visa_chargeDeclined", HALF).key("k").gets(202);
    world.pass_hours(1);
    assert!(s.journal()["messages"][0]["body"].as_str().unwrap().contains("was declined"));
}

#[test]
fn a_refusal_proves_nothing_once_the_worker_has_had_a_turn() {
    let world = World::new();
    let s = world.scenario();
    let first = s.hold("before_debit", &s.pay_by("pm_unknown", HALF).key("k"));
    world.pass_hours(1);
    s.release();
    assert_eq!(first.join().unwrap().unwrap().status, 202);
}

#[test]
fn a_refund_that_a_manager_gave_up_on_comes_back_when_the_gateway_has_it() {
    let world = World::with(&["--gateway-timeout=1s"]);
    let s = world.scenario();
    s.lose_webhooks();
    let payment = s.pay_by("pm_usBankAccount_success", RENT).gets(202).json;
    world.pass_hours(73);
    s.fault(json!({ "at": "before_debit", "do": "hold" }));
    let unknown = s.refund(&payment, json!({})).gets(202);
    world.pass_hours(24);
    resolve(&s, &unknown, "failed").gets(200);

    s.release();
    until("the gateway has the refund", || s.moved("refunds") == [RENT]);
    world.pass_hours(2);
    assert_eq!(s.manager.read(unknown.location())["status"], "pending");
    s.refund(&payment, json!({})).gets_problem(422, "amount_exceeds_refundable");
}
