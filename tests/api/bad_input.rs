//! Bad input gets a problem that names the cause, and changes nothing.

use crate::support::*;

#[track_caller]
fn names_field(request: &Request, field: &str) {
    let refusal = request.gets_problem(422, "invalid_field");
    assert_eq!(refusal["field"], field, "{}", refusal.text);
}

#[test]
fn a_bad_payment_is_refused_with_its_cause() {
    let world = World::new();
    let (s, other) = (world.scenario(), world.scenario());
    let good = s.payment(HALF, VISA).to_string();
    for keyed in [false, true] {
        let with = |media_type, body: &[u8]| {
            let request = s.pay(HALF).body(media_type, body);
            if keyed { request.key(&uuid::Uuid::new_v4().to_string()) } else { request }
        };
        let json = |body: &str| with("application/json", body.as_bytes());
        json("{\"amount\":").gets_problem(400, "malformed_request");
        json(&"[".repeat(100_000)).gets_problem(400, "malformed_request");
        with("application/json", b"{\"\xff\":1}").gets_problem(400, "malformed_request");
        with("text/plain", good.as_bytes()).gets_problem(415, "unsupported_media_type");
        json(&(good.clone() + &" ".repeat(256 * 1024))).gets_problem(413, "body_too_large");
        json(&other.payment(HALF, VISA).to_string()).gets_problem(404, "not_found");
        names_field(&json("[]"), "body");
        names_field(&json("{}"), "lease_id");
        names_field(&json(&good.replace('{', "{\"amount\":100,")), "amount");
        names_field(&json(&good.replace('{', "{\"tip\":1,")), "tip");
        names_field(&json(&good.replace(VISA, "pm\\u0000")), "payment_method");
        for amount in [
            "0",
            "-1",
            "49",
            "750.5",
            "\"75000\"",
            "null",
            "100000000",
            "1e400",
            "9223372036854775808",
        ] {
            let amount = format!("\"amount\":{amount}");
            names_field(&json(&good.replace("\"amount\":75000", &amount)), "amount");
        }
    }
    assert_eq!((world.db.count("payments"), s.sums()), (0, (RENT, 0)));
}

#[test]
fn a_bad_lease_is_refused_with_its_field() {
    let world = World::new();
    let (s, other) = (world.scenario(), world.scenario());
    for (change, field) in [
        (json!({ "unit": "a\u{0}b" }), "unit"),
        (json!({ "unit": " " }), "unit"),
        (json!({ "tenant_ids": [] }), "tenant_ids"),
        (json!({ "tenant_ids": other.tenant_ids }), "tenant_ids"),
        (json!({ "tenant_ids": [s.tenant_ids[0], s.tenant_ids[0]] }), "tenant_ids"),
        (json!({ "currency": "isk" }), "currency"),
        (json!({ "due_day": 32 }), "due_day"),
        (json!({ "time_zone": "Mars/Olympus" }), "time_zone"),
        (json!({ "starts_on": "01/02/2027" }), "starts_on"),
        (json!({ "ends_on": "2026-12-31" }), "ends_on"),
        (json!({ "starts_on": "1990-01-01", "bill_from": "1990-01-01" }), "bill_from"),
        (json!({ "late_fee": { "flat": 1 } }), "late_fee.grace_days"),
        (json!({ "late_fee": { "grace_days": 5, "flat": 1, "basis_points": 1 } }), "late_fee"),
    ] {
        names_field(&s.manager.post("/api/leases", s.terms(change)), field);
    }
    let in_words = s.manager.post("/api/leases", s.terms(json!({ "due_day": "1" }))).gets(422);
    assert!(in_words.text.contains("expected a whole number"), "{}", in_words.text);
    assert_eq!(s.manager.list("/api/leases").len(), 1);
}

#[test]
fn input_is_read_as_people_send_it() {
    let world = World::new();
    let s = world.scenario();
    let terms =
        s.terms(json!({ "unit": " Café 2 ", "currency": "EUR", "time_zone": "europe/paris" }));
    let body = format!("\u{feff}{terms:#}\r\n");
    let lease = s
        .manager
        .request("POST", "/api/leases")
        .body("application/json;charset=utf-8", body)
        .gets(201);
    assert_eq!(
        json!([lease["unit"], lease["currency"], lease["time_zone"]]),
        json!(["Café 2", "eur", "Europe/Paris"])
    );
    let token = format!("bearer  {}", s.tenant.token.as_ref().unwrap());
    let path = format!("/api/leases/{}", s.lease_id.to_uppercase());
    world.api.request("GET", &path).header("authorization", &token).gets(200);
}

#[test]
fn the_frameworks_own_errors_are_problems_too() {
    let world = World::new();
    let s = world.scenario();
    s.tenant.request("GET", "/nowhere").gets_problem(404, "not_found");
    s.tenant.request("GET", "/api/payments/not-an-id").gets_problem(404, "not_found");
    s.tenant.request("DELETE", "/api/payments").gets_problem(405, "method_not_allowed");
    for (query, field) in [
        ("limit=101", "limit"),
        ("limit=x", "limit"),
        ("status=paid", "status"),
        ("cursor=x", "cursor"),
        ("idempotency_key=%00", "idempotency_key"),
        ("page=2", "page"),
    ] {
        names_field(&s.tenant.request("GET", &format!("/api/payments?{query}")), field);
    }
}
