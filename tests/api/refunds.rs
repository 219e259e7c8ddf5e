//! Refunds.

use crate::support::*;

#[test]
fn a_retried_refund_is_made_once_even_after_its_key_expires() {
    let world = World::new();
    let s = world.scenario();
    let payment = s.pay(RENT).gets(201).json;
    let refund = s.refund(&payment, json!({ "amount": 1000 })).key("k");
    let first = refund.gets(201);
    assert_eq!(s.tenant.read(first.location()), first.json);
    assert_eq!(refund.gets(201).text, first.text);
    world.pass_hours(80);
    let late = refund.gets(201);
    assert_eq!((late.is_replay(), &late["id"]), (true, &first["id"]));

    assert_eq!(s.refund(&payment, json!({})).gets(201)["amount"], RENT - 1000);
    assert_eq!(s.moved("refunds"), [1000, RENT - 1000]);
    assert_eq!(s.ledger(), ["rent 150000", "payment -150000", "refund 1000", "refund 149000"]);
}

#[test]
fn refunds_at_once_never_exceed_the_payment() {
    let world = World::new();
    let s = world.scenario();
    let payment = s.pay(HALF).gets(201).json;
    let replies = at_once(vec![s.refund(&payment, json!({ "amount": 20_000 })); 10]);
    let refused = replies.iter().filter(|reply| reply["code"] == "amount_exceeds_refundable");
    assert_eq!((s.moved("refunds"), refused.count()), (vec![20_000; 3], 7));
}

#[test]
fn a_refund_that_fails_later_is_undone_with_or_without_a_webhook() {
    let world = World::new();
    let (told, untold) = (world.scenario(), world.scenario());
    untold.lose_webhooks();
    for s in [&told, &untold] {
        s.refund(&s.pay_by("pm_card_refundFail", RENT).gets(201).json, json!({})).gets(201);
    }
    world.pass_hours(25);
    for s in [&told, &untold] {
        assert_eq!(
            s.ledger(),
            ["rent 150000", "payment -150000", "refund 150000", "refund -150000"]
        );
        assert_eq!(s.payments()[0]["refunded"], 0);
    }
}

#[test]
fn a_bank_debit_is_refunded_whole_and_only_once_it_has_settled() {
    let world = World::new();
    let s = world.scenario();
    let payment = s.pay_by("pm_usBankAccount_success", RENT).gets(202).json;
    s.refund(&payment, json!({})).gets_problem(422, "amount_exceeds_refundable");
    world.pass_hours(73);
    s.refund(&payment, json!({ "amount": 1000 })).gets_problem(422, "refund_failed");

    let refund = s.refund(&payment, json!({})).gets(202);
    assert_eq!(s.sums(), (0, 0));
    world.pass_hours(25);
    assert_eq!(s.manager.read(refund.location())["status"], "succeeded");
    assert_eq!(s.sums(), (RENT, 0));
}
