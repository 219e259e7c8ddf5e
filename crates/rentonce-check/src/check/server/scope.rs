//! The cases about whom and what a key belongs to. Each sends a request, and then another like it.

use super::intents::{Intent, retry_and_judge};
use super::probe::{Call, Probe, Sender};
use super::reply::Reply;
use crate::check::report::Case;
use crate::serving::CannotRun;

/// What the service made of the second request.
pub enum Second {
    Refused(String),
    Ran,
    /// It was told that it had succeeded, and did not run.
    Replayed,
}

pub struct Pair {
    pub second: Second,
    first: Intent,
    before: Option<i64>,
}

pub async fn send_pair(
    probe: &Probe,
    case: &mut Case,
    call: Call,
    second: &Call,
) -> Result<Pair, CannotRun> {
    let before = probe.count().await?;
    let first = probe.must_succeed(&call, "--body").await?;
    let reply = probe.ask(second).await;
    let shown = reply.as_ref().map_or("no answer".into(), Reply::to_string);
    case.timeline.extend([format!("The first got {first}"), format!("The second got {shown}")]);
    let second = match reply {
        None => Second::Refused(shown),
        Some(reply) => {
            let (is_alike, status) = (first.difference(&reply).is_none(), reply.status);
            match probe.effects_since(before, 1 + i64::from(reply.is_success())).await? {
                Some(2..) => Second::Ran,
                _ if is_alike => Second::Replayed,
                None if reply.is_success() => Second::Ran,
                // A redirect to some other place, such as a page for signing in, is a refusal.
                _ if status.is_success() => Second::Replayed,
                _ => Second::Refused(status.as_u16().to_string()),
            }
        }
    };
    Ok(Pair { second, first: Intent::new(call, [first]), before })
}

impl Pair {
    /// Whatever became of the second request, the first must still get its own answer.
    async fn retry_first(self, probe: &Probe, case: &mut Case, fix: &str) -> Result<(), CannotRun> {
        let before = self.before.map(|count| count + i64::from(matches!(self.second, Second::Ran)));
        retry_and_judge(probe, case, before, vec![self.first], fix).await
    }
}

pub async fn other_body(probe: &Probe, case: &mut Case) -> Result<(), CannotRun> {
    let (body, before) =
        (probe.target.other_body.clone().unwrap_or_default(), probe.count().await?);
    probe.must_succeed(&Call { body: body.clone(), ..probe.new_call() }, "--other-body").await?;
    probe.effects_since(before, 1).await?;

    let call = probe.new_call();
    let pair = send_pair(probe, case, call.clone(), &Call { body, ..call }).await?;
    let fix = "Store a hash of the request with its key, and refuse any other request with 422";
    match &pair.second {
        Second::Ran => case.fail("other_body_ran", format!("One key had two effects. {fix}.")),
        Second::Replayed => {
            let wrong = "A request that never ran was told that it had succeeded";
            case.fail("other_body_replayed", format!("{wrong}. {fix}."));
        }
        Second::Refused(status) => {
            if status != "422" {
                case.note(format!("The different request got {status}. The usual answer is 422."));
            }
            pair.retry_first(probe, case, fix).await?;
        }
    }
    Ok(())
}

/// The count may leave the other route out, so this goes by the answers where it can.
pub async fn other_url(probe: &Probe, case: &mut Case) -> Result<(), CannotRun> {
    let (url, before) = (probe.target.other_url.clone().unwrap_or_default(), probe.count().await?);
    let own =
        probe.must_succeed(&Call { url: url.clone(), ..probe.new_call() }, "--other-url").await?;
    let is_counted = probe.effects_since(before, 1).await? == Some(1);

    let (before, call) = (probe.count().await?, probe.new_call());
    let first = probe.must_succeed(&call, "--body").await?;
    let second = probe.ask(&Call { url, ..call }).await;
    let has_run = probe.effects_since(before, 2).await? == Some(2);
    let Some(second) = second.filter(|it| !has_run && first.difference(it).is_none()) else {
        return Ok(());
    };
    if is_counted || first.difference(&own).is_some() {
        case.timeline
            .extend([format!("The first got {first}"), format!("The other route gave {second}")]);
        let fix = "Put the method and the path in the hash of the request";
        case.fail("other_url_replayed", format!("It got the first route's answer. {fix}."));
    } else {
        case.skipped = Some("The two routes answer alike, so give a count that has both.".into());
    }
    Ok(())
}

pub async fn other_user(probe: &Probe, case: &mut Case) -> Result<(), CannotRun> {
    let call = probe.new_call();
    let theirs = Call { key: call.key.clone(), sender: Sender::OtherUser, ..probe.new_call() };
    let pair = send_pair(probe, case, call, &theirs).await?;
    let fix = "Store each key under its user, and authenticate before looking it up";
    match &pair.second {
        Second::Ran => pair.retry_first(probe, case, fix).await?,
        Second::Replayed => {
            case.fail("answer_leaked", format!("The second user got the first's answer. {fix}."));
        }
        Second::Refused(status) => case.note(format!(
            "The second user got {status}. Nothing leaked, but either users share their keys, or \
             --other-user may not send this request."
        )),
    }
    Ok(())
}

pub async fn same_user(probe: &Probe, case: &mut Case) -> Result<(), CannotRun> {
    let (sender, before) = (Sender::UserWithNewToken, probe.count().await?);
    probe.must_succeed(&Call { sender, ..probe.new_call() }, "--same-user").await?;
    probe.effects_since(before, 1).await?;

    let (before, call) = (probe.count().await?, probe.new_call());
    let first = probe.must_succeed(&call, "--body").await?;
    case.timeline.push("Sent a key with one token, and then with the other".into());
    let fix = "Store each key under the user's lasting id, and not under a token or a session";
    retry_and_judge(probe, case, before, vec![Intent::new(Call { sender, ..call }, [first])], fix)
        .await
}

pub async fn no_credential(probe: &Probe, case: &mut Case) -> Result<(), CannotRun> {
    let call = probe.new_call();
    let pair =
        send_pair(probe, case, call.clone(), &Call { sender: Sender::Nobody, ..call }).await?;
    match pair.second {
        Second::Replayed => {
            let wrong = "A request with no credential got the user's answer";
            case.fail("answer_leaked", format!("{wrong}. Authenticate before looking the key up."));
        }
        Second::Ran => case.note("The route runs for a request that has no credential."),
        Second::Refused(_) => {}
    }
    Ok(())
}
