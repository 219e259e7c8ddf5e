//! Idempotency keys on the payment route.

use crate::support::*;

#[test]
fn a_retry_gets_the_first_answer_even_after_a_restart() {
    let mut world = World::new();
    let s = world.scenario();
    let pay = s.pay(HALF).key("k");
    let first = pay.gets(201);
    assert!(!first.is_replay());
    for _ in 0..2 {
        let again = pay.gets(201);
        assert!(again.is_replay());
        assert_eq!((&again.text, again.location()), (&first.text, first.location()));
        world.restart();
    }
    assert_eq!(s.debits(), [HALF]);
}

#[test]
fn fifty_requests_at_once_make_one_payment() {
    let world = World::with(&["--pool-size=4"]);
    let s = world.scenario();
    let replies = at_once(vec![s.pay(HALF).key("k"); 50]);

    let ran: Vec<_> = replies.iter().filter(|one| one.status == 201 && !one.is_replay()).collect();
    assert_eq!(ran.len(), 1);
    for reply in &replies {
        let told_to_wait = reply.status == 409 && reply.header("retry-after") == Some("1");
        assert!(told_to_wait || reply.text == ran[0].text, "{reply:?}");
    }
    assert_eq!((s.debits(), world.db.count("payments")), (vec![HALF], 1));
}

#[test]
fn another_request_with_the_key_is_refused_and_the_original_still_replays() {
    let world = World::new();
    let s = world.scenario();
    let first = s.pay(HALF).key("k").gets(201);
    for other in [
        s.pay(HALF - 1),
        s.tenant.post("/api/payments?again=1", s.payment(HALF, VISA)),
        s.tenant.post("/api/maintenance-requests", s.payment(HALF, VISA)),
    ] {
        other.key("k").gets_problem(422, "idempotency_key_reused");
    }
    assert_eq!(s.pay(HALF).key("k").gets(201).text, first.text);
    assert_eq!(s.debits(), [HALF]);
}

#[test]
fn a_running_key_is_in_use_for_its_request_and_reused_for_another() {
    let world = World::new();
    let s = world.scenario();
    let first = s.hold("before_debit", &s.pay(HALF).key("k"));
    s.pay(HALF).key("k").gets_problem(409, "idempotency_key_in_use");
    s.pay(HALF - 1).key("k").gets_problem(422, "idempotency_key_reused");
    s.release();
    assert_eq!(first.join().unwrap().unwrap().status, 201);
}

#[test]
fn another_spelling_of_the_request_replays() {
    let world = World::new();
    let s = world.scenario();
    s.pay(HALF).key("k").gets(201);
    let body = format!(
        "{{\r\n \"payment_method\": \"{VISA}\",\r\n \"lease_id\": \"{}\", \"amount\": {HALF}\r\n}}\n",
        s.lease_id
    );
    let respelled = s.pay(HALF).body("Application/JSON; charset=UTF-8", body).key("\"k\"");
    assert!(respelled.gets(201).is_replay());
    assert!(!s.pay(HALF).key("K").gets(201).is_replay());
}

#[test]
fn a_key_belongs_to_a_user_and_not_to_a_token() {
    let world = World::new();
    let s = world.scenario();
    let pay = |who: &Client| who.post("/api/payments", s.payment(HALF, VISA)).key("k").gets(201);
    let (mine, theirs) = (pay(&s.tenant), pay(&s.roommate));
    assert_ne!(mine["id"], theirs["id"]);

    let issued =
        s.manager.request("POST", &format!("/api/users/{}/tokens", s.tenant_ids[0])).gets(201);
    let again = pay(&world.api.with_token(issued["token"].as_str().unwrap()));
    assert_eq!((again.is_replay(), &again.text), (true, &mine.text));
    assert_eq!(s.debits(), [HALF, HALF]);
}

#[test]
fn a_decline_and_a_refusal_are_stored() {
    let world = World::new();
    let s = world.scenario();
    let declined = s.pay_by("pm_card_visa_chargeDeclined", HALF).key("declined");
    let too_much = s.pay(RENT + 100).key("too much");
    let first = [declined.gets_problem(402, "payment_declined"), too_much.gets(422)];
    // The second request would now succeed, if it ran again.
    s.manager.post(&s.path("/charges"), json!({ "amount": 100, "description": "Key" })).gets(201);
    for (request, first) in [declined, too_much].iter().zip(first) {
        let again = request.gets(first.status);
        assert_eq!((again.is_replay(), again.text), (true, first.text));
    }
    assert_eq!(s.journal()["gateway_calls"].as_array().unwrap().len(), 1);
}

#[test]
fn after_a_server_error_the_retry_runs_at_once() {
    let world = World::new();
    let s = world.scenario();
    s.fault(json!({ "at": "claimed", "do": "fail", "status": 500 }));
    s.pay(HALF).key("k").gets(500);
    assert!(!s.pay(HALF).key("k").gets(201).is_replay());
}

#[test]
fn after_a_server_error_the_retry_resumes_the_recorded_payment() {
    let world = World::new();
    let s = world.scenario();
    s.lose_webhooks();
    let first = s.hold("after_debit", &s.pay(HALF).key("k"));
    world.db.execute("ALTER TABLE entries RENAME TO broken").unwrap();
    s.release();
    assert_eq!(first.join().unwrap().unwrap().status, 500);
    world.db.execute("ALTER TABLE broken RENAME TO entries").unwrap();

    let recorded = s.payments();
    assert_eq!(column(&recorded, "status"), json!(["pending"]));
    assert_eq!(s.pay(HALF).key("k").gets(201)["id"], recorded[0]["id"]);
    assert_eq!((s.debits(), s.sums()), (vec![HALF], (HALF, 0)));
}

#[test]
fn with_no_key_two_requests_make_two_payments() {
    let world = World::new();
    let s = world.scenario();
    assert_ne!(s.pay(HALF).gets(201)["id"], s.pay(HALF).gets(201)["id"]);
    assert_eq!(s.debits(), [HALF, HALF]);
}

#[test]
fn a_bad_key_is_refused() {
    let world = World::new();
    let s = world.scenario();
    let pay = || s.pay(HALF);
    for bad in
        [pay().key(""), pay().key("\"open"), pay().key(&"k".repeat(256)), pay().key("a").key("a")]
    {
        bad.gets_problem(400, "idempotency_key_invalid");
    }
    assert_eq!(world.db.count("payments"), 0);
}

#[test]
fn a_key_that_paid_never_pays_again() {
    let world = World::new();
    let s = world.scenario();
    let first = s.pay(HALF).key("k").gets(201);
    world.pass_hours(71);
    assert_eq!(world.db.count("idempotency_keys"), 1);
    world.pass_hours(2);
    assert_eq!(world.db.count("idempotency_keys"), 0);

    s.pay(HALF - 1).key("k").gets_problem(422, "idempotency_key_reused");
    let again = s.pay(HALF).key("k").gets(201);
    assert_eq!((again.is_replay(), &again["id"]), (true, &first["id"]));
    assert_eq!(s.debits(), [HALF]);
}
