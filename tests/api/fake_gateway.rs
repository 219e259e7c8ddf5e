//! The fake gateway's own keys, which the other tests lean on.

use crate::support::*;

fn debit(world: &World, s: &Scenario, amount: i64) -> Request {
    let form = format!(
        "amount={amount}&currency=usd&confirm=true&payment_method={VISA}&metadata[lease_id]={}",
        s.lease_id
    );
    let request = world.gateway.request("POST", "/v1/payment_intents");
    request.body("application/x-www-form-urlencoded", form).key("k")
}

#[test]
fn it_replays_a_key_for_24_hours_and_across_a_restart() {
    let mut world = World::new();
    let s = world.scenario();
    let request = debit(&world, &s, 100);
    let first = s.hold("before_debit", &request);
    assert_eq!(request.gets(409)["error"]["code"], "idempotency_key_in_use");
    s.release();
    let first = first.join().unwrap().unwrap();
    assert_eq!(debit(&world, &s, 101).gets(400)["error"]["type"], "idempotency_error");

    world.restart_gateway();
    world.pass_hours(23);
    let again = request.gets(200);
    assert_eq!((again.is_replay(), again.text), (true, first.text));
    world.pass_hours(2);
    assert!(!request.gets(200).is_replay());
    assert_eq!(s.debits(), [100, 100]);
}

#[test]
fn it_stores_a_500_and_checks_its_secret_key() {
    let world = World::new();
    let s = world.scenario();
    s.fault(json!({ "at": "after_debit", "do": "fail", "status": 500 }));
    debit(&world, &s, 100).gets(500);
    assert!(debit(&world, &s, 100).gets(500).is_replay());
    assert_eq!(s.debits(), [100]);
    world.gateway.with_token("sk_test_other").request("GET", "/v1/refunds").gets(401);
}
