//! Maintenance requests, charges, offline payments, statements, messages and lists of them.

use std::io::{BufRead, BufReader, Read, Write};

use crate::support::*;

fn cheque(s: &Scenario, amount: i64, received_on: &str) -> Request {
    let body = json!({ "amount": amount, "method": "Cheque", "reference": "No. 12", "received_on": received_on });
    s.manager.post(&s.path("/offline-payments"), body)
}

fn adjust(s: &Scenario, path: &str, amount: i64, description: &str) -> Request {
    s.manager.post(&s.path(path), json!({ "amount": amount, "description": description }))
}

#[test]
fn whatever_is_retried_makes_one_record_and_at_most_one_message() {
    let world = World::new();
    let s = world.scenario();
    let leak = json!({ "lease_id": s.lease_id, "description": "The tap leaks" });
    for (key, request) in [
        ("leak", s.tenant.post("/api/maintenance-requests", leak)),
        ("charge", adjust(&s, "/charges", 700, "Key")),
        ("credit", adjust(&s, "/credits", 200, "Sorry")),
        ("tenant", s.manager.post("/api/tenants", json!({ "name": "Third" }))),
        ("payment", s.pay(HALF)),
    ] {
        let request = request.key(key);
        s.fault(json!({ "at": "committed", "do": "drop" }));
        assert!(request.try_send().is_none());
        let again = request.gets(201);
        assert!(again.is_replay());
        assert_eq!(s.manager.read(again.location())["id"], again["id"]);
    }
    world.settle();
    assert_eq!(s.ledger(), ["rent 150000", "charge 700", "credit -200", "payment -75000"]);
    assert_eq!(s.manager.list("/api/maintenance-requests").len(), 1);
    assert_eq!(s.manager.list("/api/tenants?limit=1").len(), 3);
    assert_eq!(column(&s.journal()["messages"], "to"), json!(["+12025550101"]));
}

#[test]
fn a_manager_closes_a_maintenance_request() {
    let world = World::new();
    let s = world.scenario();
    let leak = json!({ "lease_id": s.lease_id, "description": "Drip\r\ndrip" });
    let filed = s.tenant.post("/api/maintenance-requests", leak).gets(201);
    let close = s.manager.request("POST", &format!("{}/close", filed.location()));
    let closed = close.gets(200);
    assert_eq!(json!([closed["status"], closed["description"]]), json!(["closed", "Drip\ndrip"]));
    assert_eq!(close.gets(200).text, closed.text);
    assert!(s.manager.list("/api/maintenance-requests?status=open").is_empty());
}

#[test]
fn a_cheque_is_recorded_and_bounces_once() {
    let world = World::new();
    let s = world.scenario();
    cheque(&s, HALF, "2027-01-11").gets_problem(422, "invalid_field");
    cheque(&s, RENT + 1, "2027-01-03").gets_problem(422, "amount_exceeds_payable");
    let paid = cheque(&s, HALF, "2027-01-03").gets(201);
    s.refund(&paid.json, json!({})).gets_problem(422, "amount_exceeds_refundable");
    let bounce =
        |payment: &Reply| s.manager.request("POST", &format!("{}/return", payment.location()));
    for _ in 0..2 {
        assert_eq!(bounce(&paid).gets(200)["status"], "returned");
    }
    assert_eq!(s.ledger(), ["rent 150000", "payment -75000", "return 75000"]);
    bounce(&s.pay(HALF).gets(201)).gets_problem(422, "payment_not_offline");
}

#[test]
fn a_statement_has_a_running_balance_and_its_csv_holds_no_formula() {
    let world = World::new();
    let s = world.scenario();
    adjust(&s, "/charges", 1050, "=HYPERLINK(\"x\"), café").gets(201);
    cheque(&s, HALF, "2027-01-03").gets(201);

    let statement = s.tenant.read(&s.path("/statement?from=2027-01-02"));
    assert_eq!(
        json!([statement["opening_balance"], statement["closing_balance"]]),
        json!([RENT, 76_050])
    );
    assert_eq!(column(&statement["lines"], "balance"), json!([75_000, 76_050]));
    let csv = s.tenant.request("GET", &s.path("/statement.csv")).gets(200);
    assert_eq!(csv.header("content-type"), Some("text/csv; charset=utf-8"));
    assert_eq!(
        csv.text,
        "\u{feff}date,kind,description,amount,balance,currency\r\n\
         2027-01-01,rent,Rent from 2027-01-01 to 2027-01-31,1500.00,1500.00,usd\r\n\
         2027-01-03,payment,\"Payment by cheque, No. 12\",-750.00,750.00,usd\r\n\
         2027-01-10,charge,\"'=HYPERLINK(\"\"x\"\"), café\",10.50,760.50,usd\r\n"
    );
}

#[test]
fn a_lease_is_overdue_for_what_fell_due_before_today() {
    let world = World::new();
    let s = world.scenario();
    s.pay(1000).gets(201);
    s.with_lease(json!({})).pay_by("pm_usBankAccount_processing", RENT).gets(202);
    s.with_lease(json!({ "due_day": 10, "starts_on": "2027-01-10" }));
    let overdue = s.manager.list("/api/overdue-leases?limit=1").into();
    assert_eq!(
        json!([column(&overdue, "id"), column(&overdue, "overdue")]),
        json!([[s.lease_id], [149_000]])
    );
}

/// Answers one request with `status`, and returns its idempotency key and its body.
fn provide(listener: &std::net::TcpListener, status: u16) -> (String, Value) {
    let mut socket = BufReader::new(eventually("a text is sent", || listener.accept().ok()).0);
    socket.get_ref().set_nonblocking(false).unwrap();
    let head: Vec<_> =
        socket.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    let header = |name| head.iter().find_map(|line| line.strip_prefix(name)).unwrap();
    let body = socket.by_ref().take(header("content-length: ").parse().unwrap());
    let body = serde_json::from_reader(body).unwrap();
    write!(
        socket.get_ref(),
        "HTTP/1.1 {status} X\r\ncontent-length: 0\r\nconnection: close\r\n\r\n"
    )
    .unwrap();
    (header("idempotency-key: ").to_owned(), body)
}

#[test]
fn a_text_is_retried_with_the_same_key_until_the_provider_takes_it() {
    let provider = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    provider.set_nonblocking(true).unwrap();
    let url = format!("--sms-url=http://{}", provider.local_addr().unwrap());
    let world = World::with(&[&url, "--claim-timeout=1s", "--worker-interval=50ms"]);
    world.scenario().pay(HALF).gets(201);

    let first = provide(&provider, 503);
    let receipt = "Your payment of 750.00 USD for Flat 2B was received. Thank you.";
    assert_eq!(first.1, json!({ "to": "+12025550101", "body": receipt }));
    assert_eq!(provide(&provider, 200), first);
    until("the outbox is empty", || world.db.count("messages") == 0);
}

#[test]
fn a_tenants_pages_take_from_all_their_leases_in_order() {
    let world = World::new();
    let first = world.scenario();
    let leases = [first.with_lease(json!({ "unit": "Garage" })), first];
    let (mut payments, mut refunds) = (Vec::new(), Vec::new());
    for s in [0, 1, 1, 1, 0, 1, 0].map(|which| &leases[which]) {
        let paid = s.pay(1000).gets(201).json;
        refunds.push(id(&s.refund(&paid, json!({})).gets(201).json));
        payments.push(id(&paid));
    }
    refunds.sort();
    for (list, mut expected) in [("payments", payments), ("refunds", refunds)] {
        for order in ["oldest", "newest"] {
            let rows = leases[0].tenant.list(&format!("/api/{list}?limit=2&order={order}"));
            assert_eq!(rows.iter().map(id).collect::<Vec<_>>(), expected, "{list}, {order}");
            expected.reverse();
        }
    }
}
