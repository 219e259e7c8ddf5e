//! The outermost layers: an id, a log line and metrics for each request, and one form of error.

use std::time::Instant;

use actix_web::Error;
use actix_web::body::BoxBody;
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::header::{CONTENT_TYPE, HeaderName, HeaderValue};
use actix_web::middleware::Next;
use serde_json::Value;
use tracing::Instrument;
use uuid::Uuid;

use super::answer::copy_body;
use super::problem::Problem;
use crate::metrics::METRICS;
use rentonce_idempotency::{Outcome, REPLAYED};

pub const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");

/// Logs the route's pattern and never the path, query or headers, which are the client's text.
pub async fn watch(request: ServiceRequest, next: Next<BoxBody>) -> Result<ServiceResponse, Error> {
    let (started, request_id) = (Instant::now(), Uuid::now_v7());
    // At the highest level, so that the id is on every line whatever `--log-level` is.
    let span = tracing::error_span!("request", %request_id);
    let mut response = next.call(request).instrument(span.clone()).await?;

    let (status, seconds) = (response.status().as_u16(), started.elapsed().as_secs_f64());
    METRICS.responses.get_or_create(&[("status", status)]).inc();
    METRICS.request_seconds.observe(seconds);
    tracing::info!(
        parent: &span,
        method = %format_args!("{:.10}", response.request().method().as_str()),
        route = response.request().match_pattern(),
        status,
        ms = (seconds * 1e4).round() / 10.0,
        "answered"
    );
    response.headers_mut().insert(REQUEST_ID, HeaderValue::try_from(request_id.to_string())?);
    Ok(response)
}

/// Rewrites the framework's own errors, such as an unknown route, as problems, and links each
/// problem to its explanation. A replay passes as it was stored.
pub async fn only_problems(
    request: ServiceRequest,
    next: Next<BoxBody>,
) -> Result<ServiceResponse, Error> {
    let response = next.call(request).await?;
    let (status, media_type) = (response.status(), response.headers().get(CONTENT_TYPE));
    let problem = match status.as_u16() {
        _ if response.headers().contains_key(REPLAYED) => None,
        _ if media_type.is_some_and(|media_type| media_type == Problem::MEDIA_TYPE) => {
            return with_link(response).await;
        }
        404 => Some(Problem::not_found("route. See /docs")),
        405 => Some(Problem::new(status, "method_not_allowed", "This route takes other methods.")),
        400..500 => {
            let why = response.response().error().map(|error| format!("{error}."));
            Some(Problem::new(status, "malformed_request", why.unwrap_or_default()))
        }
        500.. => Some(Problem::internal("no cause was given")),
        _ => None,
    };
    let Some(problem) = problem else { return Ok(response) };
    let response = response.map_body(|head, _| {
        head.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(Problem::MEDIA_TYPE));
        BoxBody::new(problem.body())
    });
    with_link(response).await
}

/// Gives a problem the `type` that explains its code.
async fn with_link(response: ServiceResponse) -> Result<ServiceResponse, Error> {
    let (response, body) = copy_body(response).await?;
    let Ok(Value::Object(mut problem)) = serde_json::from_slice(&body) else {
        return Ok(response);
    };
    let code = problem.get("code").and_then(Value::as_str).unwrap_or_default();
    problem.insert("type".into(), Problem::link_to(code).into());
    Ok(response.map_body(|_, _| BoxBody::new(Value::Object(problem).to_string())))
}

/// Counts what the middleware did with a request.
pub async fn count_outcome(
    request: ServiceRequest,
    next: Next<BoxBody>,
) -> Result<ServiceResponse, Error> {
    let response = next.call(request).await?;
    METRICS.idempotency.get_or_create(&[("outcome", Outcome::of(&response).as_str())]).inc();
    Ok(response)
}
