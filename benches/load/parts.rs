//! The measurements. Those that are compared take turns, so that a busy moment hits them alike.

use std::process::Command;
use std::time::Duration;

use crate::db::Db;
use crate::drive::{Keys, Load, Sample};
use crate::lists::compare_lists;
use crate::process::{Process, rentonce, run};
use crate::{gateway, seed};

const TURNS: u32 = 20;
pub const STEADY: Load = Load {
    keys: Keys::New,
    clients: 32,
    pace: Duration::ZERO,
    warm_up: Duration::from_secs(1),
    span: Duration::from_secs(5),
};
const TURN: Load =
    Load { warm_up: Duration::from_millis(200), span: Duration::from_millis(800), ..STEADY };

pub struct Bench {
    pub new_db: fn() -> Db,
    pub gateway: String,
    /// The most that any `serve` has held, in MiB.
    peak: f64,
}

pub fn row(measured: &str, figures: impl std::fmt::Display, result: impl std::fmt::Display) {
    println!("| {measured} | {figures} | {result} |");
}

pub fn compare(measured: &str, this: &Sample, base: &Sample) {
    row(measured, format!("{this} against {base}"), format!("{:.2}", this.rate() / base.rate()));
}

/// A line of a process's status, in MiB: `VmHWM` for the peak, `VmRSS` for now.
pub fn memory(pid: u32, line: &str) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kib: f64 = status.split_once(line)?.1.split_whitespace().nth(1)?.parse().ok()?;
    Some(kib / 1024.0)
}

pub fn command(db: &Db, gateway: &str, args: &[&str]) -> Command {
    let mut command = rentonce(args);
    command.args([
        "--database-url",
        &db.url,
        "--gateway-url",
        gateway,
        "--gateway-key=sk_test_bench",
    ]);
    command.env("RENTONCE_RATE_LIMIT", "0");
    command
}

impl Bench {
    pub fn new(new_db: fn() -> Db) -> Self {
        Self { new_db, gateway: gateway::start(Duration::ZERO), peak: 0.0 }
    }

    fn owing_rent(&self) -> Db {
        let db = (self.new_db)();
        seed::leases(&db, seed::QUIET_LEASE);
        assert_eq!(run(&mut command(&db, &self.gateway, &["jobs", "run"])).code, 0);
        seed::tenants(&db);
        db
    }

    pub fn with_history(&self, payments: u32) -> Db {
        let db = self.owing_rent();
        seed::history(&db, payments, seed::LEASES);
        db
    }

    pub fn sample(&mut self, serve: &Process, load: Load) -> Sample {
        let sample = load.run(&serve.url);
        assert!(sample.answers.iter().all(|answer| answer.0 == 201), "a payment was not taken");
        self.peak = self.peak.max(memory(serve.id(), "VmHWM").unwrap());
        sample
    }

    fn warm_server(&mut self, db: &Db, flags: &[&str]) -> Process {
        let serve = Process::start(command(db, &self.gateway, &["serve"]).args(flags));
        self.sample(&serve, STEADY);
        serve
    }

    /// A server is stopped between its turns, so that its worker cannot slow another's.
    fn in_turns<const N: usize>(&mut self, runs: [(&Process, Keys); N]) -> [Sample; N] {
        let mut samples = [(); N].map(|()| Sample::default());
        for _ in 0..TURNS {
            for ((serve, keys), sample) in runs.into_iter().zip(&mut samples) {
                serve.signal("CONT");
                sample.add(self.sample(serve, Load { keys, ..TURN }));
                serve.signal("STOP");
            }
        }
        samples
    }

    pub fn keys(&mut self) {
        let db = self.with_history(100_000);
        let serve = self.warm_server(&db, &["--require-key=false"]);
        let runs = [Keys::None, Keys::New, Keys::Repeated].map(|keys| (&serve, keys));
        let [none, new, replays] = self.in_turns(runs);
        compare("New payments with a key, against none", &new, &none);
        compare("Replays, against new payments", &replays, &new);
    }

    /// Compares with another build of `rentonce`, if `BENCH_BASELINE` has its path.
    pub fn baseline(&mut self) {
        let Ok(program) = std::env::var("BENCH_BASELINE") else { return };
        let (ours, theirs, gateway) =
            (self.with_history(100_000), (self.new_db)(), self.gateway.clone());
        let other = |args: &[&str]| {
            let mut other = Command::new(&program);
            other.args(command(&theirs, &gateway, args).get_args()).env("RENTONCE_RATE_LIMIT", "0");
            other
        };
        seed::migrate(&theirs, &mut Command::new(&program));
        seed::leases_once_migrated(&theirs, seed::QUIET_LEASE);
        assert_eq!(run(&mut other(&["jobs", "run"])).code, 0);
        seed::tenants(&theirs);
        seed::history(&theirs, 100_000, seed::LEASES);
        let baseline = Process::start(&mut other(&["serve"]));
        STEADY.run(&baseline.url);
        let serve = self.warm_server(&ours, &[]);
        let [new, old] = self.in_turns([(&serve, Keys::New), (&baseline, Keys::New)]);
        compare("New payments, against the baseline", &new, &old);
    }

    pub fn size(&mut self) {
        let (small, large) = (self.with_history(100_000), self.with_history(1_000_000));
        seed::for_lists(&small);
        seed::for_lists(&large);
        let servers = [&small, &large].map(|db| self.warm_server(db, &[]));
        compare_lists(&servers);
        let [few, many] = self.in_turns(servers.each_ref().map(|serve| (serve, Keys::New)));
        compare("1,000,000 stored, against 100,000", &many, &few);

        let [on_small, on_large] = servers;
        drop(on_large);
        let pruning = self.warm_server(&large, &["--key-retention=24h"]);
        let [few, many] = self.in_turns([(&on_small, Keys::New), (&pruning, Keys::New)]);
        drop(pruning);
        let left = large.count("idempotency_keys WHERE content_type IS NULL AND status = 201");
        assert!((1..1_000_000).contains(&left), "pruning did not run throughout");
        let measured = format!("The same, while pruning {} keys", 1_000_000 - left);
        compare(&measured, &many, &few);
    }

    pub fn slow_gateway(&mut self) {
        let (db, slow) = (self.owing_rent(), gateway::start(Duration::from_millis(500)));
        let load = Load { clients: 200, span: Duration::from_secs(10), ..STEADY };
        let serve = Process::start(&mut command(&db, &slow, &["serve", "--pool-size=8"]));
        let sample = self.sample(&serve, load);
        let share = format!("{:.0}%", sample.rate() / 4.0);
        row("200 clients, a 500 ms gateway, a pool of 8", sample, share);
    }

    /// This one uses the fake gateway, so that the audit has something to compare with.
    pub fn overload(&mut self) {
        let (db, data) = (self.owing_rent(), tempfile::TempDir::new().unwrap());
        let fake = Process::start(rentonce(&["gateway"]).current_dir(&data));
        let serve = Process::start(&mut command(&db, &fake.url, &["serve"]));
        let capacity = STEADY.run(&serve.url).rate();
        // A client that is being served cannot keep its pace, so the others make up for it.
        let pace = Duration::from_secs_f64(f64::from(900 - 256) / (5.0 * capacity));
        let flood = Load { clients: 900, pace, span: Duration::from_secs(30), ..STEADY };
        let (sample, held) = std::thread::scope(|scope| {
            let flood = scope.spawn(|| flood.run(&serve.url));
            let held = [10, 10, 10].map(|seconds| {
                std::thread::sleep(Duration::from_secs(seconds));
                format!("{:.0}", memory(serve.id(), "VmRSS").unwrap())
            });
            (flood.join().unwrap(), held.join(", "))
        });
        self.peak = self.peak.max(memory(serve.id(), "VmHWM").unwrap());
        let (served, refused) = (sample.only(201), sample.only(503));
        assert_eq!(served.answers.len() + refused.answers.len(), sample.answers.len());
        let audit = run(&mut command(&db, &fake.url, &["audit"]));
        assert_eq!(audit.code, 0, "{audit:?}");
        row(
            &format!("{:.1} times the {capacity:.0}/s that it can serve", sample.rate() / capacity),
            format!("served {served}, refused {refused}"),
            format!("{held} MiB at 10, 20 and 30 s; audit clean"),
        );
    }

    /// Some parts start no `serve`, and then there is nothing to report.
    pub fn memory(&self) {
        if self.peak > 0.0 {
            let peak = format!("{:.0} MiB", self.peak);
            row("Peak memory of `serve`", "in all of the above", peak);
        }
    }
}
