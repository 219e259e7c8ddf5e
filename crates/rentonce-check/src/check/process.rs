//! Running someone's command so that nothing of it outlives the check.

use std::ffi::OsString;
use std::process::{ExitStatus, Stdio};
use std::time::{Duration, Instant};

use process_wrap::tokio::{ChildWrapper, CommandWrap};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;
use tokio::sync::watch;

use crate::serving::CannotRun;

/// How much of the end of each output stream is kept.
const KEPT_BYTES: usize = 16 * 1024;

/// A command and all that it starts. Dropping it kills them all.
pub struct Process {
    child: Box<dyn ChildWrapper>,
    /// Once it has been killed, its id may be given to another process.
    is_killed: bool,
    pub stdout: Output,
    pub stderr: Output,
}

/// The program and its arguments, as they follow `--` on the command line.
pub fn command(words: &[OsString]) -> Command {
    let mut command = Command::new(words.first().cloned().unwrap_or_default());
    command.args(words.iter().skip(1));
    // `cargo run` sets these for us. A command that is cargo too would see a change, and rebuild.
    for (name, _) in std::env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            command.env_remove(name);
        }
    }
    command
}

impl Process {
    pub fn start(mut command: Command) -> Result<Self, CannotRun> {
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let program = command.as_std().get_program().to_owned();
        let mut command = CommandWrap::from(command);
        // In a group of its own, a shell or `cargo run` can be killed together with its children.
        #[cfg(unix)]
        command.wrap(process_wrap::tokio::ProcessGroup::leader());
        let mut child = command
            .spawn()
            .map_err(|error| format!("cannot run {}: {error}", program.display()))?;
        let (stdout, stderr) =
            (Output::of(child.stdout().take()), Output::of(child.stderr().take()));
        Ok(Self { child, is_killed: false, stdout, stderr })
    }

    pub async fn ends_within(&mut self, limit: Duration) -> bool {
        tokio::time::timeout(limit, self.child.inner_mut().wait()).await.is_ok()
    }

    /// Waits for the command to end, kills what it left running, and reads the rest of its output.
    pub async fn finish(&mut self) -> Result<ExitStatus, CannotRun> {
        let status = self.child.inner_mut().wait().await?;
        self.kill();
        tokio::join!(self.stdout.read_to_end(), self.stderr.read_to_end());
        Ok(status)
    }

    /// Sends SIGKILL, which a program can neither catch nor clean up after.
    pub fn kill(&mut self) {
        if !std::mem::replace(&mut self.is_killed, true) {
            // An error here means that the processes have ended already.
            let _ = self.child.start_kill();
        }
    }

    /// The last thing that it printed, to explain why it failed. A stack trace explains little.
    pub fn last_words(&self) -> String {
        let trace = [" ", "\t", "}", "note: ", "stack backtrace:", "Node.js v"];
        let is_message =
            |line: &&str| !line.is_empty() && !trace.iter().any(|it| line.starts_with(it));
        let line = self.stderr.text().lines().rfind(is_message).map(String::from);
        let line = line.or_else(|| self.stdout.last_line());
        line.map_or("It printed nothing".into(), |line| format!("It last printed: {line:.300}"))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        // Its folder is removed next, so it must not be writing there any more.
        let killed_at = Instant::now();
        while matches!(self.child.inner_mut().try_wait(), Ok(None))
            && killed_at.elapsed().as_secs() < 5
        {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

/// The end of what a process has written to one stream so far.
pub struct Output(watch::Receiver<Vec<u8>>);

impl Output {
    fn of(stream: Option<impl AsyncRead + Unpin + Send + 'static>) -> Self {
        let (sender, receiver) = watch::channel(Vec::new());
        tokio::spawn(async move {
            let (Some(mut stream), mut chunk) = (stream, vec![0; KEPT_BYTES]) else { return };
            while let Ok(length @ 1..) = stream.read(&mut chunk).await {
                sender.send_modify(|kept| {
                    kept.extend(&chunk[..length]);
                    kept.drain(..kept.len().saturating_sub(KEPT_BYTES));
                });
            }
        });
        Self(receiver)
    }

    /// A daemon that has left the process group can keep the stream open, so the wait is limited.
    async fn read_to_end(&mut self) {
        let _ = tokio::time::timeout(Duration::from_secs(2), self.0.wait_for(|_| false)).await;
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.0.borrow()).into_owned()
    }

    /// The last line that is not blank.
    pub fn last_line(&self) -> Option<String> {
        let text = self.text();
        let mut lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
        lines.rfind(|line| !line.is_empty()).map(String::from)
    }
}
