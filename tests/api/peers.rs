//! Peers that are slow or greedy.

use std::io::Read;
use std::process::Stdio;

use crate::support::hostile::{self, Crowd, begin, long_statement};
use crate::support::*;

fn head(method: &str, path: &str, who: &Client) -> String {
    hostile::head(method, path, who.token.as_deref().unwrap_or_default())
}

/// The benchmark has a larger crowd. This one fits the 1,024 open files that a shell often allows.
#[test]
fn another_account_pays_while_every_hostile_peer_is_at_it() {
    let world = World::with(&["--rate-limit=200"]);
    let (s, theirs) = (world.scenario(), world.scenario().with_lease(json!({ "unit": "Long" })));
    world.db.execute(&long_statement("unit = 'Long'", 200)).unwrap();
    let crowd = Crowd {
        stalled_bodies: 256,
        stalled_chunks: 64,
        large_bodies: 64,
        unread_statements: 40,
        pollers: 8,
    };
    let token = theirs.manager.token.as_deref().unwrap();
    crowd.during(&world.api.url(), token, &theirs.lease_id, || {
        (0..20).for_each(|n| drop(s.pay(100).key(&n.to_string()).gets(201)));
    });
    assert_eq!(s.debits(), [100; 20]);
}

#[test]
fn bodies_that_never_arrive_take_nobodys_place() {
    let world = World::with(&["--max-requests=8"]);
    let (slow, s) = (world.scenario(), world.scenario());
    s.lose_webhooks();
    let mut stalled = Vec::new();
    for path in ["/api/payments", "/webhooks/gateway"].repeat(12) {
        let start = head("POST", path, &slow.tenant) + "content-length: 99\r\n\r\n{";
        stalled.push(begin(&world.api.url(), &start));
        world.api.request("GET", "/readyz").gets(200);
    }
    s.pay(HALF).gets(201);
}

#[test]
fn a_chunked_body_that_is_not_read_does_not_keep_its_connection() {
    let world = World::new();
    for path in ["/api/payments", "/no-such-route"] {
        let start = head("POST", path, &world.api) + "transfer-encoding: chunked\r\n\r\n63\r\n{";
        let mut answer = String::new();
        begin(&world.api.url(), &start).read_to_string(&mut answer).unwrap();
        assert!(answer.starts_with("HTTP/1.1 40"), "{answer}");
    }
}

#[test]
fn one_user_cannot_take_every_place() {
    let world = World::with(&["--rate-limit=1000", "--max-requests=70"]);
    let (greedy, s) = (world.scenario(), world.scenario());
    greedy.fault(json!({ "at": "claimed", "do": "hold", "times": 64 }));
    let held: Vec<_> =
        (0..64).map(|n| greedy.pay(100).key(&n.to_string()).in_background()).collect();
    until("all are held", || greedy.journal()["held"] == 64);
    greedy.pay(100).gets_problem(429, "rate_limited");
    s.pay(HALF).gets(201);
    greedy.lose_webhooks();
    greedy.release();
    assert!(held.into_iter().all(|request| request.join().unwrap().is_some()));
}

#[test]
fn large_answers_that_nobody_reads_are_refused_past_a_budget() {
    let world = World::new();
    let s = world.scenario();
    let text = "x".repeat(20_000_000);
    let lease = "(SELECT id FROM leases WHERE balance > 0 ORDER BY id DESC LIMIT 1)";
    let copied = "id, lease_id, account_id, effective_on, posted_on, created_at";
    world
        .db
        .execute(&format!(
            "INSERT INTO entries ({copied}, position, source, kind, amount, description)
        SELECT {copied}, 0, 'long', 'charge', 1, '{text}' FROM entries WHERE lease_id = {lease};
        UPDATE leases SET balance = balance + 1, entry_count = entry_count + 1 WHERE id = {lease}"
        ))
        .unwrap();
    let statement = s.path("/statement");
    let ask = || {
        let mut socket = begin(&world.api.url(), &(head("GET", &statement, &s.tenant) + "\r\n"));
        let mut status = [0; 12];
        socket.read_exact(&mut status).unwrap();
        (String::from_utf8_lossy(&status[9..]).into_owned(), socket)
    };
    let (status, unread) = ask();
    assert_eq!((status, ask().0), ("200".into(), "503".into()));
    s.pay(HALF).gets(201);
    drop(unread);
    until("there is room again", || ask().0 == "200");
}

#[test]
fn a_long_statement_comes_in_parts_that_add_up() {
    let world = World::new();
    let s = world.scenario().with_lease(json!({ "unit": "Long" }));
    world.db.execute(&long_statement("unit = 'Long'", 120)).unwrap();
    let statement = s.tenant.request("GET", &s.path("/statement")).gets(200);
    let lines = statement["lines"].as_array().unwrap();
    let balances: Vec<_> = lines.iter().map(|line| line["balance"].as_i64().unwrap()).collect();
    assert_eq!(balances, [[1, 0].repeat(60), vec![RENT]].concat());
    assert_eq!(statement["closing_balance"], RENT);

    let file = s.tenant.request("GET", &s.path("/statement.csv")).send().text;
    let balances: Vec<_> = file.lines().skip(1).map(|row| row.split(',').nth(4).unwrap()).collect();
    assert_eq!(balances, [["0.01", "0.00"].repeat(60), vec!["1500.00"]].concat());
}

#[test]
fn a_download_that_is_not_read_counts_as_an_open_request() {
    let world = World::with(&["--rate-limit=1000"]);
    let (greedy, s) = (world.scenario().with_lease(json!({ "unit": "Long" })), world.scenario());
    world.db.execute(&long_statement("unit = 'Long'", 4000)).unwrap();
    greedy.fault(json!({ "at": "claimed", "do": "hold", "times": 63 }));
    let held: Vec<_> =
        (0..63).map(|n| greedy.pay(100).key(&n.to_string()).in_background()).collect();
    until("all are held", || greedy.journal()["held"] == 63);
    let statement = head("GET", &greedy.path("/statement"), &greedy.tenant) + "\r\n";
    let mut unread = begin(&world.api.url(), &statement);
    unread.read_exact(&mut [0; 12]).unwrap();

    greedy.tenant.request("GET", "/api/me").gets_problem(429, "rate_limited");
    s.tenant.request("GET", &s.path("/statement")).gets(200);
    drop(unread);
    until("there is room again", || greedy.tenant.request("GET", "/api/me").send().status == 200);
    greedy.lose_webhooks();
    greedy.release();
    assert!(held.into_iter().all(|request| request.join().unwrap().is_some()));
}

#[test]
#[cfg(unix)]
fn a_log_that_nobody_reads_stops_nothing() {
    use std::io::BufRead;
    let world = World::new();
    let mut command = world.command(&["sandbox", "--listen=127.0.0.1:0"]);
    let mut server = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut stdout = std::io::BufReader::new(server.stdout.take().unwrap()).lines();
    let api = Client::new(&stdout.next().unwrap().unwrap()["listening on ".len()..]);
    // A pipe holds 64 KiB, which is about 500 lines.
    (0..1000).for_each(|_| drop(api.request("GET", "/healthz").gets(200)));
    let stop = format!("kill -TERM {}", server.id());
    assert_eq!(run(std::process::Command::new("sh").args(["-c", &stop])).code, 0);
    assert!(eventually("it has stopped", || server.try_wait().unwrap()).success());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn reads_that_are_stuck_leave_half_of_the_pool_for_payments() {
    use diesel::connection::SimpleConnection;
    let world = World::with(&["--pool-size=8"]);
    let (greedy, s) = (world.scenario(), world.scenario());
    let mut holder = world.db.connect();
    holder.batch_execute("BEGIN; LOCK TABLE maintenance_requests").unwrap();
    let list = greedy.manager.request("GET", "/api/maintenance-requests");
    let reads: Vec<_> = (0..16).map(|_| list.in_background()).collect();
    let stuck = || {
        world.db.count(
            "pg_stat_activity WHERE datname = current_database() AND wait_event = 'relation'",
        )
    };
    until("the reads are stuck", || stuck() >= 4);
    s.pay(HALF).gets(201);
    assert!(stuck() <= 4);
    drop(holder);
    assert!(reads.into_iter().all(|read| read.join().unwrap().is_some()));
}
