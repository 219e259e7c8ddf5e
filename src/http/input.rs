//! Extractors for bodies, queries and paths, whose errors name the field at fault.

use std::future::{Ready, ready};

use actix_web::dev::Payload;
use actix_web::http::StatusCode;
use actix_web::mime::{self, Mime};
use actix_web::{FromRequest, HttpMessage, HttpRequest};
use futures_util::future::LocalBoxFuture;
use serde::de::{Deserialize, DeserializeOwned, Deserializer, IgnoredAny};

use super::blank;
use super::intake::{MAX_BODY_BYTES, read_body};
use super::problem::Problem;

pub fn is_json(media_type: &Mime) -> bool {
    media_type.subtype() == mime::JSON || media_type.suffix() == Some(mime::JSON)
}

/// A JSON object in the body. No body at all reads as `{}`.
pub struct Json<T>(pub T);

impl<T: DeserializeOwned + 'static> FromRequest for Json<T> {
    type Error = Problem;
    type Future = LocalBoxFuture<'static, Result<Self, Problem>>;

    fn from_request(request: &HttpRequest, payload: &mut Payload) -> Self::Future {
        let text = read_text(request.clone(), payload.take(), <[u8]>::is_empty);
        Box::pin(async { parse(&text.await?).map(Self) })
    }
}

/// The same, on a route that is usually sent no body. Clients write "nothing" in several ways, and
/// with any `Content-Type`.
pub struct OptionalJson<T>(pub T);

impl<T: DeserializeOwned + 'static> FromRequest for OptionalJson<T> {
    type Error = Problem;
    type Future = LocalBoxFuture<'static, Result<Self, Problem>>;

    fn from_request(request: &HttpRequest, payload: &mut Payload) -> Self::Future {
        let text = read_text(request.clone(), payload.take(), |body| {
            let marks = body.iter().filter(|byte| !byte.is_ascii_whitespace());
            ["", "null", "{}"].iter().any(|nothing| marks.clone().eq(nothing.as_bytes()))
        });
        Box::pin(async { parse(&text.await?).map(Self) })
    }
}

/// A JSON object that changes a record. Here `null` clears a value, so a blank field is left out.
pub struct Changes<T> {
    pub fields: T,
    /// The names of the fields that were blank.
    pub blank: Vec<String>,
}

impl<T: DeserializeOwned + 'static> FromRequest for Changes<T> {
    type Error = Problem;
    type Future = LocalBoxFuture<'static, Result<Self, Problem>>;

    fn from_request(request: &HttpRequest, payload: &mut Payload) -> Self::Future {
        let text = read_text(request.clone(), payload.take(), <[u8]>::is_empty);
        Box::pin(async {
            let text = text.await?;
            // Only the text shows a field that is sent twice, or is both unknown and blank.
            parse::<T>(&text)?;
            let mut object = serde_json::from_str(&text).map_err(not_json)?;
            let blank = blank::remove(&mut object);
            let fields =
                serde_path_to_error::deserialize(object).map_err(|error| invalid(&error))?;
            Ok(Self { fields, blank })
        })
    }
}

async fn read_text(
    request: HttpRequest,
    payload: Payload,
    says_nothing: fn(&[u8]) -> bool,
) -> Result<String, Problem> {
    let body = read_body(payload, MAX_BODY_BYTES).await?;
    if says_nothing(&body) {
        return Ok("{}".into());
    }
    if !request.mime_type().ok().flatten().as_ref().is_some_and(is_json) {
        let (status, detail) =
            (StatusCode::UNSUPPORTED_MEDIA_TYPE, "Send Content-Type: application/json.");
        return Err(Problem::new(status, "unsupported_media_type", detail));
    }
    let text = str::from_utf8(&body).map_err(|_| Problem::malformed("The body is not UTF-8."))?;
    // Windows editors start a file with a byte order mark.
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// Reads a field of a merge patch, which is `None` only if it is absent. A field that `null` can
/// clear is an `Option<Option<T>>`, and any other refuses `null`.
pub fn present<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    input: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(input).map(Some)
}

fn parse<T: DeserializeOwned>(text: &str) -> Result<T, Problem> {
    serde_json::from_str::<IgnoredAny>(text).map_err(not_json)?;
    // Serde would also fill a struct from an array, by position.
    if !text.trim_start().starts_with('{') {
        return Err(Problem::invalid_field("body", "expected a JSON object"));
    }
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(&blank::with_nulls(
        text,
    )))
    .map_err(|error| invalid(&error))
}

fn not_json(error: impl std::fmt::Display) -> Problem {
    Problem::malformed(format!("The body is not JSON: {error}."))
}

/// Names the field that serde stopped at. Serde's words quote the input, so they are cut short.
fn invalid<E: std::fmt::Display>(error: &serde_path_to_error::Error<E>) -> Problem {
    let message = error.inner().to_string();
    let why = message.rsplit_once(" at line ").map_or(message.as_str(), |(why, _)| why);
    // Serde names Rust's integer types, which mean nothing to a client.
    let why = match why.rsplit_once(", expected ") {
        Some((found, "u16" | "u32" | "u64" | "i32")) => {
            format!("{found}, expected a whole number in range")
        }
        Some(("invalid type: null", _)) => "must not be blank or null".to_owned(),
        _ => why.to_owned(),
    };
    let mut field = error.path().to_string();
    // For these two, the path ends at the object and the name is in the message.
    if why.starts_with("missing field") || why.starts_with("duplicate field") {
        let name = why.split('`').nth(1).unwrap_or_default();
        field = if field == "." { name.to_owned() } else { format!("{field}.{name}") };
    }
    Problem::invalid_field(&format!("{field:.100}"), format_args!("{why:.400}"))
}

/// The query string.
pub struct Query<T>(pub T);

impl<T: DeserializeOwned> FromRequest for Query<T> {
    type Error = Problem;
    type Future = Ready<Result<Self, Problem>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let pairs = form_urlencoded::parse(request.query_string().as_bytes());
        let given = pairs.filter(|(name, value)| !blank::means_not_given(name, value));
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish();
        let pairs = form_urlencoded::parse(query.as_bytes());
        let parsed = serde_path_to_error::deserialize(serde_urlencoded::Deserializer::new(pairs));
        ready(parsed.map(Self).map_err(|error| invalid(&error)))
    }
}

/// The ids in the path. One that is not a UUID names nothing, so it is a 404.
pub struct Path<T>(pub T);

impl<T: DeserializeOwned> FromRequest for Path<T> {
    type Error = Problem;
    type Future = Ready<Result<Self, Problem>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let ids = request.match_info().load();
        ready(ids.map(Self).map_err(|_| Problem::not_found("id. Ids are UUIDs")))
    }
}
