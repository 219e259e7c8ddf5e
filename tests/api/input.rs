//! Requests as forms, monitors and other people's libraries send them.

use crate::support::*;

#[test]
fn only_null_clears_a_value_and_a_blank_leaves_it() {
    let world = World::new();
    let fee = json!({ "grace_days": 5, "basis_points": 500, "basis": "unpaid" });
    let s = world.scenario().with_lease(json!({ "ends_on": "2027-06-30", "late_fee": fee }));
    let parking = json!({
        "amount": 9000, "description": "Parking", "starts_on": "2027-02-01", "ends_on": "2027-03-31",
    });
    let parking = s.manager.post(&s.path("/recurring-charges"), parking).gets(201);
    let profile = json!({ "name": "A", "phone": "+12025550143", "gateway_customer": "cus_1" });
    let user = s.manager.post("/api/tenants", profile).gets(201);
    for (method, path, blanks) in [
        ("PATCH", &*s.path(""), json!({ "ends_on": "", "late_fee": " " })),
        ("PATCH", &s.path(""), json!({ "late_fee": { "basis": "", "basis_points": "" } })),
        ("PATCH", parking.location(), json!({ "ends_on": "" })),
        ("PATCH", user.location(), json!({ "phone": "", "gateway_customer": "" })),
        ("PUT", user.location(), json!({ "name": "A", "phone": "", "gateway_customer": "" })),
    ] {
        let before = s.manager.read(path);
        assert_eq!(s.manager.with_json(method, path, blanks).gets(200).json, before, "{path}");
    }
    let cleared = s.manager.with_json("PATCH", &s.path(""), json!({ "ends_on": null })).gets(200);
    assert_eq!(cleared["ends_on"], Value::Null);
}

#[test]
fn the_answer_to_an_offer_of_http_2_says_that_the_connection_closes() {
    let world = World::new();
    let proxy = Process::start(&mut rentonce(&["proxy", "--upstream", &world.api.url()]));
    for url in [&world.process.url, &world.gateway_process.url, &proxy.url] {
        let offer = Client::new(url).request("GET", "/healthz").header("upgrade", "h2c");
        let answer = offer.header("connection", "Upgrade, HTTP2-Settings").gets(200);
        assert_eq!(answer.header("connection"), Some("close"), "{url}");
    }
}

#[test]
fn a_blank_optional_field_is_not_given_unless_that_would_be_dangerous() {
    let world = World::new();
    let s = world.scenario();
    let tenant = json!({ "name": "Tenant", "phone": "", "gateway_customer": " " });
    assert_eq!(s.manager.post("/api/tenants", tenant).gets(201)["phone"], Value::Null);
    assert_eq!(s.manager.list("/api/payments?cursor=&status=&limit="), [Value::Null; 0]);
    let user = format!("/api/users/{}", s.tenant_ids[0]);

    let payment = s.pay(HALF).gets(201).json;
    for (request, field) in [
        (s.refund(&payment, json!({ "amount": "" })), "amount"),
        (s.manager.post(&format!("{user}/tokens"), json!({ "expires_at": "" })), "expires_at"),
        (s.manager.request("GET", "/api/payments?idempotency_key="), "idempotency_key"),
        (s.manager.post("/api/tenants", json!({ "phone": "", "name": "" })), "name"),
        (s.manager.post("/api/tenants", json!({ "name": "\u{200b}" })), "name"),
    ] {
        assert_eq!(request.gets_problem(422, "invalid_field")["field"], field);
    }
}

#[test]
fn head_works_wherever_get_does() {
    let world = World::new();
    let s = world.scenario();
    for path in ["/healthz", "/openapi.json", "/docs/", "/", &s.path("/statement.csv")] {
        let [get, head] = ["GET", "HEAD"].map(|method| s.manager.request(method, path).gets(200));
        assert_eq!(
            (head.header("content-type"), head.text.as_str()),
            (get.header("content-type"), "")
        );
    }
}

#[test]
fn a_compressed_body_is_refused_before_it_uses_up_the_key() {
    let world = World::new();
    let pay = world.scenario().pay(HALF).key("k");
    let compressed =
        pay.clone().body("application/json", [0x1f, 0x8b]).header("content-encoding", "gzip");
    compressed.gets_problem(415, "unsupported_media_type");
    pay.header("content-encoding", "Identity").gets(201);
}

#[test]
fn a_page_on_another_origin_can_use_every_method_and_read_a_downloads_name() {
    let world = World::new();
    let s = world.scenario();
    let from_a_page = |request: Request| request.header("origin", "http://localhost:5173");
    for method in ["HEAD", "PUT", "PATCH", "DELETE"] {
        from_a_page(world.api.request("OPTIONS", &s.path("")))
            .header("access-control-request-method", method)
            .gets(200);
    }
    let download = from_a_page(s.manager.request("GET", &s.path("/statement.csv"))).gets(200);
    assert!(
        download.header("access-control-expose-headers").unwrap().contains("content-disposition")
    );
}

#[test]
fn every_error_links_to_its_explanation() {
    let world = World::new();
    assert_eq!(
        world.api.request("GET", "/api/payments").gets(401)["type"],
        "/docs/errors#unauthorized"
    );
    let page = world.api.request("GET", "/docs/errors").gets(200).text;
    let document = world.api.read("/openapi.json");
    let operations = document["paths"]
        .as_object()
        .unwrap()
        .values()
        .flat_map(|path| path.as_object().unwrap().values());
    let answers =
        operations.flat_map(|operation| operation["responses"].as_object().unwrap().values());
    let answers = answers.map(|answer| resolved(&document, answer));
    let codes = "/content/application~1problem+json/schema/allOf/1/properties/code/enum";
    let codes: Vec<_> =
        answers.filter_map(|answer| answer.pointer(codes)?.as_array()).flatten().collect();
    assert!(codes.len() > 100);
    for code in codes {
        assert!(page.contains(&format!("<dt id={}>", code.as_str().unwrap())), "{code}");
    }
}

/// The first release read no body on these routes, so its clients can send an empty one in any way.
#[test]
fn a_route_that_needs_no_body_takes_an_empty_one_however_it_is_written() {
    let world = World::new();
    let s = world.scenario();
    let leak = json!({ "lease_id": s.lease_id, "description": "Leak" });
    let filed = s.tenant.post("/api/maintenance-requests", leak).gets(201);
    let cheque =
        json!({ "amount": HALF, "method": "cash", "reference": "1", "received_on": "2027-01-09" });
    let paid = s.manager.post(&s.path("/offline-payments"), cheque).gets(201);
    let bodies = [
        ("application/json", "null"),
        ("application/json", "\r\n"),
        ("application/x-www-form-urlencoded", "{}"),
        ("text/plain;charset=UTF-8", "{ }\n"),
    ];
    for (path, status) in [
        (format!("{}/close", filed.location()), 200),
        (format!("{}/return", paid.location()), 200),
        (format!("/api/users/{}/tokens", s.tenant_ids[0]), 201),
    ] {
        let send = |(media_type, body)| s.manager.request("POST", &path).body(media_type, body);
        for body in bodies {
            send(body).gets(status);
        }
        send(("text/plain", "note=x")).gets_problem(415, "unsupported_media_type");
    }

    // Taken as empty, a client's stray `null` would refund everything.
    let debit = s.pay(HALF).gets(201).json;
    s.refund(&debit, Value::Null).gets_problem(422, "invalid_field");
}
