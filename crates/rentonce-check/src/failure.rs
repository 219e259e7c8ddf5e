//! The answer that a `fail` fault gives in the service's place.

use actix_web::body::BoxBody;
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::header::{CONTENT_TYPE, HeaderValue, RETRY_AFTER, TryIntoHeaderPair};
use actix_web::middleware::Next;
use actix_web::{Error, HttpResponse};

use super::fault::{ErrorBody, Fault};
use crate::problem::Problem;

pub const CODE: &str = "sandbox_fault";

/// A problem response that is marked with the body that its fault asked for.
pub fn failure(fault: &Fault) -> HttpResponse {
    let detail =
        format!("A fault failed this request at the step {}.", serde_json::json!(fault.at));
    let mut response = HttpResponse::from_error(Problem::new(fault.status(), CODE, detail));
    match fault.retry_after {
        Some(Some(seconds)) => drop(response.headers_mut().insert(RETRY_AFTER, seconds.into())),
        Some(None) => drop(response.headers_mut().remove(RETRY_AFTER)),
        None => {}
    }
    if let Some(json) = &fault.json {
        response = response.set_body(BoxBody::new(json.to_string()));
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    }
    let headers = fault.headers.iter().flatten();
    for (name, value) in headers.flat_map(|(name, value)| (&**name, &**value).try_into_pair()) {
        response.headers_mut().insert(name, value);
    }
    response.extensions_mut().insert(fault.body.unwrap_or(ErrorBody::Problem));
    response
}

/// The mark that [`failure`] left on a response, if a fault made it.
pub fn mark_of(response: &HttpResponse) -> Option<ErrorBody> {
    response.extensions().get().copied()
}

/// Gives a failure its HTML page. This is a layer of its own, because it must run after the one
/// that turns every error of the service into a problem.
pub async fn html_pages(
    request: ServiceRequest,
    next: Next<BoxBody>,
) -> Result<ServiceResponse, Error> {
    let response = next.call(request).await?;
    if mark_of(response.response()) != Some(ErrorBody::Html) {
        return Ok(response);
    }
    Ok(response.map_body(|head, _| {
        head.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/html"));
        let status = head.status;
        BoxBody::new(format!("<html><title>{status}</title><body><h1>{status}</h1></body></html>"))
    }))
}
