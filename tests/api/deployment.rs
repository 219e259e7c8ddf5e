//! Hosts, load balancers and databases that are set up in other ways.

use std::io::{Read, Write};
use std::time::Duration;

use crate::support::hostile::begin;
use crate::support::*;

#[test]
fn an_idle_connection_stays_open_as_long_as_keep_alive_says() {
    const HEALTH: &str = "GET /healthz HTTP/1.1\r\nhost: x\r\n";
    let answers_after_a_pause = |flags| {
        let world = World::with(flags);
        let mut socket = begin(&world.api.url(), &format!("{HEALTH}\r\n"));
        socket.read_exact(&mut [0; "HTTP/1.1 200".len()]).unwrap();
        // Longer than the five seconds after which Actix, left to itself, closes a connection.
        std::thread::sleep(Duration::from_secs(7));
        let mut answers = Vec::new();
        // Either of these can fail on a connection that is closed.
        let _ = socket.write_all(format!("{HEALTH}connection: close\r\n\r\n").as_bytes());
        let _ = socket.read_to_end(&mut answers);
        String::from_utf8(answers).unwrap().contains("HTTP/1.1 200")
    };
    assert_eq!([&[][..], &["--keep-alive=1s"]].map(answers_after_a_pause), [true, false]);
}

#[test]
fn the_sandbox_works_with_a_proxy_set_and_with_no_certificates() {
    let folder = tempfile::tempdir().unwrap();
    let with_odd_host = |args: &[&str]| {
        let mut command = rentonce(args);
        command.current_dir(folder.path()).env_remove("NO_PROXY").env_remove("no_proxy");
        command.env("http_proxy", "http://127.0.0.1:1").env("SSL_CERT_DIR", folder.path());
        command.env("SSL_CERT_FILE", folder.path().join("none.pem"));
        command
    };
    let sandbox = Process::start(&mut with_odd_host(&["sandbox"]));
    Scenario::new(&Client::new(&sandbox.url)).pay(HALF).gets(201);

    let serve = [
        "serve",
        "--listen=127.0.0.1:0",
        "--gateway-url=https://127.0.0.1:1",
        "--gateway-key=sk_test_1",
    ];
    let refused = run(&mut with_odd_host(&serve));
    assert!(refused.stderr.contains("CA certificates"), "{refused:?}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_database_that_has_become_read_only_is_not_ready_and_its_connections_are_dropped() {
    let world = World::new();
    let s = world.scenario();
    let name = &world.db.texts("SELECT CAST(current_database() AS TEXT) AS text")[0];
    let set_read_only = |value: &str| {
        let change = format!(
            "BEGIN READ WRITE; ALTER DATABASE {name} SET default_transaction_read_only = {value}; COMMIT"
        );
        world.db.execute(&change).unwrap();
    };
    set_read_only("on");
    let others = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()";
    world.db.execute(others).unwrap();
    for _ in 0..20 {
        world.api.request("GET", "/readyz").gets(503);
    }
    set_read_only("off");
    assert_eq!(s.pay(HALF).key("k").persist().status, 201);
}
