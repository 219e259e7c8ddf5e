//! The service's process, when the check is given the command that starts it.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::time::Duration;

use reqwest::Url;
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

use crate::check::process::{Process, command};
use crate::serving::CannotRun;

/// Long enough for a command that compiles first.
const LONGEST_START: Duration = Duration::from_mins(10);
const LONGEST_STOP: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(20);

pub struct Service {
    words: Vec<OsString>,
    /// The variables that point it at the relays.
    variables: Vec<(String, String)>,
    addresses: Vec<SocketAddr>,
    process: Process,
}

impl Service {
    /// Runs the command, and returns once the URL's port is open.
    pub async fn start(
        words: &[OsString],
        variables: Vec<(String, String)>,
        url: &Url,
    ) -> Result<Self, CannotRun> {
        let addresses = url.socket_addrs(|| None)?;
        if is_open(&addresses).await {
            return Err("something is listening at the URL already. Stop it, so that the check \
                        can start and kill the service itself"
                .into());
        }
        let process = launch(words, &variables)?;
        let mut service = Self { words: words.to_vec(), variables, addresses, process };
        service.wait_until_open().await?;
        Ok(service)
    }

    pub fn kill(&mut self) {
        self.process.kill();
    }

    /// Returns once it has ended by itself, or has been killed.
    pub async fn ended(&mut self) {
        self.process.ends_within(Duration::MAX).await;
    }

    /// Starts it again after [`Self::kill`].
    pub async fn restart(&mut self) -> Result<(), CannotRun> {
        self.process.finish().await?;
        timeout(LONGEST_STOP, wait_for_port(&self.addresses, false)).await.map_err(|_| {
            "the port stayed open after the command was killed. Give a command that runs the \
             service itself, and not in a container or as a daemon"
        })?;
        self.process = launch(&self.words, &self.variables)?;
        self.wait_until_open().await
    }

    async fn wait_until_open(&mut self) -> Result<(), CannotRun> {
        let why = tokio::select! {
            () = wait_for_port(&self.addresses, true) => return Ok(()),
            status = self.process.finish() => format!("ended ({})", status?),
            () = sleep(LONGEST_START) => "ran for ten minutes".into(),
        };
        let last_words = self.process.last_words();
        Err(format!("the command {why} without listening at the URL. {last_words}").into())
    }
}

fn launch(words: &[OsString], variables: &[(String, String)]) -> Result<Process, CannotRun> {
    let mut command = command(words);
    command.envs(variables.iter().cloned());
    Process::start(command)
}

async fn is_open(addresses: &[SocketAddr]) -> bool {
    TcpStream::connect(addresses).await.is_ok()
}

async fn wait_for_port(addresses: &[SocketAddr], open: bool) {
    while is_open(addresses).await != open {
        sleep(POLL).await;
    }
}
