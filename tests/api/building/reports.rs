//! The month's end: ageing, the account's entries, and the CSV twins.

use super::*;

#[test]
fn ageing_counts_from_each_due_date_and_sums_to_the_balance() {
    let world = World::at("2027-06-30T12:00:00Z");
    let s = world.scenario().with_lease(json!({ "starts_on": "2027-07-01" }));
    // These are 30, 31, 60, 61, 90 and 91 days old.
    for (amount, day) in [
        (1, "05-31"),
        (10, "05-30"),
        (20, "05-01"),
        (100, "04-30"),
        (200, "04-01"),
        (1000, "03-31"),
    ] {
        adjust(&s, amount, json!({ "effective_on": format!("2027-{day}") })).gets(201);
    }
    let names = ["days_0_30", "days_31_60", "days_61_90", "days_over_90", "unapplied", "balance"];
    let ages = || {
        let row = &s.manager.list("/api/reports/ageing")[1];
        names.map(|name| row[name].as_i64().unwrap())
    };
    assert_eq!(ages(), [1, 30, 300, 1000, 0, 1331]);
    cheque(&s, RENT, "2027-06-30").gets(201);
    let mut on_its_way = s.payment(5000, "pm_usBankAccount_processing");
    on_its_way["prepay"] = true.into();
    s.tenant.post("/api/payments", on_its_way).gets(202);
    assert_eq!(ages(), [0, 0, 0, 0, 1331 - RENT, 1331 - RENT]);
}

#[test]
fn what_the_bank_takes_beyond_a_payment_is_an_open_item() {
    let world = World::new();
    let s = world.scenario();
    s.refund(&s.pay(HALF).gets(201).json, json!({ "amount": 1000 })).gets(201);
    let dispute = json!({ "payment_intent": s.journal()["debits"][0]["id"], "status": "lost" });
    world.gateway.post("/fake/disputes", dispute).gets(200);
    world.settle();
    assert_eq!(open_items(&s), ["rent 150000", "return 1000"]);
}

#[test]
fn the_export_of_a_month_that_is_over_never_changes() {
    let world = World::new();
    let s = world.scenario().with_lease(json!({ "time_zone": "Pacific/Auckland" }));
    let bounces = cheque(&s, HALF, "2027-01-05").gets(201);
    // February has begun in Auckland, and its rent is posted.
    world.go_to("2027-01-31T11:30:00Z");
    go_to(&world, "02-01");
    let january =
        s.manager.request("GET", "/api/entries.csv?posted_from=2027-01-01&posted_to=2027-01-31");
    let closed = january.gets(200).text;
    assert_eq!(closed.lines().count(), 1 + 3);

    adjust(&s, 500, json!({ "effective_on": "2027-01-15" })).gets(201);
    cheque(&s, 500, "2027-01-20").gets(201);
    s.manager.request("POST", &format!("{}/return", bounces.location())).gets(200);
    change(
        &s,
        json!({ "unit": "Renamed", "ends_on": "2027-01-20", "tenant_ids": [s.tenant_ids[1]] }),
    );
    assert_eq!(january.gets(200).text, closed);
    let credits = s.manager.list("/api/entries?posted_from=2027-02-01&kind=credit").into();
    assert_eq!(column(&credits, "amount"), json!([-53_226, -RENT]));
    names_field(&s.manager.request("GET", "/api/entries?cursor=x"), "cursor");
}

#[test]
fn a_csv_twin_has_every_page_and_no_formula() {
    let world = World::new();
    let s = world.scenario();
    patch(&s.manager, &format!("/api/users/{}", s.tenant_ids[0]), json!({ "name": "@Zoë" }))
        .gets(200);
    for _ in 0..4 {
        let s = s.with_lease(json!({ "unit": "=1+1" }));
        adjust(&s, -RENT - 5, json!({ "description": "-x,\n\"y\"", "category": "+z" })).gets(201);
        let cash = json!({ "amount": 1, "method": "cash", "reference": "=A1", "received_on": "2027-01-01", "prepay": true, "tenant_id": s.tenant_ids[0] });
        s.manager.post(&s.path("/offline-payments"), cash).gets(201);
    }
    for (list, name, last_cells) in [
        (
            "reports/rent-roll",
            "lease_id",
            json!({ "unit": "'=1+1", "tenant_names": "'@Zoë & Roommate", "balance": "-0.06" }),
        ),
        ("reports/ageing", "lease_id", json!({ "unit": "'=1+1", "unapplied": "-0.06" })),
        (
            "payments",
            "id",
            json!({ "reference": "'=A1", "amount": "0.01", "unit": "'=1+1", "tenant_name": "'@Zoë" }),
        ),
        (
            "entries",
            "id",
            json!({ "kind": "payment", "amount": "-0.01", "unit": "'=1+1", "tenant_name": "'@Zoë" }),
        ),
    ] {
        let (rows, cells) = (
            s.manager.list(&format!("/api/{list}")),
            read_csv(&s.manager, &format!("/api/{list}.csv?limit=2")),
        );
        for (name, cell) in last_cells.as_object().unwrap() {
            assert_eq!(&cells.last().unwrap()[name], cell, "{list}");
        }
        assert_eq!(column(&cells.into(), name), column(&rows.into(), name), "{list}");
    }
    let credit = &read_csv(&s.manager, "/api/entries.csv?kind=credit")[0];
    assert_eq!(json!([credit["description"], credit["category"]]), json!(["'-x,\n\"y\"", "'+z"]));
}

#[test]
fn a_statements_csv_opens_with_the_balance_and_its_amounts_add_up_as_before() {
    let world = World::new();
    let s = world.scenario();
    s.pay(HALF).gets(201);
    let rows = read_csv(&s.tenant, &s.path("/statement.csv?from=2027-01-02")).into();
    assert_eq!(column(&rows, "amount"), json!(["0.00", "-750.00"]));
    assert_eq!(column(&rows, "balance"), json!(["1500.00", "750.00"]));
}

#[test]
fn the_reports_include_what_the_first_release_wrote() {
    let fixture = Fixture::open(Dump::Latest);
    for name in ["succeeded", "refund_succeeded", "autopay"] {
        let s = fixture.case(name);
        let sum = |list: &str, names: &[&str]| -> i64 {
            let rows = s.manager.list(list);
            rows.iter().flat_map(|row| names.iter().map(|name| row[name].as_i64().unwrap())).sum()
        };
        let balance = sum("/api/leases", &["balance"]);
        let ages = ["days_0_30", "days_31_60", "days_61_90", "days_over_90", "unapplied"];
        assert_eq!(sum("/api/entries?posted_from=2026-12-01", &["amount"]), balance, "{name}");
        assert_eq!(sum("/api/reports/ageing", &ages), balance, "{name}");
        assert!(s.payments()[0]["settled_at"].is_string(), "{name}");
    }
}

#[test]
fn a_months_entries_have_the_gateways_id_of_each_debit_refund_and_dispute() {
    let world = World::new();
    let s = world.scenario();
    let payment = s.pay(RENT).gets(201).json;
    let refund = s.refund(&payment, json!({ "amount": 1000 })).gets(201);
    let dispute = json!({ "payment_intent": payment["gateway_id"], "status": "lost" });
    let dispute = world.gateway.post("/fake/disputes", dispute).gets(200);
    world.settle();
    let ids = column(&read_csv(&s.manager, "/api/entries.csv").into(), "gateway_id");
    assert_eq!(ids, json!(["", payment["gateway_id"], refund["gateway_id"], dispute["id"]]));
}

#[test]
fn the_rent_roll_counts_only_rent_that_is_in_force() {
    let world = World::new();
    let s = world.scenario();
    s.with_lease(json!({ "ends_on": "2027-01-09" }));
    s.with_lease(json!({ "starts_on": "2027-01-11" }));
    let roll = s.manager.list("/api/reports/rent-roll").into();
    assert_eq!(column(&roll, "rent"), json!([RENT, 0, 0]));
}
