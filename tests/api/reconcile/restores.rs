//! The database comes back from an old backup.

use super::steps::*;
use crate::support::*;

#[test]
fn after_a_restore_lost_payments_and_refunds_come_back_and_retries_find_them() {
    let mut world = World::new();
    let s = world.scenario();
    let refund = |payment: &Reply| s.refund(&payment.json, json!({ "amount": 100 })).key("r");
    let (paid, refunded) = world.restore_after(|world| {
        let paid = s.pay(HALF).key("k").gets(201);
        let refunded = refund(&paid).gets(201);
        dispute(world, &intent(&s), json!({ "status": "lost", "amount": 500 }));
        // By then the gateway has forgotten the keys.
        world.pass_hours(30);
        (paid, refunded)
    });
    assert_eq!(refund(&paid).persist()["id"], refunded["id"]);
    let again = s.pay(HALF).key("k").persist();
    assert_eq!((&again["id"], &again["paid_on"]), (&paid["id"], &paid["paid_on"]));
    world.pass_hours(1);
    assert_eq!((s.debits(), s.moved("refunds")), (vec![HALF], vec![100]));
    assert_eq!(s.sums(), (HALF + 600, 0));
}

#[test]
fn after_a_restore_another_amount_under_the_key_is_refused() {
    let mut world = World::new();
    let s = world.scenario();
    world.restore_after(|_| s.pay(HALF).key("k").gets(201));
    world.settle();
    s.pay(RENT).key("k").gets_problem(422, "idempotency_key_reused");
    assert_eq!((s.debits(), s.sums()), (vec![HALF], (HALF, 0)));
}

#[test]
fn after_a_restore_a_decline_is_still_a_decline_and_is_not_texted() {
    let (mut world, relay) = World::relayed(&[]);
    let s = world.scenario();
    let pay = s.pay_by("pm_card_visa_chargeDeclined", HALF).key("k");
    let declined = world.restore_after(|_| pay.gets(402));
    world.pass_hours(30);
    assert_eq!(pay.gets(402).json, declined.json);
    assert_eq!((relay.calls(DEBIT).len(), texts(&s)), (1, vec![]));
}

#[test]
fn after_a_restore_autopay_debits_no_rent_that_was_paid_and_no_fee_is_posted() {
    let mut world = World::new();
    let [by_autopay, by_hand] = [(); 2].map(|()| with_late_fee(&world, "2027-02-01"));
    turn_on_autopay(&by_autopay, RENT);
    turn_on_autopay(&by_hand, RENT);
    world.restore_after(|world| {
        let mut early = by_hand.payment(RENT, VISA);
        early["prepay"] = true.into();
        by_hand.roommate.post("/api/payments", early).gets(201);
        world.go_to("2027-02-01T00:10:00Z");
        world.pass_hours(30);
    });
    world.go_to("2027-02-20T00:00:00Z");
    for (s, origin) in [(by_autopay, "autopay"), (by_hand, "tenant")] {
        assert_eq!((s.debits(), s.sums()), (vec![RENT], (0, 0)));
        assert_eq!(column(&s.payments(), "origin"), json!([origin]));
    }
}

#[test]
fn a_retry_that_waits_for_the_gateway_past_its_keys_life_is_not_sent() {
    let (mut world, relay) = World::relayed(&[]);
    let s = with_late_fee(&world, "2027-02-01");
    world.go_to("2027-02-01T12:00:00Z");
    world.go_to("2027-02-06T22:00:00Z");
    let pay = s.pay(RENT).key("k");
    world.restore_after(|world| {
        pay.gets(201);
        // Grace ends meanwhile.
        world.pass_hours(20);
        world.switch_webhooks(false);
        relay.fail("GET /v1", 503);
    });
    let waiting = pay.gets(202);
    assert!(world.failures_on_going_to(&world.in_hours(10)) > 0);
    relay.mend();
    world.pass_hours(2);
    let payment = s.tenant.read(waiting.location());
    assert_eq!([&payment["status"], &payment["paid_on"]], ["succeeded", "2027-02-06"]);
    assert_eq!((relay.calls(DEBIT).len(), s.sums()), (1, (0, 0)));
}

#[test]
fn books_that_are_behind_never_say_that_no_money_moved() {
    let (mut world, relay) = World::relayed(&[]);
    let s = world.scenario();
    let pay = s.pay(RENT + 9000).key("k");
    let (paid, refund) = world.restore_after(|world| {
        world.switch_webhooks(false);
        charge(&s, 9000);
        let paid = pay.gets(201);
        let refund = s.refund(&paid.json, json!({ "amount": 100 })).key("r");
        refund.gets(201);
        relay.fail(EVENTS, 503);
        (paid, refund)
    });
    // The backup has neither the charge nor the payment.
    pay.gets_problem(503, "unavailable");
    refund.gets_problem(503, "unavailable");
    relay.mend();
    assert_eq!(pay.persist()["id"], paid["id"]);
    assert_eq!(refund.persist().status, 201);
    assert_eq!((s.debits(), s.moved("refunds")), (vec![RENT + 9000], vec![100]));
}

#[test]
fn what_was_accepted_on_books_that_were_behind_is_checked_again_before_it_is_sent() {
    let (mut world, relay) = World::relayed(&[]);
    let [paid, unpaid, refunded] = [(); 3].map(|()| world.scenario());
    world.switch_webhooks(false);
    let refund_all = refunded.refund(&refunded.pay(RENT).gets(201).json, json!({}));
    world.restore_after(|_| {
        paid.pay(RENT).gets(201);
        refund_all.gets(201);
        relay.fail(EVENTS, 503);
        relay.forget_calls();
    });
    let surplus = paid.roommate.post("/api/payments", paid.payment(RENT, VISA)).gets(202);
    let second_refund = refund_all.gets(202);
    unpaid.pay(RENT).gets(202);
    assert_eq!(relay.calls("POST /v1").len(), 0);

    relay.mend();
    world.pass_hours(1);
    assert_eq!(paid.roommate.read(surplus.location())["decline_code"], "amount_exceeds_payable");
    assert_texted(&paid, "more than you owe");
    let second_refund = refunded.manager.read(second_refund.location());
    assert_eq!(second_refund["failure_code"], "amount_exceeds_refundable");
    assert_eq!((paid.debits(), unpaid.debits()), (vec![RENT], vec![RENT]));
    assert_eq!(relay.calls("POST /v1").len(), 1);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_server_that_reconnects_to_a_restored_database_sweeps_before_it_debits() {
    let mut world = World::with(&["--worker-interval=1h", "--pool-size=2"]);
    let s = world.scenario();
    world.switch_webhooks(false);
    world.process.kill();
    let backup = world.db.copy();
    world.restart();
    world.settle();
    s.pay(RENT).gets(201);

    world.db.overwrite_with(&backup);
    let surplus = s.roommate.post("/api/payments", s.payment(RENT, VISA)).key("k").persist();
    assert_ne!(surplus.status, 201);
    world.operate(&["resume"]);
    world.pass_hours(1);
    assert_eq!((s.debits(), s.sums()), (vec![RENT], (0, 0)));
}
