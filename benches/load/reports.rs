//! The reports: how their time and memory grow with their rows, and what they cost payments.

use std::io::{BufRead, BufReader};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use crate::drive::{Load, Sample, agent};
use crate::parts::{Bench, STEADY, command, compare, memory, row};
use crate::process::Process;
use crate::seed;

/// Each report, and its rows for each lease.
const REPORTS: [(&str, u32); 4] =
    [("reports/rent-roll", 1), ("reports/ageing", 1), ("entries", 2), ("payments", 1)];

const TURN: Load =
    Load { warm_up: Duration::from_millis(200), span: Duration::from_secs(1), ..STEADY };

/// The lines of a report, as they arrive.
fn lines(serve: &Process, report: &str) -> impl Iterator<Item = String> {
    let request = agent().get(format!("{}/api/{report}.csv", serve.url));
    let answer = request.header("authorization", format!("Bearer {}", seed::token(0))).call();
    BufReader::new(answer.unwrap().into_body().into_reader()).lines().map(Result::unwrap)
}

impl Bench {
    /// `REPORT_LEASES` sets the smaller size, which is 10,000 by default and at least 1,000.
    pub fn reports(&mut self) {
        let few = std::env::var("REPORT_LEASES").map_or(10_000, |count| count.parse().unwrap());
        let [(small, small_peak, ..), (large, large_peak, serve, _db)] =
            [few, few * 10].map(|leases| {
                let db = (self.new_db)();
                seed::leases(&db, leases);
                seed::tenants(&db);
                seed::month(&db, leases);
                let serve = Process::start(&mut command(&db, &self.gateway, &["serve"]));
                let seconds = REPORTS.map(|(report, rows_each)| {
                    let started = Instant::now();
                    assert_eq!(lines(&serve, report).count(), (1 + leases * rows_each) as usize);
                    started.elapsed().as_secs_f64()
                });
                (seconds, memory(serve.id(), "VmHWM").unwrap(), serve, db)
            });
        let sizes = format!("{} leases, against {few}", few * 10);
        for (((report, _), small), large) in REPORTS.iter().zip(small).zip(large) {
            let (figures, ratio) = (format!("{large:.1} s against {small:.1} s"), large / small);
            row(&format!("`{report}.csv` for {sizes}"), figures, format!("{ratio:.1}"));
        }
        let figures = format!("{large_peak:.0} MiB against {small_peak:.0} MiB");
        let ratio = format!("{:.2}", large_peak / small_peak);
        row(&format!("Memory of the reports for {sizes}"), figures, ratio);
        self.pay_during_a_report(&serve);
    }

    fn pay_during_a_report(&mut self, serve: &Process) {
        let (mut alone, mut beside) = (Sample::default(), Sample::default());
        self.sample(serve, TURN);
        for _ in 0..6 {
            alone.add(self.sample(serve, TURN));
            let is_over = AtomicBool::new(false);
            std::thread::scope(|scope| {
                scope.spawn(|| {
                    let again_and_again = std::iter::repeat_with(|| lines(serve, "reports/ageing"));
                    again_and_again.flatten().find(|_| is_over.load(SeqCst))
                });
                let sample = TURN.run(&serve.url);
                is_over.store(true, SeqCst);
                beside.add(sample.only(201));
            });
        }
        compare("New payments while ageing is downloaded, against none", &beside, &alone);
    }
}
