//! `check server`: tests how a route of any service treats idempotency keys.
//!
//! The cases run one after another, because they share one count of effects.

mod calls;
mod crash;
mod intents;
mod odd_input;
mod probe;
mod races;
mod relay;
mod reply;
mod scope;
mod service;
mod steps;
mod suite;
mod target;
mod trouble;

use indicatif::ProgressBar;
pub use target::Target;

use self::probe::Probe;
use self::relay::Relays;
use self::service::Service;
use self::steps::Stepper;
use self::suite::{CASES, Id, Plan};
use super::count;
use super::report::Case;
use crate::serving::CannotRun;

pub async fn check(target: Target, progress: &ProgressBar) -> Result<Vec<Case>, CannotRun> {
    let mut probe = Probe::new(target)?;
    if !probe.target.via.is_empty() && !probe.can_count() {
        return Err(format!("--via loses answers, so it needs {}", count::FLAGS).into());
    }
    let relays = Relays::start(&probe.target.via, probe.target.allow_remote).await?;
    progress.set_message("Starting");
    let mut service = match probe.target.command.as_slice() {
        [] => None,
        command => Some(Service::start(command, relays.variables(), &probe.url).await?),
    };
    probe.learn_habits().await?;

    let (chosen, mut done) = (&probe.target.case, Vec::<(Id, Case)>::new());
    let mut stepper = Stepper::new(&probe, &relays, progress);
    for plan in CASES.iter().filter(|it| chosen.is_empty() || chosen.contains(&it.name.into())) {
        progress.set_message(plan.name);
        let mut case = Case::new(plan.name, plan.about);
        let is_its_cause =
            |(id, it): &&(Id, Case)| !it.passed && (*id == Id::Replay || plan.echoes.contains(id));
        if let Some(why) = what_is_missing(plan, &probe) {
            case = case.skip(why);
        } else if let Some((_, cause)) = done.iter().find(is_its_cause) {
            case = case.skip(format!("Fix {} first.", cause.name));
        } else {
            run(plan.id, &probe, &mut case, service.as_mut(), &mut stepper).await?;
        }
        done.push((plan.id, case));
    }
    // A check that was asked for one case and could not run it has seen nothing.
    if let Some(why) = done.iter().map(|(_, case)| case.skipped.clone()).collect::<Option<Vec<_>>>()
    {
        return Err(format!("no case ran. {}", why.join(" ")).into());
    }
    Ok(done.into_iter().map(|(_, case)| case).collect())
}

fn what_is_missing(plan: &Plan, probe: &Probe) -> Option<String> {
    let it = &probe.target;
    let flag = match plan.id {
        Id::Replica if it.replica.is_none() => "--replica",
        Id::OtherBody if it.other_body.is_none() => "--other-body",
        Id::OtherUrl if it.other_url.is_none() => "--other-url",
        Id::OtherUser if it.other_user.is_none() => "--other-user",
        Id::SameUser if it.same_user.is_none() => "--same-user",
        Id::NoCredential if probe.credential_names().is_empty() => "a credential in --header",
        Id::EveryStep | Id::OutlivesLock if it.via.is_empty() => "--via",
        Id::KilledUnderLoad if it.command.is_empty() => {
            "the command that starts the service, after --,"
        }
        Id::KilledUnderLoad if !it.via.is_empty() && it.case.is_empty() => {
            return Some("every_step covers it.".into());
        }
        // Their first answers are lost, so only a count shows a second effect.
        Id::Disconnect | Id::CutOff | Id::KilledUnderLoad if !probe.can_count() => count::FLAGS,
        Id::CutOff if probe.url.scheme() == "https" || it.body.len() < 2 => {
            "an http:// URL and a --body"
        }
        _ => return None,
    };
    Some(format!("Give {flag} to run it."))
}

async fn run(
    id: Id,
    probe: &Probe,
    case: &mut Case,
    service: Option<&mut Service>,
    stepper: &mut Stepper<'_>,
) -> Result<(), CannotRun> {
    let service = service.ok_or("this case needs the command that starts the service");
    match id {
        Id::Replay => races::replay(probe, case).await,
        Id::ManyAtOnce => races::many_at_once(probe, case).await,
        Id::Replica => races::replica(probe, case).await,
        Id::OtherBody => scope::other_body(probe, case).await,
        Id::OtherUrl => scope::other_url(probe, case).await,
        Id::OtherUser => scope::other_user(probe, case).await,
        Id::SameUser => scope::same_user(probe, case).await,
        Id::NoCredential => scope::no_credential(probe, case).await,
        Id::Disconnect => races::disconnect(probe, case).await,
        Id::CutOff => odd_input::cut_off(probe, case).await,
        Id::MalformedKeys => odd_input::malformed_keys(probe, case).await,
        Id::KilledUnderLoad => crash::killed_under_load(probe, case, service?).await,
        Id::EveryStep => stepper.every_step(case, service?).await,
        Id::OutlivesLock => stepper.outlives_lock(case, service?).await,
    }
}
