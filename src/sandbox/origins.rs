//! Keeping other sites' pages out. A sandbox gives tokens to anyone and posts webhooks to private
//! addresses, so a page that could use it could reach the developer's network.

use std::rc::Rc;

use actix_web::Error;
use actix_web::body::BoxBody;
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::StatusCode;
use actix_web::http::header::{HOST, ORIGIN};
use actix_web::middleware::Next;
use reqwest::Url;

use crate::http::Problem;
use crate::http::client::address_in;

/// CORS alone would only hide the answer, so the request itself is refused.
pub async fn only_local_pages(
    also_allowed: Rc<Vec<String>>,
    request: ServiceRequest,
    next: Next<BoxBody>,
) -> Result<ServiceResponse, Error> {
    let header = |name| Some(request.headers().get(name)?.to_str().unwrap_or_default());
    let is_allowed = header(ORIGIN).is_none_or(|origin| {
        also_allowed.iter().any(|allowed| allowed == origin) || is_local(origin, header(HOST))
    });
    if is_allowed {
        return next.call(request).await;
    }
    let detail = "Only pages on localhost may use a sandbox. Allow others with --cors-origin.";
    Ok(request.error_response(Problem::new(StatusCode::FORBIDDEN, "origin_not_allowed", detail)))
}

/// The sandbox's own page counts when it was opened by address. A name could be another site's that
/// has been pointed at this machine.
fn is_local(origin: &str, host: Option<&str>) -> bool {
    Url::parse(origin).is_ok_and(|page| match address_in(&page) {
        Some(address) => address.is_loopback() || Some(page.authority()) == host,
        None => page.host_str().is_some_and(|name| name.rsplit('.').next() == Some("localhost")),
    })
}
