//! What slow and greedy peers cost in memory, and whether payments go on beside them.

use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use uuid::Uuid;

use crate::drive::Load;
use crate::hostile::{Crowd, long_statement};
use crate::parts::{Bench, STEADY, command, memory, row};
use crate::process::Process;
use crate::seed;

const CROWD: Crowd = Crowd {
    stalled_bodies: 256,
    stalled_chunks: 2048,
    large_bodies: 250,
    unread_statements: 40,
    pollers: 32,
};

impl Bench {
    pub fn peers(&mut self) {
        let files = getrlimit(Resource::Nofile);
        setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files }).unwrap();
        let db = self.with_history(100_000);
        db.execute(&long_statement(&seed::is_quiet_lease(&db), 2000)).unwrap();
        let serve =
            Process::start(&mut command(&db, &self.gateway, &["serve", "--rate-limit=200"]));
        let load = Load { span: Duration::from_secs(15), ..STEADY };
        let lease = Uuid::from_u128(seed::QUIET_LEASE.into()).to_string();
        let paid = CROWD.during(&serve.url, &seed::token(0), &lease, || load.run(&serve.url));
        let (taken, peak) = (paid.only(201), memory(serve.id(), "VmHWM").unwrap());
        let refused = paid.answers.len() - taken.answers.len();
        row(
            "Peak memory of `serve`, with every hostile peer at once",
            format!("payments at {taken}, {refused} refused"),
            format!("{peak:.0} MiB"),
        );
    }
}
