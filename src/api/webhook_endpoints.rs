//! The addresses to which the account's events are delivered, and the deliveries that failed.

use actix_web::http::Method;
use actix_web::web::Data;
use actix_web::{HttpResponse, Responder};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;
use uuid::Uuid;

use super::auth::Caller;
use super::links::uncached;
use crate::clock::Moment;
use crate::db::{Connection, EndpointId, EventId, MessageId};
use crate::http::Access::Manager;
use crate::http::{Endpoint, Json, Keys, Order, Paging, Path, Problem, Query, WebUrl, created, ok};
use crate::models::event;
use crate::models::message::Message;
use crate::models::user::User;
use crate::models::webhook_endpoint::{self, WebhookEndpoint};
use crate::workflows::context::Context;
use crate::workflows::outbox;
use rentonce_idempotency::Answer;

const MAX_ENDPOINTS: usize = 10;

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        // Storing this answer for replay would store the secret where it could be read again.
        Endpoint::new(Method::POST, "/api/webhook-endpoints", Manager, create)
            .keys(Keys::Ignored)
            .summary("Have each new event posted to a URL. The secret is shown only here")
            .body::<NewWebhookEndpoint>()
            .answers::<EndpointView>(201),
        Endpoint::new(Method::GET, "/api/webhook-endpoints", Manager, list)
            .summary("List the webhook endpoints")
            .query::<Paging>()
            .lists::<EndpointView>(),
        Endpoint::new(Method::GET, "/api/webhook-endpoints/{id}", Manager, read)
            .summary("Read a webhook endpoint, without its secret")
            .answers::<EndpointView>(200),
        Endpoint::new(Method::DELETE, "/api/webhook-endpoints/{id}", Manager, delete)
            .summary("Delete a webhook endpoint, with all that waits to be sent to it")
            .answers_with(204, json!({})),
        Endpoint::new(Method::GET, "/api/webhook-endpoints/{id}/failures", Manager, failures)
            .summary("List the last week's deliveries that have failed so far")
            .query::<Paging>()
            .lists::<FailedDelivery>(),
    ]
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewWebhookEndpoint {
    url: WebUrl,
}

#[derive(Serialize, ToSchema)]
#[schema(as = WebhookEndpoint)]
struct EndpointView {
    id: EndpointId,
    url: String,
    /// What verifies a delivery, by Standard Webhooks. Only the answer that creates it has this.
    #[serde(skip_serializing_if = "Option::is_none")]
    secret: Option<String>,
    created_at: Moment,
    /// When it answered 410, which asks for no more deliveries.
    disabled_at: Option<Moment>,
}

impl From<WebhookEndpoint> for EndpointView {
    fn from(WebhookEndpoint { id, url, created_at, disabled_at, .. }: WebhookEndpoint) -> Self {
        Self { id, url, secret: None, created_at, disabled_at }
    }
}

#[derive(Serialize, ToSchema)]
struct FailedDelivery {
    event_id: Option<EventId>,
    tries: i32,
    /// What the receiver did at the last try.
    last_error: Option<String>,
    /// Null when it has been given up. The event can still be read from `/api/events`.
    next_try_at: Option<Moment>,
}

async fn create(
    cx: Data<Context>,
    caller: Caller,
    Json(NewWebhookEndpoint { url: WebUrl(url) }): Json<NewWebhookEndpoint>,
) -> Result<impl Responder, Problem> {
    cx.webhook_client.check(&url).map_err(|why| Problem::invalid_field("url", why))?;
    let (account_id, now) = (caller.account_id, cx.clock.now());
    let work = move |conn: &mut Connection| {
        event::lock_list(conn, account_id)?;
        if WebhookEndpoint::all_of(conn, account_id)?.len() >= MAX_ENDPOINTS {
            let why = format!("an account has at most {MAX_ENDPOINTS} endpoints. Delete one first");
            return Err(Problem::invalid_field("url", why));
        }
        let endpoint = WebhookEndpoint {
            id: EndpointId(Uuid::now_v7()),
            account_id,
            url: url.into(),
            secret: outbox::new_secret(),
            after_event: event::last_number(conn)?,
            created_at: now,
            disabled_at: None,
        };
        endpoint.insert(conn)?;
        let location = format!("/api/webhook-endpoints/{}", endpoint.id);
        Ok(created(
            &location,
            &EndpointView { secret: Some(endpoint.secret.clone()), ..endpoint.into() },
        ))
    };
    Ok(uncached(cx.db.write(work).await?))
}

async fn list(
    cx: Data<Context>,
    caller: Caller,
    Query(paging): Query<Paging>,
) -> Result<Answer, Problem> {
    let mut all = cx.db.read(move |conn| WebhookEndpoint::all_of(conn, caller.account_id)).await?;
    let newest_first = paging.order == Some(Order::Newest);
    if newest_first {
        all.reverse();
    }
    all.retain(|one| {
        paging.cursor.is_none_or(|seen| one.id.0 != seen && (one.id.0 < seen) == newest_first)
    });
    Ok(ok(&paging.limit.page(all, |endpoint| endpoint.id).map(EndpointView::from)))
}

async fn read(
    cx: Data<Context>,
    caller: Caller,
    Path(id): Path<EndpointId>,
) -> Result<Answer, Problem> {
    Ok(ok(&EndpointView::from(cx.db.read(move |conn| find(conn, &caller, id)).await?)))
}

async fn delete(
    cx: Data<Context>,
    caller: Caller,
    Path(id): Path<EndpointId>,
) -> Result<HttpResponse, Problem> {
    let work = move |conn: &mut Connection| {
        find(conn, &caller, id)?;
        // Under this lock, nothing more is queued for it.
        event::lock_list(conn, caller.account_id)?;
        Ok::<_, Problem>(webhook_endpoint::delete(conn, id)?)
    };
    cx.db.write(work).await?;
    Ok(HttpResponse::NoContent().finish())
}

async fn failures(
    cx: Data<Context>,
    caller: Caller,
    Path(id): Path<EndpointId>,
    Query(paging): Query<Paging>,
) -> Result<Answer, Problem> {
    let work = move |conn: &mut Connection| {
        let is_enabled = find(conn, &caller, id)?.disabled_at.is_none();
        let (after, newest_first) =
            (paging.cursor.map(MessageId), paging.order == Some(Order::Newest));
        let failed = Message::failures(conn, id, (after, newest_first), paging.limit.and_one())?;
        Ok(ok(&paging.limit.page(failed, |message| message.id).map(|message| FailedDelivery {
            event_id: message.event_id,
            tries: message.tries,
            last_error: message.last_error,
            next_try_at: (is_enabled && !message.given_up).then_some(message.send_at),
        })))
    };
    cx.db.read(work).await
}

fn find(conn: &mut Connection, caller: &User, id: EndpointId) -> Result<WebhookEndpoint, Problem> {
    let endpoint = WebhookEndpoint::get(conn, id)?.filter(|it| it.account_id == caller.account_id);
    endpoint.ok_or_else(|| Problem::not_found("webhook endpoint"))
}
