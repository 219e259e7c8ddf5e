//! What the gateway never took needs no manager, and is checked against the books before each send.

use super::set_autopay;
use crate::reconcile::steps::*;
use crate::support::*;

#[test]
fn after_a_day_of_401s_a_payment_and_a_refund_fail_by_themselves_and_autopay_pays() {
    let (world, relay) = World::relayed(NO_WORKER);
    let (s, auto) = (world.scenario(), with_late_fee(&world, "2027-02-01"));
    turn_on_autopay(&auto, RENT);
    let paid = s.pay(1000).gets(201).json;
    relay.fail("POST /v1", 401);
    world.go_to("2027-02-01T01:00:00Z");
    let (payment, refund) = (s.pay(2000).gets(202), s.refund(&paid, json!({})).gets(202));
    relay.script(|call, _| call.line.contains(" /v1/").then(|| Canned::failure(401)));
    world.failures_on_going_to("2027-02-09T12:00:00Z");
    assert_eq!(s.tenant.read(payment.location())["needs_review"], false);

    relay.mend();
    world.pass_hours(1);
    assert_eq!(s.tenant.read(payment.location())["decline_code"], "gateway_refused");
    assert_eq!(s.manager.read(refund.location())["status"], "failed");
    assert_eq!((s.debits(), s.sums().1, s.moved("refunds")), (vec![1000], 0, vec![]));
    assert_eq!((auto.debits(), auto.sums(), late_fees(&auto)), (vec![RENT], (0, 0), 0));
}

#[test]
fn an_autopay_that_was_turned_away_follows_what_has_changed_since() {
    let (world, relay) = World::relayed(NO_WORKER);
    let all = [(); 4].map(|()| with_late_fee(&world, "2027-02-01"));
    let [cancelled, by_cheque, other_card, unchanged] = &all;
    for s in &all {
        turn_on_autopay(s, RENT);
    }
    relay.fail(DEBIT, 429);
    world.go_to("2027-02-01T01:00:00Z");
    cancelled.tenant.request("DELETE", &cancelled.path("/autopay")).gets(204);
    let cheque = json!({ "amount": 1000, "method": "cheque", "reference": "7", "received_on": "2027-02-01", "prepay": true });
    by_cheque.manager.post(&by_cheque.path("/offline-payments"), cheque).gets(201);
    set_autopay(other_card, "pm_card_refundFail").gets(200);

    relay.mend();
    world.pass_hours(1);
    assert_eq!(
        all.each_ref().map(Scenario::debits),
        [vec![], vec![RENT - 1000], vec![RENT], vec![RENT]]
    );
    assert!(relay.calls(DEBIT).iter().any(|call| call.body.contains("pm_card_refundFail")));
    assert_eq!(
        (cancelled.sums(), column(&unchanged.payments(), "status")),
        ((RENT, 0), json!(["succeeded"]))
    );
}

#[test]
fn a_refusal_after_a_send_that_may_have_worked_frees_nothing() {
    let (world, relay) = World::relayed(NO_WORKER);
    let s = world.scenario();
    world.settle();
    relay.script(|call, _| call.is(DEBIT).then(|| Canned::error(504, &json!({}))));
    let payment = s.pay(RENT).gets(202);
    relay.script(|call, _| {
        call.is(DEBIT).then(|| Canned::error(400, &json!({ "param": "amount" })))
    });
    for (hours, needs_review) in [(1, false), (23, true)] {
        world.pass_hours(hours);
        let read = s.tenant.read(payment.location());
        assert_eq!((&read["needs_review"], s.sums()), (&json!(needs_review), (RENT, RENT)));
    }
}

#[test]
fn a_500_that_was_not_stored_is_sent_again_by_the_worker() {
    let world = World::with(NO_WORKER);
    let s = world.scenario();
    s.fault(json!({ "at": "before_debit", "do": "fail", "should_retry": true, "times": 3 }));
    s.pay(RENT).gets(202);
    world.pass_hours(1);
    assert_eq!((s.debits(), s.sums()), (vec![RENT], (0, 0)));
}

#[test]
fn a_return_url_goes_as_it_was_written_and_one_that_is_refused_frees_the_rent() {
    let (world, relay) = World::relayed(&[]);
    let s = world.scenario();
    let pay = |url: &str| {
        let mut payment = s.payment(1000, VISA);
        payment["return_url"] = url.into();
        s.tenant.post("/api/payments", payment)
    };
    for url in ["rentapp://paid", "com.example.rent:/paid", "HTTPS://App.example:443?next={id}"] {
        pay(url).gets(201);
        let sent = relay.calls(DEBIT).pop().unwrap().body;
        assert!(
            form_urlencoded::parse(sent.as_bytes())
                .any(|it| it == ("return_url".into(), url.into()))
        );
    }
    for url in ["javascript://%0Aalert(1)", "data:text/html,x", "/paid", "https://a.example/\nb"] {
        pay(url).gets_problem(422, "invalid_field");
    }
    let refused = pay("https://app.example/a|b").gets_problem(402, "payment_declined");
    assert!(refused["decline_code"] == "url_invalid" && refused.text.contains("return_url"));
    assert_eq!(s.sums(), (RENT - 3000, 0));
}
