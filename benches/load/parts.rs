//! The measurements. Those that are compared take turns, so that a busy moment hits them alike.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::db::Db;
use crate::drive::{Keys, Load, Sample};
use crate::process::{Process, rentonce, run};
use crate::{gateway, seed};

const TURNS: usize = 5;
const STEADY: Load = Load {
    keys: Keys::New,
    clients: 32,
    pace: Duration::ZERO,
    warm_up: Duration::from_secs(1),
    span: Duration::from_secs(2),
};

pub struct Bench {
    new_db: fn() -> Db,
    gateway: String,
    /// The most that any `serve` has held, in MiB.
    peak: f64,
}

fn row(
    measured: &str,
    figures: impl std::fmt::Display,
    result: impl std::fmt::Display,
    target: &str,
) {
    println!("| {measured} | {figures} | {result} | {target} |");
}

fn compare(measured: &str, this: &Sample, base: &Sample, target: &str) {
    row(
        measured,
        format!("{this} against {base}"),
        format!("{:.2}", this.rate() / base.rate()),
        target,
    );
}

/// A line of a process's status, in MiB: `VmHWM` for the peak, `VmRSS` for now.
fn memory(pid: u32, line: &str) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kib: f64 = status.split_once(line)?.1.split_whitespace().nth(1)?.parse().ok()?;
    Some(kib / 1024.0)
}

fn command(db: &Db, gateway: &str, args: &[&str]) -> Command {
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

fn median(mut samples: Vec<Sample>) -> Sample {
    samples.sort_by_key(|sample| sample.answers.len());
    samples.swap_remove(samples.len() / 2)
}

impl Bench {
    pub fn new(new_db: fn() -> Db) -> Self {
        Self { new_db, gateway: gateway::start(Duration::ZERO), peak: 0.0 }
    }

    fn owing_rent(&self) -> Db {
        let db = (self.new_db)();
        seed::leases(&db, seed::LEASES);
        assert_eq!(run(&mut command(&db, &self.gateway, &["jobs", "run"])).code, 0);
        seed::tenants(&db);
        db
    }

    fn with_history(&self, payments: u32) -> Db {
        let db = self.owing_rent();
        seed::history(&db, payments);
        db
    }

    fn sample(&mut self, serve: &mut Command, load: Load) -> Sample {
        let serve = Process::start(serve);
        let sample = load.run(&serve.url);
        assert!(sample.answers.iter().all(|answer| answer.0 == 201), "a payment was not taken");
        self.peak = self.peak.max(memory(serve.id(), "VmHWM").unwrap());
        sample
    }

    fn serve(&self, db: &Db) -> Command {
        command(db, &self.gateway, &["serve"])
    }

    /// The median turn of each.
    fn in_turns<const N: usize>(&mut self, mut runs: [(Command, Keys); N]) -> [Sample; N] {
        let mut samples = [(); N].map(|()| Vec::new());
        for _ in 0..TURNS {
            for ((serve, keys), samples) in runs.iter_mut().zip(&mut samples) {
                samples.push(self.sample(serve, Load { keys: *keys, ..STEADY }));
            }
        }
        samples.map(median)
    }

    pub fn keys(&mut self) {
        let db = self.with_history(100_000);
        let runs = [Keys::None, Keys::New, Keys::Repeated].map(|keys| (self.serve(&db), keys));
        let [none, new, replays] = self.in_turns(runs);
        compare("New payments with a key, against none", &new, &none, "≥ 0.8");
        compare("Replays, against new payments", &replays, &new, "≥ 6");
    }

    pub fn pgbench(&mut self) {
        if !(self.new_db)().is_postgres() {
            return;
        }
        let (db, mut ours, mut theirs) = (self.with_history(100_000), Vec::new(), Vec::new());
        for _ in 0..TURNS {
            ours.push(self.sample(&mut self.serve(&db), STEADY));
            let flags = [
                "-n",
                "-M",
                "prepared",
                "-c",
                "8",
                "-j",
                "2",
                "-T",
                "3",
                "-f",
                "benches/load/payment.sql",
            ];
            let ran = run(Command::new("pgbench").args(flags).arg(&db.url));
            assert_eq!(ran.code, 0, "{ran:?}");
            let rate = ran.stdout.split_once("tps = ").unwrap().1.split(' ').next().unwrap();
            theirs.push(rate.parse::<f64>().unwrap());
        }
        theirs.sort_by(f64::total_cmp);
        let (ours, theirs) = (median(ours), theirs[TURNS / 2]);
        let ratio = format!("{:.2}", ours.rate() / theirs);
        row(
            "New payments, against pgbench",
            format!("{ours} against {theirs:.0}/s"),
            ratio,
            "≥ 0.5",
        );
    }

    pub fn size(&mut self) {
        let (small, large) = (self.with_history(100_000), self.with_history(1_000_000));
        let [few, many] = self.in_turns([&small, &large].map(|db| (self.serve(db), Keys::New)));
        compare("1,000,000 stored, against 100,000", &many, &few, "≥ 0.85");

        let mut pruning = self.serve(&large);
        pruning.arg("--key-retention=24h");
        let [few, many] = self.in_turns([(self.serve(&small), Keys::New), (pruning, Keys::New)]);
        let left = large.count("idempotency_keys WHERE content_type IS NULL AND status = 201");
        assert!((1..1_000_000).contains(&left), "pruning did not run throughout");
        compare(
            &format!("The same, while pruning {} keys", 1_000_000 - left),
            &many,
            &few,
            "≥ 0.85",
        );
    }

    pub fn slow_gateway(&mut self) {
        let (db, slow) = (self.owing_rent(), gateway::start(Duration::from_millis(500)));
        let load = Load { clients: 200, span: Duration::from_secs(10), ..STEADY };
        let sample = self.sample(&mut command(&db, &slow, &["serve", "--pool-size=8"]), load);
        let share = format!("{:.0}%", sample.rate() / 4.0);
        row("200 clients, a 500 ms gateway, a pool of 8", sample, share, "≥ 90% of 400/s");
    }

    pub fn billing(&mut self) {
        let [(few, few_peak), (many, many_peak)] = [10_000, 100_000].map(|leases| {
            let db = (self.new_db)();
            seed::leases(&db, leases);
            let (started, mut peak) = (Instant::now(), 0.0);
            let mut jobs = command(&db, &self.gateway, &["jobs", "run"]);
            let mut jobs = jobs.stdout(Stdio::null()).spawn().unwrap();
            while let Some(so_far) = memory(jobs.id(), "VmHWM") {
                peak = so_far;
                std::thread::sleep(Duration::from_millis(20));
            }
            let seconds = started.elapsed().as_secs_f64();
            assert!(jobs.wait().unwrap().success());
            assert_eq!(db.count("entries"), leases as usize);
            (seconds, peak)
        });
        let figures =
            format!("{many:.1} s in {many_peak:.0} MiB against {few:.1} s in {few_peak:.0} MiB");
        row(
            "Billing 100,000 leases, against 10,000",
            figures,
            format!("{:.1}", many / few),
            "≤ 12",
        );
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
            "flat memory, quick refusals",
        );
    }

    pub fn memory(&self) {
        row(
            "Peak memory of `serve`",
            "in all of the above",
            format!("{:.0} MiB", self.peak),
            "< 64 MiB",
        );
    }
}
