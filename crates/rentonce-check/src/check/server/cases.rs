//! The cases that need nothing but HTTP.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use futures_util::future::join_all;

use super::intents::{Intent, retry_and_judge};
use super::probe::{Call, Probe, Reply};
use crate::check::report::Case;
use crate::serving::CannotRun;

/// What the service does with requests that meet no trouble.
pub struct Habits {
    pub latency: Duration,
    /// Whether each effect has an answer of its own, such as a new id. If not, a replay cannot be
    /// told from a second run without counting.
    answers_differ: bool,
}

/// Sends a few ordinary requests, and stops the check if the flags do not describe the service.
pub async fn learn_habits(probe: &Probe) -> Result<Habits, CannotRun> {
    let before = probe.count().await?;
    let first = must_succeed(probe, &probe.new_call(), "--body").await?;
    let started = Instant::now();
    let second = must_succeed(probe, &probe.new_call(), "--body").await?;
    let latency = started.elapsed();
    if let Some(effects) = probe.effects_since(before, 2).await?.filter(|effects| *effects != 2) {
        return Err(format!(
            "two requests with two keys raised the count at --count-url by {effects}. It must rise \
             by one for each, and nothing else may use the service meanwhile"
        )
        .into());
    }
    Ok(Habits { latency, answers_differ: first.difference(&second).is_some() })
}

async fn must_succeed(probe: &Probe, call: &Call, flag: &str) -> Result<Reply, CannotRun> {
    match probe.ask(call).await {
        Some(reply) if reply.is_success() => Ok(reply),
        Some(reply) => Err(format!(
            "a request with a new key got {reply}. Give a {flag} and a --header with which it \
             succeeds any number of times"
        )
        .into()),
        None => {
            Err("the URL gave no answer. Start the service, or give its command after --".into())
        }
    }
}

pub async fn replay(probe: &Probe) -> Result<Case, CannotRun> {
    let mut case = Case::new("replay", "A retry gets the first status, body and Location");
    let (before, call) = (probe.count().await?, probe.new_call());
    let first = must_succeed(probe, &call, "--body").await?;
    let fix = "Look the key up before running the request";
    retry_and_judge(probe, &mut case, before, vec![Intent::new(call, [first])], fix).await?;
    if before.is_none() {
        case.note("No case counted effects, for want of --count-url. They only compared answers.");
    }
    Ok(case)
}

pub async fn many_at_once(probe: &Probe) -> Result<Case, CannotRun> {
    const KEYS: usize = 8;
    const COPIES: usize = 16;
    let mut case = Case::new("many_at_once", "Many requests with one key arrive together");
    let (before, mut intents, mut refusals) = (probe.count().await?, Vec::new(), BTreeSet::new());
    for _ in 0..KEYS {
        let call = probe.new_call();
        let replies = join_all((0..COPIES).map(|_| probe.send(&call))).await;
        let refused = replies.iter().flatten().filter(|reply| !reply.is_success());
        refusals.extend(refused.map(|reply| reply.status.as_u16()).filter(|status| *status != 429));
        intents.push(Intent::new(call, replies.into_iter().flatten()));
    }
    case.timeline.push(format!("Sent {COPIES} copies at once, for each of {KEYS} keys"));
    let fix = "Claim the key in one atomic step, such as an insert under a unique index. Looking \
               first and inserting afterwards lets two requests through";
    retry_and_judge(probe, &mut case, before, intents, fix).await?;
    if refusals.is_empty() && case.passed {
        case.note("No copy got a 409. The service makes copies wait, or none overlapped.");
    } else if let Some(status) = refusals.iter().find(|status| **status != 409) {
        case.note(format!("A copy got {status}. The usual answer while a key is in use is 409."));
    }
    Ok(case)
}

/// What the service made of a second, different request after a first had succeeded.
enum Second {
    Refused(String),
    Ran,
    GotFirstAnswer,
    /// The answers are all alike, and there is no count.
    CannotTell,
}

async fn send_after(
    probe: &Probe,
    habits: &Habits,
    case: &mut Case,
    (first, second): (&Reply, &Call),
    before: Option<i64>,
) -> Result<Second, CannotRun> {
    let Some(reply) = probe.ask(second).await else {
        return Ok(Second::Refused("no answer".into()));
    };
    case.timeline.extend([format!("The first got {first}"), format!("The second got {reply}")]);
    if !reply.is_success() {
        return Ok(Second::Refused(reply.status.as_u16().to_string()));
    }
    let same_answer = first.difference(&reply).is_none();
    if same_answer && habits.answers_differ {
        return Ok(Second::GotFirstAnswer);
    }
    Ok(match probe.effects_since(before, 2).await? {
        Some(2..) => Second::Ran,
        Some(_) => Second::GotFirstAnswer,
        None if same_answer => Second::CannotTell,
        None => Second::Ran,
    })
}

pub async fn other_body(probe: &Probe, habits: &Habits) -> Result<Case, CannotRun> {
    let mut case = Case::new("other_body", "A different request comes under a used key");
    let Some(body) = probe.target.other_body.clone() else {
        return Ok(Case { skipped: Some("Give --other-body to run it."), ..case });
    };
    let before = probe.count().await?;
    must_succeed(probe, &Call { body: body.clone(), ..probe.new_call() }, "--other-body").await?;
    probe.effects_since(before, 1).await?;

    let (before, call) = (probe.count().await?, probe.new_call());
    let first = must_succeed(probe, &call, "--body").await?;
    let fix = "Store a hash of the request with its key, and refuse any other request with 422";
    let second = Call { body, ..call.clone() };
    match send_after(probe, habits, &mut case, (&first, &second), before).await? {
        Second::Refused(status) => {
            if status != "422" {
                case.note(format!("The different request got {status}. The usual answer is 422."));
            }
            // The refusal must leave the first answer in place.
            retry_and_judge(probe, &mut case, before, vec![Intent::new(call, [first])], fix)
                .await?;
        }
        Second::Ran => {
            case.fail("other_body_ran", format!("One key had two effects. {fix}."));
        }
        Second::GotFirstAnswer => case.fail(
            "other_body_replayed",
            format!("A request that never ran was told that it had succeeded. {fix}."),
        ),
        Second::CannotTell => case.fail(
            "other_body_accepted",
            format!("A different request was told that it had succeeded. {fix}."),
        ),
    }
    Ok(case)
}

pub async fn other_user(probe: &Probe, habits: &Habits) -> Result<Case, CannotRun> {
    let mut case = Case::new("other_user", "A second user sends the same key");
    if probe.target.other_user.is_none() {
        return Ok(Case { skipped: Some("Give --other-user to run it."), ..case });
    }
    let (before, call) = (probe.count().await?, probe.new_call());
    let first = must_succeed(probe, &call, "--body").await?;
    let fix = "Store each key under its user, and authenticate before looking it up";
    let second = Call { as_other_user: true, ..call.clone() };
    match send_after(probe, habits, &mut case, (&first, &second), before).await? {
        Second::Ran => {
            // The second user's answer must not have replaced the first's.
            let before = before.map(|count| count + 1);
            retry_and_judge(probe, &mut case, before, vec![Intent::new(call, [first])], fix)
                .await?;
        }
        Second::Refused(status) => case.note(format!(
            "The second user got {status}. Nothing leaked, but either users share their keys, or \
             --other-user may not send this request."
        )),
        Second::GotFirstAnswer => {
            case.fail("answer_leaked", format!("The second user got the first's answer. {fix}."));
        }
        Second::CannotTell => case.skipped = Some("Every answer is alike, so give --count-url."),
    }
    Ok(case)
}

pub async fn disconnect(probe: &Probe, habits: &Habits) -> Result<Case, CannotRun> {
    const KEYS: u32 = 12;
    let mut case = Case::new("disconnect", "The client hangs up mid-request, and retries");
    let (before, mut intents) = (probe.count().await?, Vec::new());
    // Each hangs up a little later than the last, so that between them they meet every step.
    for step in 1..=KEYS {
        let call = probe.new_call();
        let reply = tokio::time::timeout(habits.latency * step / KEYS, probe.send(&call)).await;
        intents.push(Intent::new(call, reply.ok().flatten()));
    }
    let unanswered = intents.iter().filter(|intent| !intent.has_succeeded()).count();
    case.timeline.push(format!("Hung up on {unanswered} of {KEYS} requests before their answers"));
    let fix = "Finish the request and store its answer even when the client has gone";
    retry_and_judge(probe, &mut case, before, intents, fix).await?;
    Ok(case)
}

pub async fn malformed_keys(probe: &Probe, habits: &Habits) -> Result<Case, CannotRun> {
    let mut case = Case::new("malformed_keys", "A malformed key is refused, or else honoured");
    let fix = "Refuse a key that you cannot store with 400, and never ignore it";
    let with_key = |start: &str| {
        let call = probe.new_call();
        Call { key: format!("{start}{}", call.key), ..call }
    };
    let odd_keys = [("with 1,000 characters", "k".repeat(964)), ("with an accent", "é".into())];
    for (kind, start) in odd_keys.into_iter().chain([("with an open quote", "\"".into())]) {
        let (before, call) = (probe.count().await?, with_key(&start));
        match probe.ask(&call).await {
            Some(reply) if reply.status.is_client_error() => {}
            Some(first) if first.is_success() => {
                case.timeline.push(format!("A key {kind} was accepted"));
                retry_and_judge(probe, &mut case, before, vec![Intent::new(call, [first])], fix)
                    .await?;
            }
            _ => {
                case.note(format!("A key {kind} made the service fail. The usual answer is 400."));
                probe.ask(&call).await;
                if probe.effects_since(before, 0).await?.is_some_and(|effects| effects > 1) {
                    case.fail("ran_twice", format!("A key {kind} had two effects. {fix}."));
                }
            }
        }
    }

    // A column that cuts long keys short makes two keys one.
    let (before, start) = (probe.count().await?, with_key("").key.repeat(20));
    if let Some(first) = probe.ask(&with_key(&start)).await.filter(Reply::is_success)
        && let Second::GotFirstAnswer =
            send_after(probe, habits, &mut case, (&first, &with_key(&start)), before).await?
    {
        let wrong = "Two long keys that differ only at the end were taken for one";
        case.fail("keys_collide", format!("{wrong}. {fix}."));
    }

    let empty = probe.ask(&Call { key: String::new(), ..probe.new_call() }).await;
    if empty.is_some_and(|reply| reply.is_success()) {
        case.note("An empty key was accepted. A 400 would tell a client that its key is missing.");
    }
    Ok(case)
}
