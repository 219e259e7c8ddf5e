//! The TCP relays between the service and what it calls. They record its calls, and break one.
//!
//! A *call* is what the service sends on a connection before it is next answered.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;
use tokio::task::JoinSet;

use super::calls::{Call, Step};
use crate::input::refuse_remote;
use crate::serving::CannotRun;

/// The most calls that are recorded for one request.
const MAX_CALLS: usize = 500;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    /// The call is held back, and then goes on.
    BeforeItActs,
    /// The other side has acted. Its answer is held back, and then the connection is closed.
    AfterItActs,
}

/// A call that has been stopped. It stays so until this is dropped.
pub type Stopped = oneshot::Sender<()>;

struct Trap {
    step: Step,
    stop: Stop,
    sprung: oneshot::Sender<Stopped>,
}

#[derive(Default)]
struct Watch {
    calls: Vec<Call>,
    trap: Option<Trap>,
}

/// Dropping it closes every connection.
#[derive(Default)]
pub struct Relays {
    /// Each variable, with the value that points at its relay.
    variables: Vec<(String, String)>,
    watch: Arc<Mutex<Watch>>,
    tasks: JoinSet<()>,
}

impl Relays {
    pub async fn start(names: &[String], allow_remote: bool) -> Result<Self, CannotRun> {
        let mut relays = Self::default();
        for (number, name) in names.iter().enumerate() {
            // The value is left out of errors, because it may hold a password.
            let value = std::env::var(name)
                .map_err(|_| "--via takes the name of a variable that is set")?;
            let (before, host, port, after) = split_address(&value).ok_or_else(|| {
                format!(
                    "{name} must hold HOST:PORT, or a URL such as postgres://USER@HOST:PORT/NAME"
                )
            })?;
            refuse_remote(host, allow_remote)?;
            let listener = TcpListener::bind("127.0.0.1:0").await?;
            relays
                .variables
                .push((name.clone(), format!("{before}{}{after}", listener.local_addr()?)));
            relays.tasks.spawn(accept(
                listener,
                format!("{host}:{port}"),
                number,
                relays.watch.clone(),
            ));
        }
        Ok(relays)
    }

    pub fn variables(&self) -> Vec<(String, String)> {
        self.variables.clone()
    }

    /// The calls since this was last asked.
    pub fn take_calls(&self) -> Vec<Call> {
        std::mem::take(&mut lock(&self.watch).calls)
    }

    /// Stops this step when it next comes, unless the receiver has been dropped by then.
    pub fn set_trap(&self, step: Step, when: Stop) -> oneshot::Receiver<Stopped> {
        let (sprung, receiver) = oneshot::channel();
        lock(&self.watch).trap = Some(Trap { step, stop: when, sprung });
        receiver
    }
}

fn lock(watch: &Mutex<Watch>) -> MutexGuard<'_, Watch> {
    watch.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The text before the host, the host, its port, and the text after them.
fn split_address(value: &str) -> Option<(&str, &str, u16, &str)> {
    let after_scheme = value.find("://").map_or(0, |at| at + 3);
    let end = value[after_scheme..].find(['/', '?']).map_or(value.len(), |at| at + after_scheme);
    let start = value[..end].rfind('@').map_or(after_scheme, |at| at + 1);
    let (host, port) =
        match value[start..end].rsplit_once(':').filter(|(_, port)| !port.ends_with(']')) {
            Some((host, port)) => (host, port.parse().ok()?),
            None => (&value[start..end], usual_port(&value[..after_scheme])?),
        };
    (!host.is_empty() && !host.contains([' ', ',']))
        .then(|| (&value[..start], host, port, &value[end..]))
}

fn usual_port(scheme: &str) -> Option<u16> {
    let ports =
        [("postgres", 5432), ("redis", 6379), ("mysql", 3306), ("https", 443), ("http", 80)];
    ports.into_iter().find(|(name, _)| scheme.to_lowercase().contains(name)).map(|(_, port)| port)
}

async fn accept(listener: TcpListener, address: String, relay: usize, watch: Arc<Mutex<Watch>>) {
    let mut connections = JoinSet::new();
    while let Ok((service, _)) = listener.accept().await {
        while connections.try_join_next().is_some() {}
        connections.spawn(pass_on(service, address.clone(), relay, watch.clone()));
    }
}

async fn pass_on(
    mut service: TcpStream,
    address: String,
    relay: usize,
    watch: Arc<Mutex<Watch>>,
) -> std::io::Result<()> {
    let mut other_side = TcpStream::connect(address).await?;
    service.set_nodelay(true).and(other_side.set_nodelay(true))?;
    let (mut sent, mut answer) = (vec![0; 64 * 1024], vec![0; 64 * 1024]);
    let (mut is_in_a_call, mut trap, mut has_service_ended) = (false, None::<Trap>, false);
    loop {
        tokio::select! {
            length = service.read(&mut sent), if !has_service_ended => {
                let sent = &sent[..length?];
                if sent.is_empty() {
                    has_service_ended = true;
                    other_side.shutdown().await?;
                } else if !std::mem::replace(&mut is_in_a_call, true) {
                    trap = lock(&watch).note(Call::new(relay, sent));
                }
                if let Some(trap) = trap.take_if(|trap| trap.stop == Stop::BeforeItActs) {
                    trap.spring().await;
                }
                if !sent.is_empty() {
                    other_side.write_all(sent).await?;
                }
            }
            length = other_side.read(&mut answer) => {
                let answer = &answer[..length?];
                if answer.is_empty() {
                    return Ok(());
                } else if let Some(trap) = trap.take() && trap.spring().await {
                    return Ok(());
                }
                is_in_a_call = false;
                service.write_all(answer).await?;
            }
        }
    }
}

impl Watch {
    /// Returns the trap, if this is the call that it waits for.
    fn note(&mut self, call: Call) -> Option<Trap> {
        let is_alike = self.trap.as_ref().is_some_and(|trap| trap.step.call.is_like(&call));
        if self.calls.len() < MAX_CALLS {
            self.calls.push(call);
        }
        let step = &mut self.trap.as_mut().filter(|_| is_alike)?.step;
        if step.alike_before > 0 {
            step.alike_before -= 1;
            return None;
        }
        self.trap.take()
    }
}

impl Trap {
    /// Waits until the check lets go. It returns `false` if the check has lost interest.
    async fn spring(self) -> bool {
        let (stopped, let_go) = oneshot::channel();
        let is_awaited = self.sprung.send(stopped).is_ok();
        let _ = let_go.await;
        is_awaited
    }
}

#[cfg(test)]
mod tests {
    use super::split_address;

    #[test]
    fn only_the_host_and_port_of_an_address_are_replaced() {
        for (value, parts) in [
            (
                "postgres://me:p@ss@localhost/shop?x=1",
                Some(("postgres://me:p@ss@", "localhost", 5432, "/shop?x=1")),
            ),
            (
                "jdbc:postgresql://[::1]:6432/shop",
                Some(("jdbc:postgresql://", "[::1]", 6432, "/shop")),
            ),
            ("redis://[::1]", Some(("redis://", "[::1]", 6379, ""))),
            ("127.0.0.1:9000", Some(("", "127.0.0.1", 9000, ""))),
            ("host=localhost port=5432", None),
            ("shop.db", None),
        ] {
            assert_eq!(split_address(value), parts);
        }
    }
}
