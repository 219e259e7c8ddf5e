//! One try at one message, by whichever channel it takes.

use std::time::Duration;

use crate::db::{Connection, MessageId};
use crate::models::message::{self, Message};
use crate::models::{pause, webhook_endpoint};
use crate::workflows::context::Context;
use crate::workflows::error::Result;

/// What came of a try. Each failure has its cause, in words that may be shown to a manager.
#[derive(Clone, Debug)]
pub enum Tried {
    Taken,
    /// It may work later. With a `wait`, the receiver wants no message at all for that long.
    Failed {
        cause: String,
        wait: Option<Duration>,
    },
    /// No answer came in time.
    TimedOut,
    /// Trying again would not help, or could send it twice.
    Refused(String),
    /// The receiver wants no more messages at all.
    Gone,
}

impl Tried {
    /// Whether to leave the receiver's other messages for now. If it does not answer, each further
    /// try would cost a whole timeout.
    pub fn ends_the_run(&self) -> bool {
        matches!(self, Self::TimedOut | Self::Gone | Self::Failed { wait: Some(_), .. })
    }
}

pub trait Channel {
    /// Whether a message that may have arrived must never be sent again.
    fn is_at_most_once(&self) -> bool;

    /// The pause after this many tries have failed, or `None` to give up.
    fn pause_after(&self, tries: i32) -> Option<Duration>;

    async fn send(&self, message: &Message) -> Tried;
}

/// Tries a message if it is still due, and says what came of that.
pub async fn deliver(cx: &Context, channel: &impl Channel, id: MessageId) -> Result<Option<Tried>> {
    // If this process dies while sending, the message is due again when a claim would lapse.
    let (now, at_most_once) = (cx.clock.now(), channel.is_at_most_once());
    let busy = (now, now + cx.claim_timeout);
    let taken = cx.db.execute(move |conn| match pause::current(conn)? {
        Some(_) => Ok(None),
        None => Message::take(conn, id, busy, at_most_once),
    });
    let Some(message) = taken.await? else { return Ok(None) };

    let tried = channel.send(&message).await;
    let (now, pause) = (cx.clock.now(), channel.pause_after(message.tries));
    let (cause, pause) = match tried.clone() {
        Tried::Taken => {
            cx.db.execute(move |conn| message::delete(conn, id)).await?;
            return Ok(Some(tried));
        }
        Tried::Failed { cause, wait } => {
            (cause, pause.map(|pause| pause.max(wait.unwrap_or_default())))
        }
        Tried::TimedOut => ("gave no answer in time".into(), pause.filter(|_| !at_most_once)),
        Tried::Refused(cause) => (cause, None),
        Tried::Gone => ("answered 410, so the endpoint is disabled".into(), None),
    };
    let (send_at, given_up) = (now + pause.unwrap_or_default(), pause.is_none());
    let failed = Message { send_at, given_up, last_error: Some(cause), ..message };
    let news = tried.clone();
    let note = move |conn: &mut Connection| {
        failed.save(conn)?;
        match (failed.endpoint_id, news) {
            (Some(id), Tried::Gone) => webhook_endpoint::disable(conn, id, now),
            (Some(id), Tried::Failed { wait: Some(wait), .. }) => {
                webhook_endpoint::keep_quiet(conn, id, now + wait)
            }
            _ => Ok(()),
        }
    };
    cx.db.write(note).await?;
    Ok(Some(tried))
}
