//! A page of a list costs the same however long the history is. The work is counted, not timed.

use crate::support::every_list::every_list;
use crate::support::*;

/// Two leases share them. A list that walks one's history reads many times [`MOST_READS`].
const PAYMENTS: u32 = 20_000;
const MOST_READS: u64 = 200;

/// What the server has read of the history so far: rows on PostgreSQL, and pages on SQLite.
fn reads(db: &Db, serve: &Process) -> u64 {
    if !db.is_postgres() {
        // A commit empties the reader's cache, so that it has to read each page that it needs.
        db.execute("UPDATE accounts SET name = name || '.'").unwrap();
        let counts = std::fs::read_to_string(format!("/proc/{}/io", serve.id())).unwrap();
        return counts.lines().find_map(|line| line.strip_prefix("syscr: ")?.parse().ok()).unwrap();
    }
    // A connection reports its counts when it ends.
    let others = "pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid() \
        AND backend_type = 'client backend'";
    db.execute(&format!("SELECT pg_terminate_backend(pid, 60000) FROM {others}")).unwrap();
    let ready = Client::new(&serve.url).request("GET", "/readyz");
    until("it has a new connection", || ready.send().status == 200);
    let sum = "SELECT CAST(SUM(rows) AS TEXT) AS text FROM (
            SELECT relname, seq_tup_read AS rows FROM pg_stat_user_tables
            UNION ALL SELECT relname, idx_tup_read FROM pg_stat_user_indexes) AS counts
        WHERE relname IN ('payments', 'refunds', 'entries', 'events')";
    db.texts(sum)[0].parse().unwrap()
}

#[test]
fn no_list_reads_through_the_history() {
    let db = Db::new();
    seed::leases(&db, seed::QUIET_LEASE);
    seed::tenants(&db);
    seed::history(&db, PAYMENTS, 2);
    seed::for_lists(&db);
    db.execute("UPDATE leases SET bill_at = NULL").unwrap();
    let gateway = ["--gateway-url=http://127.0.0.1:1", "--gateway-key=sk_test_1"];
    let flags = ["serve", "--pool-size=1", "--worker-interval=1h", "--database-url", &db.url];
    let serve = Process::start(rentonce(&flags).args(gateway));

    let (api, mut too_costly) = (Client::new(&serve.url), Vec::new());
    let mut so_far = reads(&db, &serve);
    for mut list in every_list() {
        if !list.path.ends_with("statement") {
            list.path += if list.path.contains('?') { "&limit=10" } else { "?limit=10" };
        }
        let mut cost = || {
            api.with_token(&list.token).read(&list.path);
            let earlier = std::mem::replace(&mut so_far, reads(&db, &serve));
            so_far - earlier
        };
        // The worker's first run can add to a count, but a list that is costly is so every time.
        let costs: Vec<_> = (0..3).map(|_| cost()).take_while(|cost| *cost > MOST_READS).collect();
        if costs.len() == 3 {
            too_costly.push(format!("{} read {costs:?}", list.name));
        }
    }
    assert!(too_costly.is_empty(), "{too_costly:#?}");
}
