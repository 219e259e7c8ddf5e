//! A queue of faults, and the requests that it is holding.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tokio::sync::watch;

use super::fault::{Action, Fault, LONGEST_MS, RequestLine, Step};
use super::journal::{now, push_bounded};
use crate::problem::Problem;

pub const MAX_WAITING: usize = 100;
const MAX_FIRED: usize = 200;

#[derive(Default)]
pub struct Script {
    waiting: VecDeque<Fault>,
    fired: VecDeque<Value>,
    /// Each held request has a receiver. Dropping the sender lets them all go.
    gate: watch::Sender<()>,
}

/// A fault that has left the queue. It is apart from the script so that it can wait with no lock.
pub struct Fired {
    pub fault: Fault,
    gate: Option<watch::Receiver<()>>,
}

impl Script {
    /// Returns `false`, and queues nothing, if the faults do not all fit.
    pub fn extend(&mut self, faults: &[Fault]) -> bool {
        let fits = self.waiting.len() + faults.len() <= MAX_WAITING;
        if fits {
            self.waiting.extend(faults.iter().cloned());
        }
        fits
    }

    pub fn too_many() -> Problem {
        Problem::invalid_field("faults", format!("at most {MAX_WAITING} can be waiting"))
    }

    /// Forgets the waiting faults, and says how many there were.
    pub fn clear(&mut self) -> usize {
        std::mem::take(&mut self.waiting).len()
    }

    /// Fires the first fault in the queue, if it is for this step and this request.
    ///
    /// Two kinds of fault are passed over, so that they do not hold up the rest: those that name
    /// another method or path, and those for webhooks, which come at their own pace.
    pub fn fire(&mut self, step: Step, request: Option<&RequestLine>) -> Option<Fired> {
        let index = self.waiting.iter().position(|fault| {
            (fault.at == Step::Webhook) == (step == Step::Webhook) && !fault.names_another(request)
        })?;
        let first = self.waiting.get_mut(index)?;
        let spares_it = first.method.is_none() && request.is_some_and(RequestLine::is_read);
        if first.at != step || spares_it {
            return None;
        }
        let fault = first.clone();
        match first.times {
            Some(times @ 2..) => first.times = Some(times - 1),
            _ => drop(self.waiting.remove(index)),
        }
        let record = json!({ "at": step, "do": fault.action, "fired_at": now() });
        push_bounded(&mut self.fired, record, MAX_FIRED);
        let gate = (fault.action == Action::Hold).then(|| self.gate.subscribe());
        Some(Fired { fault, gate })
    }

    /// Lets the held requests go on, and says how many there were.
    pub fn release(&mut self) -> usize {
        std::mem::take(&mut self.gate).receiver_count()
    }

    /// The script's part of a journal.
    pub fn report(&self) -> Value {
        let held = self.gate.receiver_count();
        json!({ "unused_faults": self.waiting, "fired_faults": self.fired, "held": held })
    }
}

impl Fired {
    /// Waits out a hold or a delay. It returns any other fault, for the caller to act on.
    pub async fn wait(self) -> Option<Fault> {
        let longest = Duration::from_millis(self.fault.ms.unwrap_or(LONGEST_MS).into());
        match (self.fault.action, self.gate) {
            (_, Some(mut gate)) => drop(tokio::time::timeout(longest, gate.changed()).await),
            (Action::Delay, _) => tokio::time::sleep(longest).await,
            _ => return Some(self.fault),
        }
        None
    }
}

/// Releases the held requests. A test that has just seen a 409 can be ahead of the request that is
/// about to be held, so this tries again for a moment while a request is running.
pub async fn release_once_held<E>(
    release: impl AsyncFn() -> Result<usize, E>,
    is_running: impl Fn() -> bool,
) -> Result<usize, E> {
    let started = Instant::now();
    loop {
        let released = release().await?;
        if released > 0 || !is_running() || started.elapsed() > Duration::from_secs(2) {
            return Ok(released);
        }
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}
