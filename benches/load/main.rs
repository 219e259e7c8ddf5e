//! Drives the release binary over HTTP, and prints a table of its speed and memory.
//!
//! Arguments pick parts: `keys`, `baseline`, `size`, `slow`, `billing`, `autopay`, `reports`,
//! `overload`, `peers`, `audit`, `sqlite` and `postgres`. With none, it runs all of them. It reads
//! memory from `/proc`, so it needs Linux.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, clippy::cast_precision_loss)]

mod audit;
#[path = "../../tests/api/support/db.rs"]
#[allow(dead_code)]
mod db;
mod drive;
#[path = "../../tests/api/support/every_list.rs"]
mod every_list;
mod gateway;
#[path = "../../tests/api/support/hostile.rs"]
mod hostile;
mod jobs;
mod lists;
mod parts;
mod peers;
#[path = "../../tests/api/support/process.rs"]
#[allow(dead_code)]
mod process;
mod reports;
#[path = "../../tests/api/support/seed.rs"]
mod seed;

use db::Db;
use parts::Bench;

fn main() {
    let asked: Vec<String> = std::env::args().skip(1).collect();
    let wanted = |name: &str, among: &[&str]| {
        asked.iter().any(|arg| arg == name) || !asked.iter().any(|arg| among.contains(&&**arg))
    };
    let all: [(_, fn(&mut Bench)); 10] = [
        ("keys", Bench::keys),
        ("baseline", Bench::baseline),
        ("size", Bench::size),
        ("slow", Bench::slow_gateway),
        ("billing", Bench::billing),
        ("autopay", Bench::autopay),
        ("reports", Bench::reports),
        ("overload", Bench::overload),
        ("peers", Bench::peers),
        ("audit", Bench::audit),
    ];
    let mut backends: Vec<(_, fn() -> Db)> = vec![("sqlite", Db::sqlite)];
    if std::env::var("TEST_DATABASE_URL").is_ok() {
        backends.push(("postgres", Db::new));
    }
    for (backend, new_db) in backends {
        if wanted(backend, &["sqlite", "postgres"]) {
            println!("\n## {backend}\n\n| Measured | Figures | Result |\n|---|---|---|");
            let mut bench = Bench::new(new_db);
            for (_, part) in all.iter().filter(|(name, _)| wanted(name, &all.map(|part| part.0))) {
                part(&mut bench);
            }
            bench.memory();
        }
    }
}
