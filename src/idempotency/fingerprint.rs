//! Step 2: the fingerprint of a request, and the ids derived from a key.
//!
//! Both are stored formats. Change either, and a retry that spans the upgrade pays twice or is
//! refused.

use std::fmt;

use actix_web::{HttpMessage, HttpRequest, mime};
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};
use uuid::Uuid;

use crate::http::is_json;

/// JSON nested deeper than this is compared byte for byte. It bounds the stack and the time.
const MAX_DEPTH: usize = 32;

/// SHA-256 over a request's method, path, query, media type and body.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fingerprint(pub [u8; 32]);

impl Fingerprint {
    pub fn of(request: &HttpRequest, body: &[u8]) -> Self {
        let media_type = request.mime_type().ok().flatten();
        let json = media_type.as_ref().filter(|media_type| is_json(media_type));
        let json = json.and_then(|_| canonical(serde_json::from_slice(body).ok()?, MAX_DEPTH));
        Self(hash(&[
            request.method().as_str().as_bytes(),
            request.path().as_bytes(),
            request.query_string().as_bytes(),
            media_type.as_ref().map(normal_media_type).unwrap_or_default().as_bytes(),
            json.as_ref().map_or(body, String::as_bytes),
        ]))
    }
}

/// A UUID (version 8) that is always the same for the same parts. The first part names the
/// purpose, so ids made for different purposes never meet.
pub fn derive_id(parts: &[&[u8]]) -> Uuid {
    let hash = hash(parts);
    uuid::Builder::from_custom_bytes(std::array::from_fn(|i| hash[i])).into_uuid()
}

/// Each part goes in after its length, so that `ab`, `c` differs from `a`, `bc`.
fn hash(parts: &[&[u8]]) -> [u8; 32] {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u64).to_be_bytes());
        hasher.update(part);
    }
    hasher.finalize().into()
}

/// Drops `charset=utf-8`, which says nothing new. Any other parameter can change the meaning.
fn normal_media_type(media_type: &mime::Mime) -> String {
    let parameters = media_type.params().filter(|pair| *pair != (mime::CHARSET, mime::UTF_8));
    let mut parts: Vec<_> = parameters.map(|(name, value)| format!(";{name}={value}")).collect();
    parts.sort();
    media_type.essence_str().to_owned() + &parts.concat()
}

/// JSON with members sorted, white space dropped and strings in one spelling.
///
/// `serde_json::Value` would be shorter, but it rounds long numbers and keeps only the last of
/// two members with one name. A handler can tell those apart, so they must not match.
fn canonical(value: &RawValue, depth_left: usize) -> Option<String> {
    let text = value.get();
    let inner = |value: &RawValue| canonical(value, depth_left.checked_sub(1)?);
    match text.as_bytes().first()? {
        b'{' => {
            let mut parser = serde_json::Deserializer::from_str(text);
            let mut members = parser.deserialize_map(Members).ok()?;
            members.sort_by(|a, b| a.0.cmp(&b.0));
            let members = members.into_iter().map(|(name, value)| {
                Some(format!("{}:{}", serde_json::to_string(&name).ok()?, inner(value)?))
            });
            Some(format!("{{{}}}", members.collect::<Option<Vec<_>>>()?.join(",")))
        }
        b'[' => {
            let items = serde_json::from_str::<Vec<&RawValue>>(text).ok()?.into_iter().map(inner);
            Some(format!("[{}]", items.collect::<Option<Vec<_>>>()?.join(",")))
        }
        b'"' => serde_json::to_string(&serde_json::from_str::<String>(text).ok()?).ok(),
        _ => Some(text.to_owned()),
    }
}

/// Reads an object as a list, which keeps repeated names.
struct Members;

impl<'de> Visitor<'de> for Members {
    type Value = Vec<(String, &'de RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}

#[cfg(test)]
mod tests {
    use actix_web::test::TestRequest;

    use super::*;

    fn print(uri: &str, media_type: &str, body: &str) -> Fingerprint {
        let request = TestRequest::post().uri(uri).insert_header(("content-type", media_type));
        Fingerprint::of(&request.to_http_request(), body.as_bytes())
    }

    fn json(body: &str) -> Fingerprint {
        print("/pay", "application/json", body)
    }

    #[test]
    fn the_stored_formats_are_pinned() {
        let print = print("/pay?x=1", "application/json", r#"{"b": [1.0, "\u00e9"], "a": null}"#);
        assert_eq!(
            hex::encode(print.0),
            "b36099f921e0d4c232c97adaf4c2d65236d771a08647b4f57f4d54e294af795e"
        );
        let id = derive_id(&[b"attempt", b"user-1", b"key-1"]);
        assert_eq!(id.to_string(), "d2bd5e99-ced6-8d08-b6cb-7702dff06e42");
    }

    #[test]
    fn order_spacing_escapes_and_charset_do_not_count() {
        let clean = json(r#"{"a":{"x":1,"y":[true]},"b":"é"}"#);
        assert_eq!(
            json("\r\n{ \"b\": \"\\u00e9\",\t\"a\": {\"y\": [ true ], \"x\": 1} }\n"),
            clean
        );
        let body = r#"{"a":{"x":1,"y":[true]},"b":"é"}"#;
        assert_eq!(print("/pay", "Application/JSON; Charset=UTF-8", body), clean);
    }

    #[test]
    fn what_a_handler_can_tell_apart_never_matches() {
        for (a, b) in [
            ("1", "1.0"),
            ("[1,2]", "[2,1]"),
            ("18446744073709551617", "18446744073709551618"),
            (r#"{"a":1,"a":2}"#, r#"{"a":2}"#),
            (r#"{"a":1,"a":2}"#, r#"{"a":2,"a":1}"#),
            (r#"{"a":null}"#, "{}"),
            (r#""a b""#, r#""ab""#),
        ] {
            assert_ne!(json(a), json(b), "{a} and {b}");
        }
        assert_ne!(print("/pay?a", "application/json", "1"), json("1"));
        assert_ne!(print("/pay", "text/plain", "1"), json("1"));
        assert_ne!(print("/pay", "text/plain", "1 "), print("/pay", "text/plain", "1"));
        assert_ne!(print("/", "text/plain; charset=latin1", "é"), print("/", "text/plain", "é"));
    }

    #[test]
    fn deep_json_is_compared_as_bytes() {
        let deep = "[".repeat(100_000) + &"]".repeat(100_000);
        assert_ne!(json(&deep), json(&format!(" {deep}")));
    }
}
