//! `check client` and `check server`: their flags, their report and their exit code.

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use clap::builder::PossibleValuesParser;
use clap::{Args, Subcommand};
use reqwest::Url;

use super::own_sandbox::OwnSandbox;
use crate::check::client::{self, Client};
use crate::check::report::{self, Case, Format};
use crate::check::server::{self, Header, Target};
use crate::input::{http_url, span};
use crate::serving::{CannotRun, interruption, say};

#[derive(Subcommand)]
pub enum Check {
    /// Run a command that pays rent through every kind of trouble, in a sandbox of its own
    Client(ClientFlags),
    /// Test how a POST route of any service treats Idempotency-Key. It makes real effects
    Server(Box<ServerFlags>),
}

#[derive(Args)]
pub struct ClientFlags {
    /// Run only this case. Repeat it, or separate several with commas
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = PossibleValuesParser::new(client::names()))]
    case: Vec<String>,
    /// The longest that one run of the command may take
    #[arg(long, default_value = "55s", value_parser = span)]
    patience: Duration,
    /// The form of the report
    #[arg(long, default_value = "text", ignore_case = true)]
    format: Format,
    /// The client. It posts `$RENTONCE_PAYMENT` to `$RENTONCE_URL/api/payments`, and its last line
    /// is `paid`, `not_paid`, `processing` or `unknown`
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

#[derive(Args)]
pub struct ServerFlags {
    /// The route to test, such as `http://127.0.0.1:8090/orders`
    #[arg(value_parser = http_url)]
    url: Url,
    /// A request that succeeds any number of times
    #[arg(long, default_value = "{}")]
    body: String,
    /// A second valid request, which differs from --body
    #[arg(long)]
    other_body: Option<String>,
    /// A header to send, as 'Name: value'. Repeat it for more
    #[arg(long)]
    header: Vec<String>,
    /// The header that names a second user, as 'Name: value'
    #[arg(long)]
    other_user: Option<String>,
    /// A GET whose body is the number of effects so far, as a bare integer
    #[arg(long, value_parser = http_url)]
    count_url: Option<Url>,
    /// Send to an address that is not loopback
    #[arg(long)]
    allow_remote: bool,
    /// How long to retry a key that the service says is in use
    #[arg(long, default_value = "75s", value_parser = span)]
    patience: Duration,
    /// The form of the report
    #[arg(long, default_value = "text", ignore_case = true)]
    format: Format,
    /// The command that starts the service. The check kills and restarts it
    #[arg(last = true)]
    command: Vec<OsString>,
}

/// `rentonce` is the program that has a sandbox, if this is that program.
pub async fn run(check: Check, rentonce: Option<&Path>) -> Result<ExitCode, CannotRun> {
    let (suite, format, cases) = match check {
        Check::Client(flags) => {
            ("client", flags.format, unless_stopped(check_client(flags, rentonce)).await?)
        }
        Check::Server(flags) => {
            ("server", flags.format, unless_stopped(server::check(flags.target()?)).await?)
        }
    };
    say(report::render(&format!("rentonce check {suite}"), &cases, format));
    Ok(u8::from(cases.iter().any(|case| !case.passed)).into())
}

async fn check_client(flags: ClientFlags, rentonce: Option<&Path>) -> Result<Vec<Case>, CannotRun> {
    let sandbox =
        OwnSandbox::start(rentonce.ok_or("this needs a sandbox. Run `rentonce check client`")?)
            .await?;
    let client = Client { command: flags.command, patience: flags.patience };
    client::check(&sandbox.url, &client, &flags.case).await
}

/// On a signal the check is dropped, which kills its processes and removes its folders.
async fn unless_stopped(
    check: impl Future<Output = Result<Vec<Case>, CannotRun>>,
) -> Result<Vec<Case>, CannotRun> {
    let stop = interruption()?;
    tokio::select! {
        cases = Box::pin(check) => cases,
        () = stop => Err("the check was interrupted".into()),
    }
}

impl ServerFlags {
    fn target(self) -> Result<Target, CannotRun> {
        let headers = self.header.iter().map(|text| header("--header", text));
        let headers: Vec<_> = headers.collect::<Result<_, _>>()?;
        let other_user = self.other_user.map(|text| header("--other-user", &text)).transpose()?;
        if other_user.as_ref().is_some_and(|other| headers.contains(other)) {
            return Err("--other-user must differ from --header".into());
        }
        let json = |text: &str| serde_json::from_str(text).unwrap_or(serde_json::json!(text));
        if self.other_body.as_deref().map(json) == Some(json(&self.body)) {
            return Err("--other-body must differ from --body".into());
        }
        let Self { url, body, other_body, count_url, allow_remote, patience, command, .. } = self;
        Ok(Target {
            url,
            body,
            other_body,
            headers,
            other_user,
            count_url,
            allow_remote,
            patience,
            command,
        })
    }
}

/// It is parsed here and not by clap, whose errors would print a credential.
fn header(flag: &str, text: &str) -> Result<Header, String> {
    let parts = text.split_once(':');
    let parsed =
        parts.and_then(|(name, value)| name.trim().parse().ok().zip(value.trim().parse().ok()));
    parsed.ok_or_else(|| format!("{flag} must look like 'Name: value'"))
}
