//! PostgreSQL as people run it: with roles, other defaults and a pooler.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command};

use reqwest::Url;
use tempfile::TempDir;

use crate::support::*;

fn create_account(url: &str) -> Ran {
    run(&mut rentonce(&["accounts", "create", "--name=A", "--database-url", url]))
}

fn name_of(db: &Db) -> String {
    db.texts("SELECT CAST(current_database() AS TEXT) AS text").remove(0)
}

#[test]
fn libpqs_keyword_form_makes_no_file_and_is_not_echoed() {
    let folder = TempDir::new().unwrap();
    for command in [&["accounts", "create", "--name=A"][..], &["audit"], &["restore", "file"]] {
        let url = "host=127.0.0.1 password=hunter2 dbname=rent";
        let ran = run(rentonce(command).env("DATABASE_URL", url).current_dir(&folder));
        assert!(ran.stderr.contains("postgres://") && !ran.stderr.contains("hunter2"), "{ran:?}");
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_role_that_cannot_create_tables_serves_and_one_that_cannot_write_audits() {
    let mut world = World::new();
    let (s, name) = (world.scenario(), name_of(&world.db));
    let as_role = |role: &str, rights: &str| {
        let role = format!("{name}_{role}");
        let grants = format!(
            "CREATE ROLE {role} LOGIN; GRANT {rights} ON ALL TABLES IN SCHEMA public TO {role};
            GRANT USAGE ON ALL SEQUENCES IN SCHEMA public TO {role}"
        );
        world.db.execute(&grants).unwrap();
        let mut url = Url::parse(&world.db.url).unwrap();
        url.set_username(&role).unwrap();
        format!("--database-url={url}")
    };
    let (app, auditor) =
        (as_role("app", "SELECT, INSERT, UPDATE, DELETE"), as_role("auditor", "SELECT"));
    world.process.kill();
    let server = Process::start(&mut world.command(&["sandbox", &app]));
    s.pay(HALF).key("k").via(&server.url).gets(201);
    assert!(world.operate(&["audit", &auditor]).contains("payments: 1"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_stricter_default_isolation_fails_no_request() {
    let db = Db::new();
    let strict = "SET default_transaction_isolation = 'serializable'";
    db.execute(&format!("ALTER DATABASE {} {strict}", name_of(&db))).unwrap();
    let world = World::open(db, TempDir::new().unwrap(), &[]);
    let s = world.scenario();
    let replies = at_once((0..12).map(|n| s.pay(100).key(&n.to_string())));
    assert!(replies.iter().all(|reply| reply.status == 201), "{replies:?}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_database_that_is_not_utf_8_or_needs_tls_is_refused_with_the_cure() {
    let db = Db::new();
    let latin = format!("{}_latin", name_of(&db));
    db.execute(&format!("CREATE DATABASE {latin} TEMPLATE template0 ENCODING 'LATIN1' LOCALE 'C'"))
        .unwrap();
    let refused = create_account(&format!("{}_latin", db.url));
    db.execute(&format!("DROP DATABASE {latin} (FORCE)")).unwrap();
    assert!(refused.stderr.contains("'UTF8'"), "{refused:?}");
    let refused = create_account(&format!("{}?sslmode=require", db.url));
    assert!(refused.stderr.contains("postgres-tls"), "{refused:?}");
}

struct PgBouncer {
    url: String,
    process: Child,
    _folder: TempDir,
}

impl PgBouncer {
    fn start(db: &Db, settings: &str) -> Self {
        let (folder, mut url) = (TempDir::new().unwrap(), Url::parse(&db.url).unwrap());
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let server = format!("host=127.0.0.1 port={} user={}", url.port().unwrap(), url.username());
        let file = folder.path().join("pgbouncer.ini");
        let ours = format!(
            "listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any"
        );
        std::fs::write(
            &file,
            format!("[databases]\n* = {server}\n[pgbouncer]\n{ours}\n{settings}"),
        )
        .unwrap();
        let mut command = Command::new("pgbouncer");
        if rustix::process::geteuid().is_root() {
            command.args(["--user", "nobody"]);
        }
        let process = command.arg("--quiet").arg(file).spawn().unwrap();
        url.set_port(Some(port)).unwrap();
        let started = Self { url: url.into(), process, _folder: folder };
        until("PgBouncer listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        started
    }
}

impl Drop for PgBouncer {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}

#[test]
#[ignore = "needs PostgreSQL and PgBouncer"]
fn pgbouncer_works_in_session_mode_and_is_refused_in_transaction_mode() {
    let world = World::new();
    for more in ["", "server_round_robin = 1\nmin_pool_size = 5", "default_pool_size = 1"] {
        let pooler = PgBouncer::start(&world.db, &format!("pool_mode = transaction\n{more}"));
        for _ in 0..3 {
            let refused = create_account(&pooler.url);
            assert!(refused.stderr.contains("transaction mode"), "{more}: {refused:?}");
        }
    }
    let pooler = PgBouncer::start(&world.db, "pool_mode = session");
    let replica = Process::start(&mut world.command(&["sandbox", "--database-url", &pooler.url]));
    world.scenario().pay(HALF).key("k").via(&replica.url).gets(201);
}
