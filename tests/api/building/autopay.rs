//! Shares, stops, the retry after a decline, and reminders.

use super::*;

const DECLINES: &str = "pm_card_visa_chargeDeclined";

#[test]
fn it_stops_after_an_unauthorised_return_and_not_after_one_for_lack_of_funds() {
    let world = World::new();
    let (revoked, short) = (next_month(&world), next_month(&world));
    enrol(&revoked, &revoked.tenant, "pm_usBankAccount_dispute", None);
    enrol(&short, &short.tenant, "pm_usBankAccount_returnedInsufficientFunds", None);
    for day in ["02-01", "02-05", "02-20", "03-01"] {
        go_to(&world, day);
    }
    assert_eq!(column(&revoked.payments(), "return_code"), json!(["debit_not_authorized"]));
    assert_eq!(column(&short.payments(), "return_code"), json!(["insufficient_funds", null]));
    let stopped =
        "Autopay for Flat 3A has stopped, because your bank reported a payment as not authorised.";
    assert_eq!(texts(&world, &revoked, "stopped"), [stopped]);
}

#[test]
fn after_a_decline_another_method_is_tried_once() {
    let world = World::new();
    let (saved, unlucky, by_hand) = (next_month(&world), next_month(&world), next_month(&world));
    for s in [&saved, &unlucky, &by_hand] {
        enrol(s, &s.tenant, DECLINES, None);
    }
    go_to(&world, "02-01");
    go_to(&world, "02-03");
    by_hand.pay(100_000).gets(201);
    adjust(&by_hand, RENT, json!({})).gets(201);
    let no_funds = "pm_card_visa_chargeDeclinedInsufficientFunds";
    for (s, methods) in [
        (&saved, [DECLINES, VISA, VISA]),
        (&unlucky, [no_funds, VISA, VISA]),
        (&by_hand, [VISA; 3]),
    ] {
        for method in methods {
            assert_eq!(enrol(s, &s.tenant, method, None)["next_on"], "2027-03-01");
            world.settle();
        }
    }
    assert_eq!(column(&saved.payments(), "status"), json!(["failed", "succeeded"]));
    assert_eq!(column(&unlucky.payments(), "status"), json!(["failed", "failed"]));
    assert_eq!(by_hand.debits(), [100_000, 50_000]);
}

#[test]
fn a_retry_that_a_restore_has_lost_is_not_made_again() {
    let mut world = World::new();
    let s = next_month(&world);
    s.lose_webhooks();
    let enrol_for_half = |method| {
        let autopay = json!({ "payment_method": method, "max_amount": HALF });
        s.tenant.with_json("PUT", &s.path("/autopay"), autopay).gets(200)
    };
    enrol_for_half(DECLINES);
    go_to(&world, "02-01");
    world.process.kill();
    let backup = world.db.copy();
    world.restart();
    for is_restored in [false, true] {
        enrol_for_half(VISA);
        world.settle();
        assert_eq!((s.debits(), s.sums()), (vec![HALF], (HALF, 0)), "{is_restored}");
        if !is_restored {
            world.restore(backup.copy());
        }
    }
}

#[test]
fn a_manager_sees_and_stops_any_autopay() {
    let world = World::new();
    let s = next_month(&world);
    enrol(&s, &s.tenant, VISA, Some(HALF));
    enrol(&s, &s.roommate, VISA, Some(1000));
    let stop = s.manager.request("DELETE", &s.path(&format!("/autopays/{}", s.tenant_ids[0])));
    stop.gets(204);
    stop.gets(204);
    let left = s.manager.list(&s.path("/autopays")).into();
    assert_eq!(column(&left, "tenant_id"), json!([s.tenant_ids[1]]));
    go_to(&world, "02-01");
    assert_eq!((s.debits(), texts(&world, &s, "your manager ended it").len()), (vec![1000], 1));
}

#[test]
fn a_reminder_comes_once_three_days_before_rent_is_due() {
    let world = World::new();
    let (s, paid_ahead) = (world.scenario(), world.scenario());
    s.pay(RENT).gets(201);
    pay_ahead(&paid_ahead, 2 * RENT);
    enrol(&s, &s.tenant, VISA, Some(HALF));
    go_to(&world, "01-28");
    assert_eq!(texts(&world, &s, "is due").len(), 0);
    for day in ["01-29", "01-30", "02-01"] {
        go_to(&world, day);
        change(&s, json!({ "ends_on": null }));
    }
    let mut sent = texts(&world, &s, "is due");
    sent.sort();
    let news = "Rent for Flat 2B is due on 2027-02-01. There will be 1500.00 USD to pay.";
    assert_eq!(
        sent,
        [news.to_owned(), format!("{news} Your autopay will pay up to 750.00 USD that day.")]
    );
    assert_eq!(texts(&world, &paid_ahead, "is due").len(), 0);
}
