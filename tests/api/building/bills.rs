//! Recurring charges, dated entries, deposits, and money that moves outside the gateway.

use super::*;

#[test]
fn a_recurring_charge_comes_with_the_rent_and_is_prorated_like_it() {
    let world = World::new();
    let s = world.scenario();
    let parking = json!({ "amount": 3100, "description": "Parking", "starts_on": "2027-01-22", "category": " Parking" });
    let add = s.manager.post(&s.path("/recurring-charges"), parking).key("k");
    let (added, again) = (add.gets(201), add.gets(201));
    assert_eq!((again.is_replay(), s.tenant.read(added.location())), (true, added.json.clone()));
    go_to(&world, "02-10");
    change(&s, json!({ "ends_on": "2027-02-14" }));
    assert_eq!(open_items(&s), ["rent 150000", "charge 1000", "rent 75000", "charge 1550"]);
    change(&s, json!({ "ends_on": null }));
    names_field(
        &patch(&s.manager, added.location(), json!({ "ends_on": "2027-01-20" })),
        "ends_on",
    );
    patch(&s.manager, added.location(), json!({ "ends_on": "2027-03-10" })).gets(200);
    go_to(&world, "04-10");
    let amounts = || column(&s.manager.list("/api/entries?category=PARKING").into(), "amount");
    assert_eq!(amounts(), json!([1000, 3100, -1550, 1550, 1000]));
    patch(&s.manager, added.location(), json!({ "ends_on": "2027-01-21" })).gets(200);
    assert_eq!(s.sums().0, 4 * RENT);
}

#[test]
fn a_backdated_charge_never_makes_rent_late() {
    let world = World::new();
    let s =
        world.scenario().with_lease(json!({ "starts_on": "2027-02-01", "late_fee": flat_fee() }));
    names_field(&adjust(&s, 100, json!({ "effective_on": "2027-01-11" })), "effective_on");
    adjust(&s, 100, json!({})).gets(201);
    let mut ahead = s.payment(RENT + 100, VISA);
    ahead["prepay"] = true.into();
    s.tenant.post("/api/payments", ahead).gets(201);
    go_to(&world, "02-02");
    // An open deposit is paid before a prepayment waits for rent, but this one was not known then.
    adjust(&s, 200_000, json!({ "effective_on": "2027-01-05", "category": "deposit" })).gets(201);
    go_to(&world, "02-20");
    assert_eq!(open_items(&s), ["charge 100", "charge 199900"]);
    assert_eq!(s.tenant.read(&s.path("/open-items"))["data"][1]["due_on"], "2027-01-05");
}

#[test]
fn a_deposit_is_held_once_paid_and_then_applied_and_paid_back() {
    let world = World::new();
    let s = world.scenario();
    let deposit = |amount| adjust(&s, amount, json!({ "category": "Deposit" }));
    let held = || s.manager.list("/api/reports/rent-roll")[0]["deposit_held"].clone();
    deposit(120_000).gets(201);
    // Giving up a part that was never paid cancels that part, and pays no rent.
    deposit(-20_000).gets(201);
    assert_eq!(
        (held(), open_items(&s)),
        (json!(0), vec!["rent 150000".into(), "charge 100000".into()])
    );
    let payment = s.pay(RENT + 100_000).gets(201).json;
    assert_eq!(held(), 100_000);

    adjust(&s, 30_000, json!({ "category": "damage" })).gets(201);
    names_field(&deposit(-100_001), "amount");
    deposit(-100_000).gets(201);
    assert_eq!((held(), s.sums().0), (json!(0), -70_000));
    s.refund(&payment, json!({ "amount": 70_000 })).gets(201);
    assert_eq!((held(), s.sums().0, open_items(&s)), (json!(0), 0, vec![]));
}

#[test]
fn an_offline_refund_is_recorded_once_and_never_reaches_the_gateway() {
    let world = World::new();
    let s = world.scenario();
    let order = json!({ "amount": HALF, "method": "money_order", "reference": "7", "received_on": "2027-01-03" });
    let offline = s.manager.post(&s.path("/offline-payments"), order).gets(201);
    for payment in [offline, s.pay(HALF).gets(201)] {
        let refund = |amount| {
            let body = json!({ "amount": amount, "method": "transfer", "reference": "R1" });
            s.manager.post(&format!("{}/offline-refunds", payment.location()), body)
        };
        let once = refund(1000).key(payment.location());
        let first = once.gets(201);
        world.pass_hours(80);
        assert_eq!(
            (once.gets(201).json, &first["status"]),
            (first.json.clone(), &json!("succeeded"))
        );
        assert_eq!(
            refund(HALF).gets_problem(422, "amount_exceeds_refundable")["refundable"],
            HALF - 1000
        );
    }
    assert_eq!((s.sums().0, s.moved("refunds")), (2000, vec![]));
    let about = column(&s.manager.list(&s.path("/entries")).into(), "description");
    assert_eq!(
        json!([about[1], about[3]]),
        json!(["Payment by money order, 7", "Refund by transfer, R1"])
    );
}

#[test]
fn a_cheque_entered_by_mistake_is_not_blamed_on_the_bank_and_earns_no_fee_if_entered_again() {
    let world = World::at("2027-01-01T12:00:00Z");
    let s = world.scenario().with_lease(json!({ "late_fee": flat_fee() }));
    let wrong = cheque(&s, RENT + 900, "2027-01-01").gets(201);
    go_to(&world, "01-10");
    let undo = s.manager.post(&format!("{}/return", wrong.location()), json!({ "mistake": true }));
    assert_eq!(undo.gets(200)["return_code"], "entered_by_mistake");
    assert_eq!([texts(&world, &s, "by mistake").len(), texts(&world, &s, "bank").len()], [2, 0]);
    cheque(&s, RENT, "2027-01-01").gets(201);
    go_to(&world, "01-20");
    assert_eq!(s.sums(), (0, 0));
}
