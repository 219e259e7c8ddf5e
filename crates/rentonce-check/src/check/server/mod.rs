//! `check server`: tests how a `POST` route of any service treats `Idempotency-Key`.
//!
//! The cases run one after another, because they share one count of effects.

mod cases;
mod crash;
mod intents;
mod probe;
mod service;
mod target;

pub use target::{Header, Target};

use self::probe::Probe;
use self::service::Service;
use super::report::Case;
use crate::serving::CannotRun;

pub async fn check(target: Target) -> Result<Vec<Case>, CannotRun> {
    target.refuse_remote()?;
    let service = match target.command.as_slice() {
        [] => None,
        command => Some(Service::start(command, &target.url).await?),
    };
    let probe = Probe::new(target)?;
    let habits = cases::learn_habits(&probe).await?;
    Ok(vec![
        cases::replay(&probe).await?,
        cases::many_at_once(&probe).await?,
        cases::other_body(&probe, &habits).await?,
        cases::other_user(&probe, &habits).await?,
        cases::disconnect(&probe, &habits).await?,
        cases::malformed_keys(&probe, &habits).await?,
        crash::killed_under_load(&probe, &habits, service).await?,
    ])
}
