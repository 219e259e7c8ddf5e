//! The cases of `--via`, which break a request at each of its calls.

use std::future::ready;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use indicatif::ProgressBar;
use tokio::time::{sleep, timeout};

use super::calls::{Step, common_steps};
use super::intents::{Intent, judge, retry_all};
use super::probe::{Call, Probe};
use super::relay::{Relays, Stop, Stopped};
use super::reply::{Reply, SHORTEST_PAUSE};
use super::service::Service;
use super::trouble::Trouble;
use crate::check::report::Case;
use crate::check::secrets::Secrets;
use crate::serving::CannotRun;

/// The first requests open connections and prepare statements, so their calls are not the usual ones.
const WARM_UPS: usize = 4;
const SAMPLES: usize = 6;

/// Some services store the answer just after they have sent it.
const AFTERMATH: Duration = Duration::from_millis(30);

/// How many requests may pass a trap before the check gives up on it.
const TRIES_TO_REACH: u32 = 8;

/// The pause before each further try at a trap is longer by this much.
const QUIET_SPELL: Duration = Duration::from_millis(100);

/// How long a handler is held up when no kill has shown how long its lock lasts.
const SLOW_HANDLER: Duration = Duration::from_secs(6);

pub struct Stepper<'a> {
    probe: &'a Probe,
    relays: &'a Relays,
    progress: &'a ProgressBar,
    steps: Vec<Step>,
    /// The longest that a key stayed locked after a kill.
    lock_time: Duration,
    /// The first step after which a kill left the effect made.
    effect_step: Option<usize>,
    /// Once one key has stayed locked for good, the check does not wait as long for the others.
    patience: Duration,
    /// A new key that met no trouble got no success either.
    is_all_locked: bool,
}

impl<'a> Stepper<'a> {
    pub fn new(probe: &'a Probe, relays: &'a Relays, progress: &'a ProgressBar) -> Self {
        let (steps, patience) = (Vec::new(), probe.target.patience);
        Self {
            probe,
            relays,
            progress,
            steps,
            lock_time: Duration::ZERO,
            effect_step: None,
            patience,
            is_all_locked: false,
        }
    }

    pub async fn every_step(
        &mut self,
        case: &mut Case,
        service: &mut Service,
    ) -> Result<(), CannotRun> {
        self.count_calls().await?;
        // The kills come first, because they show how long a retry must wait to overtake.
        for round in 0..3 {
            let trouble =
                [Trouble::Kill, Trouble::Lose, Trouble::Overtake(self.past_the_lock())][round];
            for index in 0..self.steps.len() {
                if !self.try_and_report(case, service, trouble, index).await? {
                    return Ok(());
                }
            }
        }
        if case.passed {
            case.note(format!(
                "Tried kill, lose and overtake at each of {} calls.",
                self.steps.len()
            ));
        }
        Ok(())
    }

    /// Holds back the call that makes the effect. A lock that is not renewed runs out meanwhile.
    pub async fn outlives_lock(
        &mut self,
        case: &mut Case,
        service: &mut Service,
    ) -> Result<(), CannotRun> {
        if self.steps.is_empty() {
            self.count_calls().await?;
            for index in 0..self.steps.len() {
                self.try_once(&mut Case::new("", ""), service, Trouble::Kill, index).await?;
            }
        }
        let hold = if self.lock_time.is_zero() { SLOW_HANDLER } else { self.past_the_lock() };
        let hold = hold.min(self.probe.target.patience);
        let Some(index) = self.effect_step else {
            case.skipped = Some("No call through --via makes the effect.".into());
            return Ok(());
        };
        if self.try_and_report(case, service, Trouble::Overtake(hold), index).await?
            && self.lock_time.is_zero()
        {
            case.note(format!(
                "It was held up for {hold:?}. To test a longer lock, shorten the lock."
            ));
        }
        Ok(())
    }

    fn past_the_lock(&self) -> Duration {
        (self.lock_time + self.lock_time / 2 + Duration::from_millis(500))
            .min(self.probe.target.patience)
    }

    async fn count_calls(&mut self) -> Result<(), CannotRun> {
        let (before, mut samples) = (self.probe.count().await?, Vec::new());
        for _ in 0..WARM_UPS + SAMPLES {
            // An uneven pause keeps the samples out of step with any timer of the service's.
            sleep(Duration::from_millis(fastrand::u64(10..50))).await;
            self.relays.take_calls();
            self.probe.must_succeed(&self.probe.new_call(), "--body").await?;
            sleep(AFTERMATH).await;
            samples.push(self.relays.take_calls());
        }
        self.probe.effects_since(before, samples.len().try_into()?).await?;
        self.steps = common_steps(&samples[WARM_UPS..]);
        if self.steps.is_empty() {
            return Err(
                "a request makes no call through --via. Does the service read that variable?"
                    .into(),
            );
        }
        Ok(())
    }

    /// Returns whether to go on. A key that stays locked is unkind, and a worse fault may lie behind it.
    async fn try_and_report(
        &mut self,
        case: &mut Case,
        service: &mut Service,
        trouble: Trouble,
        index: usize,
    ) -> Result<bool, CannotRun> {
        let ([name, what_happened, _], call) = (trouble.words(), &self.steps[index].call);
        let start = call.readable_start(&Secrets::new(self.probe.target.headers()));
        let via = &self.probe.target.via[call.relay];
        let place = format!("{name} at call {} of {}, to {via}", index + 1, self.steps.len());
        self.progress.set_message(format!("{}: {place}", case.name));

        let mut trial = Case::new(case.name, case.about);
        trial.timeline = vec![format!("{place}, which starts: {start}"), what_happened.into()];
        if !self.try_until_reached(&mut trial, service, trouble, index).await? {
            case.note(format!("Could not try {place}, because that call did not come again."));
        }
        case.notes.extend(trial.notes.iter().map(|note| format!("After {place}: {note}")));
        let Some(finding) = trial.findings.pop() else { return Ok(true) };
        let is_only_stuck = finding.code == "key_stuck";
        if case.passed || !is_only_stuck {
            case.timeline.append(&mut trial.timeline);
            case.fail(&finding.code, format!("{place} ({start}). {}", finding.detail));
        }
        if self.is_all_locked {
            case.note(
                "New keys are refused too, so the later calls were not tried. Shorten the lock.",
            );
        }
        Ok(is_only_stuck && !self.is_all_locked)
    }

    /// Some calls come only after a quiet spell, such as a pool's ping. Others come only from a new
    /// process, such as one that prepares a statement. So the later tries give the service both.
    async fn try_until_reached(
        &mut self,
        trial: &mut Case,
        service: &mut Service,
        trouble: Trouble,
        index: usize,
    ) -> Result<bool, CannotRun> {
        for tries in 0..TRIES_TO_REACH {
            if tries == TRIES_TO_REACH / 2 {
                service.kill();
                service.restart().await?;
            }
            sleep(QUIET_SPELL * tries).await;
            if self.try_once(trial, service, trouble, index).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Sends a new intent into one trouble. It returns `false` if the request never made that call.
    async fn try_once(
        &mut self,
        trial: &mut Case,
        service: &mut Service,
        trouble: Trouble,
        index: usize,
    ) -> Result<bool, CannotRun> {
        let (probe, call) = (self.probe, self.probe.new_call());
        let before = probe.count().await?;
        let stop =
            if let Trouble::Overtake(_) = trouble { Stop::BeforeItActs } else { Stop::AfterItActs };
        let mut trap = self.relays.set_trap(self.steps[index].clone(), stop);
        let mut original = probe.send(&call).boxed_local();
        let stopped = tokio::select! {
            Ok(stopped) = &mut trap => stopped,
            reply = &mut original => {
                if let Ok(Ok(stopped)) = timeout(AFTERMATH, trap).await {
                    original = ready(reply).boxed_local();
                    stopped
                } else {
                    let intent = Intent::new(call.clone(), reply);
                    self.finish(trial, service, intent, before, trouble).await?;
                    self.is_all_locked = trial.findings.iter().any(|it| it.code == "key_stuck");
                    return Ok(!trial.passed);
                }
            }
        };
        let stopped_at = Instant::now();
        let replies = match trouble {
            Trouble::Kill => {
                service.kill();
                service.restart().await?;
                drop((stopped, original));
                if probe.effects_since(before, 0).await? > Some(0) {
                    self.effect_step.get_or_insert(index);
                }
                let first_retry = probe.send(&call).await;
                if first_retry.as_ref().is_some_and(Reply::invites_retry) {
                    self.time_the_lock(&call, stopped_at).await
                } else {
                    Vec::from_iter(first_retry)
                }
            }
            Trouble::Lose => {
                drop(stopped);
                Vec::from_iter(original.await)
            }
            Trouble::Overtake(longest) => {
                let (first, second) =
                    tokio::join!(original, self.overtake(&call, stopped, longest));
                first.into_iter().chain(second).collect()
            }
        };
        let answers = replies.iter().map(|reply| format!("A try got {reply}"));
        trial.timeline.extend(answers);
        self.finish(trial, service, Intent::new(call.clone(), replies), before, trouble).await?;
        Ok(true)
    }

    async fn time_the_lock(&mut self, call: &Call, locked_at: Instant) -> Vec<Reply> {
        let reply = self.retry_until(call, Instant::now() + self.patience).await;
        match reply {
            Some(_) => self.lock_time = self.lock_time.max(locked_at.elapsed()),
            None => self.patience = self.past_the_lock(),
        }
        Vec::from_iter(reply)
    }

    /// Retries while the call is held. A retry that is still waiting at the end goes on with the call.
    async fn overtake(&self, call: &Call, stopped: Stopped, longest: Duration) -> Option<Reply> {
        let mut retries = Box::pin(self.retry_until(call, Instant::now() + longest));
        let in_time = timeout(longest, &mut retries).await;
        drop(stopped);
        match in_time {
            Ok(reply) => reply,
            Err(_) => retries.await,
        }
    }

    /// It ignores `Retry-After`, so that it sees the moment at which a lock ends.
    async fn retry_until(&self, call: &Call, deadline: Instant) -> Option<Reply> {
        while Instant::now() < deadline {
            match self.probe.send(call).await {
                Some(reply) if !reply.invites_retry() => return Some(reply),
                _ => sleep(SHORTEST_PAUSE).await,
            }
        }
        None
    }

    async fn finish(
        &mut self,
        trial: &mut Case,
        service: &mut Service,
        intent: Intent,
        before: Option<i64>,
        trouble: Trouble,
    ) -> Result<(), CannotRun> {
        let mut intent = [intent];
        loop {
            tokio::select! {
                biased;
                () = service.ended() => trial.note("the service crashed, and was started again."),
                () = retry_all(self.probe, &mut intent, self.patience) => break,
            }
            if trial.notes.len() > 3 {
                return Err("the service keeps crashing".into());
            }
            service.restart().await?;
        }
        let effects = self.probe.effects_since(before, 0).await?.unwrap_or(0);
        if intent[0].has_succeeded() || effects > 1 {
            return judge(self.probe, trial, before, &intent, trouble.words()[2]).await;
        }
        self.patience = self.past_the_lock();
        trial.timeline.push(format!("The last retry got {}", intent[0].last_answer()));
        trial.timeline.push(format!("The count of effects rose by {effects}"));
        let detail = "No retry got a success, so the client cannot tell what happened. Let a lock run \
                      out, and do not store an error that may pass. If your lock lasts longer than \
                      --patience, shorten it for the test.";
        trial.fail("key_stuck", detail);
        Ok(())
    }
}
