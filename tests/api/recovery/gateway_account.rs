//! The books remember their gateway account, and whether it is live.

use tempfile::TempDir;

use crate::support::*;

const LIVE: [&str; 2] = ["--gateway-url=https://127.0.0.1:1", "--gateway-key=sk_live_1"];

#[track_caller]
fn refuses(command: &mut std::process::Command, cause: &str) {
    let ran = run(command.env("RENTONCE_LISTEN", "127.0.0.1:0"));
    assert!(ran.code == 2 && ran.stderr.contains(cause), "{ran:?}");
}

#[test]
fn another_accounts_key_is_refused_with_or_without_the_right_to_read_the_account() {
    let folder = TempDir::new().unwrap();
    let other = Process::start(rentonce(&["gateway", "--data-dir"]).arg(folder.path()));
    let other = Relay::start(Client::new(&other.url));
    let (world, ours) = World::relayed(&[]);
    let s = world.scenario();
    let jobs_at = |url: &str| world.command(&["jobs", "run", "--gateway-url", url]);
    assert_eq!(run(&mut jobs_at(&other.url)).code, 0, "nothing ties the books yet");
    assert_eq!(run(&mut jobs_at(&ours.url)).code, 0);

    s.pay(HALF).gets(201);
    other.forget_calls();
    refuses(&mut jobs_at(&other.url), "another account");
    other.fail("GET /v1/account", 403);
    refuses(&mut world.command(&["sandbox", "--gateway-url", &other.url]), "another account");
    assert_eq!(other.calls("POST").len(), 0);

    let restricted = Relay::start(world.gateway.clone());
    restricted.fail("GET /v1/account", 403);
    assert_eq!(run(&mut jobs_at(&restricted.url)).code, 0);
}

#[test]
fn a_key_that_could_not_be_checked_at_the_start_sends_nothing() {
    let (mut world, relay) = World::relayed(&[]);
    let s = world.scenario();
    s.pay(100).gets(201);
    let other = Relay::start(world.gateway.clone());
    other.fail("GET /v1/account", 503);
    world.process.kill();
    let server = Process::start(&mut world.command(&["sandbox", "--gateway-url", &other.url]));
    other.script(|call, _| {
        call.is("GET /v1/account").then(|| Canned::ok(json!({ "id": "acct_2" })))
    });
    s.pay(HALF).via(&server.url).gets(202);
    assert_eq!((other.calls("POST /v1").len(), relay.calls("POST /v1").len()), (0, 1));
}

#[test]
fn live_books_refuse_a_test_key_and_test_books_a_live_key() {
    let (world, db) = (World::new(), Db::new());
    let (serve, manager) = world.serve(&db, &[]);
    let tenant = json!({ "name": "A", "gateway_customer": "cus_1" });
    manager.post("/api/tenants", tenant).key("k").gets(201);
    drop(serve);
    let serve = || world.command(&["serve", "--database-url", &db.url]);
    refuses(serve().args(LIVE), "the books hold play money");

    // No live key may go to a gateway on loopback, so the books are told that they had one.
    let live = json!({ "key_digest": "", "is_live": true, "account_id": null });
    db.execute(&format!("UPDATE facts SET value = '{live}' WHERE name = 'gateway_account'"))
        .unwrap();
    refuses(&mut serve(), "it is a test key");
}
