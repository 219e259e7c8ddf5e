//! Autopay.

use crate::support::*;

fn enrol(s: &Scenario, who: &Client, method: &str, max_amount: i64) -> Reply {
    let autopay = json!({ "payment_method": method, "max_amount": max_amount });
    who.with_json("PUT", &s.path("/autopay"), autopay).gets(200)
}

/// A lease whose first rent falls due on 1 February.
fn next_month(world: &World) -> Scenario {
    world.scenario().with_lease(json!({ "starts_on": "2027-02-01" }))
}

#[test]
fn it_pays_once_a_period_up_to_each_tenants_cap() {
    let world = World::new();
    let s = next_month(&world);
    assert_eq!(enrol(&s, &s.tenant, VISA, 100_000)["next_on"], "2027-02-01");
    world.go_to("2027-01-31T23:00:00Z");
    assert_eq!(s.debits(), [0; 0]);
    world.go_to("2027-02-01T01:00:00Z");
    assert_eq!(s.tenant.read(&s.path("/autopay"))["next_on"], "2027-03-01");

    // Turning it off and on again does not make a second payment for the period.
    s.tenant.request("DELETE", &s.path("/autopay")).gets(204);
    enrol(&s, &s.tenant, VISA, 100_000);
    world.settle();
    assert_eq!(s.debits(), [100_000]);
    enrol(&s, &s.roommate, VISA, 100_000);
    world.settle();
    assert_eq!((s.debits(), s.sums()), (vec![100_000, 50_000], (0, 0)));
}

#[test]
fn it_stops_when_cancelled_and_at_move_out() {
    let world = World::new();
    let (cancelled, moved_out) = (next_month(&world), next_month(&world));
    enrol(&cancelled, &cancelled.tenant, VISA, 1000);
    enrol(&moved_out, &moved_out.tenant, VISA, 1000);
    world.go_to("2027-02-01T01:00:00Z");
    cancelled.tenant.request("DELETE", &cancelled.path("/autopay")).gets(204);
    moved_out
        .manager
        .post(&moved_out.path("/move-out"), json!({ "ends_on": "2027-02-20" }))
        .gets(200);
    world.go_to("2027-03-01T01:00:00Z");
    for s in [cancelled, moved_out] {
        assert_eq!(s.debits(), [1000]);
        s.tenant.request("GET", &s.path("/autopay")).gets(404);
    }
}

#[test]
fn a_decline_is_texted_and_not_tried_again() {
    let world = World::new();
    let s = next_month(&world);
    enrol(&s, &s.tenant, "pm_card_authenticationRequired", RENT);
    world.go_to("2027-02-01T01:00:00Z");
    world.go_to("2027-02-20T01:00:00Z");
    assert_eq!(column(&s.payments(), "decline_code"), json!(["authentication_required"]));
    let text = "Your payment of 1500.00 USD for Flat 3A was declined. Please pay another way.";
    assert_eq!(column(&s.journal()["messages"], "body"), json!([text]));
}

#[test]
fn autopay_and_a_tap_debit_once_whichever_comes_first() {
    let world = World::with(&["--now=2027-01-01T12:00:00Z", "--worker-interval=20ms"]);
    let tap_first = world.scenario();
    let tap = tap_first.hold("before_debit", &tap_first.pay(RENT).key("k"));
    enrol(&tap_first, &tap_first.tenant, VISA, RENT);
    until("autopay has run", || {
        tap_first.tenant.read(&tap_first.path("/autopay"))["next_on"] == "2027-02-01"
    });
    tap_first.release();
    assert_eq!(tap.join().unwrap().unwrap().status, 201);

    let autopay_first = world.scenario();
    autopay_first.fault(json!({ "at": "before_debit", "do": "hold" }));
    enrol(&autopay_first, &autopay_first.tenant, VISA, RENT);
    until("autopay is at the gateway", || autopay_first.journal()["held"] == 1);
    autopay_first.pay(RENT).key("k").gets_problem(422, "amount_exceeds_payable");
    autopay_first.release();

    world.settle();
    assert_eq!((tap_first.debits(), autopay_first.debits()), (vec![RENT], vec![RENT]));
}
