//! Nobody reaches what is not theirs, and nobody is locked out of what is.

use crate::support::*;

#[test]
fn a_customer_stays_with_the_account_that_had_it_first() {
    let world = World::new();
    let (ours, theirs) = (world.scenario(), world.scenario());
    let setup = json!({ "return_url": "https://app.example/back" });
    ours.tenant.post("/api/payment-method-setups", setup).gets(201);
    let made_by_us = ours.tenant.read("/api/me")["gateway_customer"].take();
    let user = |s: &Scenario, n: usize| format!("/api/users/{}", s.tenant_ids[n]);
    let give = |s: &Scenario, n, customer: &Value| {
        s.manager.with_json("PATCH", &user(s, n), json!({ "gateway_customer": customer }))
    };
    give(&ours, 1, &json!("cus_given")).gets(200);
    give(&ours, 1, &Value::Null).gets(200);

    for customer in [made_by_us, json!("cus_given")] {
        let profile = json!({ "name": "A", "gateway_customer": customer });
        for request in [
            give(&theirs, 0, &customer),
            theirs.manager.with_json("PUT", &user(&theirs, 0), profile.clone()),
            theirs.manager.post("/api/tenants", profile),
        ] {
            assert_eq!(request.gets_problem(422, "invalid_field")["field"], "gateway_customer");
        }
        give(&ours, 1, &customer).gets(200);
    }
    assert_eq!(
        column(&theirs.manager.read("/api/tenants")["data"], "gateway_customer"),
        json!([null, null])
    );
}

#[test]
fn the_operator_can_give_a_new_token_to_a_manager_who_revoked_their_last() {
    let world = World::new();
    let s = world.scenario();
    let me = id(&s.manager.read("/api/me"));
    let token = id(&s.manager.list(&format!("/api/users/{me}/tokens"))[0]);
    s.manager.request("DELETE", &format!("/api/tokens/{token}")).gets(204);
    s.manager.request("GET", "/api/me").gets(401);

    let create = |user: &str| run(&mut world.command(&["tokens", "create", "--user", user]));
    let made: Value = serde_json::from_str(&create(&me).stdout).unwrap();
    assert_eq!(id(&world.api.with_token(made["token"].as_str().unwrap()).read("/api/me")), me);
    assert!(create(&s.lease_id).stderr.contains("no such user"));
}

#[test]
fn a_page_on_another_site_can_use_neither_the_sandbox_nor_its_gateway() {
    let world = World::with(&["--cors-origin=https://dev.example"]);
    let accounts = world.db.count("accounts");
    let make = |origin| world.api.request("POST", "/sandbox/scenarios").header("origin", origin);
    for origin in ["https://other.example", "http://localhost.example", "http://192.0.2.1", "null"]
    {
        make(origin).gets_problem(403, "origin_not_allowed");
        world
            .gateway
            .post("/fake/deliveries", json!({ "enabled": true }))
            .header("origin", origin)
            .gets(403);
    }
    let repointed_name = make("http://other.example:8080").header("host", "other.example:8080");
    repointed_name.gets_problem(403, "origin_not_allowed");
    assert_eq!(world.db.count("accounts"), accounts);

    for origin in [
        "http://localhost:5173",
        "http://app.localhost",
        "http://[::1]:3000",
        "https://dev.example",
    ] {
        assert_eq!(make(origin).gets(201).header("access-control-allow-origin"), Some(origin));
    }
    make("http://192.0.2.1:8080").header("host", "192.0.2.1:8080").gets(201);
}
