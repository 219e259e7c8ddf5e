//! Keeping other sites' pages out. A sandbox gives tokens to anyone and posts webhooks to private
//! addresses, so a page that could use it could reach the developer's network.

use std::net::IpAddr;

use actix_web::dev::ServiceRequest;
use actix_web::http::StatusCode;
use actix_web::http::header::{HOST, ORIGIN};
use reqwest::Url;

use crate::problem::Problem;

/// CORS alone would only hide the answer, so the request itself is refused.
pub fn check_origin(request: &ServiceRequest, also_allowed: &[String]) -> Result<(), Problem> {
    let header = |name| Some(request.headers().get(name)?.to_str().unwrap_or_default());
    let is_allowed = header(ORIGIN).is_none_or(|origin| {
        also_allowed.iter().any(|allowed| allowed == origin) || is_local(origin, header(HOST))
    });
    let detail = "Only pages on localhost may use a sandbox. Allow others with --cors-origin.";
    is_allowed.then_some(()).ok_or(Problem::new(
        StatusCode::FORBIDDEN,
        "origin_not_allowed",
        detail,
    ))
}

/// The sandbox's own page counts when it was opened by address. A name could be another site's that
/// has been pointed at this machine.
fn is_local(origin: &str, host: Option<&str>) -> bool {
    Url::parse(origin).is_ok_and(|page| {
        let name = page.host_str().unwrap_or_default();
        match name.trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(address) => address.is_loopback() || Some(page.authority()) == host,
            Err(_) => name.rsplit('.').next() == Some("localhost"),
        }
    })
}
