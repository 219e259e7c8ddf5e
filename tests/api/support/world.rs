//! A sandbox and a fake gateway, each a process, so that the gateway outlives a crash.

use std::process::Command;

use chrono::{DateTime, TimeDelta, Utc};
use tempfile::TempDir;

use super::{Client, Db, Process, Ran, Relay, Scenario, Value, json, rentonce, run};

const GATEWAY_KEY: &str = "sk_test_sandbox";

/// Mid-month and at noon, so that no test meets a due date or a midnight by accident.
const START: &str = "2027-01-10T12:00:00Z";

/// Every test that has one ends with an audit against the gateway.
pub struct World {
    pub process: Process,
    pub gateway_process: Process,
    pub db: Db,
    /// With no token.
    pub api: Client,
    pub gateway: Client,
    /// What the last audit must find. A test that damages the books on purpose sets it.
    pub expects_differences: bool,
    relay: Option<Relay>,
    flags: Vec<String>,
    data: TempDir,
}

impl World {
    pub fn new() -> Self {
        Self::with(&[])
    }

    /// A world whose claims lapse and whose worker runs without a long wait.
    pub fn hasty() -> Self {
        Self::with(&["--claim-timeout=1s", "--worker-interval=50ms"])
    }

    pub fn at(now: &str) -> Self {
        Self::with(&["--now", now])
    }

    pub fn with(flags: &[&str]) -> Self {
        Self::open(Db::new(), TempDir::new().unwrap(), flags)
    }

    /// A world on a database and a gateway's folder, either of which may hold data already.
    pub fn open(db: Db, data: TempDir, flags: &[&str]) -> Self {
        Self::start(db, data, flags, false)
    }

    /// A world in which every call to the gateway goes through a relay that a test can script.
    pub fn relayed(flags: &[&str]) -> (Self, Relay) {
        let world = Self::start(Db::new(), TempDir::new().unwrap(), flags, true);
        let relay = world.relay.clone().unwrap();
        (world, relay)
    }

    fn start(db: Db, data: TempDir, flags: &[&str], is_relayed: bool) -> Self {
        let gateway_process = Process::start(&mut gateway_command(&data));
        let gateway = Client::new(&gateway_process.url);
        let relay = is_relayed.then(|| Relay::start(gateway.clone()));
        let url = relay.as_ref().map_or(&gateway_process.url, |relay| &relay.url);
        let flags: Vec<_> = flags.iter().map(ToString::to_string).collect();
        let process = Process::start(command(&db, url, &["sandbox"]).args(&flags));
        Self {
            api: Client::new(&process.url),
            gateway: gateway.with_token(GATEWAY_KEY),
            relay,
            expects_differences: false,
            process,
            gateway_process,
            db,
            flags,
            data,
        }
    }

    /// The binary, set to this world's database and gateway.
    pub fn command(&self, args: &[&str]) -> Command {
        let url = self.relay.as_ref().map_or(&self.gateway_process.url, |relay| &relay.url);
        command(&self.db, url, args)
    }

    /// `serve` on other books and this world's gateway, with the manager of a new account there.
    pub fn serve(&self, db: &Db, flags: &[&str]) -> (Process, Client) {
        let made =
            run(self.command(&["accounts", "create", "--name=A"]).env("DATABASE_URL", &db.url));
        let made: Value = serde_json::from_str(&made.stdout).unwrap();
        let serve =
            Process::start(self.command(&["serve"]).env("DATABASE_URL", &db.url).args(flags));
        let manager = Client::new(&serve.url).with_token(made["token"].as_str().unwrap());
        (serve, manager)
    }

    /// One more sandbox on the same database and gateway.
    pub fn replica(&self) -> Process {
        Process::start(self.command(&["sandbox"]).args(&self.flags))
    }

    /// Kills the sandbox and starts it again.
    pub fn restart(&mut self) {
        self.process.kill();
        self.process = self.replica();
        self.api.move_to(&self.process.url);
    }

    /// Kills the gateway and starts it again, and the sandbox with it.
    pub fn restart_gateway(&mut self) {
        self.gateway_process.kill();
        self.gateway_process = Process::start(&mut gateway_command(&self.data));
        self.gateway.move_to(&self.gateway_process.url);
        self.restart();
    }

    /// Does something, puts the database back as it was before, and resumes. The clock runs on.
    pub fn restore_after<T>(&mut self, something: impl FnOnce(&Self) -> T) -> T {
        self.process.kill();
        let backup = self.db.copy();
        self.restart();
        let result = something(self);
        self.restore(backup);
        result
    }

    pub fn restore(&mut self, backup: Db) {
        self.process.kill();
        let clock = &self.db.texts("SELECT value AS text FROM facts WHERE name = 'clock'")[0];
        backup
            .execute(&format!("UPDATE facts SET value = '{clock}' WHERE name = 'clock'"))
            .unwrap();
        self.db = backup;
        self.operate(&["pause"]);
        self.operate(&["resume"]);
        self.restart();
    }

    /// Runs a command that must succeed, and returns what it printed.
    #[track_caller]
    pub fn operate(&self, args: &[&str]) -> String {
        let ran = run(&mut self.command(args));
        assert_eq!(ran.code, 0, "{ran:?}");
        ran.stdout
    }

    pub fn is_paused(&self) -> bool {
        run(&mut rentonce(&["audit", "--database-url", &self.db.url])).stdout.contains("are paused")
    }

    pub fn scenario(&self) -> Scenario {
        Scenario::new(&self.api)
    }

    /// Moves the clock, and returns when all that is due has been done.
    #[track_caller]
    pub fn go_to(&self, instant: &str) {
        assert_eq!(self.failures_on_going_to(instant), 0);
    }

    /// The same, for a test in which jobs may fail. It returns how many did.
    #[track_caller]
    pub fn failures_on_going_to(&self, instant: &str) -> u64 {
        let moved = self.api.post("/sandbox/clock", json!({ "to": instant })).gets(200);
        moved["failed_jobs"].as_u64().unwrap()
    }

    #[track_caller]
    pub fn in_hours(&self, hours: i64) -> String {
        let now = self.api.read("/sandbox/clock")["now"].as_str().unwrap().to_owned();
        (now.parse::<DateTime<Utc>>().unwrap() + TimeDelta::hours(hours)).to_rfc3339()
    }

    #[track_caller]
    pub fn pass_hours(&self, hours: i64) {
        self.go_to(&self.in_hours(hours));
    }

    /// Does all that is due now, such as sending messages.
    #[track_caller]
    pub fn settle(&self) {
        self.pass_hours(0);
    }

    /// While they are off, every webhook is lost for good.
    #[track_caller]
    pub fn switch_webhooks(&self, enabled: bool) {
        self.gateway.post("/fake/deliveries", json!({ "enabled": enabled })).gets(200);
    }

    pub fn audit(&self) -> Ran {
        run(&mut self.command(&["audit"]))
    }
}

fn gateway_command(data: &TempDir) -> Command {
    let mut command = rentonce(&["gateway", "--gateway-key", GATEWAY_KEY, "--data-dir"]);
    command.arg(data.path());
    command
}

fn command(db: &Db, gateway_url: &str, args: &[&str]) -> Command {
    let mut command = rentonce(args);
    command.env("DATABASE_URL", &db.url).env("RENTONCE_NOW", START);
    command.env("RENTONCE_GATEWAY_URL", gateway_url).env("RENTONCE_GATEWAY_KEY", GATEWAY_KEY);
    command.env("RENTONCE_RATE_LIMIT", "0");
    command
}

impl Drop for World {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.relay.iter().for_each(Relay::mend);
            let audit = self.audit();
            assert_eq!(audit.code, i32::from(self.expects_differences), "{audit:#?}");
            assert!(!self.process.log().contains("panicked"));
        }
    }
}
