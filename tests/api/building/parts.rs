//! Each roommate's part, and autopay finishing its period.

use super::*;

/// What autopay has debited the tenant, and the roommate.
fn debited(s: &Scenario) -> [i64; 2] {
    let payments = s.payments();
    s.tenant_ids.each_ref().map(|tenant| {
        let theirs = payments.as_array().unwrap().iter().filter(|it| {
            it["origin"] == "autopay" && it["user_id"] == **tenant && it["status"] != "failed"
        });
        theirs.map(|it| it["amount"].as_i64().unwrap()).sum()
    })
}

fn halves(world: &World) -> Scenario {
    let s = next_month(world);
    enrol(&s, &s.tenant, VISA, Some(HALF));
    enrol(&s, &s.roommate, VISA, Some(HALF));
    s
}

#[test]
fn only_what_a_tenant_has_paid_towards_the_period_comes_off_their_part() {
    let world = World::new();
    let all = [(); 5].map(|()| halves(&world));
    let [by_cheque, prepaid, paid_other_things, credited, moved_in_late] = &all;
    let payer = json!({ "tenant_id": by_cheque.tenant_ids[1] });
    cheque_with(by_cheque, HALF, "2027-01-10", payer).gets(201);
    pay_ahead(prepaid, 3 * HALF);
    adjust(paid_other_things, HALF, json!({ "category": "deposit" })).gets(201);
    adjust(paid_other_things, 9000, json!({})).gets(201);
    paid_other_things.pay(HALF + 9000).gets(201);
    adjust(credited, -30_000, json!({})).gets(201);
    change(moved_in_late, json!({ "starts_on": "2027-02-15" }));
    go_to(&world, "02-15");
    let expected = [[HALF, 0], [0, HALF], [HALF; 2], [60_000; 2], [HALF / 2; 2]];
    assert_eq!(all.each_ref().map(debited), expected);
    for day in ["03-01", "04-01", "05-01", "05-10"] {
        go_to(&world, day);
    }
    assert_eq!(debited(prepaid), [HALF, 4 * HALF]);
    assert_eq!(all.each_ref().map(Scenario::sums), [(0, 0); 5]);
}

#[test]
fn a_tenant_with_no_share_has_what_the_shares_leave_whoever_runs_first() {
    let world = World::new();
    let all = [(); 3].map(|()| next_month(&world));
    for (s, shares) in all.iter().zip([[Some(50_000), None], [None, Some(50_000)], [None, None]]) {
        enrol(s, &s.tenant, VISA, shares[0]);
        enrol(s, &s.roommate, VISA, shares[1]);
    }
    let ended = next_month(&world);
    enrol(&ended, &ended.tenant, "pm_card_visa_chargeDeclinedLostCard", Some(50_000));
    enrol(&ended, &ended.roommate, VISA, None);
    go_to(&world, "02-01");
    assert_eq!(all.each_ref().map(debited), [[50_000, 100_000], [100_000, 50_000], [HALF; 2]]);
    assert_eq!(debited(&ended), [0, 100_000]);
}

#[test]
fn autopay_pays_the_rest_after_a_renewal_or_a_failure_and_otherwise_says_why_not() {
    let world = World::at("2027-01-31T12:00:00Z");
    let all = [(); 4].map(|()| next_month(&world));
    let [renewed, waited, capped, joined_late] = &all;
    for s in [renewed, joined_late] {
        change(s, json!({ "ends_on": "2027-02-14" }));
    }
    enrol(renewed, &renewed.tenant, VISA, None);
    enrol(waited, &waited.tenant, VISA, None);
    let mut fails = waited.payment(RENT, "pm_usBankAccount_insufficientFunds");
    fails["prepay"] = true.into();
    waited.roommate.post("/api/payments", fails).gets(202);
    let low = json!({ "payment_method": VISA, "max_amount": 140_000 });
    capped.tenant.with_json("PUT", &capped.path("/autopay"), low).gets(200);
    go_to(&world, "02-01");
    assert_eq!(debited(waited), [0, 0]);
    go_to(&world, "02-10");
    enrol(joined_late, &joined_late.tenant, VISA, None);
    for s in [renewed, joined_late] {
        change(s, json!({ "ends_on": null }));
    }
    go_to(&world, "02-20");
    assert_eq!(all.each_ref().map(|s| debited(s)[0]), [RENT, RENT, 140_000, 0]);
    assert_eq!([renewed.sums(), waited.sums()], [(0, 0); 2]);
    let why = "Autopay leaves 100.00 USD unpaid of what is due on 2027-02-01 for Flat 3A, because \
               that is beyond the limit that you set.";
    assert_eq!(texts(&world, capped, "leaves"), [why]);
}

#[test]
fn rent_under_dispute_is_not_debited_again() {
    let world = World::new();
    let s = next_month(&world);
    let roomy = json!({ "payment_method": VISA, "max_amount": 3 * RENT });
    s.tenant.with_json("PUT", &s.path("/autopay"), roomy).gets(200);
    go_to(&world, "02-01");
    let dispute = |status| {
        let debit = &s.payments()[0]["gateway_id"];
        let body = json!({ "payment_intent": debit, "status": status, "reason": "duplicate" });
        world.gateway.post("/fake/disputes", body).gets(200);
    };
    dispute("needs_response");
    // A failed payment makes autopay look at the period again.
    s.pay_by("pm_card_visa_chargeDeclined", 100).gets(402);
    go_to(&world, "02-10");
    go_to(&world, "03-01");
    dispute("won");
    world.settle();
    assert_eq!((s.debits(), count(&s, "late_fee"), s.sums()), (vec![RENT; 2], 1, (0, 0)));
}
