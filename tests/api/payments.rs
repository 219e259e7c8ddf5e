//! Paying, and reading payments back.

use crate::support::*;

#[test]
fn a_payment_is_debited_posted_and_readable() {
    let world = World::new();
    let s = world.scenario();
    let paid = s.pay(HALF).key("k").gets(201);
    assert_eq!(
        json!([paid["status"], paid["amount"], paid["currency"]]),
        json!(["succeeded", HALF, "usd"])
    );
    assert_eq!(s.roommate.read(paid.location()), paid.json);
    assert_eq!(s.ledger(), ["rent 150000", "payment -75000"]);

    let debit = &s.journal()["debits"][0];
    assert_eq!(debit["gateway_key"], format!("payment-{}", id(&paid.json)));
    assert_eq!(json!([debit["idempotency_key"], debit["lease_id"]]), json!(["k", s.lease_id]));
}

#[test]
fn roommates_who_both_pay_the_whole_balance_make_one_debit() {
    let world = World::new();
    for _ in 0..10 {
        let s = world.scenario();
        let theirs = s.roommate.post("/api/payments", s.payment(RENT, VISA));
        let mut replies = at_once([s.pay(RENT).key("a"), theirs.key("b")]);
        replies.sort_by_key(|reply| reply.status);
        assert_eq!(
            (replies[0].status, &replies[1]["code"]),
            (201, &json!("amount_exceeds_payable"))
        );
        assert_eq!(s.debits(), [RENT]);
    }
}

#[test]
fn a_payment_on_its_way_is_no_longer_payable() {
    let world = World::new();
    let s = world.scenario();
    let first = s.hold("before_debit", &s.pay(RENT).key("a"));
    assert_eq!(s.sums(), (RENT, RENT));
    assert_eq!(s.pay(100).key("b").gets_problem(422, "amount_exceeds_payable")["payable"], 0);
    s.release();
    assert_eq!(first.join().unwrap().unwrap().status, 201);
}

#[test]
fn two_equal_halves_both_succeed_and_more_needs_prepay() {
    let world = World::new();
    let s = world.scenario();
    let halves = at_once([s.pay(HALF).key("a"), s.pay(HALF).key("b")]);
    assert!(halves.iter().all(|reply| reply.status == 201));
    s.pay(HALF).gets_problem(422, "amount_exceeds_payable");
    let mut ahead = s.payment(HALF, VISA);
    ahead["prepay"] = json!(true);
    s.tenant.post("/api/payments", ahead).gets(201);
    assert_eq!((s.debits(), s.sums()), (vec![HALF; 3], (-HALF, 0)));
}

#[test]
fn a_decline_names_its_cause_and_moves_nothing() {
    let world = World::new();
    let s = world.scenario();
    for (method, cause) in [
        ("pm_card_visa_chargeDeclined", "generic_decline"),
        ("pm_card_visa_chargeDeclinedInsufficientFunds", "insufficient_funds"),
        ("pm_card_authenticationRequired", "authentication_required"),
        ("pm_unknown", "resource_missing"),
    ] {
        let declined = s.pay_by(method, RENT).key(method).gets_problem(402, "payment_declined");
        assert_eq!(declined["decline_code"], cause);
        let payment =
            s.tenant.read(&format!("/api/payments/{}", declined["payment_id"].as_str().unwrap()));
        assert_eq!(payment["status"], "failed");
    }
    assert_eq!((s.debits(), s.sums()), (vec![], (RENT, 0)));
    // Left waiting for 3-D Secure, it could still succeed.
    assert_eq!(world.gateway.read("/v1/payment_intents")["data"][0]["status"], "canceled");
}

#[test]
fn payments_are_listed_in_pages_and_filtered() {
    let world = World::new();
    let s = world.scenario();
    for amount in 101..=105 {
        s.pay(amount).key(&format!("k {amount}")).gets(201);
    }
    s.pay_by("pm_card_visa_chargeDeclined", 106).gets(402);
    let amounts = |who: &Client, query: &str| {
        column(&who.list(&format!("/api/payments?{query}")).into(), "amount")
    };
    assert_eq!(amounts(&s.tenant, "limit=2"), json!([101, 102, 103, 104, 105, 106]));
    assert_eq!(amounts(&s.manager, "status=FAILED"), json!([106]));
    assert_eq!(amounts(&s.tenant, "idempotency_key=k%20103"), json!([103]));
    assert_eq!(amounts(&s.roommate, "idempotency_key=k%20103"), json!([]));
    assert_eq!(
        amounts(&s.manager, &format!("lease_id={}", s.with_lease(json!({})).lease_id)),
        json!([])
    );
}
