//! The audit's memory, on a long history that a gateway lists in full.

use std::collections::HashMap;
use std::io::read_to_string;
use std::process::Stdio;
use std::time::{Duration, Instant};

use actix_web::web;
use serde_json::{Value, json};
use uuid::Uuid;

use crate::db::Db;
use crate::gateway;
use crate::parts::{Bench, command, memory, row};
use crate::seed::{self, LEASES};

/// Payment `n` has the id `n`. Its debit's id is `n` scrambled by this, as a gateway's ids are in
/// no order of ours. It shares no factor with 2³², so no two are alike.
const SCRAMBLE: u64 = 2_654_435_761;

impl Bench {
    /// `AUDIT_PAYMENTS` changes the size.
    pub fn audit(&mut self) {
        let count = std::env::var("AUDIT_PAYMENTS").map_or(1_000_000, |it| it.parse().unwrap());
        let db = (self.new_db)();
        seed::leases(&db, LEASES);
        seed::tenants(&db);
        seed_payments(&db, count);

        let (started, mut peak) = (Instant::now(), 0.0);
        let mut audit = command(&db, &start_gateway(count), &["audit", "--gateway-rate=0"]);
        let mut output = tempfile::NamedTempFile::new().unwrap();
        let mut audit = audit.stdout(Stdio::from(output.reopen().unwrap())).spawn().unwrap();
        while let Some(so_far) = memory(audit.id(), "VmHWM") {
            peak = so_far;
            std::thread::sleep(Duration::from_millis(20));
        }
        let (is_clean, seconds) = (audit.wait().unwrap().success(), started.elapsed().as_secs());
        let said = read_to_string(&mut output).unwrap();
        let whole =
            format!("payments: {count}, refunds: 0, pending: 0 (compared with the gateway)");
        assert!(is_clean && said.contains(&whole), "{said:.2000}");
        let (measured, figures) =
            (format!("Memory of an audit of {count} payments"), format!("It took {seconds} s"));
        row(&measured, figures, format!("{peak:.0} MiB"));
    }
}

/// Payments of one cent that have succeeded, with their entries and their leases' sums.
fn seed_payments(db: &Db, count: u64) {
    let id = |number: &str| {
        if db.is_postgres() {
            format!("lpad(to_hex({number}), 32, '0')::uuid")
        } else {
            format!("unhex(printf('%032x', {number}))")
        }
    };
    let (account, payment, owner) = (id("1"), id("n"), id(&format!("n % {LEASES} + 1")));
    let (day, instant) = ("'2026-01-01'", "'2026-01-01 00:00:00'");
    let numbers = format!(
        "WITH RECURSIVE up(n) AS (SELECT CAST(1 AS BIGINT) UNION ALL SELECT n + 1 FROM up WHERE n < {count})"
    );
    let (before, after) =
        if db.is_postgres() { ("", "ANALYZE") } else { ("PRAGMA cache_size = -1000000;", "") };
    db.execute(&format!(
        "{before}
        {numbers} INSERT INTO payments (id, account_id, lease_id, user_id, origin, amount, currency,
            payment_method, paid_on, created_at, status, gateway_intent, refunded, returned,
            needs_review, checks)
        SELECT {payment}, {account}, {owner}, {owner}, 'tenant', 1, 'usd', 'pm_card_visa', {day},
            {instant}, 'succeeded', 'pi_' || (n * {SCRAMBLE} % 4294967296) || '_' || n, 0, 0, FALSE, 0
        FROM up;
        {numbers} INSERT INTO entries (id, lease_id, position, source, kind, amount, description,
            effective_on, payment_id, created_at, account_id, posted_on)
        SELECT {payment}, {owner}, n, 'payment:' || n, 'payment', -1, 'Payment', {day}, {payment},
            {instant}, {account}, {day}
        FROM up;
        UPDATE leases SET entry_count = (SELECT COUNT(*) FROM entries WHERE lease_id = leases.id);
        UPDATE leases SET balance = -entry_count;
        {after}"
    ))
    .unwrap();
}

fn debit(n: u64) -> Value {
    let uuid = |number: u64| Uuid::from_u128(number.into());
    json!({
        "id": format!("pi_{}_{n}", n * SCRAMBLE % (1 << 32)),
        "amount": 1, "currency": "usd", "status": "succeeded", "created": 1_767_225_600,
        "metadata": { "payment_id": uuid(n), "lease_id": uuid(n % u64::from(LEASES) + 1) },
    })
}

/// Starts a gateway that makes up each page of its `count` debits, and returns its URL.
fn start_gateway(count: u64) -> String {
    let page = move |query: web::Query<HashMap<String, String>>| async move {
        let after = query.get("starting_after").and_then(|id| id.rsplit('_').next()?.parse().ok());
        let after: u64 = after.unwrap_or(count + 1);
        let debits: Vec<_> = (1..after).rev().take(100).map(debit).collect();
        web::Json(json!({ "data": debits, "has_more": after > 101 }))
    };
    gateway::serve(move || web::get().to(page))
}
