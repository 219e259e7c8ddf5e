//! Data that earlier releases wrote opens whole, and what they began is finished once.

use crate::support::*;

/// What a migration must leave as it is. The columns that only schedule the worker are left out,
/// and queued texts have a test of their own.
const KEPT: [(&str, &str); 11] = [
    ("accounts", "id name created_at"),
    ("users", "id account_id role name phone gateway_customer created_at"),
    ("tokens", "id user_id hash created_at revoked_at"),
    (
        "leases",
        "id account_id unit rent currency due_day time_zone starts_on ends_on bill_from grace_days \
         fee_flat fee_basis_points fee_cap balance pending entry_count unbilled_from created_at",
    ),
    ("lease_tenants", "lease_id tenant_id position"),
    (
        "entries",
        "id lease_id position source kind amount description effective_on period_on payment_id \
         created_at",
    ),
    (
        "payments",
        "id account_id lease_id user_id origin amount currency payment_method gateway_customer \
         reference idempotency_key request_hash paid_on created_at status gateway_intent \
         decline_code refunded returned needs_review resolved_by",
    ),
    (
        "refunds",
        "id payment_id lease_id amount request_hash created_at status gateway_refund failure_code \
         needs_review resolved_by",
    ),
    ("autopays", "lease_id tenant_id payment_method max_amount next_on"),
    ("maintenance_requests", "id account_id lease_id tenant_id description status created_at"),
    ("idempotency_keys", "user_id key request_hash status body content_type location claim_token"),
];

/// The cases in which money is still on its way, and so the books can change at any moment.
const OPEN: [&str; 5] =
    ["processing", "refund_pending", "pending_unsent", "pending_debited", "live_claim"];

fn rows(db: &Db, (table, columns): (&str, &str)) -> Vec<String> {
    let quote = if db.is_postgres() { "quote_nullable" } else { "quote" };
    let columns: Vec<_> = columns.split(' ').map(|name| format!("{quote}({name})")).collect();
    db.texts(&format!("SELECT {} AS text FROM {table} ORDER BY 1", columns.join(" || ' ' || ")))
}

/// A case's books, in the form that the manifest has them.
fn books(s: &Scenario) -> Value {
    let brief = |path| -> Value {
        let names = ["id", "amount", "status", "needs_review"];
        let brief = |row: &Value| {
            names.map(|name| (name, row[name].clone())).into_iter().collect::<Value>()
        };
        s.manager.list(path).iter().map(brief).collect()
    };
    let (balance, pending) = s.sums();
    json!({
        "ledger": s.ledger(), "balance": balance, "pending": pending,
        "payments": brief("/api/payments"), "refunds": brief("/api/refunds"),
    })
}

/// Each ends with an audit, which would fail if the upgrade had paused the books.
fn every_release() -> impl Iterator<Item = Fixture> {
    [Dump::Latest, Dump::Format2].into_iter().map(Fixture::open)
}

#[track_caller]
fn assert_paid_once(s: &Scenario) {
    assert_eq!(column(&s.payments(), "status"), json!(["succeeded"]));
    assert_eq!((s.debits(), s.sums()), (vec![RENT], (RENT, 0)));
}

#[test]
fn the_migrations_keep_every_row() {
    for dump in [Dump::Latest, Dump::Backup, Dump::Format2] {
        let db = dump.load();
        let before = KEPT.map(|table| rows(&db, table));
        // With no gateway, the audit migrates the database and checks only its sums.
        let audit = run(&mut rentonce(&["audit", "--database-url", &db.url]));
        assert_eq!(audit.code, 0, "{audit:#?}");
        for (table, before) in KEPT.into_iter().zip(before) {
            assert!(!before.is_empty(), "{dump:?} has no {}", table.0);
            assert_eq!(rows(&db, table), before, "{dump:?} {}", table.0);
        }
    }
}

#[test]
fn the_books_are_as_the_release_left_them_and_stay_so_while_the_worker_runs() {
    for fixture in every_release() {
        for hours in [0, 2, 4 * 24] {
            fixture.world.pass_hours(hours);
            for name in fixture.names().filter(|name| !OPEN.contains(name)) {
                assert_eq!(
                    books(&fixture.case(name)),
                    fixture.facts(name)["books"],
                    "{name} {hours}"
                );
            }
        }
        assert_paid_once(&fixture.case("processing"));
        let refunded = fixture.case("refund_pending");
        assert_eq!(refunded.ledger()[3..], ["refund 150000"]);
        assert_eq!(refunded.moved("refunds"), [RENT]);
    }
}

#[test]
fn stored_answers_are_replayed_and_a_forgotten_key_finds_its_payment() {
    for fixture in every_release() {
        for (name, key) in [
            ("succeeded", "pay"),
            ("declined", "pay"),
            ("processing", "pay"),
            ("refund_succeeded", "refund"),
            ("maintenance", "leak"),
        ] {
            let (first, again) =
                (&fixture.facts(name)["requests"][key], fixture.retry(name, key).send());
            assert!(again.is_replay(), "{name}");
            assert_eq!(
                json!([again.status, again.text]),
                json!([first["status"], first["answer"]])
            );
        }
        // Only the id, which derives from the user and the key, leads to this payment.
        let found = fixture.retry("key_forgotten", "pay").gets(201);
        assert_eq!(found["id"], fixture.facts("key_forgotten")["books"]["payments"][0]["id"]);
        fixture.world.pass_hours(2);
        assert_paid_once(&fixture.case("key_forgotten"));
    }
}

#[test]
fn a_live_claim_is_taken_over_once_it_lapses_and_pays_once() {
    for fixture in every_release() {
        let retry = fixture.retry("live_claim", "pay");
        retry.gets_problem(409, "idempotency_key_in_use");
        fixture.let_claims_lapse();

        let answer = retry.persist();
        assert_eq!(answer["id"], fixture.facts("live_claim")["books"]["payments"][0]["id"]);
        fixture.world.pass_hours(2);
        assert_paid_once(&fixture.case("live_claim"));
    }
}

#[test]
fn a_pending_payment_ends_as_one_debit_whether_or_not_the_release_got_it_through() {
    for fixture in every_release() {
        for hours in [2, 48] {
            fixture.world.pass_hours(hours);
            assert_paid_once(&fixture.case("pending_debited"));
            assert_paid_once(&fixture.case("pending_unsent"));
        }
    }
}

#[test]
fn an_upgrade_after_the_gateway_has_forgotten_its_keys_sends_nothing_again() {
    let fixture = Fixture::open_with(Dump::Latest, 30, &[]);
    fixture.world.pass_hours(2);
    assert_paid_once(&fixture.case("pending_debited"));
    let unsent = fixture.case("pending_unsent");
    assert_eq!((unsent.debits(), &unsent.payments()[0]["needs_review"]), (vec![], &json!(true)));
}

#[test]
fn a_dispute_that_was_booked_by_its_status_is_not_booked_again_and_can_be_won_once() {
    let fixture = Fixture::open(Dump::Latest);
    for (name, status, added) in [
        ("dispute_lost", "lost", &[][..]),
        ("dispute_won", "won", &[]),
        ("dispute_open", "won", &["return -150000"]),
        ("old_dispute_open", "won", &["return -150000"]),
        ("dispute_inquiry", "lost", &["return 150000"]),
    ] {
        let (s, old) = (fixture.case(name), &fixture.facts(name)["books"]["ledger"]);
        let change = json!({ "payment_intent": id(&s.journal()["debits"][0]), "status": status });
        for _ in 0..2 {
            fixture.world.gateway.post("/fake/disputes", change.clone()).gets(200);
            fixture.world.pass_hours(2);
        }
        assert_eq!(s.ledger()[old.as_array().unwrap().len()..], *added, "{name}");
    }
}

#[test]
fn a_period_whose_grace_ended_before_the_upgrade_gets_no_new_fee() {
    let fixture = Fixture::open(Dump::Latest);
    let fees = |name| {
        let ledger = fixture.case(name).ledger();
        ledger.iter().filter(|entry| entry.starts_with("late_fee")).count()
    };
    fixture.world.pass_hours(2);
    assert_eq!((fees("hidden_late_period"), fees("late_fee")), (0, 2));
    // March's grace ends after the upgrade, and March alone earns a fee.
    fixture.world.go_to("2027-03-10T12:00:00Z");
    assert_eq!((fees("hidden_late_period"), fees("late_fee")), (1, 3));
}

#[test]
fn no_period_from_before_the_upgrade_gains_a_fee_a_reversal_or_a_debit() {
    let fixture = Fixture::open(Dump::Format2);
    fixture
        .world
        .db
        .execute("UPDATE leases SET fees_at = created_at WHERE grace_days > 0")
        .unwrap();
    fixture
        .world
        .db
        .execute("UPDATE autopays SET run_at = '2020-01-01 00:00:00', revisit_from = '2027-01-01'")
        .unwrap();
    fixture.world.pass_hours(2);
    for name in fixture.names().filter(|name| !OPEN.contains(name)) {
        assert_eq!(books(&fixture.case(name)), fixture.facts(name)["books"], "{name}");
    }
}

#[test]
fn a_queued_text_is_sent_once_and_autopay_goes_on() {
    for fixture in every_release() {
        fixture.world.pass_hours(2);
        let texts = column(&fixture.case("last_payment").journal()["messages"], "body");
        assert_eq!(
            texts,
            json!(["Your payment of 1500.00 USD for Flat 2B was received. Thank you."])
        );

        fixture.world.go_to("2027-04-01T12:00:00Z");
        let s = fixture.case("autopay");
        assert_eq!((s.debits(), s.sums()), (vec![RENT; 3], (0, 0)));
    }
}

#[test]
fn the_fake_gateway_gives_old_disputes_the_transactions_that_their_status_implied() {
    let mut fixture = Fixture::open(Dump::Latest);
    let disputes = fixture.world.gateway.read("/v1/disputes")["data"].take();
    let moved =
        |one: &Value| json!([one["status"], column(&one["balance_transactions"], "amount")]);
    let expected = json!([
        ["won", [-RENT, RENT]],
        ["lost", [-RENT]],
        ["needs_response", [-RENT]],
        ["warning_needs_response", []],
        ["needs_response", [-RENT]],
    ]);
    assert_eq!(disputes.as_array().unwrap().iter().map(moved).collect::<Value>(), expected);

    fixture.world.restart_gateway();
    assert_eq!(fixture.world.gateway.read("/v1/disputes")["data"], disputes);
    // January's dispute is too old to have an event.
    let events = fixture.world.gateway.read("/v1/events?type=charge.dispute.*");
    assert_eq!(events["data"].as_array().unwrap().len(), 4);
    fixture.world.pass_hours(2);
}

#[test]
fn a_customer_from_before_the_upgrade_stays_with_its_account() {
    let fixture = Fixture::open(Dump::Format2);
    let customer = fixture.case("customer").tenant.read("/api/me")["gateway_customer"].take();
    let profile = json!({ "name": "A", "gateway_customer": customer });
    fixture.case("declined").manager.post("/api/tenants", profile.clone()).gets(422);
    fixture.case("customer").manager.post("/api/tenants", profile).gets(201);
}
