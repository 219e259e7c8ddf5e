//! No record is made twice: not for want of a key, and not because its key has expired.

use crate::support::*;

#[test]
fn serve_refuses_every_post_that_takes_a_key_and_has_none() {
    let (world, db) = (World::new(), Db::new());
    let (_serve, manager) = world.serve(&db, &[]);
    let tenant = manager.post("/api/tenants", json!({ "name": "A" })).key("k").gets(201);
    let token = manager.request("POST", &format!("{}/tokens", tenant.location())).gets(201);
    let tenant_client = manager.with_token(token["token"].as_str().unwrap());

    let (document, mut refused) = (manager.read("/openapi.json"), 0);
    for (path, operations) in document["paths"].as_object().unwrap() {
        let post = &operations["post"];
        if post["parameters"].to_string().contains("Idempotency-Key") {
            let who = if post["description"] == "For tenants." { &tenant_client } else { &manager };
            let request = who.post(&path.replace("{id}", &id(&tenant.json)), json!({}));
            request.gets_problem(400, "idempotency_key_missing");
            refused += 1;
        }
    }
    assert!(refused > 15, "{refused}");
    manager.with_json("PATCH", tenant.location(), json!({ "name": "B" })).gets(200);

    let (_lenient, manager) = world.serve(&db, &["--require-key=false"]);
    manager.post("/api/tenants", json!({ "name": "A" })).gets(201);
}

#[test]
fn a_request_that_comes_again_after_its_key_expired_finds_its_record() {
    let world = World::new();
    let s = world.scenario();
    let (repair, leak) = (json!({ "amount": 700, "description": "Repair" }), "Leak");
    let parking = json!({ "amount": 9000, "description": "Parking", "starts_on": "2027-01-01" });
    let requests = [
        s.manager.post(&s.path("/charges"), repair.clone()),
        s.manager.post(&s.path("/credits"), repair),
        s.manager.post(&s.path("/recurring-charges"), parking),
        s.manager.post("/api/leases", s.terms(json!({}))),
        s.manager.post("/api/tenants", json!({ "name": "A" })),
        s.manager.post("/api/managers", json!({ "name": "B" })),
        s.tenant.post(
            "/api/maintenance-requests",
            json!({ "lease_id": s.lease_id, "description": leak }),
        ),
    ];
    let requests: Vec<_> = (0..).zip(requests).map(|(n, one)| one.key(&n.to_string())).collect();
    let first: Vec<_> = requests.iter().map(|request| request.gets(201)).collect();
    let tables = ["entries", "recurring_charges", "leases", "users", "maintenance_requests"];
    let counts = tables.map(|table| world.db.count(table));

    world.pass_hours(74);
    assert_eq!(world.db.count("idempotency_keys"), 0);
    let other = s.manager.post(&s.path("/charges"), json!({ "amount": 1, "description": "Other" }));
    other.key("0").gets_problem(422, "idempotency_key_reused");
    for (request, first) in requests.iter().zip(first) {
        let again = request.gets(201);
        assert_eq!((again.is_replay(), &again["id"]), (true, &first["id"]));
    }
    assert_eq!(tables.map(|table| world.db.count(table)), counts);
}

#[test]
fn an_old_move_out_or_rent_change_that_comes_again_does_not_undo_a_later_change() {
    let world = World::new();
    let s = world.scenario();
    let rent = |rent: i64| {
        s.manager
            .post(&s.path("/rent-changes"), json!({ "rent": rent, "effective_on": "2027-03-01" }))
    };
    let move_out =
        s.manager.post(&s.path("/move-out"), json!({ "ends_on": "2027-05-31" })).key("m");
    rent(160_000).key("r").gets(201);
    move_out.gets(200);
    rent(155_000).gets(201);
    let renewed = s.manager.with_json("PATCH", &s.path(""), json!({ "ends_on": null })).gets(200);

    world.pass_hours(74);
    assert_eq!(rent(160_000).key("r").gets(201).json, renewed.json);
    assert_eq!(move_out.gets(200).json, renewed.json);
}

#[test]
fn records_with_derived_ids_are_listed_in_the_order_that_they_were_made() {
    let world = World::new();
    let s = world.scenario();
    let leak = json!({ "lease_id": s.lease_id, "description": "Leak" });
    let parking = json!({ "amount": 9000, "description": "Parking", "starts_on": "2027-02-01" });
    for (who, path, body) in [
        (&s.manager, "/api/tenants", json!({ "name": "A" })),
        (&s.manager, "/api/leases", s.terms(json!({}))),
        (&s.tenant, "/api/maintenance-requests", leak),
        (&s.manager, &s.path("/recurring-charges"), parking),
    ] {
        let ids =
            |query: &str| who.list(&format!("{path}{query}")).iter().map(id).collect::<Vec<_>>();
        let mut made = ids("");
        for n in 0..6 {
            made.push(id(&who.post(path, body.clone()).key(&format!("{path}{n}")).gets(201).json));
        }
        assert_eq!(ids("?limit=2"), made, "{path}");
        if !path.ends_with("charges") {
            made.reverse();
            assert_eq!(ids("?limit=2&order=newest"), made, "{path}");
        }
    }
}
