//! Reading a request's body and a command's flags, with errors that name what is at fault.

use std::time::Duration;

use actix_web::body::{BodyStream, to_bytes_limited};
use actix_web::dev::Payload;
use actix_web::http::StatusCode;
use actix_web::web::Bytes;
use actix_web::{FromRequest, HttpMessage, HttpRequest};
use futures_util::future::LocalBoxFuture;
use reqwest::Url;
use reqwest::header::{HeaderName, HeaderValue};
use serde::de::{self, Deserialize, DeserializeOwned, Deserializer};
use serde_json::Value;

use crate::problem::Problem;

const MAX_JSON_BYTES: usize = 256 * 1024;

/// A JSON body. It must say that it is one, which a form on another site cannot do.
pub struct Json<T>(pub T);

impl<T: DeserializeOwned + 'static> FromRequest for Json<T> {
    type Error = Problem;
    type Future = LocalBoxFuture<'static, Result<Self, Problem>>;

    fn from_request(request: &HttpRequest, payload: &mut Payload) -> Self::Future {
        let is_json = request.content_type().eq_ignore_ascii_case("application/json");
        let body = read_body(payload.take(), MAX_JSON_BYTES);
        Box::pin(async move {
            let body = body.await?;
            if !is_json {
                let (status, detail) =
                    (StatusCode::UNSUPPORTED_MEDIA_TYPE, "Send Content-Type: application/json.");
                return Err(Problem::new(status, "unsupported_media_type", detail));
            }
            // Windows editors start a file with a byte order mark.
            let text = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body);
            let value: Value = serde_json::from_slice(text)
                .map_err(|error| malformed(format!("The body is not JSON: {error}.")))?;
            serde_path_to_error::deserialize(value).map(Self).map_err(|error| {
                let (field, why) = (error.path().to_string(), error.inner().to_string());
                Problem::invalid_field(&format!("{field:.100}"), format_args!("{why:.400}"))
            })
        })
    }
}

pub async fn read_body(payload: Payload, limit: usize) -> Result<Bytes, Problem> {
    let too_large = |_| {
        let detail = format!("The body is over the limit of {limit} bytes.");
        Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "body_too_large", detail)
    };
    let body = to_bytes_limited(BodyStream::new(payload), limit).await.map_err(too_large)?;
    body.map_err(|error| malformed(format!("The body could not be read: {error}.")))
}

fn malformed(detail: String) -> Problem {
    Problem::new(StatusCode::BAD_REQUEST, "malformed_request", detail)
}

/// Reads an enum's variant in either letter case.
pub fn any_case<'de, T: DeserializeOwned, D: Deserializer<'de>>(input: D) -> Result<T, D::Error> {
    let name = Option::<String>::deserialize(input)?.map(|name| name.to_lowercase());
    serde_json::from_value(name.into())
        .map_err(|why| de::Error::custom(why.to_string().replace('`', "")))
}

pub fn span(text: &str) -> Result<Duration, &'static str> {
    let allowed = Duration::from_millis(1)..=Duration::from_hours(24);
    let span = humantime::parse_duration(text.trim()).ok().filter(|span| allowed.contains(span));
    span.ok_or("expected 1ms to 24h, with a unit, such as 500ms or 30s")
}

pub fn http_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or("expected a URL that starts with http:// or https://")
}

pub fn json_pointer(text: &str) -> Result<String, &'static str> {
    let is_one = text.is_empty() || text.starts_with('/');
    is_one
        .then(|| text.to_owned())
        .ok_or("expected a JSON pointer, which starts with /, as /order/id")
}

pub fn method(text: &str) -> Result<reqwest::Method, &'static str> {
    text.trim().to_uppercase().parse().map_err(|_| "expected a method, such as POST or PUT")
}

/// It is parsed here and not by clap, whose errors would print a credential.
pub fn header(flag: &str, text: &str) -> Result<(HeaderName, HeaderValue), String> {
    let parts = text.split_once(':');
    let parsed =
        parts.and_then(|(name, value)| name.trim().parse().ok().zip(value.trim().parse().ok()));
    parsed.ok_or_else(|| format!("{flag} must look like 'Name: value'"))
}

/// A check makes real effects, so it stays on this machine unless it is told otherwise. This goes by
/// the text alone. No name is looked up, since its address can change.
pub fn refuse_remote(host: &str, allow_remote: bool) -> Result<(), String> {
    let address = host.trim_matches(['[', ']']).parse::<std::net::IpAddr>();
    let is_loopback = address.is_ok_and(|address| address.to_canonical().is_loopback());
    if allow_remote || is_loopback || host.eq_ignore_ascii_case("localhost") {
        return Ok(());
    }
    Err(format!(
        "{host} is not a loopback address, and the check makes real effects. If that is what you \
         want, add --allow-remote"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Only the decision is run. Nothing is sent to any of these addresses.
    #[test]
    fn an_address_that_is_not_loopback_needs_leave() {
        let is_allowed = |authority: &str, allow_remote| {
            let url = http_url(&format!("https://{authority}/orders")).unwrap();
            refuse_remote(url.host_str().unwrap(), allow_remote).is_ok()
        };
        for host in ["127.0.0.1:80", "127.9.9.9", "LOCALHOST:1", "[::1]:1", "[::ffff:127.0.0.1]"] {
            assert!(is_allowed(host, false), "{host}");
        }
        for host in [
            "192.0.2.1",
            "[2001:db8::1]",
            "0.0.0.0",
            "shop.invalid",
            "localhost.invalid",
            "127.0.0.1.invalid",
            "127.0.0.1@shop.invalid",
        ] {
            assert!(!is_allowed(host, false) && is_allowed(host, true), "{host}");
        }
    }
}
