//! The SQLite file, as an operator backs it up and restores it, with our commands or by hand.

use std::fs;

use tempfile::TempDir;

use crate::support::*;

fn on_a_file() -> (World, Scenario) {
    let world = World::open(Db::sqlite(), TempDir::new().unwrap(), &[]);
    let s = world.scenario();
    s.pay(100).gets(201);
    (world, s)
}

fn stop(world: &mut World) {
    world.process.signal("TERM");
    assert!(world.process.wait().success());
}

fn plain_copy(db: &Db) -> Db {
    let copy = Db::sqlite();
    fs::copy(&db.url, &copy.url).unwrap();
    copy
}

#[track_caller]
fn refuses(world: &World, args: &[&str], advice: &str) {
    let ran = run(&mut world.command(args));
    assert!(ran.code == 2 && ran.stderr.contains(advice), "{ran:?}");
}

#[test]
fn the_file_alone_holds_the_books_once_idle_and_after_a_stop_or_a_command() {
    let (mut world, s) = on_a_file();
    let log = format!("{}-wal", world.db.url);
    until("the log is empty", || fs::metadata(&log).unwrap().len() == 0);
    assert_eq!(plain_copy(&world.db).count("payments"), 1);
    s.pay(200).gets(201);
    stop(&mut world);
    assert_eq!(plain_copy(&world.db).count("payments"), 2);
    world.operate(&["accounts", "create", "--name=Last"]);
    assert_eq!(plain_copy(&world.db).count("accounts WHERE name = 'Last'"), 1);
}

#[test]
fn an_older_copy_in_the_files_place_is_paused_or_beside_a_newer_log_refused() {
    let (mut world, s) = on_a_file();
    stop(&mut world);
    let old = plain_copy(&world.db);
    let add_a_tenant = || s.manager.post("/api/tenants", json!({ "name": "Lost" })).gets(201);
    world.restart();
    add_a_tenant();
    stop(&mut world);
    fs::copy(&old.url, &world.db.url).unwrap();
    world.restart();
    assert!(world.is_paused());
    world.operate(&["resume"]);
    world.restart();
    assert!(!world.is_paused());

    until("a crash leaves a log", || {
        world.restart();
        add_a_tenant();
        world.process.kill();
        fs::metadata(format!("{}-wal", world.db.url)).unwrap().len() > 0
    });
    fs::copy(&old.url, &world.db.url).unwrap();
    refuses(&world, &["sandbox", "--listen=127.0.0.1:0"], "`rentonce restore`");
    world.operate(&["restore", &old.url]);
    assert_eq!((world.db.count("users WHERE name = 'Lost'"), world.is_paused()), (0, true));
    world.operate(&["resume"]);
}

#[test]
fn a_stop_notes_the_generation_even_if_a_checkpoint_was_cut_off_before_it_could() {
    let (mut world, _s) = on_a_file();
    let [log, note] = ["wal", "lock"].map(|it| format!("{}-{it}", world.db.url));
    let noted = || fs::read_to_string(&note).unwrap().parse::<u32>().unwrap_or(0);
    until("the log is empty", || fs::metadata(&log).unwrap().len() == 0 && noted() > 0);
    let before = noted();
    fs::write(&note, "0000000000").unwrap();
    stop(&mut world);
    assert!(noted() >= before);
}

#[test]
#[cfg(unix)]
fn a_file_that_is_replaced_under_a_running_server_is_not_written_to() {
    let ((mut world, s), backup, spare) = (on_a_file(), Db::sqlite(), Db::sqlite());
    world.operate(&["backup", &backup.url]);
    fs::copy(&backup.url, &spare.url).unwrap();
    fs::rename(&spare.url, &world.db.url).unwrap();
    s.pay(200).gets_problem(503, "unavailable");
    world.api.request("GET", "/readyz").gets(503);
    until("the log names the command", || world.process.log().contains("`rentonce restore`"));
    stop(&mut world);
    assert_eq!(fs::read(&world.db.url).unwrap(), fs::read(&backup.url).unwrap());
    world.operate(&["restore", &backup.url]);
    world.operate(&["resume"]);
}

#[test]
fn a_torn_copy_is_refused() {
    let (mut world, _) = on_a_file();
    stop(&mut world);
    let copy = plain_copy(&world.db);
    let page = &copy
        .texts("SELECT CAST(rootpage AS TEXT) AS text FROM sqlite_schema WHERE name = 'entries'")
        [0];
    let mut bytes = fs::read(&copy.url).unwrap();
    bytes[(page.parse::<usize>().unwrap() - 1) * 4096..][..4096].fill(0);
    fs::write(&copy.url, bytes).unwrap();
    refuses(
        &world,
        &["sandbox", "--listen=127.0.0.1:0", "--database-url", &copy.url],
        "`rentonce backup`",
    );
    refuses(&world, &["restore", &copy.url], "cannot be copied");
}

#[test]
fn backup_and_restore_lose_nothing() {
    let ((mut world, s), backup, other) = (on_a_file(), Db::sqlite(), Db::sqlite());
    world.operate(&["backup", &backup.url]);
    refuses(&world, &["backup", &backup.url], "exists already");
    s.pay(200).gets(201);
    refuses(&world, &["restore", &backup.url], "Stop it first");

    world.process.kill();
    refuses(&world, &["restore", &other.url], "no such file");
    other.execute("CREATE TABLE notes (text TEXT)").unwrap();
    refuses(&world, &["restore", &other.url], "does not hold Rentonce's books");
    refuses(&world, &["restore", &world.db.url], "the database itself");
    let said = world.operate(&["restore", &backup.url]);
    let kept = said.split_once("kept as ").unwrap().1.lines().next().unwrap();
    assert!(run(&mut rentonce(&["audit", "--database-url", kept])).stdout.contains("payments: 2"));
    assert_eq!(world.db.count("payments"), 1);

    // Resumed before any sweep, the books take the lost payment back and do not pause again.
    world.operate(&["resume"]);
    world.restart();
    world.settle();
    assert_eq!((world.db.count("payments"), world.is_paused()), (2, false));
    for (command, tool) in [("backup", "pg_dump"), ("restore", "pg_restore")] {
        refuses(&world, &[command, "file", "--database-url=postgres://127.0.0.1:1/x"], tool);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_database_that_cannot_grow_is_not_ready() {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};

    // The signal for a file that is too large would otherwise kill the server.
    let (db, mut shell) = (Db::sqlite(), std::process::Command::new("sh"));
    shell.args(["-c", "trap '' XFSZ; exec \"$@\"", "sh", env!("CARGO_BIN_EXE_rentonce"), "serve"]);
    shell.args([
        "--gateway-url=http://127.0.0.1:1",
        "--gateway-key=sk_test_1",
        "--database-url",
        &db.url,
    ]);
    let serve = Process::start(shell.env_clear());
    let ready = Client::new(&serve.url).request("GET", "/readyz");
    let pid = Pid::from_raw(serve.id().try_into().unwrap());
    for (current, status) in [(None, 200), (Some(1), 503), (None, 200)] {
        prlimit(pid, Resource::Fsize, Rlimit { current, maximum: None }).unwrap();
        until("/readyz follows the disk", || ready.send().status == status);
    }
}
