//! `check client`: runs a command that pays rent through every kind of trouble, and compares what
//! it told its user with what the money did. It drives a sandbox over HTTP, as any test suite can.

mod cases;
mod judge;
mod run;
mod scenario;
mod timeline;

use futures_util::future::try_join_all;

pub use cases::names;
pub use run::Client;

use self::scenario::Scenario;
use super::report::Case;
use crate::outgoing::plain_client;
use crate::serving::CannotRun;

/// Runs the named cases, or all if none is named. Each has a scenario, so they run side by side.
pub async fn check(
    sandbox_url: &str,
    client: &Client,
    only: &[String],
) -> Result<Vec<Case>, CannotRun> {
    let http = plain_client(std::time::Duration::from_mins(1), false)?;
    let chosen =
        cases::ALL.iter().filter(|plan| only.is_empty() || only.contains(&plan.name.into()));
    try_join_all(chosen.map(async |plan| {
        let scenario = Scenario::create(&http, sandbox_url, plan).await?;
        let intents = run::play(client, plan, &scenario).await?;
        Ok(judge::judge(plan, &intents))
    }))
    .await
}
