//! Fills a database through SQL, since a million payments would take too long through the API.

use sha2::{Digest, Sha256};

use super::db::Db;
use super::process::{rentonce, run};

/// Tenant `n` holds lease `n`. Both have the id `n`.
pub const LEASES: u32 = 1000;

/// The last lease. It and the 99 before it have no tenant, and so no payments.
pub const QUIET_LEASE: u32 = LEASES + 100;

const PAYMENTS: &str = "payments (id, account_id, lease_id, user_id, origin, amount, currency, \
    payment_method, gateway_customer, reference, idempotency_key, request_hash, paid_on, \
    created_at, status, gateway_intent, decline_code, refunded, returned, needs_review, \
    resolved_by, check_at, checks)";
const ENTRIES: &str = "entries (id, lease_id, position, source, kind, amount, description, \
    effective_on, period_on, payment_id, created_at, account_id, posted_on)";
const FIRST_RELEASES_ENTRIES: &str = "entries (id, lease_id, position, source, kind, amount, \
    description, effective_on, period_on, payment_id, created_at)";

/// The token of tenant `n`, or with 0 the manager's.
pub fn token(tenant: u32) -> String {
    format!("bench-{tenant}")
}

/// How each backend spells what the seeds need.
struct Dialect {
    id_of: fn(&str) -> String,
    random_id: &'static str,
    random_hex: &'static str,
    bytes_of_hex: fn(&str) -> String,
    /// Two days and `n` milliseconds ago.
    earlier: &'static str,
}

const SQLITE: Dialect = Dialect {
    id_of: |n| format!("unhex(printf('%032x', {n}))"),
    random_id: "randomblob(16)",
    random_hex: "hex(randomblob(16))",
    bytes_of_hex: |hex| format!("unhex('{hex}')"),
    earlier: "datetime(unixepoch() - 172800 - n / 1000.0, 'unixepoch', 'subsec')",
};

const POSTGRES: Dialect = Dialect {
    id_of: |n| format!("lpad(to_hex({n}), 32, '0')::uuid"),
    random_id: "gen_random_uuid()",
    random_hex: "gen_random_uuid()::text",
    bytes_of_hex: |hex| format!("decode('{hex}', 'hex')"),
    earlier: "now() AT TIME ZONE 'UTC' - (172800 + n / 1000.0) * interval '1 second'",
};

fn dialect(db: &Db) -> Dialect {
    if db.is_postgres() { POSTGRES } else { SQLITE }
}

/// Inserts a row of `values` for each `n` from 1 to `count`.
fn insert(db: &Db, into: &str, count: u32, values: &str) {
    let numbers = format!(
        "WITH RECURSIVE up(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up WHERE n < {count})"
    );
    let roomy = if db.is_postgres() { "" } else { "PRAGMA cache_size = -1000000;" };
    db.execute(&format!("{roomy} {numbers} INSERT INTO {into} SELECT {values} FROM up")).unwrap();
}

/// Leases whose rent for this month is not billed yet, with a late fee to schedule.
pub fn leases(db: &Db, count: u32) {
    migrate(db, &mut rentonce(&[]));
    leases_once_migrated(db, count);
}

pub fn migrate(db: &Db, program: &mut std::process::Command) {
    // Connecting makes an empty file, which any command then migrates.
    drop(db.connect());
    assert_eq!(run(program.args(["audit", "--database-url", &db.url])).code, 0);
}

pub fn leases_once_migrated(db: &Db, count: u32) {
    let Dialect { id_of, earlier, .. } = dialect(db);
    let (account, id, month) =
        (id_of("1"), id_of("n"), chrono::Utc::now().date_naive().to_string());
    let first = format!("'{}01'", &month[..8]);
    insert(db, "accounts (id, name, created_at)", 1, &format!("{id}, 'Bench', {earlier}"));
    // A lease with a higher number is newer.
    let made = earlier.replace("n / 1000.0", "(0 - n) / 1000.0");
    let lease = format!(
        "{id}, {account}, 'Flat', 99999999, 'usd', 1, 'UTC', {first}, NULL, {first}, 5, 5000, NULL, NULL, \
         0, 0, 0, {first}, {earlier}, {made}"
    );
    let columns = "leases (id, account_id, unit, rent, currency, due_day, time_zone, starts_on, ends_on, \
        bill_from, grace_days, fee_flat, fee_basis_points, fee_cap, balance, pending, entry_count, \
        unbilled_from, bill_at, created_at)";
    insert(db, columns, count, &lease);
    settle(db, "leases");
}

pub fn is_quiet_lease(db: &Db) -> String {
    format!("id = {}", (dialect(db).id_of)(&QUIET_LEASE.to_string()))
}

/// A manager, and a tenant with a phone on each of the first leases. Each has a token.
pub fn tenants(db: &Db) {
    let Dialect { id_of, bytes_of_hex, earlier, .. } = dialect(db);
    let (account, id) = (id_of("1"), id_of("n"));
    insert(
        db,
        "users (id, account_id, role, name, phone, gateway_customer, created_at)",
        LEASES,
        &format!("{id}, {account}, 'tenant', 'Tenant', '+12025550101', NULL, {earlier}"),
    );
    insert(db, "lease_tenants (lease_id, tenant_id, position)", LEASES, &format!("{id}, {id}, 0"));
    let manager = format!("{}, {account}, 'manager', 'Manager', {earlier}", id_of("0"));
    insert(db, "users (id, account_id, role, name, created_at)", 1, &manager);
    let tokens = (0..=LEASES).map(|n| {
        let (id, hash) =
            (id_of(&n.to_string()), bytes_of_hex(&hex::encode(Sha256::digest(token(n)))));
        format!("({id}, {id}, {hash}, '2026-01-01 00:00:00', NULL)")
    });
    db.execute(&format!(
        "INSERT INTO tokens (id, user_id, hash, created_at, revoked_at) VALUES {}",
        tokens.collect::<Vec<_>>().join(",")
    ))
    .unwrap();
    settle(db, "users, lease_tenants, tokens, leases, entries");
}

/// Past payments, spread over the first `leases`, with their entries and their keys, which are two
/// days old.
pub fn history(db: &Db, count: u32, leases: u32) {
    let Dialect { id_of, random_id, random_hex, bytes_of_hex, earlier } = dialect(db);
    let (account, owner) = (id_of("1"), id_of(&format!("n % {leases} + 1")));
    let (hash, body) = (bytes_of_hex(&"00".repeat(32)), bytes_of_hex(&"20".repeat(400)));
    let digits = format!("n % {leases} + 1");
    let user = if db.is_postgres() {
        format!("{owner}::text")
    } else {
        format!("printf('00000000-0000-0000-0000-%012x', {digits})")
    };
    insert(
        db,
        "idempotency_keys (user_id, key, request_hash, status, body, content_type, location, \
            claim_token, claim_deadline, created_at)",
        count,
        &format!(
            "{user}, {random_hex}, {hash}, 201, {body}, NULL, NULL, NULL, {earlier}, {earlier}"
        ),
    );
    let payment = format!(
        "{random_id}, {account}, {owner}, {owner}, 'tenant', 1, 'usd', 'pm_card_visa', NULL, NULL, {random_hex}, \
         {hash}, '2026-01-01', {earlier}, 'succeeded', {random_hex}, NULL, 0, 0, FALSE, NULL, NULL, 0"
    );
    insert(db, PAYMENTS, count, &payment);
    let entry = format!(
        "{random_id}, {owner}, -n, 'payment:' || {random_hex}, 'payment', -1, 'Payment', '2026-01-01', NULL, \
         {random_id}, {earlier}"
    );
    if db.execute("UPDATE entries SET posted_on = posted_on WHERE FALSE").is_ok() {
        insert(db, ENTRIES, count, &format!("{entry}, {account}, '2026-01-01'"));
    } else {
        insert(db, FIRST_RELEASES_ENTRIES, count, &entry);
    }
    settle(db, "idempotency_keys, payments, entries");
}

/// An event and a refund for each past payment, so that even one lease's lists fill a page. Tenant 2
/// joins lease 1, and so has two leases.
pub fn for_lists(db: &Db) {
    let (data, id_of) = ("x".repeat(300), dialect(db).id_of);
    let (lease, tenant) = (id_of("1"), id_of("2"));
    db.execute(&format!(
        "INSERT INTO refunds (id, payment_id, lease_id, account_id, amount, created_at, status,
            needs_review, checks)
        SELECT id, id, lease_id, account_id, 1, created_at, 'succeeded', FALSE, 0
        FROM payments ORDER BY id;
        INSERT INTO lease_tenants (lease_id, tenant_id, position) VALUES ({lease}, {tenant}, 1);
        INSERT INTO events (id, account_id, position, kind, data, created_at)
        SELECT id, account_id, ROW_NUMBER() OVER (ORDER BY id), 'payment.succeeded', '\"{data}\"', created_at
        FROM payments"
    ))
    .unwrap();
    settle(db, "refunds, events");
}

/// On each of `count` leases, an autopay that is due.
pub fn autopays(db: &Db, count: u32) {
    let Dialect { id_of, earlier, .. } = dialect(db);
    let (lease, tenant) = (id_of("n"), id_of(&format!("n % {LEASES} + 1")));
    let first = chrono::Datelike::with_day(&chrono::Utc::now().date_naive(), 1).unwrap();
    insert(
        db,
        "autopays (lease_id, tenant_id, payment_method, max_amount, next_on, run_at)",
        count,
        &format!("{lease}, {tenant}, 'pm_card_visa', 100, '{first}', {earlier}"),
    );
    settle(db, "autopays, leases, entries");
}

/// On each of `count` leases, this month's rent and a payment of part of it.
pub fn month(db: &Db, count: u32) {
    let Dialect { id_of, random_hex, earlier, .. } = dialect(db);
    let (account, id, tenant) = (id_of("1"), id_of("n"), id_of(&format!("n % {LEASES} + 1")));
    let today = chrono::Utc::now().date_naive();
    let first = today - chrono::Days::new(chrono::Datelike::day0(&today).into());
    let payment = format!(
        "{id}, {account}, {id}, {tenant}, 'tenant', 1, 'usd', 'pm_card_visa', NULL, NULL, {random_hex}, \
         NULL, '{first}', {earlier}, 'succeeded', {random_hex}, NULL, 0, 0, FALSE, NULL, NULL, 0"
    );
    insert(db, PAYMENTS, count, &payment);
    let rent = format!("1, 'rent:{first}', 'rent', 99999999, 'Rent', '{first}', '{first}', NULL");
    let paid = format!("2, 'payment:', 'payment', -1, 'Payment', '{first}', NULL, {id}");
    for (entry_id, entry) in [(id_of("2 * n"), rent), (id_of("2 * n + 1"), paid)] {
        let entry = format!("{entry_id}, {id}, {entry}, {earlier}, {account}, '{first}'");
        insert(db, ENTRIES, count, &entry);
    }
    let billed = format!("unbilled_from = '{}', bill_at = NULL", first + chrono::Months::new(1));
    db.execute(&format!("UPDATE leases SET balance = 99999998, entry_count = 2, {billed}"))
        .unwrap();
    settle(db, "leases, payments, entries");
}

/// Does now what PostgreSQL would otherwise do in the middle of a measurement. Like autovacuum,
/// it leaves empty tables alone: told that one is empty, PostgreSQL scans it whole as it fills.
fn settle(db: &Db, tables: &str) {
    if db.is_postgres() {
        db.execute(&format!("VACUUM ANALYZE {tables}")).unwrap();
        db.execute("CHECKPOINT").unwrap();
    }
}
