//! News from the gateway: its webhooks, and a sweep for the disputes whose webhooks were lost.
//!
//! Events come late, twice, out of order or never. So an event is only a hint to fetch the
//! current state, and that state goes through the same functions as any other outcome.

use actix_web::HttpRequest;
use actix_web::http::{Method, StatusCode};
use actix_web::web::{Data, Payload};
use diesel::prelude::*;
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use crate::clock::{DAY, Moment};
use crate::context::Context;
use crate::db::schema::gateway_events;
use crate::db::{Connection, PaymentId, RefundId, insert_if_absent};
use crate::gateway::{self, CallError, Dispute, Funds, Intent, Known, signature};
use crate::http::{Access, Answer, Endpoint, GatewayId, MAX_BODY_BYTES, Problem, read_body};
use crate::payments::{self, Payment};
use crate::refunds::{self, Refund};

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        Endpoint::new(Method::POST, "/webhooks/gateway", Access::Anyone, receive)
            .summary("Take an event that is signed in `Stripe-Signature`")
            .answers_with(200, json!({ "application/json": { "schema": { "type": "object" } } }))
            .refuses(400, "signature_invalid")
            .refuses(400, "malformed_request")
            .refuses(408, "request_timeout")
            .refuses(413, "body_too_large"),
    ]
}

async fn receive(
    cx: Data<Context>,
    request: HttpRequest,
    body: Payload,
) -> Result<Answer, Problem> {
    let body = read_body(body.into_inner(), MAX_BODY_BYTES).await?;
    check_signature(&cx, &request, &body).map_err(|why| {
        Problem::new(StatusCode::BAD_REQUEST, "signature_invalid", format!("The signature {why}."))
    })?;
    let id = |value: &Value| GatewayId::try_from(value.as_str()?.to_owned()).ok().map(|id| id.0);
    let event: Value = serde_json::from_slice(&body).unwrap_or_default();
    let event_id = id(&event["id"]).ok_or_else(|| {
        Problem::new(StatusCode::BAD_REQUEST, "malformed_request", "The body is not an event.")
    })?;

    let object = &event["data"]["object"];
    let hint = match event["type"].as_str().unwrap_or_default().rsplit_once('.') {
        Some(("payment_intent", _)) => id(&object["id"]).zip(Some(Topic::Debit)),
        Some(("refund", _)) => id(&object["payment_intent"]).zip(Some(Topic::Refunds)),
        Some(("charge.dispute", _)) => id(&object["payment_intent"]).zip(Some(Topic::Disputes)),
        _ => None,
    };
    if let Some((intent_id, topic)) = hint {
        follow(&cx, event_id, &intent_id, topic).await?;
    }
    Answer::ok(&json!({ "received": true }))
}

fn check_signature(cx: &Context, request: &HttpRequest, body: &[u8]) -> Result<(), &'static str> {
    let secret = cx.webhook_secret.as_ref().ok_or("cannot be checked without --webhook-secret")?;
    let header = request.headers().get(signature::HEADER).and_then(|value| value.to_str().ok());
    signature::verify(
        secret.expose_secret(),
        header.ok_or("is missing")?,
        body,
        Moment::real().unix(),
    )
}

/// What to fetch beside the intent.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Topic {
    Debit,
    Refunds,
    Disputes,
}

/// The current state of one debit.
struct News {
    intent: Intent,
    refunds: Vec<gateway::Refund>,
    disputes: Vec<Dispute>,
}

/// Fetches and applies the state of an intent, once for each `event_id`.
async fn follow(
    cx: &Context,
    event_id: String,
    intent_id: &str,
    topic: Topic,
) -> Result<(), Problem> {
    let seen = diesel::select(diesel::dsl::exists(gateway_events::table.find(event_id.clone())));
    if cx.db.read(move |conn| seen.get_result(conn)).await? {
        return Ok(());
    }
    let intent = match cx.gateway.intent(intent_id).await {
        Err(CallError::Answered(404, _)) => return Ok(()),
        result => result?,
    };
    // We may not know the intent's id yet, so it is matched by what we wrote on it.
    let Some(payment_id) = intent.metadata.payment_id().map(PaymentId) else { return Ok(()) };
    let filter = [("payment_intent", intent.id.clone())];
    let mut news = News { intent, refunds: Vec::new(), disputes: Vec::new() };
    match topic {
        Topic::Debit => {}
        Topic::Refunds => news.refunds = cx.gateway.list(&filter).await?,
        Topic::Disputes => news.disputes = cx.gateway.list(&filter).await?,
    }
    let now = cx.clock.now();
    cx.db.write(move |conn| apply_once(conn, &event_id, payment_id, news, now)).await
}

/// The event's id is its idempotency key. It is claimed in the transaction that applies the
/// event, so the two commit together or not at all.
fn apply_once(
    conn: &mut Connection,
    event_id: &str,
    id: PaymentId,
    news: News,
    now: Moment,
) -> Result<(), Problem> {
    let Some(mut payment) = Payment::get(conn, id)? else { return Ok(()) };
    let row = (gateway_events::id.eq(event_id), gateway_events::created_at.eq(now));
    if !insert_if_absent!(&mut *conn, gateway_events::table, row)? {
        return Ok(());
    }
    payment.change(conn, |conn, lease, payment| {
        payments::outcome::apply(conn, lease, payment, &Known::Object(news.intent), now)?;
        for dispute in news.disputes.iter().rev() {
            payments::outcome::apply_dispute(conn, lease, payment, dispute, now)?;
        }
        Ok(())
    })?;
    for theirs in news.refunds.into_iter().rev() {
        let Some(refund_id) = theirs.metadata.refund_id().map(RefundId) else { continue };
        if let Some(mut refund) = Refund::get(conn, refund_id)?.filter(|ours| ours.payment_id == id)
        {
            let known = Known::Object(theirs);
            refund.change(conn, |conn, locked| {
                Ok(refunds::outcome::apply(conn, locked, &known, now)?)
            })?;
        }
    }
    Ok(())
}

/// The disputes that have moved money and are young enough to change again.
pub async fn recent_disputes(cx: &Context) -> Result<Vec<Dispute>, Problem> {
    let since = (cx.clock.now() - 180 * DAY).unix().to_string();
    let mut disputes: Vec<Dispute> = cx.gateway.list(&[("created[gte]", since)]).await?;
    disputes.retain(|dispute| dispute.funds() != Funds::Untouched);
    Ok(disputes)
}

/// Treats each state of a dispute as an event of its own.
pub async fn sweep(cx: &Context, dispute: &Dispute) -> Result<(), Problem> {
    let Some(intent_id) = &dispute.payment_intent else { return Ok(()) };
    follow(cx, format!("{}:{}", dispute.id, dispute.status), intent_id, Topic::Disputes).await
}

/// Forgets a batch of old events. One that comes again after that is harmless, and costs a fetch.
pub fn prune(conn: &mut Connection, now: Moment) -> QueryResult<usize> {
    let old = gateway_events::table.filter(gateway_events::created_at.lt(now - 30 * DAY));
    let ids: Vec<String> = old.select(gateway_events::id).limit(200).load(conn)?;
    diesel::delete(gateway_events::table.filter(gateway_events::id.eq_any(ids))).execute(conn)
}
