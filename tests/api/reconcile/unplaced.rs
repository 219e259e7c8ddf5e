//! Money that the sweep cannot place, and what the operator does about it.

use super::steps::*;
use crate::support::*;

/// Pays on leases that are then lost with their payments. Returns each retry and debit's id.
fn lose_leases_and_payments<const N: usize>(
    world: &mut World,
    s: &Scenario,
    methods: [&str; N],
) -> [(Request, String); N] {
    let lost = world.restore_after(|world| {
        methods.map(|method| {
            let pay = s.with_lease(json!({})).pay_by(method, RENT).key(method);
            world.settle();
            assert!(pay.send().status < 300);
            (pay, intent(s))
        })
    });
    world.settle();
    lost
}

#[test]
fn a_debit_whose_lease_was_lost_is_listed_until_the_operator_books_it() {
    let mut world = World::new();
    let s = world.scenario();
    let [(retry, debit)] = lose_leases_and_payments(&mut world, &s, [VISA]);
    refund_at_gateway(&world, &debit, 100);
    world.settle();
    let listed = unplaced(&world);
    assert_eq!(column(&listed, "id"), json!([debit]));
    assert_eq!(json!([listed[0]["reason"], listed[0]["amount"]]), json!(["lease_unknown", RENT]));
    assert_eq!(world.audit().code, 1);
    retry.gets_problem(503, "unavailable");

    let in_euros = s.with_lease(json!({ "currency": "eur" })).lease_id;
    for (args, cause) in [
        (["pi_other", "--lease", &s.lease_id], "is not unplaced"),
        ([&debit, "--lease", &in_euros], "no such lease in the debit's currency"),
    ] {
        let refused = run(world.command(&["unplaced", "settle"]).args(args));
        assert!(refused.code == 2 && refused.stderr.contains(cause), "{refused:?}");
    }
    let entered_again = s.with_lease(json!({}));
    let too_soon = run(&mut world.command(&["resume"]));
    assert!(world.is_paused() && too_soon.stderr.contains("unplaced list"), "{too_soon:?}");
    settle_unplaced(&world, &[&debit, "--lease", &entered_again.lease_id]);
    world.operate(&["resume"]);
    assert_eq!((entered_again.sums(), unplaced(&world)), ((100, 0), json!([])));
    assert_eq!(retry.gets(201)["lease_id"], entered_again.lease_id);
    assert_eq!(world.gateway.read("/v1/payment_intents")["data"].as_array().unwrap().len(), 1);
}

#[test]
fn a_debit_that_was_settled_by_hand_is_never_booked_and_its_later_changes_are_listed() {
    let mut world = World::new();
    let s = world.scenario();
    let methods = [VISA, "pm_usBankAccount_insufficientFunds"];
    let [(retry, card), (_, bank)] = lose_leases_and_payments(&mut world, &s, methods);
    settle_unplaced(&world, &[&card]);
    settle_unplaced(&world, &[&bank]);
    world.operate(&["resume"]);
    retry.gets_problem(422, "idempotency_key_reused");
    world.pass_hours(1);
    assert_eq!((world.audit().code, unplaced(&world)), (0, json!([])));

    refund_at_gateway(&world, &card, 100);
    dispute(&world, &card, json!({ "status": "lost", "amount": 500 }));
    world.pass_hours(4 * 24);
    let listed = unplaced(&world);
    assert_eq!(column(&listed, "amount"), json!([RENT, 100, 500]));
    assert_eq!(column(&listed, "reason"), json!(vec!["changed_since_settled"; 3]));
    for change in listed.as_array().unwrap() {
        settle_unplaced(&world, &[&id(change)]);
    }
    assert_eq!(s.payments(), json!([]));
}

#[test]
fn autopay_and_late_fees_wait_for_a_debit_that_their_own_sweep_could_not_place() {
    let (mut world, relay) = World::relayed(NO_WORKER);
    let [autopay, late] = [(); 2].map(|()| with_late_fee(&world, "2027-02-01"));
    turn_on_autopay(&autopay, RENT);
    world.switch_webhooks(false);
    world.go_to("2027-01-31T12:00:00Z");
    relay.fail(EVENTS, 503);
    world.failures_on_going_to("2027-02-01T12:00:00Z");
    // Neither debit says which of the roommates paid.
    let debits = [&autopay, &late].map(|s| {
        let (payment, lease) = (uuid::Uuid::new_v4(), &s.lease_id);
        let form = format!(
            "amount={RENT}&currency=usd&confirm=true&payment_method={VISA}\
             &metadata[payment_id]={payment}&metadata[lease_id]={lease}"
        );
        (id(&world.gateway.post_form("/v1/payment_intents", &form).gets(200).json), lease)
    });
    world.failures_on_going_to("2027-02-10T12:00:00Z");

    // At a start, both jobs find their work before the first sweep has ended.
    world.process.kill();
    relay.script(|call, _| {
        call.is(EVENTS).then(|| std::thread::sleep(std::time::Duration::from_millis(200)));
        None
    });
    world.restart();
    until("the sweep has listed them", || world.db.count("unplaced") == 2);
    relay.mend();
    world.settle();
    assert_eq!(column(&unplaced(&world), "reason"), json!(vec!["payer_unknown"; 2]));
    for (debit, lease) in debits {
        settle_unplaced(&world, &[&debit, "--lease", lease]);
    }
    world.pass_hours(1);
    for s in [autopay, late] {
        assert_eq!((s.debits(), s.sums()), (vec![RENT], (0, 0)));
    }
}

#[test]
fn the_operator_can_fetch_a_debit_whose_news_the_sweep_never_read() {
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
    world.pass_hours(1);
    relay.mend();
    let audit = world.audit();
    let named = format!("of 100 has no record, on debit {}", intent(&s));
    assert!(audit.code == 1 && audit.stdout.contains(&named), "{audit:?}");

    assert_eq!(run(&mut world.command(&["unplaced", "fetch", "pi_other"])).code, 2);
    assert_eq!(run(&mut world.command(&["unplaced", "fetch", &intent(&s)])).code, 0);
    assert_eq!(s.sums(), (100, 0));
}
