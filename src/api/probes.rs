//! What an operator's tools ask: whether the process is alive and ready, and its metrics.

use actix_web::HttpResponse;
use actix_web::http::Method;
use actix_web::web::Data;
use rentonce_idempotency::Answer;
use serde_json::json;

use crate::clock::Moment;
use crate::db::facts;
use crate::http::{Access, Endpoint, Problem, ok};
use crate::metrics::METRICS;
use crate::models::{pause, payment};
use crate::rules::status::PaymentStatus;
use crate::workflows::context::Context;

pub fn endpoints() -> Vec<Endpoint> {
    let object = json!({ "application/json": { "schema": { "type": "object" } } });
    vec![
        Endpoint::new(Method::GET, "/healthz", Access::Anyone, async || {
            ok(&json!({ "status": "ok" }))
        })
        .summary("Whether the process is alive")
        .answers_with(200, object.clone()),
        Endpoint::new(Method::GET, "/readyz", Access::Anyone, ready)
            .summary("Whether it can take a request and write to the database")
            .answers_with(200, object),
    ]
}

/// The gateway is not asked. While it is down, payments are still taken, and answered with 202.
async fn ready(cx: Data<Context>) -> Result<Answer, Problem> {
    // Only a write shows a full disk. The value changes once a second, which limits the writing.
    let second = Moment::real().unix().to_string();
    cx.db.execute(move |conn| facts::set(conn, "ready_at", &second)).await?;
    Ok(ok(&json!({ "status": "ready" })))
}

/// `GET /metrics`, on a listener of its own. It answers with the database down too.
pub async fn metrics(cx: Data<Context>) -> Result<HttpResponse, Problem> {
    if let Ok(oldest) = cx.db.read(|conn| payment::oldest(conn, PaymentStatus::Pending)).await {
        let age = oldest.map_or(0, |made| cx.clock.now().unix() - made.unix());
        METRICS.oldest_unresolved_seconds.set(age);
    }
    if let Ok(pause) = cx.db.read(pause::current).await {
        METRICS.paused.set(pause.is_some().into());
    }
    let text = METRICS.text().map_err(Problem::internal)?;
    Ok(HttpResponse::Ok()
        .content_type("application/openmetrics-text; version=1.0.0; charset=utf-8")
        .body(text))
}
