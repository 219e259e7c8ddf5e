//! Monthly rent and late fees.

use crate::support::*;

fn with_fee(mut terms: Value) -> Value {
    terms["late_fee"] = json!({ "grace_days": 5, "flat": 5000 });
    terms
}

/// The `effective_on` of each entry of a kind.
fn dates(s: &Scenario, kind: &str) -> Value {
    let entries = s.manager.list(&s.path("/entries")).into_iter();
    entries
        .filter(|entry| entry["kind"] == kind)
        .map(|entry| entry["effective_on"].clone())
        .collect()
}

fn fees(s: &Scenario) -> usize {
    dates(s, "late_fee").as_array().unwrap().len()
}

#[test]
fn due_day_31_is_clamped_and_does_not_drift() {
    let world = World::new();
    for (year, february) in [(2027, 28), (2028, 29)] {
        let s = world
            .scenario()
            .with_lease(json!({ "due_day": 31, "starts_on": format!("{year}-01-31") }));
        world.go_to(&format!("{year}-04-30T00:00:00Z"));
        let due = ["01-31", &format!("02-{february}"), "03-31", "04-30"]
            .map(|day| format!("{year}-{day}"));
        assert_eq!((dates(&s, "rent"), s.sums()), (json!(due), (4 * RENT, 0)));
    }
}

#[test]
fn a_new_lease_posts_what_is_due_and_no_more() {
    let world = World::at("2027-01-25T12:00:00Z");
    let s = world.scenario();
    for (terms, ledger) in [
        (json!({ "starts_on": "2027-01-20" }), &["rent 58064"][..]),
        (json!({ "starts_on": "2027-01-26" }), &[]),
        (json!({ "starts_on": "2027-01-26", "time_zone": "Pacific/Auckland" }), &["rent 29032"]),
        (json!({ "starts_on": "2015-03-01" }), &["rent 150000"]),
        (json!({ "starts_on": "2015-03-01", "bill_from": "2026-12-01" }), &["rent 150000"; 2]),
        (json!({ "ends_on": "2027-01-10" }), &["rent 48387"]),
    ] {
        assert_eq!(s.with_lease(terms.clone()).ledger(), ledger, "{terms}");
    }
}

#[test]
fn half_past_eleven_on_the_last_day_of_grace_is_in_time() {
    // Clocks change in Los Angeles on 14 March and 7 November, and in Auckland on 4 April and
    // 26 September: each time inside the days of grace.
    let world = World::new();
    for (zone, due, last_half_hour) in [
        ("Pacific/Auckland", "2027-02-01", "2027-02-06T23:30:00+13:00"),
        ("America/Los_Angeles", "2027-02-15", "2027-02-20T23:30:00-08:00"),
        ("America/Los_Angeles", "2027-03-10", "2027-03-15T23:30:00-07:00"),
        ("Pacific/Auckland", "2027-04-01", "2027-04-06T23:30:00+12:00"),
        ("Pacific/Auckland", "2027-09-24", "2027-09-29T23:30:00+13:00"),
        ("America/Los_Angeles", "2027-11-03", "2027-11-08T23:30:00-08:00"),
    ] {
        let due_day: u8 = due[8..].parse().unwrap();
        let terms = with_fee(json!({ "time_zone": zone, "due_day": due_day, "starts_on": due }));
        let [on_time, late] = [(); 2].map(|()| world.scenario().with_lease(terms.clone()));
        world.go_to(&format!("{due}T12:00:00{}", &last_half_hour[19..]));
        world.go_to(last_half_hour);
        assert_eq!(fees(&late), 0, "{zone} {due}");
        on_time.pay(RENT).gets(201);
        world.pass_hours(1);
        assert_eq!((fees(&on_time), fees(&late)), (0, 1), "{zone} {due}");
    }
}

#[test]
fn a_bank_debit_counts_until_it_fails_or_is_returned() {
    let world = World::at("2027-01-01T12:00:00Z");
    let leases = ["success", "insufficientFunds", "dispute"]
        .map(|ending| (world.scenario().with_lease(with_fee(json!({}))), ending));
    world.go_to("2027-01-06T12:00:00Z");
    for (s, ending) in &leases {
        s.pay_by(&format!("pm_usBankAccount_{ending}"), RENT).gets(202);
    }
    for (day, expected) in
        [("08", [0, 0, 0]), ("10", [0, 1, 0]), ("17", [0, 1, 1]), ("30", [0, 1, 1])]
    {
        world.go_to(&format!("2027-01-{day}T12:00:00Z"));
        assert_eq!(leases.each_ref().map(|(s, _)| fees(s)), expected, "on the {day}th");
    }
}

#[test]
fn after_three_months_down_each_period_is_billed_once_with_its_grace() {
    let world = World::at("2027-01-01T12:00:00Z");
    let s = world.scenario().with_lease(with_fee(json!({})));
    world.go_to("2027-04-20T12:00:00Z");
    assert_eq!(dates(&s, "rent"), json!(["2027-01-01", "2027-02-01", "2027-03-01", "2027-04-01"]));
    // Nobody could have paid the three that were posted only now.
    assert_eq!(fees(&s), 1);
    world.go_to("2027-04-26T00:00:00Z");
    world.go_to("2027-04-30T00:00:00Z");
    assert_eq!((fees(&s), s.sums()), (4, (4 * RENT + 4 * 5000, 0)));
}

#[test]
fn runs_that_overlap_or_are_killed_bill_each_period_once() {
    const LEASES: usize = 150;
    let mut world = World::at("2027-01-01T12:00:00Z");
    let s = world.scenario();
    (0..LEASES).for_each(|_| drop(s.with_lease(with_fee(json!({ "unit": "Many" })))));
    world.process.kill();
    // The clock moves on 62 days while no process runs.
    let clock: Value = serde_json::from_str(
        &world.db.texts("SELECT value AS text FROM facts WHERE name = 'clock'")[0],
    )
    .unwrap();
    let clock = json!({ "to": clock["to"], "offset_us": clock["offset_us"].as_i64().unwrap() + 62 * 86_400_000_000 });
    world.db.execute(&format!("UPDATE facts SET value = '{clock}' WHERE name = 'clock'")).unwrap();

    let posted = |kind: &str| {
        world.db.count(&format!(
            "entries JOIN leases ON leases.id = lease_id WHERE leases.unit = 'Many' AND kind = '{kind}'"
        ))
    };
    let mut killed =
        world.command(&["jobs", "run"]).stdout(std::process::Stdio::null()).spawn().unwrap();
    until("the run is under way", || posted("late_fee") > 0);
    killed.kill().unwrap();
    killed.wait().unwrap();
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| assert_eq!(run(&mut world.command(&["jobs", "run"])).code, 0));
        }
    });
    assert_eq!((posted("rent"), posted("late_fee")), (3 * LEASES, LEASES));
}

#[test]
fn rent_changes_and_move_out_follow_the_calendar() {
    let world = World::new();
    let s = world.scenario();
    let change = |day| {
        s.manager.post(&s.path("/rent-changes"), json!({ "rent": 178_000, "effective_on": day }))
    };
    let move_out = |day| s.manager.post(&s.path("/move-out"), json!({ "ends_on": day }));
    change("2027-01-31").gets_problem(422, "invalid_field");
    change("2027-02-15").gets(201);
    world.go_to("2027-03-05T00:00:00Z");
    move_out("2027-03-10").gets(200);
    move_out("2027-03-10").gets(200);
    move_out("2026-12-31").gets_problem(422, "invalid_field");
    world.go_to("2027-06-01T00:00:00Z");
    // Half of February at each rent, and 10 days of March's 31 are 57419.
    assert_eq!(s.ledger(), ["rent 150000", "rent 164000", "rent 178000", "credit -120581"]);
}
