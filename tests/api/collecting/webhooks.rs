//! Delivering events to other systems.

use super::receiver::Receiver;
use crate::support::*;

fn charge(s: &Scenario) {
    s.manager.post(&s.path("/charges"), json!({ "amount": 1, "description": "Key" })).gets(201);
}

fn failures(s: &Scenario, endpoint: &Reply) -> Value {
    s.manager.list(&format!("{}/failures", endpoint.location())).into()
}

#[test]
fn each_new_event_is_delivered_as_it_is_listed() {
    let world = World::new();
    let (s, other, receiver) = (world.scenario(), world.scenario(), Receiver::answering("204"));
    let endpoint = receiver.subscribe(&s);
    assert!(endpoint["secret"].as_str().unwrap().starts_with("whsec_"));
    assert_eq!(s.manager.list("/api/webhook-endpoints")[0]["secret"], Value::Null);
    other.manager.request("DELETE", endpoint.location()).gets(404);

    s.pay(HALF).gets(201);
    other.pay(HALF).gets(201);
    world.settle();
    let mut delivered = receiver.deliveries();
    delivered.sort_by_key(|one| id(&one.json));
    assert!(delivered.iter().all(|one| one.headers["webhook-id"] == id(&one.json)));
    let delivered: Vec<_> = delivered.into_iter().map(|one| one.json).collect();
    assert_eq!(delivered, s.manager.list("/api/events")[1..]);

    s.manager.request("DELETE", endpoint.location()).gets(204);
    charge(&s);
    world.settle();
    assert_eq!(receiver.deliveries().len(), 3);
}

#[test]
fn a_failure_is_tried_again_under_one_id_for_three_days_and_is_on_view() {
    let world = World::with(&["--worker-interval=1h"]);
    let (s, receiver) = (world.scenario(), Receiver::answering("400"));
    let endpoint = receiver.subscribe(&s);
    charge(&s);
    (0..11).for_each(|_| world.pass_hours(5));
    assert!(failures(&s, &endpoint)[0]["next_try_at"].is_string());
    (0..10).for_each(|_| world.pass_hours(8));

    let ids: Vec<_> =
        receiver.deliveries().iter().map(|one| one.headers["webhook-id"].clone()).collect();
    let failure = json!({ "event_id": ids[0], "tries": 10, "last_error": "answered 400 Bad Request", "next_try_at": null });
    assert_eq!((failures(&s, &endpoint), &ids), (json!([failure]), &vec![ids[0].clone(); 10]));
}

#[test]
fn a_receiver_can_ask_for_a_pause_or_for_no_more_and_cannot_redirect() {
    let world = World::with(&["--worker-interval=1h"]);
    let (s, elsewhere) = (world.scenario(), Receiver::answering("200"));
    let moved = format!("307\r\nlocation: {}", elsewhere.url);
    let [busy, gone] = ["429\r\nretry-after: 7200", "410"].map(Receiver::answering);
    let redirecting = Receiver::start(move |_| Some(moved.clone()));
    let [_, gone_endpoint, _] = [&busy, &gone, &redirecting].map(|receiver| receiver.subscribe(&s));
    charge(&s);
    world.pass_hours(1);
    charge(&s);
    world.settle();
    assert_eq!([&busy, &gone, &elsewhere].map(|receiver| receiver.deliveries().len()), [1, 1, 0]);
    assert!(s.manager.read(gone_endpoint.location())["disabled_at"].is_string());
}

#[test]
fn a_receiver_that_never_answers_delays_nobody_else() {
    let world = World::with(&["--gateway-timeout=10m", "--worker-interval=50ms"]);
    let (s, dead, live) = (world.scenario(), Receiver::start(|_| None), Receiver::answering("200"));
    dead.subscribe(&s);
    live.subscribe(&s);
    (0..40).for_each(|_| charge(&s));
    until("the dead receiver is being waited for", || !dead.deliveries().is_empty());
    s.pay(HALF).gets(201);
    until("the other has every event", || live.deliveries().len() == 43);
    until("the receipt is sent", || super::texts(&s) != json!([]));
}

#[test]
fn a_delivery_that_a_crash_cuts_short_is_sent_again() {
    let mut world = World::hasty();
    let (s, receiver) =
        (world.scenario(), Receiver::start(|number| (number > 0).then(|| "200".into())));
    receiver.subscribe(&s);
    charge(&s);
    until("it is being delivered", || receiver.deliveries().len() == 1);
    world.restart();
    until("it is delivered again", || receiver.deliveries().len() == 2);
    assert_eq!(receiver.deliveries()[0].json, receiver.deliveries()[1].json);
}

#[test]
fn serve_sends_only_to_public_addresses_unless_told() {
    for allows_private in [false, true] {
        let (world, db, receiver) = (World::new(), Db::new(), Receiver::answering("200"));
        let created =
            run(&mut rentonce(&["accounts", "create", "--name=A", "--database-url", &db.url]));
        let token = serde_json::from_str::<Value>(&created.stdout).unwrap()["token"].clone();
        let mut serve =
            world.command(&["serve", "--worker-interval=50ms", "--database-url", &db.url]);
        let server =
            Process::start(serve.args(allows_private.then_some("--allow-private-webhooks")));
        let manager = Client::new(&server.url).with_token(token.as_str().unwrap());

        let subscribe = |url: &str| manager.post("/api/webhook-endpoints", json!({ "url": url }));
        subscribe(&receiver.url).gets(if allows_private { 201 } else { 422 });
        // A name is judged by what it resolves to, each time that it is used.
        let by_name = subscribe(&receiver.url.replace("127.0.0.1", "localhost")).gets(201);
        let tenant = manager.post("/api/tenants", json!({ "name": "Tenant" })).key("t").gets(201);
        let terms = json!({ "tenant_ids": [tenant["id"]], "starts_on": "2020-01-01" });
        manager.post("/api/leases", world.scenario().terms(terms)).key("l").gets(201);
        if allows_private {
            until("both endpoints have the event", || receiver.deliveries().len() == 2);
        } else {
            let failed = || manager.list(&format!("{}/failures", by_name.location())).pop();
            assert_eq!(
                eventually("it has failed", failed)["last_error"],
                "is not at a public address"
            );
            assert!(receiver.deliveries().is_empty());
        }
    }
}

#[test]
fn an_endpoint_needs_a_plain_web_url_and_an_account_has_ten() {
    let world = World::new();
    let s = world.scenario();
    let subscribe = |url: &str| s.manager.post("/api/webhook-endpoints", json!({ "url": url }));
    let long = format!("http://127.0.0.1:1/{}", "x".repeat(2000));
    for url in ["", "127.0.0.1/hook", "file:///hook", "http://user:secret@127.0.0.1:1/", &long] {
        assert_eq!(subscribe(url).gets_problem(422, "invalid_field")["field"], "url");
    }
    (0..10).for_each(|_| drop(subscribe(" HTTP://127.0.0.1:1/hook ").gets(201)));
    subscribe("http://127.0.0.1:1/hook").gets_problem(422, "invalid_field");
}
