//! One bad object, tenant or receiver holds up nothing but itself.

use super::open_setup;
use crate::collecting::receiver::Receiver;
use crate::reconcile::steps::*;
use crate::support::*;

const DECLINED: &str = "pm_card_visa_chargeDeclined";

/// Gives each dispute's transactions as ids, where the gateway documents whole objects.
fn garble_disputes(relay: &Relay) {
    relay.script(|call, forward| {
        let mut page = call.is("GET /v1/disputes").then(forward)?;
        for dispute in page.json["data"].as_array_mut()? {
            dispute["balance_transactions"] = json!(["txn_1"]);
        }
        Some(page)
    });
}

#[test]
fn beside_stuck_receivers_an_unreadable_object_and_a_looping_tenant_another_account_is_served() {
    // No receiver is let go by a timeout while the test runs.
    let flags = [
        "--rate-limit=1000",
        "--gateway-timeout=10m",
        "--worker-interval=100ms",
        "--claim-timeout=10m",
    ];
    let (mut world, relay) = World::relayed(&flags);
    let (bad, good) = (world.scenario(), world.scenario());
    bad.pay(1000).gets(201);
    garble_disputes(&relay);
    dispute(&world, &intent(&bad), json!({ "status": "lost" }));
    world.restart();

    let stuck = Receiver::start(|_| None);
    for s in (0..27).map(|_| world.scenario()) {
        (0..10).for_each(|_| drop(stuck.subscribe(&s)));
        let so_far = stuck.deliveries().len();
        charge(&s, 100);
        until("the account's first delivery is stuck", || stuck.deliveries().len() > so_far);
    }
    let answers: Vec<_> = (0..30).map(|_| bad.pay_by(DECLINED, 100).send().status).collect();
    assert_eq!(answers, [vec![402; 10], vec![429; 20]].concat());
    assert_eq!(relay.calls(DEBIT).len(), 11);

    let receiver = Receiver::answering("200 OK");
    receiver.subscribe(&good);
    good.pay(RENT).gets(201);
    until("the webhook and the text have come", || {
        receiver.deliveries().len() == 3 && texts(&good).len() == 1
    });
    assert_eq!(column(&unplaced(&world), "reason"), json!(["failed"]));
    world.process.kill();
    world.expects_differences = true;
}

#[test]
fn an_unreadable_object_in_a_list_is_listed_and_is_booked_once_it_can_be_read() {
    let (world, relay) = World::relayed(NO_WORKER);
    let (bad, good) = (world.scenario(), world.scenario());
    world.switch_webhooks(false);
    for s in [&bad, &good] {
        s.pay(RENT).gets(201);
    }
    garble_disputes(&relay);
    dispute(&world, &intent(&bad), json!({ "status": "lost" }));
    refund_at_gateway(&world, &intent(&good), 100);
    // With no cursor, a sweep reads the lists.
    world.db.execute("DELETE FROM facts WHERE name = 'sweep_cursor'").unwrap();
    world.failures_on_going_to(&world.in_hours(1));
    assert_eq!((column(&unplaced(&world), "id"), good.sums()), (json!([intent(&bad)]), (100, 0)));
    let audit = world.audit();
    assert!(audit.code == 1 && audit.stdout.contains("cannot be read"), "{audit:?}");
    relay.mend();
    world.pass_hours(1);
    assert_eq!((unplaced(&world), bad.sums()), (json!([]), (RENT, 0)));
}

#[test]
fn an_event_that_is_listed_late_is_booked_with_no_webhook() {
    let (world, relay) = World::relayed(NO_WORKER);
    let s = world.scenario();
    world.switch_webhooks(false);
    s.pay(RENT).gets(201);
    world.settle();
    relay.script(|call, forward| {
        let mut page = call.is(EVENTS).then(forward)?;
        page.json["data"].as_array_mut()?.retain(|event| event["type"] != "refund.created");
        Some(page)
    });
    refund_at_gateway(&world, &intent(&s), 100);
    world.scenario().pay(RENT).gets(201);
    world.pass_hours(20);
    assert_eq!(s.sums(), (0, 0));
    relay.mend();
    world.pass_hours(1);
    assert_eq!(s.sums(), (100, 0));
}

#[test]
fn each_read_that_calls_the_gateway_comes_out_of_its_callers_own_allowance() {
    let world = World::with(&["--rate-limit=100000"]);
    let s = world.scenario();
    let setup = open_setup(&s).gets(201);
    let mut payment = s.payment(1000, "pm_card_authenticationRequired");
    payment["return_url"] = json!("rentapp://paid");
    let waiting = s.tenant.post("/api/payments", payment).gets(202);
    for path in [setup.location(), waiting.location(), "/api/payment-methods"] {
        let read = s.tenant.request("GET", path);
        let refused = || at_once(vec![read.clone(); 40]).into_iter().find(|it| it.status == 429);
        assert_eq!(eventually("a read is refused", refused).header("retry-after"), Some("1"));
    }
    s.roommate.post("/api/payments", s.payment(1000, VISA)).gets(201);
}

#[test]
fn after_ten_declines_a_payer_is_told_how_long_to_wait_and_the_same_key_then_pays() {
    let world = World::with(&["--rate-limit=1000"]);
    let s = world.scenario();
    (0..10).for_each(|_| drop(s.pay_by(DECLINED, 100).gets(402)));
    let pay = s.pay(RENT).key("k");
    let wait: u32 =
        pay.gets_problem(429, "rate_limited").header("retry-after").unwrap().parse().unwrap();
    assert!((100..=301).contains(&wait), "{wait}");
    assert_eq!(s.sums(), (RENT, 0));
    world.pass_hours(1);
    pay.gets(201);
}

#[test]
fn a_receivers_429_holds_back_all_its_deliveries_for_seconds_or_until_a_date() {
    let world = World::with(NO_WORKER);
    let in_three_hours =
        (chrono::Utc::now() + chrono::TimeDelta::hours(3)).format("%a, %d %b %Y %T GMT");
    for retry_after in ["10800".to_owned(), in_three_hours.to_string()] {
        let s = world.scenario();
        let refusal = format!("429 Slow down\r\nretry-after: {retry_after}");
        let receiver =
            Receiver::start(move |n| Some(if n == 0 { refusal.clone() } else { "200".into() }));
        receiver.subscribe(&s);
        charge(&s, 100);
        world.settle();
        (0..5).for_each(|_| charge(&s, 100));
        world.pass_hours(2);
        assert_eq!(receiver.deliveries().len(), 1, "{retry_after}");
        world.pass_hours(2);
        assert_eq!(receiver.deliveries().len(), 7, "{retry_after}");
        assert!(
            receiver
                .deliveries()
                .iter()
                .all(|it| it.headers["user-agent"].starts_with("Rentonce/"))
        );
    }
}

#[test]
fn a_text_waits_while_twilio_refuses_our_sender() {
    let twilio = ["--worker-interval=1h", "--twilio-account=AC1", "--twilio-token=secret"];
    let world = World::with(&[&twilio[..], &["--twilio-from=+15005550007"]].concat());
    let s = world.scenario();
    s.pay(RENT).gets(201);
    assert_eq!(world.failures_on_going_to(&world.in_hours(1)), 1);
    until("the code is logged", || world.process.log().contains("with the code 21606"));
    world.failures_on_going_to(&world.in_hours(1));
    world.db.execute("UPDATE messages SET send_at = created_at").unwrap();
    let gateway = world.gateway.url();
    world.operate(
        &[&["jobs", "run", "--sms-url", &gateway, "--twilio-from=+12025550100"], &twilio[1..]]
            .concat(),
    );
    assert_texted(&s, "was received");
}
