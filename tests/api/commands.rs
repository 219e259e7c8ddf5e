//! The commands, and the checks that keep play money and real money apart.

use std::process::Command;

use tempfile::TempDir;

use crate::support::*;

const GATEWAY: [&str; 2] = ["--gateway-url=http://127.0.0.1:1", "--gateway-key=sk_test_1"];

fn on(db: &Db, args: &[&str]) -> Command {
    let mut command = rentonce(args);
    command.env("DATABASE_URL", &db.url).env("RENTONCE_LISTEN", "127.0.0.1:0");
    command
}

#[track_caller]
fn refuses(command: &mut Command, advice: &str) {
    let Ran { code, stderr, .. } = run(command);
    assert_eq!((code, stderr.lines().count()), (2, 1), "{stderr}");
    assert!(stderr.starts_with("error: ") && stderr.contains(advice), "{stderr}");
    assert!(!stderr.contains("hunter2"), "{stderr}");
}

#[test]
fn the_printed_command_pays_once_across_a_restart() {
    let (folder, db) = (TempDir::new().unwrap(), Db::new());
    let mut answers = Vec::new();
    for _ in 0..2 {
        let mut command = if db.is_postgres() { on(&db, &[]) } else { rentonce(&[]) };
        let mut sandbox = Process::start(command.current_dir(&folder));
        let gateway = Client::new(&sandbox.line_after("fake gateway at ")).with_token("any");
        // The command is taken apart, so that this suite needs no curl.
        let printed = sandbox.line_after("curl -i ");
        let quoted: Vec<_> = printed.split('\'').collect();
        let mut request = Client::new(quoted[0].trim_end_matches(" -H ")).request("POST", "");
        for (name, header) in [("authorization", quoted[1]), ("idempotency-key", quoted[3])] {
            request = request.header(name, header.split_once(": ").unwrap().1);
        }
        let request = request.body("application/json", quoted[7]);
        answers.extend([request.gets(201), request.gets(201)]);
        assert_eq!(column(&gateway.read("/v1/payment_intents")["data"], "amount"), json!([HALF]));
    }
    assert_eq!(answers.iter().map(Reply::is_replay).collect::<Vec<_>>(), [false, true, true, true]);
    assert!(answers.iter().all(|answer| answer.text == answers[0].text));
}

#[test]
fn serve_takes_rent_from_a_new_account_and_has_no_sandbox_routes() {
    let (folder, db) = (TempDir::new().unwrap(), Db::new());
    let gateway = Process::start(rentonce(&["gateway"]).current_dir(&folder));
    let settings = ["--gateway-url", &gateway.url, "--gateway-key=sk_test_1"];
    let made = run(&mut on(&db, &["accounts", "create", "--name", "Elm Court"])).stdout;
    let made: Value = serde_json::from_str(&made).unwrap();
    let serve = Process::start(on(&db, &["serve"]).args(settings));

    let manager = Client::new(&serve.url).with_token(made["token"].as_str().unwrap());
    let me = manager.read(&format!("/api/users/{}", made["user_id"].as_str().unwrap()));
    assert_eq!(me["account_id"], made["account_id"]);
    let tenant =
        id(&manager.post("/api/tenants", json!({ "name": "Tenant" })).key("t").gets(201).json);
    let token = manager.request("POST", &format!("/api/users/{tenant}/tokens")).gets(201);
    let terms = json!({
        "unit": "1", "tenant_ids": [tenant], "rent": RENT, "currency": "usd", "due_day": 1,
        "time_zone": "UTC", "starts_on": "2020-01-01",
    });
    let lease = manager.post("/api/leases", terms).key("l").gets(201);
    let payment = json!({ "lease_id": lease["id"], "amount": RENT, "payment_method": VISA });
    let pay = manager.with_token(token["token"].as_str().unwrap()).post("/api/payments", payment);
    pay.key("p").gets(201);

    let journal = format!("/sandbox/scenarios/{}/journal", made["account_id"].as_str().unwrap());
    for (method, path) in [
        ("GET", "/"),
        ("GET", "/rentonce.js"),
        ("GET", &journal),
        ("POST", "/sandbox/scenarios"),
        ("POST", "/sandbox/clock"),
    ] {
        manager.request(method, path).gets_problem(404, "not_found");
    }
    assert_eq!(run(on(&db, &["jobs", "run"]).args(settings)).code, 0);
    assert_eq!(run(on(&db, &["audit"]).args(settings)).code, 0);
}

#[test]
fn a_wrong_setting_gives_one_line_that_says_what_to_do() {
    let db = Db::new();
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = format!("--listen={}", taken.local_addr().unwrap());
    refuses(&mut on(&db, &["serve"]), "--gateway-url and --gateway-key");
    refuses(on(&db, &["serve", &taken]).args(GATEWAY), "a free HOST:PORT");
    refuses(on(&db, &["serve", "--claim-timeout=30"]).args(GATEWAY), "with a unit");
    refuses(on(&db, &["serve"]).args(GATEWAY).env("RENTONCE_RATE_LIMIT", "x"), "--rate-limit");
    refuses(&mut on(&db, &["serve", GATEWAY[0], "--gateway-key=sk_live_hunter2"]), "https://");
    refuses(&mut on(&db, &["sandbox", "--now=tomorrow"]), "such as 2027");
    refuses(&mut on(&db, &["accounts", "create", "--name", " "]), "--name must");
    for url in
        ["postgres://u:hunter2@127.0.0.1:1/x", "postgres://u:hunter2%@127.0.0.1:1/x", "mysql://x"]
    {
        refuses(&mut on(&db, &["audit", "--database-url", url]), "Check --database-url");
    }
}

#[test]
fn a_command_for_cron_refuses_a_database_that_is_not_there() {
    let db = Db::sqlite();
    refuses(&mut on(&db, &["audit"]), "no database at");
    refuses(&mut on(&db, &["keys", "prune"]), "no database at");
    refuses(on(&db, &["jobs", "run"]).args(GATEWAY), "no database at");
    assert!(!std::path::Path::new(&db.url).exists());
}

#[test]
fn play_money_and_real_money_never_share_a_database() {
    let live = Db::new();
    assert_eq!(run(&mut on(&live, &["accounts", "create", "--name=Real"])).code, 0);
    refuses(&mut on(&live, &["sandbox"]), "holds real data");
    refuses(&mut on(&Db::new(), &["sandbox", "--gateway-key=sk_live_hunter2"]), "live gateway key");
    let world = World::new();
    refuses(on(&world.db, &["serve"]).args(GATEWAY), "a sandbox's");
}

#[test]
fn processes_that_start_together_migrate_a_new_database_once() {
    let db = Db::new();
    std::thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| {
                let ran = run(&mut on(&db, &["accounts", "create", "--name=Together"]));
                assert_eq!(ran.code, 0, "{ran:?}");
            });
        }
    });
    assert_eq!(db.count("accounts"), 6);
}

#[test]
fn the_sandbox_clock_survives_a_restart_and_only_moves_forward() {
    let mut world = World::new();
    world.go_to("2027-06-15T00:00:00Z");
    world.restart();
    assert!(world.api.read("/sandbox/clock")["now"].as_str().unwrap().starts_with("2027-06-15"));
    let back = world.api.post("/sandbox/clock", json!({ "to": "2027-06-14T00:00:00Z" }));
    back.gets_problem(422, "invalid_field");
}
