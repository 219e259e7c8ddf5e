//! A year in the life of one lease, against balances worked out in the table.

use crate::support::*;

enum Step {
    Wait,
    /// Each roommate pays half of this by card.
    Split(i64),
    Bank(&'static str, i64),
    Cheque(i64),
    BounceLast,
    RefundLast(i64),
    Charge(i64),
    RaiseRent(i64, &'static str),
    MoveOut(&'static str),
}

use Step::*;

/// Rent is 150000 on the 1st. The fee is 5% of a period's rent, at most 8000, after five days.
const YEAR: [(&str, Step, i64); 30] = [
    ("01-20", Wait, 58_064), // 12 days of 31
    ("01-21", Split(58_064), 0),
    ("02-01", Split(150_000), 0),
    ("03-01", Cheque(150_000), 0),
    ("03-10", BounceLast, 157_500), // and the fee that the cheque had kept away
    ("03-11", Split(150_000), 7_500),
    ("04-01", Split(150_000), 7_500),
    ("04-20", Wait, 7_500), // an unpaid fee earns no fee
    ("04-21", Split(7_500), 0),
    ("05-01", Bank("dispute", 150_000), 150_000),
    ("05-08", Wait, 0),
    ("05-12", Wait, 157_500), // returned, so late after all
    ("05-13", Split(157_500), 0),
    ("05-20", RaiseRent(170_000, "2027-07-01"), 0),
    ("06-01", Wait, 150_000),
    ("06-06", Bank("success", 150_000), 150_000), // the last day of grace
    ("06-10", Wait, 0),
    ("07-01", Wait, 170_000),
    ("07-07", Wait, 178_000), // 5% is 8500, over the cap
    ("07-08", Split(178_000), 0),
    ("08-01", Split(170_000), 0),
    ("08-15", Charge(4_000), 4_000),
    ("09-01", Split(174_000), 0),
    ("10-01", Cheque(170_000), 0),
    ("11-01", Split(170_000), 0),
    ("12-01", Wait, 170_000),
    ("12-02", Split(170_000), 0),
    ("12-10", MoveOut("2027-12-20"), -60_323), // 20 days of 31 are 109677
    ("12-21", RefundLast(60_323), 0),
    ("12-31", Wait, 0),
];

#[test]
fn a_year_of_a_lease_adds_up() {
    let world = World::new();
    let late_fee = json!({ "grace_days": 5, "basis_points": 500, "cap": 8000 });
    let terms =
        json!({ "starts_on": "2027-01-20", "time_zone": "America/Chicago", "late_fee": late_fee });
    let s = world.scenario().with_lease(terms);
    let mut last = Value::Null;
    for (row, (day, step, balance)) in YEAR.iter().enumerate() {
        world.go_to(&format!("2027-{day}T18:00:00Z"));
        for request in requests(&s, step, day, &last) {
            // Everything is sent twice.
            let request = request.key(&row.to_string());
            let (first, second) = (request.send(), request.send());
            assert!(first.status < 300 && second.is_replay(), "{day}: {}", first.text);
            last = if first["origin"].is_string() { first.json } else { last };
        }
        assert_eq!(s.sums().0, *balance, "on {day}");
    }
    world.go_to("2028-03-01T18:00:00Z");
    assert_eq!(s.sums(), (0, 0));
    let count = |kind| s.ledger().iter().filter(|entry| entry.starts_with(kind)).count();
    assert_eq!(["rent", "late_fee", "return", "refund"].map(count), [12, 3, 2, 1]);
}

fn requests(s: &Scenario, step: &Step, day: &str, last: &Value) -> Vec<Request> {
    let manage = |path, body| vec![s.manager.post(&s.path(path), body)];
    match *step {
        Wait => vec![],
        Split(sum) => {
            vec![s.pay(sum / 2), s.roommate.post("/api/payments", s.payment(sum / 2, VISA))]
        }
        Bank(ending, amount) => vec![s.pay_by(&format!("pm_usBankAccount_{ending}"), amount)],
        Cheque(amount) => manage(
            "/offline-payments",
            json!({ "amount": amount, "method": "cheque", "reference": day, "received_on": format!("2027-{day}") }),
        ),
        BounceLast => {
            vec![s.manager.request("POST", &format!("/api/payments/{}/return", id(last)))]
        }
        RefundLast(amount) => vec![s.refund(last, json!({ "amount": amount }))],
        Charge(amount) => {
            manage("/charges", json!({ "amount": amount, "description": "New lock" }))
        }
        RaiseRent(rent, day) => {
            manage("/rent-changes", json!({ "rent": rent, "effective_on": day }))
        }
        MoveOut(day) => manage("/move-out", json!({ "ends_on": day })),
    }
}
