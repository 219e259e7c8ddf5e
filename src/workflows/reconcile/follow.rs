//! Following a hint: fetching the current state of its debit, and booking that.

use futures_util::{StreamExt, TryStreamExt, stream};

use super::adopt::Consent;
use super::book::{News, book};
use super::hints::{only_news, transfer_id};
use crate::clock::Moment;
use crate::db::{Connection, LeaseId, TransferId};
use crate::gateway::{Gateway, Hint, Intent, Metadata, Subject};
use crate::models::gateway_event;
use crate::models::unplaced::{self, Reason, Unplaced};
use crate::workflows::context::Context;
use crate::workflows::error::Result;

/// Hints that a sweep follows at once.
const WIDTH: usize = 8;

/// Follows a page of hints. One that cannot be booked is listed, and holds up no other.
pub(super) async fn follow_all(cx: &Context, hints: Vec<Hint>) -> Result<()> {
    let follow_or_list = async |hint: Hint| match follow(cx, &cx.paced_gateway, &hint).await {
        Err(error) if error.is_about_one_item() => {
            tracing::error!(intent = hint.intent_id, %error, "news could not be booked");
            let failed = as_failed(cx, hint);
            Ok(cx.db.write(move |conn| failed.list(conn)).await?)
        }
        result => result,
    };
    let news = match news_among(cx, hints.clone()).await {
        // A damaged row spoils the look at the whole page. Alone, it spoils only its own hint.
        Err(error) if error.is_about_one_item() => hints,
        news => news?,
    };
    stream::iter(news).map(Ok).try_for_each_concurrent(WIDTH, follow_or_list).await
}

/// Follows one webhook's hint. If that fails, the gateway sends it again, or the sweep finds it.
pub async fn follow_webhook(cx: &Context, hint: Hint) -> Result<()> {
    match news_among(cx, vec![hint]).await?.pop() {
        Some(hint) => follow(cx, &cx.gateway, &hint).await,
        None => Ok(()),
    }
}

/// Fetches and books a debit with all its refunds and disputes.
pub async fn refresh(cx: &Context, intent_id: &str, consent: Option<Consent>) -> Result<()> {
    let intent = cx.paced_gateway.current_debit(intent_id).await?;
    let Some(news) = gather(cx, &cx.paced_gateway, intent, None).await? else { return Ok(()) };
    let (identity, now) = (cx.identity(), cx.clock.now());
    cx.db.write(move |conn| book(conn, &identity, &news, consent.as_ref(), now)).await
}

/// Tries again to book an object that was listed because booking it failed.
pub async fn retry_failed(cx: &Context, id: String) -> Result<()> {
    let Some(failed) = cx.db.read(move |conn| Unplaced::get(conn, &id)).await? else {
        return Ok(());
    };
    refresh(cx, &failed.gateway_intent, None).await?;
    // If it is still listed for a failure, it turned out not to be ours.
    let forget = move |conn: &mut Connection| match Unplaced::get(conn, &failed.id)? {
        Some(still) if still.reason == Reason::Failed => unplaced::remove(conn, &still.id),
        _ => Ok(()),
    };
    Ok(cx.db.write(forget).await?)
}

async fn news_among(cx: &Context, hints: Vec<Hint>) -> Result<Vec<Hint>> {
    if hints.is_empty() {
        return Ok(hints);
    }
    let identity = cx.identity();
    Ok(cx.db.read(move |conn| only_news(conn, &identity, hints)).await?)
}

async fn follow(cx: &Context, gateway: &Gateway, hint: &Hint) -> Result<()> {
    let intent = match gateway.current_debit(&hint.intent_id).await {
        // Our key may be of the wrong mode. The hint is not recorded, so a later sweep follows it.
        Err(error) if error.status() == Some(404) => return Ok(()),
        result => result?,
    };
    let news = gather(cx, gateway, intent, Some(hint)).await?;
    let (id, identity, now) = (hint.id.clone(), cx.identity(), cx.clock.now());
    let book_once =
        move |conn: &mut Connection| match (gateway_event::record(conn, &id, now)?, news) {
            (true, Some(news)) => book(conn, &identity, &news, None, now),
            _ => Ok(()),
        };
    cx.db.write(book_once).await
}

/// The news of a debit, unless it is not ours. With no `hint`, all that hangs on it comes too.
async fn gather(
    cx: &Context,
    gateway: &Gateway,
    intent: Intent,
    hint: Option<&Hint>,
) -> Result<Option<News>> {
    let has_our_id = intent.metadata.get::<uuid::Uuid>(Metadata::PAYMENT_ID).is_some();
    if !has_our_id || cx.identity().is_anothers(&intent.metadata) {
        return Ok(None);
    }
    let (subject, at) = (hint.map(|hint| &hint.subject), hint.and_then(|hint| hint.at));
    let (is_whole, at) = (subject.is_none(), at.map(Moment::from_unix));
    let mut news = News { intent, refunds: Vec::new(), disputes: Vec::new(), is_whole, at };
    if matches!(subject, None | Some(Subject::Refund { .. })) {
        news.refunds = gateway.all_of(&news.intent.id).await?;
    }
    if matches!(subject, None | Some(Subject::Dispute)) {
        news.disputes = gateway.all_of(&news.intent.id).await?;
    }
    Ok(Some(news))
}

fn as_failed(cx: &Context, hint: Hint) -> Unplaced {
    let lease_id = hint.metadata.as_ref().and_then(|metadata| metadata.get(Metadata::LEASE_ID));
    Unplaced {
        transfer_id: transfer_id(&hint).map(TransferId),
        id: match hint.subject {
            Subject::Refund { id, .. } => id,
            _ => hint.intent_id.clone(),
        },
        gateway_intent: hint.intent_id,
        lease_id: lease_id.map(LeaseId),
        amount: None,
        currency: None,
        reason: Reason::Failed,
        created_at: cx.clock.now(),
        settled_at: None,
    }
}
