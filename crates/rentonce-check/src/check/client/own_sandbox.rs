//! The sandbox that `check client` starts for itself.

use std::path::Path;
use std::time::Duration;

use tempfile::TempDir;
use tokio::process::Command;

use crate::check::process::Process;
use crate::serving::CannotRun;

/// The fields are dropped in this order, so the process is dead before its folder is removed.
pub struct OwnSandbox {
    pub url: String,
    _process: Process,
    _data: TempDir,
}

impl OwnSandbox {
    pub async fn start(rentonce: &Path) -> Result<Self, CannotRun> {
        let data = tempfile::Builder::new().prefix("rentonce-check-").tempdir()?;
        let mut command = Command::new(rentonce);
        // The user's own settings could name a real database or gateway.
        for (name, _) in std::env::vars_os() {
            if name == "DATABASE_URL" || name.as_encoded_bytes().starts_with(b"RENTONCE_") {
                command.env_remove(name);
            }
        }
        command.env("NO_PROXY", "127.0.0.1").args(["sandbox", "--listen=127.0.0.1:0"]);
        // With these, only a case's own faults make trouble, and a 202 waits for the check's word.
        command.args(["--rate-limit=0", "--gateway-timeout=30s", "--claim-timeout=10m"]);
        command.args(["--log-level=error", "--data-dir"]).arg(data.path());

        let mut process = Process::start(command)?;
        while !process.ends_within(Duration::from_millis(10)).await {
            let output = process.stdout.text();
            let first_line = output.split_once('\n').map(|(line, _)| line);
            if let Some(url) = first_line.and_then(|line| line.strip_prefix("listening on ")) {
                return Ok(Self { url: url.into(), _process: process, _data: data });
            }
        }
        process.finish().await?;
        Err(format!("the check's sandbox did not start. {}", process.last_words()).into())
    }
}
