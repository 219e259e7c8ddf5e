//! Running a building: changes of people and leases, real bills, autopay, and the month's end.

mod autopay;
mod bills;
mod fairness;
mod leases;
mod lists;
mod parts;
mod people;
mod reports;
mod year;

use crate::support::*;

#[expect(clippy::needless_pass_by_value, reason = "every caller writes the body in place")]
fn patch(who: &Client, path: &str, body: Value) -> Request {
    who.request("PATCH", path).body("application/merge-patch+json", body.to_string())
}

#[track_caller]
fn change(s: &Scenario, body: Value) -> Reply {
    patch(&s.manager, &s.path(""), body).gets(200)
}

#[track_caller]
fn names_field(request: &Request, field: &str) {
    let refusal = request.gets_problem(422, "invalid_field");
    assert_eq!(refusal["field"], field, "{}", refusal.text);
}

/// Posts a charge or, with a negative amount, a credit. `more` has any further fields.
fn adjust(s: &Scenario, amount: i64, mut more: Value) -> Request {
    more["amount"] = amount.abs().into();
    more.as_object_mut().unwrap().entry("description").or_insert("Item".into());
    s.manager.post(&s.path(if amount < 0 { "/credits" } else { "/charges" }), more)
}

fn cheque(s: &Scenario, amount: i64, received_on: &str) -> Request {
    cheque_with(s, amount, received_on, json!({}))
}

#[track_caller]
fn enrol(s: &Scenario, who: &Client, method: &str, share: Option<i64>) -> Reply {
    let autopay = json!({ "payment_method": method, "max_amount": RENT, "share": share });
    who.with_json("PUT", &s.path("/autopay"), autopay).gets(200)
}

/// The texts that have been sent and hold these words.
#[track_caller]
fn texts(world: &World, s: &Scenario, words: &str) -> Vec<String> {
    world.settle();
    let bodies: Vec<String> =
        serde_json::from_value(column(&s.journal()["messages"], "body")).unwrap();
    bodies.into_iter().filter(|body| body.contains(words)).collect()
}

#[track_caller]
fn go_to(world: &World, day: &str) {
    world.go_to(&format!("2027-{day}T12:00:00Z"));
}

fn next_month(world: &World) -> Scenario {
    world.scenario().with_lease(json!({ "starts_on": "2027-02-01", "late_fee": flat_fee() }))
}

#[track_caller]
fn pay_ahead(s: &Scenario, amount: i64) {
    let mut payment = s.payment(amount, VISA);
    payment["prepay"] = true.into();
    s.tenant.post("/api/payments", payment).gets(201);
}

/// A cheque with further fields.
fn cheque_with(s: &Scenario, amount: i64, day: &str, mut body: Value) -> Request {
    let usual = json!({ "amount": amount, "method": "cheque", "reference": "12", "received_on": day, "prepay": amount > s.sums().0 });
    body.as_object_mut().unwrap().extend(usual.as_object().unwrap().clone());
    s.manager.post(&s.path("/offline-payments"), body)
}

/// How many entries are of this kind.
fn count(s: &Scenario, kind: &str) -> usize {
    s.ledger().iter().filter(|entry| entry.starts_with(kind)).count()
}

fn flat_fee() -> Value {
    json!({ "grace_days": 5, "flat": 5000 })
}

/// Each open item as `kind open`.
fn open_items(s: &Scenario) -> Vec<String> {
    let items = s.tenant.list(&s.path("/open-items?limit=1"));
    items
        .iter()
        .map(|item| format!("{} {}", item["kind"].as_str().unwrap(), item["open"]))
        .collect()
}

/// A CSV file's rows, each as an object of its cells.
#[track_caller]
fn read_csv(who: &Client, path: &str) -> Vec<Value> {
    let file = who.request("GET", path).gets(200);
    assert_eq!(file.header("content-type"), Some("text/csv; charset=utf-8"));
    let mut reader = csv::Reader::from_reader(file.text.as_bytes());
    let rows = reader.deserialize::<std::collections::BTreeMap<String, String>>();
    rows.map(|row| json!(row.unwrap())).collect()
}
