//! Reading a request's body and a command's flags, with errors that name what is at fault.

use std::time::Duration;

use actix_web::body::{BodyStream, to_bytes_limited};
use actix_web::dev::Payload;
use actix_web::http::StatusCode;
use actix_web::web::Bytes;
use actix_web::{FromRequest, HttpMessage, HttpRequest};
use futures_util::future::LocalBoxFuture;
use reqwest::Url;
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
