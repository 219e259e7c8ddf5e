//! Running the real binary.

use std::io::{BufRead, BufReader, Lines};
use std::process::{Child, ChildStdout, Command, ExitStatus, Stdio};

use tempfile::NamedTempFile;

/// The binary, deaf to the settings of whoever runs the tests: those could name a real gateway.
pub fn rentonce(args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rentonce"));
    for (name, _) in std::env::vars() {
        if name.starts_with("RENTONCE_") || name == "DATABASE_URL" {
            command.env_remove(name);
        }
    }
    command.env("NO_PROXY", "127.0.0.1").args(args);
    command
}

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

pub fn run(command: &mut Command) -> Ran {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    let code = output.status.code().unwrap_or(-1);
    Ran { code, stdout: text(output.stdout), stderr: text(output.stderr) }
}

/// A server. It is killed when dropped, and a test that has failed prints its log.
pub struct Process {
    pub url: String,
    child: Child,
    stdout: Lines<BufReader<ChildStdout>>,
    log: NamedTempFile,
}

impl Process {
    /// Starts it on a free port, and returns when it is ready.
    pub fn start(command: &mut Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        command.env("RENTONCE_LISTEN", "127.0.0.1:0");
        let mut child =
            command.stdout(Stdio::piped()).stderr(log.reopen().unwrap()).spawn().unwrap();
        let stdout = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut process = Self { url: String::new(), child, stdout, log };
        process.url = process.line_after("listening on ");
        process
    }

    /// The rest of the next line of stdout that starts so.
    pub fn line_after(&mut self, start: &str) -> String {
        let rest = self.stdout.find_map(|line| Some(line.ok()?.strip_prefix(start)?.to_owned()));
        rest.unwrap_or_else(|| panic!("it ended without printing {start:?}"))
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.log.path()).unwrap()
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    /// SIGKILL: no destructor, no flush and no goodbye.
    pub fn kill(&mut self) {
        let _ = self.child.kill();
        self.wait();
    }

    pub fn wait(&mut self) -> ExitStatus {
        self.child.wait().unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = self.log();
            let last: Vec<_> = log.lines().rev().take(15).collect();
            last.iter().rev().for_each(|line| eprintln!("{} | {line}", self.url));
        }
    }
}
