//! Which money pays what, when a fee is reversed, and correcting a lease's dates.

use super::*;

fn this_month(world: &World) -> Scenario {
    world.scenario().with_lease(json!({ "late_fee": flat_fee() }))
}

#[test]
fn paying_early_never_earns_a_fee_and_paying_a_charge_is_not_paying_rent() {
    let world = World::new();
    let all = [(); 7].map(|()| next_month(&world));
    let [paid_a_charge, early, on_time, entered_late, large_charge, three_months, credited] = &all;
    adjust(credited, -RENT, json!({})).gets(201);
    for (s, charge) in all.iter().zip([RENT, 9000, 9000, 9000, 200_000, 9000, 9000]) {
        adjust(s, charge, json!({})).gets(201);
    }
    paid_a_charge.pay(RENT).gets(201);
    for (s, amount) in [(early, RENT), (large_charge, RENT), (three_months, 3 * RENT)] {
        pay_ahead(s, amount);
    }
    assert!(open_items(early).is_empty() && open_items(credited).is_empty());
    go_to(&world, "02-01");
    on_time.pay(RENT).gets(201);
    cheque(entered_late, RENT, "2027-01-28").gets(201);
    go_to(&world, "02-10");
    assert_eq!(all.each_ref().map(|s| count(s, "late_fee")), [1, 0, 0, 0, 0, 0, 0]);
    for s in [early, on_time, entered_late, credited] {
        assert_eq!(open_items(s), ["charge 9000"]);
    }
    for day in ["03-01", "04-01", "04-10"] {
        go_to(&world, day);
    }
    assert_eq!(open_items(three_months), ["charge 9000"]);
}

#[test]
fn money_pays_first_what_it_names() {
    let world = World::at("2027-01-03T12:00:00Z");
    let s = this_month(&world);
    let water = adjust(&s, 9000, json!({ "category": "water" })).gets(201);
    adjust(&s, RENT, json!({ "category": " De posit" })).gets(201);
    // It came before the deposit was charged.
    cheque_with(&s, RENT, "2027-01-01", json!({ "category": "DEPOSIT" })).gets(201);
    let mut for_water = s.payment(9000, VISA);
    for_water["applies_to"] = water["id"].clone();
    s.tenant.post("/api/payments", for_water.clone()).gets(201);
    assert_eq!(open_items(&s), ["rent 150000"]);

    let rent = cheque(&s, RENT, "2027-01-03").gets(201);
    go_to(&world, "01-12");
    s.manager.request("POST", &format!("{}/return", rent.location())).gets(200);
    world.settle();
    assert_eq!(s.manager.read(&s.path(""))["deposit_held"], RENT);
    assert_eq!(texts(&world, &s, "A late fee of 50.00 USD for Flat 3A was added").len(), 2);
    adjust(&s, -5000, json!({ "category": "Late fee" })).gets(201);
    assert_eq!(open_items(&s), ["rent 150000"]);

    names_field(&adjust(&s, 1, json!({ "category": "Security Deposit" })), "category");
    names_field(&adjust(&s, 1, json!({ "applies_to": water["id"] })), "applies_to");
    names_field(
        &adjust(&this_month(&world), -1, json!({ "applies_to": water["id"] })),
        "applies_to",
    );
    let stranger = json!({ "tenant_id": world.scenario().tenant_ids[0] });
    names_field(&cheque_with(&s, 1, "2027-01-03", stranger), "tenant_id");
}

#[test]
fn a_fee_is_reversed_once_when_its_rent_was_in_time_or_never_owed() {
    let world = World::new();
    let all = [(); 4].map(|()| next_month(&world));
    let [in_time, waived, gone, late] = &all;
    change(gone, json!({ "starts_on": "2027-01-01", "late_fee": null }));
    gone.pay(RENT).gets(201);
    change(gone, json!({ "late_fee": flat_fee() }));
    go_to(&world, "02-01");
    go_to(&world, "02-09");
    assert_eq!(all.each_ref().map(|s| count(s, "late_fee")), [1; 4]);
    adjust(waived, -5000, json!({ "category": "late_fee" })).gets(201);
    let first = cheque(in_time, RENT, "2027-02-06").gets(201);
    cheque(waived, RENT, "2027-02-06").gets(201);
    cheque(late, RENT, "2027-02-07").gets(201);
    change(gone, json!({ "ends_on": "2027-01-31" }));
    go_to(&world, "02-10");
    assert_eq!(all.each_ref().map(|s| s.sums().0), [0, 0, 0, 5000]);
    assert_eq!(texts(&world, in_time, "was not due, and has been removed").len(), 2);

    in_time.manager.request("POST", &format!("{}/return", first.location())).gets(200);
    go_to(&world, "02-11");
    assert_eq!(open_items(in_time), ["rent 150000", "late_fee 5000"]);
}

#[test]
fn dates_can_be_corrected_until_they_are_billed() {
    let world = World::new();
    let (s, renewed) = (next_month(&world), next_month(&world));
    enrol(&s, &s.tenant, VISA, None);
    change(&s, json!({ "starts_on": "2027-02-15" }));
    names_field(&patch(&s.manager, &s.path(""), json!({ "due_day": 32 })), "due_day");
    change(&renewed, json!({ "ends_on": "2027-02-14" }));
    names_field(
        &patch(&renewed.manager, &renewed.path(""), json!({ "starts_on": "2027-02-15" })),
        "ends_on",
    );
    go_to(&world, "02-15");
    assert_eq!(s.ledger(), ["rent 75000", "payment -75000"]);
    names_field(&patch(&s.manager, &s.path(""), json!({ "due_day": 15 })), "due_day");

    let raise = |day| json!({ "rent": 180_000, "effective_on": day });
    let raise = |day| renewed.manager.post(&renewed.path("/rent-changes"), raise(day));
    names_field(&raise("2027-02-14"), "effective_on");
    raise("2027-02-15").gets(201);
    assert_eq!(change(&renewed, json!({ "ends_on": null }))["balance"], 165_000);

    let imported = s.with_lease(json!({ "starts_on": "2025-06-01", "bill_from": "2027-03-01" }));
    names_field(
        &patch(&s.manager, &imported.path(""), json!({ "ends_on": "2027-02-20" })),
        "ends_on",
    );
    change(&imported, json!({ "ends_on": "2027-02-28" }));
}

#[test]
fn no_text_gives_old_news_or_asks_for_money_that_is_not_owed() {
    let world = World::new();
    let (imported, covered) = (next_month(&world), world.scenario());
    adjust(&imported, RENT, json!({ "category": "deposit", "effective_on": "2025-06-01" }))
        .gets(201);
    cheque(&imported, RENT, "2025-06-01").gets(201);
    covered.pay_by("pm_usBankAccount_insufficientFunds", RENT).gets(202);
    let ahead = json!({ "amount": RENT, "method": "cash", "reference": "1", "received_on": "2027-01-10", "prepay": true });
    covered.manager.post(&covered.path("/offline-payments"), ahead).gets(201);
    go_to(&world, "01-20");
    assert_eq!(texts(&world, &imported, "Flat 3A").len(), 0);
    let declined = "Your payment of 1500.00 USD for Flat 2B was declined.";
    assert_eq!(texts(&world, &covered, "declined"), [declined]);
}
