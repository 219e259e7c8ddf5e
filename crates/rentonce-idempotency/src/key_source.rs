//! Step 1: finding the key, wherever it travels.

use std::time::Duration;

use actix_web::http::header::{ContentDisposition, HeaderName, HeaderValue};
use actix_web::{HttpMessage, HttpRequest};
use memchr::memmem;
use serde_json::Value;

use crate::fingerprint::between_boundaries;
use crate::key::{HEADER, Key, KeyPolicy};
use crate::refusal::Refusal;

/// Where a request carries its key. The default is the header `Idempotency-Key`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum KeySource {
    /// This header.
    Header(HeaderName),
    /// This field of a form, whether URL-encoded or multipart.
    ///
    /// A browser cannot retry a 409, and after a double click it shows the second answer. So a
    /// request whose key is in use waits up to ten seconds for the first one's answer.
    FormField(&'static str),
    /// This member of a JSON body, which is a string or a whole number. For one that is nested,
    /// give a JSON pointer, such as `/meta/token`.
    JsonMember(&'static str),
}

impl KeySource {
    pub(crate) fn is_in_the_body(&self) -> bool {
        !matches!(self, Self::Header(_))
    }

    /// How long a request waits while its key is in use.
    pub(crate) fn patience(&self) -> Duration {
        Duration::from_secs(if let Self::FormField(_) = self { 10 } else { 0 })
    }

    pub(crate) fn find(
        &self,
        request: &HttpRequest,
        body: &[u8],
        policy: KeyPolicy,
    ) -> Result<Option<Key>, Refusal> {
        let keys: Vec<_> = match self {
            Self::Header(name) if name == HEADER => {
                return Key::from_headers(request.headers(), policy);
            }
            Self::Header(name) => {
                request.headers().get_all(name).map(|it| Key::parse(it.as_bytes())).collect()
            }
            Self::FormField(name) => {
                form_values(request, body, name).into_iter().map(Key::try_from).collect()
            }
            Self::JsonMember(name) => Vec::from_iter(json_key(body, name)),
        };
        match <[_; 1]>::try_from(keys) {
            Ok([key]) => key.map(Some).map_err(Refusal::KeyInvalid),
            Err(keys) if !keys.is_empty() => Err(Refusal::KeyInvalid("must be sent once")),
            Err(_) if policy == KeyPolicy::Optional => Ok(None),
            Err(_) => Err(Refusal::KeyNotIn(match self {
                Self::Header(name) => format!("the header {name}"),
                Self::FormField(name) => format!("the field {name} of an uncompressed form"),
                Self::JsonMember(name) => format!("the member {name} of an uncompressed JSON body"),
            })),
        }
    }
}

fn json_key(body: &[u8], name: &str) -> Option<Result<Key, &'static str>> {
    let json: Value = serde_json::from_slice(body).ok()?;
    match if name.starts_with('/') { json.pointer(name) } else { json.get(name) }? {
        Value::Null => None,
        Value::String(text) => Some(Key::try_from(text.clone())),
        // A longer number would be rounded, and two keys could become one.
        Value::Number(number) if !number.is_f64() => Some(Key::try_from(number.to_string())),
        _ => Some(Err("must be a string, or a whole number that fits 64 bits")),
    }
}

fn form_values(request: &HttpRequest, body: &[u8], name: &str) -> Vec<String> {
    let media_type = request.mime_type().ok().flatten();
    match media_type.and_then(|it| between_boundaries(&it, body)) {
        Some(parts) => parts.into_iter().filter_map(|part| value_of_part(part, name)).collect(),
        None => {
            form_urlencoded::parse(body).filter(|it| it.0 == name).map(|it| it.1.into()).collect()
        }
    }
}

/// The content of a multipart form's part, if it is the field with this name.
fn value_of_part(part: &[u8], name: &str) -> Option<String> {
    let (head, content) = part.split_at(memmem::find(part, b"\r\n\r\n")?);
    let head = String::from_utf8_lossy(head);
    let mut headers = head.lines().filter_map(|line| line.split_once(':'));
    let (_, value) =
        headers.find(|(header, _)| header.eq_ignore_ascii_case("content-disposition"))?;
    let disposition =
        ContentDisposition::from_raw(&HeaderValue::from_str(value.trim()).ok()?).ok()?;
    (disposition.get_name()? == name).then(|| String::from_utf8_lossy(&content[4..]).into())
}
