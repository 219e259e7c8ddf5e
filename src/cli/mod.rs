//! The commands.

mod flags;
mod oneshot;
mod open;
mod output;
mod recovery;
#[cfg(feature = "sandbox")]
mod sandbox;
mod serve;
mod unplaced;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use tracing::Level;
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use self::flags::{GatewayFlags, JobFlags, RetentionFlag, ServeFlags, StoreFlags};
use self::output::Failure;
use crate::models::pause::Cause;

/// A rent-payment API in which no retry, race or crash charges anyone twice.
#[cfg_attr(feature = "sandbox", doc = "", doc = "With no command, it runs the sandbox.")]
#[derive(Parser)]
#[command(name = "rentonce", version, args_conflicts_with_subcommands = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[cfg(feature = "sandbox")]
    #[command(flatten)]
    sandbox: sandbox::SandboxFlags,
    /// The least serious lines to log: error, warn, info or debug
    #[arg(long, env = "RENTONCE_LOG_LEVEL", default_value = "info", global = true)]
    log_level: Level,
}

#[derive(Subcommand)]
enum Command {
    #[cfg(feature = "sandbox")]
    #[command(flatten)]
    Sandbox(sandbox::Command),
    /// Run the API and its worker
    Serve(Box<ServeFlags>),
    /// Manage accounts
    #[command(subcommand)]
    Accounts(Accounts),
    /// Manage tokens
    #[command(subcommand)]
    Tokens(Tokens),
    /// Run the worker's jobs by hand
    #[command(subcommand)]
    Jobs(Jobs),
    /// Manage idempotency keys
    #[command(subcommand)]
    Keys(Keys),
    /// See and settle money at the gateway that could not be booked
    #[command(subcommand)]
    Unplaced(unplaced::UnplacedCommand),
    /// Write a whole, checked copy of a SQLite database, while it is in use
    Backup {
        /// A file that does not exist yet
        file: PathBuf,
        #[command(flatten)]
        store: StoreFlags,
    },
    /// Put a backup in a SQLite database's place, and pause the books
    Restore {
        /// The backup
        file: PathBuf,
        #[command(flatten)]
        store: StoreFlags,
    },
    /// Hold back autopay, late fees, texts and webhooks, and show what is waiting
    Pause(StoreFlags),
    /// End a pause
    Resume {
        /// For staging: remove all that could reach a real tenant, receiver or gateway account
        #[arg(long)]
        as_copy: bool,
        #[command(flatten)]
        store: StoreFlags,
    },
    /// Check the books, and with gateway settings compare them with the gateway
    Audit {
        #[command(flatten)]
        store: StoreFlags,
        #[command(flatten)]
        gateway: GatewayFlags,
    },
}

#[derive(Subcommand)]
enum Accounts {
    /// Create an account and its first manager, and print the manager's token
    Create {
        /// The account's name
        #[arg(long, env = "RENTONCE_NAME")]
        name: String,
        #[command(flatten)]
        store: StoreFlags,
    },
}

#[derive(Subcommand)]
enum Tokens {
    /// Print a new token, for a manager who is locked out
    Create {
        /// The user's id, as `accounts create` printed it
        #[arg(long)]
        user: uuid::Uuid,
        #[command(flatten)]
        store: StoreFlags,
    },
}

#[derive(Subcommand)]
enum Jobs {
    /// Run every due job once, for cron
    Run {
        #[command(flatten)]
        store: StoreFlags,
        #[command(flatten)]
        jobs: JobFlags,
    },
}

#[derive(Subcommand)]
enum Keys {
    /// Delete expired keys
    Prune {
        #[command(flatten)]
        store: StoreFlags,
        #[command(flatten)]
        retention: RetentionFlag,
    },
}

/// Runs the `rentonce` command line. The exit code is 1 for what an audit, a job or a check found,
/// and 2 when a command could not run.
#[must_use]
pub fn run() -> ExitCode {
    let result = match Cli::try_parse() {
        Ok(cli) => actix_web::rt::System::new().block_on(dispatch(cli)),
        Err(help) if !help.to_string().starts_with("error: ") => help.exit(),
        Err(mistake) => {
            let text = mistake.to_string();
            let cause = text["error: ".len()..].split("\n\n").next().unwrap_or_default();
            Err(format!("{cause}. See --help").into())
        }
    };
    result.unwrap_or_else(|failure| {
        eprintln!(
            "error: {}",
            failure.to_string().split_whitespace().collect::<Vec<_>>().join(" ")
        );
        ExitCode::from(2)
    })
}

async fn dispatch(cli: Cli) -> Result<ExitCode, Failure> {
    #[cfg(feature = "sandbox")]
    let (command, for_people) = {
        let default = Command::Sandbox(sandbox::Command::Sandbox(Box::new(cli.sandbox)));
        let command = cli.command.unwrap_or(default);
        let for_people = matches!(command, Command::Sandbox(_));
        (command, for_people)
    };
    #[cfg(not(feature = "sandbox"))]
    let (command, for_people) = (cli.command.ok_or("give a command. See --help")?, false);
    let _flushes_the_log = start_logging(cli.log_level, for_people);
    let result = run_command(command).await;
    open::checkpoint_before_exit().await;
    result
}

async fn run_command(command: Command) -> Result<ExitCode, Failure> {
    match command {
        #[cfg(feature = "sandbox")]
        Command::Sandbox(command) => return sandbox::run(command).await,
        Command::Serve(flags) => serve::serve(*flags).await?,
        Command::Accounts(Accounts::Create { name, store }) => {
            oneshot::create_account(name, &store).await?;
        }
        Command::Tokens(Tokens::Create { user, store }) => {
            oneshot::create_token(user, &store).await?;
        }
        Command::Keys(Keys::Prune { store, retention }) => {
            oneshot::prune_keys(&store, &retention).await?;
        }
        Command::Jobs(Jobs::Run { store, jobs }) => return oneshot::run_jobs(&store, &jobs).await,
        Command::Unplaced(command) => unplaced::run(command).await?,
        Command::Backup { file, store } => recovery::back_up(&file, &store)?,
        Command::Restore { file, store } => recovery::restore(&file, &store).await?,
        Command::Pause(store) => recovery::pause(Cause::ByHand, &store).await?,
        Command::Resume { as_copy, store } => recovery::resume(as_copy, &store).await?,
        Command::Audit { store, gateway } => return oneshot::audit(&store, &gateway).await,
    }
    Ok(ExitCode::SUCCESS)
}

/// Logs go to stderr: as text where a person is watching, and otherwise as JSON. A thread of
/// their own writes them, so if whatever reads stderr stalls, lines are lost and nothing waits.
fn start_logging(level: Level, for_people: bool) -> WorkerGuard {
    let queue = NonBlockingBuilder::default().buffered_lines_limit(10_000);
    let (writer, guard) = queue.finish(std::io::stderr());
    let lines = tracing_subscriber::fmt::layer().with_writer(writer).with_target(false);
    let lines = if for_people {
        lines.boxed()
    } else {
        lines.json().flatten_event(true).with_span_list(false).boxed()
    };
    let ours = Targets::new().with_target("rentonce", level).with_default(Level::WARN);
    tracing_subscriber::registry().with(lines).with(ours).init();
    guard
}
