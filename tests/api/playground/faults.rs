//! Which faults fire, when, and with what effect.

use super::outcomes;
use crate::support::*;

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
    let scenarios: Vec<_> = faults.iter().map(|_| world.scenario()).collect();
    let play = |amount, s: &Scenario, fault: &Value| {
        let text = |name: &str| fault[name].as_str().unwrap();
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
        for ((amount, s), fault) in (1000..).zip(&scenarios).zip(&faults) {
            scope.spawn(move || play(amount, s, fault));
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
        (json!({ "at": "arrived", "do": "drop", "retry_after": 1 }), "retry_after", "only fail"),
        (json!({ "at": "arrived", "do": "fail", "retry_after": 86401 }), "retry_after", "86400"),
        (json!({ "at": "after_debit", "do": "fail", "body": "html" }), "body", "only fail"),
        (json!({ "at": "webhook", "do": "drop", "method": "GET" }), "method", "only a fault at"),
        (json!({ "at": "arrived", "do": "drop", "method": "PUT" }), "method", "GET, POST and"),
        (json!({ "at": "arrived", "do": "drop", "method": "FETCH" }), "method", "must be GET"),
        (json!({ "at": "claimed", "do": "drop", "method": "GET" }), "at", "claims no key"),
        (json!({ "at": "arrived", "do": "drop", "path": "/api/*/x" }), "path", "only at the end"),
        (json!({ "at": "lunch", "do": "drop" }), "at", "one of arrived"),
    ] {
        let refusal = s.queue(json!([fine, fault])).gets_problem(422, "invalid_field");
        assert_eq!(refusal["field"], format!("faults[1].{field}"));
        assert!(refusal.text.contains(reason), "{}", refusal.text);
    }
    s.queue(vec![fine; 101].into()).gets_problem(422, "invalid_field");
    assert_eq!(s.journal()["unused_faults"], json!([]));
}

#[test]
fn a_failure_has_the_retry_after_and_the_body_that_its_fault_names() {
    let world = World::new();
    let s = world.scenario();
    let script = json!([
        { "at": "arrived", "do": "fail", "status": 429, "retry_after": 7 },
        { "at": "arrived", "do": "fail", "status": 503, "retry_after": null },
        { "at": "claimed", "do": "fail", "status": 503 },
        { "at": "committed", "do": "fail", "status": 502, "body": "html" },
    ]);
    s.queue(script).gets(200);
    let pay = s.pay(HALF).key("k");
    for (status, wait) in [(429, Some("7")), (503, None), (503, Some("1"))] {
        assert_eq!(pay.gets_problem(status, "sandbox_fault").header("retry-after"), wait);
    }
    let page = pay.gets(502);
    assert_eq!(page.header("content-type"), Some("text/html"));
    assert!(page.text.starts_with("<html>"), "{}", page.text);
    assert_eq!(s.debits(), [HALF]);
}

#[test]
fn a_fault_spares_a_read_unless_it_names_the_method() {
    let world = World::new();
    let (s, list) = (world.scenario(), "/api/payments");
    s.fault(json!({ "at": "arrived", "do": "fail", "status": 429 }));
    s.fault(json!({ "at": "arrived", "do": "fail", "status": 503, "method": "get" }));
    s.fault(json!({ "at": "committed", "do": "truncate", "method": "GET" }));
    s.tenant.read(list);
    s.pay(HALF).key("k").gets(429);
    s.pay(HALF).key("k").gets(201);
    s.tenant.request("GET", &s.path("")).gets(503);
    assert!(s.tenant.request("GET", list).try_send().is_none());
    assert_eq!(outcomes(&s), json!(["failed", "executed"]));
    assert_eq!(column(&s.journal()["reads"], "status"), json!([200, 503, 200]));
}

#[test]
fn a_fault_with_a_path_waits_for_that_path_and_can_be_cleared() {
    let world = World::new();
    let s = world.scenario();
    s.fault(json!({ "at": "arrived", "do": "fail", "path": "/api/payments/*", "times": 9 }));
    s.fault(json!({ "at": "arrived", "do": "fail", "status": 503, "path": "/api/payments" }));
    s.pay(HALF).key("k").gets(503);
    let refund = s.refund(&s.pay(HALF).key("k").gets(201).json, json!({})).key("k");
    refund.gets(500);
    let faults = format!("/sandbox/scenarios/{}/faults", s.id);
    assert_eq!(world.api.request("DELETE", &faults).gets(200)["cleared"], 1);
    refund.gets(201);
}

#[test]
fn the_sandbox_describes_its_routes_and_its_faults() {
    let world = World::new();
    let document = world.api.read("/openapi.json");
    let paths = &document["paths"];
    assert!(paths["/sandbox/scenarios/{id}/faults"]["post"]["requestBody"].is_object());
    for status in ["401", "409", "503", "default"] {
        let answer =
            &resolved(&document, &paths["/api/payments"]["post"]["responses"][status])["content"];
        assert!(answer["application/problem+json"].to_string().contains("sandbox_fault"));
    }
}
