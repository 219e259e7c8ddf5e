//! Fault scripts, the journal and its findings.

use crate::support::*;

fn outcomes(s: &Scenario) -> Value {
    eventually("the requests have ended", || {
        Some(column(&s.journal()["requests"], "outcome"))
            .filter(|all| !all.to_string().contains("running"))
    })
}

fn findings(s: &Scenario) -> Value {
    outcomes(s);
    column(&s.journal()["findings"], "code")
}

/// A scenario in which this request has committed, and its answer was lost.
fn after_a_lost_answer(world: &World, request: impl Fn(&Scenario) -> Request) -> Scenario {
    let s = world.scenario();
    s.fault(json!({ "at": "committed", "do": "drop" }));
    assert!(request(&s).try_send().is_none());
    s
}

#[test]
fn a_lost_answer_is_replayed_to_the_same_key_and_paid_twice_by_a_new_one() {
    let world = World::new();
    let same = after_a_lost_answer(&world, |s| s.pay(HALF).key("k"));
    assert_eq!(findings(&same), json!(["outcome_never_learned"]));
    assert!(same.pay(HALF).key("k").gets(201).is_replay());
    assert_eq!(outcomes(&same), json!(["dropped", "replayed"]));
    assert_eq!((same.debits(), findings(&same)), (vec![HALF], json!([])));

    let new = after_a_lost_answer(&world, |s| s.pay(HALF).key("k"));
    new.pay(HALF).key("another").gets(201);
    assert_eq!((new.debits(), findings(&new)), (vec![HALF; 2], json!(["key_changed_on_retry"])));
}

#[test]
fn the_other_mistakes_are_named() {
    let world = World::new();
    let keyless = world.scenario();
    keyless.pay(HALF).gets(201);
    assert_eq!(findings(&keyless), json!(["missing_key"]));

    let changed = after_a_lost_answer(&world, |s| s.pay(HALF).key("k"));
    changed.pay(HALF - 1).key("k").gets(422);
    assert_eq!(outcomes(&changed), json!(["dropped", "mismatch"]));
    assert_eq!(findings(&changed), json!(["body_changed_on_retry"]));

    let hasty = world.scenario();
    hasty.fault(json!({ "at": "arrived", "do": "fail", "status": 429, "times": 3 }));
    hasty.pay(HALF).key("k").persist();
    assert_eq!(findings(&hasty), json!(["retried_too_soon"]));
}

#[test]
fn a_correct_client_gets_no_findings() {
    let world = World::new();
    let twice = world.scenario();
    twice.pay(HALF).key("a").gets(201);
    twice.pay(HALF).key("b").gets(201);
    assert_eq!(findings(&twice), json!([]));

    let looks_it_up = after_a_lost_answer(&world, |s| s.pay(HALF).key("k"));
    looks_it_up.tenant.list("/api/payments?idempotency_key=k");
    assert_eq!(findings(&looks_it_up), json!([]));

    let follows = world.scenario();
    follows.fault(json!({ "at": "before_debit", "do": "fail", "status": 503, "times": 3 }));
    let accepted = follows.pay(HALF).key("k").gets(202);
    assert_eq!(findings(&follows), json!(["outcome_never_learned"]));
    world.pass_hours(1);
    assert_eq!(follows.tenant.read(accepted.location())["status"], "succeeded");
    assert_eq!(findings(&follows), json!([]));
}

#[test]
fn a_hold_gives_a_409_every_time() {
    let world = World::new();
    for _ in 0..20 {
        let s = world.scenario();
        let first = s.hold("claimed", &s.pay(HALF).key("k"));
        s.pay(HALF).key("k").gets(409);
        s.release();
        assert_eq!(first.join().unwrap().unwrap().status, 201);
        assert_eq!(outcomes(&s), json!(["executed", "in_use"]));
    }
}

#[test]
fn every_sensible_fault_runs_at_once_without_crosstalk() {
    let mut faults = Vec::new();
    for at in ["arrived", "claimed", "before_debit", "after_debit", "committed"] {
        faults.extend([
            json!({ "at": at, "do": "drop" }),
            json!({ "at": at, "do": "hold" }),
            json!({ "at": at, "do": "delay", "ms": 50 }),
            json!({ "at": at, "do": "fail", "status": 503 }),
        ]);
    }
    faults.extend(["after_debit", "committed"].map(|at| json!({ "at": at, "do": "truncate" })));
    let world = World::new();
    let play = |amount, fault: &Value| {
        let (s, text) = (world.scenario(), |name: &str| fault[name].as_str().unwrap());
        let pay = s.pay(amount).key("the same in every scenario");
        let first = if text("do") == "hold" {
            let held = s.hold(text("at"), &pay);
            s.release();
            held.join().unwrap()
        } else {
            s.fault(fault.clone());
            pay.try_send()
        };
        let expected = match text("do") {
            _ if text("at").ends_with("debit") => Some(201),
            "drop" | "truncate" => None,
            "fail" => Some(503),
            _ => Some(201),
        };
        assert_eq!(first.map(|reply| reply.status), expected, "{fault}");
        assert_eq!(pay.persist().status, 201);
        let journal = s.journal();
        assert_eq!(column(&journal["fired_faults"], "at"), json!([text("at")]));
        assert_eq!((s.debits(), &journal["unused_faults"]), (vec![amount], &json!([])));
    };
    std::thread::scope(|scope| {
        for (amount, fault) in (1000..).zip(&faults) {
            scope.spawn(move || play(amount, fault));
        }
    });
}

#[test]
fn faults_fire_in_order_and_as_often_as_asked() {
    let world = World::new();
    let s = world.scenario();
    let script = json!([
        { "at": "committed", "do": "fail", "status": 502 },
        { "at": "arrived", "do": "fail", "status": 429, "times": 2 },
        { "at": "claimed", "do": "drop" },
    ]);
    s.queue(script).gets(200);
    assert_eq!([(); 4].map(|()| s.pay(HALF).key("k").send().status), [502, 429, 429, 201]);
    assert_eq!(s.journal()["unused_faults"], json!([{ "at": "claimed", "do": "drop" }]));
}

#[test]
fn a_request_that_a_fault_fails_is_journalled_so_at_every_step() {
    let world = World::new();
    let s = world.scenario();
    for (index, at) in ["arrived", "claimed", "committed"].into_iter().enumerate() {
        s.fault(json!({ "at": at, "do": "fail" }));
        s.pay(HALF).key("k").gets(500);
        assert_eq!(s.journal()["requests"][index]["outcome"], "failed");
    }
}

#[test]
fn a_fault_that_makes_no_sense_is_refused_with_the_reason() {
    let world = World::new();
    let s = world.scenario();
    let fine = json!({ "at": "arrived", "do": "drop" });
    for (fault, field, reason) in [
        (json!({ "at": "arrived", "do": "truncate" }), "do", "no answer to truncate"),
        (json!({ "at": "claimed", "do": "double" }), "do", "only a webhook"),
        (json!({ "at": "webhook", "do": "hold" }), "do", "dropped, delayed or doubled"),
        (json!({ "at": "claimed", "do": "delay" }), "ms", "0 to 60000"),
        (json!({ "at": "committed", "do": "fail", "status": 402 }), "status", "a lie"),
        (json!({ "at": "arrived", "do": "drop", "times": 0 }), "times", "1 to 1000"),
        (json!({ "at": "lunch", "do": "drop" }), "at", "one of arrived"),
    ] {
        let refusal = s.queue(json!([fine, fault])).gets_problem(422, "invalid_field");
        assert_eq!(refusal["field"], format!("faults[1].{field}"));
        assert!(refusal.text.contains(reason), "{}", refusal.text);
    }
    s.queue(vec![fine; 101].into()).gets_problem(422, "invalid_field");
    assert_eq!(s.journal()["unused_faults"], json!([]));
}
