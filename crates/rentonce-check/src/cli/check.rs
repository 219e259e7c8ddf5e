//! `check client` and `check server`: their progress, their report and their exit code.

use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use clap::Subcommand;
use indicatif::ProgressBar;

use crate::check::client::{self, Client};
use crate::check::report;
use crate::check::secrets::Secrets;
use crate::check::server::{self, Target};
use crate::serving::{CannotRun, interruption, say};

#[derive(Subcommand)]
pub enum Check {
    /// Run a client through every kind of trouble, and compare what it says with what happened
    Client(Box<Client>),
    /// Test how a route of any service treats idempotency keys. It makes real effects
    Server(Box<Target>),
}

/// `rentonce` is the program that has a sandbox, if this is that program.
pub async fn run(check: Check, rentonce: Option<&Path>) -> Result<ExitCode, CannotRun> {
    let (suite, format, secrets) = match &check {
        Check::Client(it) => ("client", it.format, Secrets::new(it.header.iter())),
        Check::Server(it) => ("server", it.format, Secrets::new(it.headers())),
    };
    // It shows only on a terminal.
    let progress = ProgressBar::new_spinner();
    progress.enable_steady_tick(Duration::from_millis(100));
    let cases = async {
        match check {
            Check::Client(client) => client::check(&client, rentonce, &progress).await,
            Check::Server(target) => server::check(*target, &progress).await,
        }
    };
    // On a signal the check is dropped, which kills its processes and removes its folders.
    let stop = interruption()?;
    let cases = tokio::select! {
        cases = Box::pin(cases) => cases,
        () = stop => Err("the check was interrupted".into()),
    };
    progress.finish_and_clear();

    let mut cases = cases.map_err(|why| secrets.hide(&why.to_string()))?;
    for case in &mut cases {
        case.hide(&secrets);
    }
    say(report::render(&format!("rentonce check {suite}"), &cases, format));
    Ok(u8::from(cases.iter().any(|case| !case.passed)).into())
}
