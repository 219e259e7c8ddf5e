//! The jobs of the first of the month: billing, and autopay.

use std::process::Stdio;
use std::time::{Duration, Instant};

use crate::parts::{Bench, command, memory, row};
use crate::process::run;
use crate::{gateway, seed};

/// The default of `--gateway-rate`.
const GATEWAY_RATE: f64 = 20.0;

impl Bench {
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
        row("Billing 100,000 leases, against 10,000", figures, format!("{:.1}", many / few));
    }

    /// It takes over eight minutes, nearly all of it waiting.
    pub fn autopay(&mut self) {
        let (db, leases) = ((self.new_db)(), 10_000);
        seed::leases(&db, leases);
        seed::tenants(&db);
        assert_eq!(run(&mut command(&db, &self.gateway, &["jobs", "run"])).code, 0);
        seed::autopays(&db, leases);
        let (slow, started) = (gateway::start(Duration::from_millis(500)), Instant::now());
        assert_eq!(run(&mut command(&db, &slow, &["jobs", "run"])).code, 0);
        let rate = f64::from(leases) / started.elapsed().as_secs_f64();
        assert_eq!(db.count("payments WHERE status = 'succeeded'"), leases as usize);
        row(
            "Autopay for 10,000 leases, with a 500 ms gateway",
            format!("{rate:.1}/s, at a `--gateway-rate` of {GATEWAY_RATE}"),
            format!("{:.0}%", 100.0 * rate / GATEWAY_RATE),
        );
    }
}
