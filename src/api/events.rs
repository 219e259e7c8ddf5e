//! The account's list of events.

use actix_web::http::Method;
use actix_web::web::Data;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::auth::Caller;
use crate::clock::Moment;
use crate::db::EventId;
use crate::http::{Access::Manager, Endpoint, PageSize, Problem, Query, ok};
use crate::models::event;
use crate::workflows::context::Context;
use crate::workflows::outbox;
use rentonce_idempotency::Answer;

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        Endpoint::new(Method::GET, "/api/events", Manager, list)
            .summary("List the events of the last 30 days, oldest first. None is ever skipped")
            .query::<EventPaging>()
            .lists::<EventSchema>(),
    ]
}

/// The same JSON is the body of a webhook.
#[derive(ToSchema)]
#[schema(as = Event)]
#[expect(dead_code, reason = "it only describes what `Event::json` writes")]
struct EventSchema {
    id: EventId,
    /// Such as `payment.succeeded`, `refund.failed` or `entry.posted`. More may be added.
    r#type: String,
    timestamp: Moment,
    /// The payment, refund or entry, as it was just after the change.
    #[schema(value_type = Object)]
    data: serde_json::Value,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
struct EventPaging {
    #[serde(default)]
    limit: PageSize,
    /// The `id` of the last event that you have read, which is also a page's `next_cursor`.
    cursor: Option<EventId>,
}

async fn list(
    cx: Data<Context>,
    caller: Caller,
    Query(paging): Query<EventPaging>,
) -> Result<Answer, Problem> {
    let (account, limit) = (caller.account_id, paging.limit.and_one());
    outbox::publish(&cx, account).await?;
    let events =
        cx.db.read(move |conn| event::published_after(conn, account, paging.cursor, limit)).await?;
    let why =
        "is not in the list. It has expired, or a restore has lost it. Start again without it";
    let events = events.ok_or_else(|| Problem::invalid_field("cursor", why))?;
    Ok(ok(&paging.limit.page(events, |event| event.id).map(|event| event.json())))
}
