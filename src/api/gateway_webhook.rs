//! The gateway's webhooks. Each is an event that the sweep would find anyway, only later.

use actix_web::HttpRequest;
use actix_web::http::{Method, StatusCode};
use actix_web::web::{Data, Payload};
use secrecy::ExposeSecret;
use serde_json::json;

use crate::clock::Moment;
use crate::gateway::{Event, signature};
use crate::http::{Access, Endpoint, GatewayId, MAX_BODY_BYTES, Problem, ok, read_body};
use crate::workflows::context::Context;
use crate::workflows::reconcile;
use rentonce_idempotency::Answer;

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        Endpoint::new(Method::POST, "/webhooks/gateway", Access::Anyone, receive)
            .summary("Take an event that is signed in its Stripe-Signature header")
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
    let is_an_id = |text: &str| GatewayId::try_from(text.to_owned()).is_ok();
    let event = serde_json::from_slice::<Event>(&body).ok().filter(|event| is_an_id(&event.id));
    let event = event.ok_or_else(|| {
        Problem::new(StatusCode::BAD_REQUEST, "malformed_request", "The body is not an event.")
    })?;
    if let Some(hint) = event.hint().filter(|hint| is_an_id(&hint.intent_id)) {
        reconcile::follow_webhook(&cx, hint).await?;
    }
    reconcile::follow_method_events(&cx, &[event]).await?;
    Ok(ok(&json!({ "received": true })))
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
