//! The commands. `rentonce check` and `rentonce proxy` run the same code.

pub mod check;
pub mod proxy;

use std::process::ExitCode;

use clap::Parser;

/// Tests whether retries make an HTTP API, or a client of one, act twice.
#[derive(Parser)]
#[command(name = "rentonce-check", version)]
enum Command {
    #[command(flatten)]
    Check(check::Check),
    /// Put faults and a journal in front of any HTTP API
    Proxy(proxy::ProxyFlags),
}

/// The exit code is 1 for what a check found, and 2 when a command could not run.
pub fn main() -> ExitCode {
    let command = Command::parse();
    let result = actix_web::rt::System::new().block_on(async {
        match command {
            Command::Check(check) => check::run(check, None).await,
            Command::Proxy(flags) => proxy::run(flags).await.map(|()| ExitCode::SUCCESS),
        }
    });
    result.unwrap_or_else(|failure| {
        eprintln!("error: {failure}");
        ExitCode::from(2)
    })
}
