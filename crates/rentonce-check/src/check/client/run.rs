//! Running the client for each intent of a case, and again after `unknown` or a kill.

use std::path::Path;
use std::time::{Duration, Instant};

use chrono::{DateTime, TimeDelta, Utc};

use super::cases::{Plan, Twist};
use super::flags::Client;
use super::scenario::{Journal, POLL, Scenario};
use crate::check::process::{Process, command};
use crate::serving::CannotRun;

/// The pause before each run after the first. It is never less than the last `Retry-After`.
const PAUSES_SECONDS: [u64; 3] = [1, 2, 4];
const OUTAGE: TimeDelta = TimeDelta::seconds(3);
const PENDING: TimeDelta = TimeDelta::seconds(2);

/// One decision to pay, and all that came of it.
pub struct Intent {
    pub runs: Vec<Run>,
    /// The scenario's journal once the intent was over. It includes the earlier intents.
    pub journal: Journal,
}

pub struct Run {
    pub started_at: DateTime<Utc>,
    pub ended_at: DateTime<Utc>,
    pub ending: Ending,
}

pub enum Ending {
    /// It exited. `last_words` is for when the last line is not one of the four.
    Said {
        last_line: String,
        last_words: String,
    },
    Killed,
    /// It outlasted the check's patience, perhaps waiting for an answer that was being held.
    TookTooLong {
        was_held: bool,
    },
}

impl Ending {
    pub fn last_line(&self) -> Option<&str> {
        match self {
            Self::Said { last_line, .. } => Some(last_line),
            Self::Killed | Self::TookTooLong { .. } => None,
        }
    }
}

pub async fn play(
    client: &Client,
    plan: &Plan,
    scenario: &Scenario<'_>,
) -> Result<Vec<Intent>, CannotRun> {
    let state_dir = tempfile::Builder::new().prefix("rentonce-state-").tempdir()?;
    let mut player = Player { client, scenario, state_dir: state_dir.path(), twist: plan.twist };
    let mut intents = vec![player.intent("first").await?];
    if plan.twist == Some(Twist::PaysAgain) {
        intents.push(player.intent("second").await?);
    }
    Ok(intents)
}

struct Player<'a> {
    client: &'a Client,
    scenario: &'a Scenario<'a>,
    state_dir: &'a Path,
    /// The twist that is still to come.
    twist: Option<Twist>,
}

impl Player<'_> {
    async fn intent(&mut self, ordinal: &str) -> Result<Intent, CannotRun> {
        let name = format!("{ordinal}-payment-{:08x}", fastrand::u32(..));
        let (mut runs, mut pauses) = (Vec::new(), PAUSES_SECONDS.into_iter());
        loop {
            let started_at = Utc::now();
            let ending = self.run(&name).await?;
            let runs_again =
                matches!(ending, Ending::Killed) || ending.last_line() == Some("unknown");
            runs.push(Run { started_at, ended_at: Utc::now(), ending });
            let journal = self.scenario.finish_requests().await?;
            let Some(pause) = pauses.next().filter(|_| runs_again) else {
                return Ok(Intent { runs, journal });
            };

            let asked = journal.requests.last().and_then(|request| request.retry_after);
            tokio::time::sleep(Duration::from_secs(pause.max(asked.unwrap_or(0)))).await;
            self.watch().await?;
            // The last run meets no trouble, so it has no reason to say `unknown`.
            if pauses.len() == 0 {
                self.scenario.clear_faults().await?;
            }
        }
    }

    async fn run(&mut self, intent: &str) -> Result<Ending, CannotRun> {
        let mut command = command(&self.client.command);
        command
            .envs(self.scenario.variables.iter().cloned())
            .env("RENTONCE_INTENT", intent)
            .env("RENTONCE_STATE_DIR", self.state_dir);
        let (started, mut process) = (Instant::now(), Process::start(command)?);
        while !process.ends_within(POLL).await {
            if self.watch().await? {
                process.kill();
                return process.finish().await.map(|_| Ending::Killed);
            }
            if started.elapsed() > self.client.patience {
                // It has told its user. An idle connection can keep a program alive after that.
                let outcomes = ["done", "not_done", "paid", "not_paid"];
                if process.stdout.last_line().is_some_and(|line| outcomes.contains(&line.as_str()))
                {
                    process.kill();
                    break;
                }
                let journal = self.scenario.journal().await?;
                let was_held = journal.held > 0 && journal.requests.len() == 1;
                return Ok(Ending::TookTooLong { was_held });
            }
        }
        process.finish().await?;
        let last_line = process.stdout.last_line().unwrap_or_default();
        Ok(Ending::Said { last_line, last_words: process.last_words() })
    }

    /// Plays the twist if its moment has come. It returns `true` if the client is to be killed.
    async fn watch(&mut self) -> Result<bool, CannotRun> {
        let Some(twist) = self.twist.filter(|twist| *twist != Twist::PaysAgain) else {
            return Ok(false);
        };
        let journal = self.scenario.journal().await?;
        let answered = journal.requests.first().and_then(|first| first.ended_at);
        let since_answer = answered.map_or(TimeDelta::zero(), |at| Utc::now() - at);
        match twist {
            Twist::EndsOutage if since_answer > OUTAGE => self.scenario.clear_faults().await?,
            Twist::Settles if since_answer > PENDING => self.scenario.settle().await?,
            // A client that has already timed out and tried again may know the outcome.
            Twist::Kills if journal.held > 0 && journal.requests.len() == 1 => {}
            _ => return Ok(false),
        }
        self.twist = None;
        Ok(twist == Twist::Kills)
    }
}
