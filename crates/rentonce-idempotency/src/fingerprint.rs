//! Step 2: the fingerprint of a request, and the ids derived from a key.
//!
//! Both are stored formats. Change either, and a retry that spans the upgrade pays twice or is
//! refused.

use std::fmt;

use actix_web::{HttpMessage, HttpRequest};
use memchr::memmem;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};
use uuid::Uuid;

/// JSON nested deeper than this is compared byte for byte. It bounds the stack and the time.
const MAX_DEPTH: usize = 32;

/// SHA-256 over a request's method, path, query, media type and body. It tells a retry from a
/// different request.
///
/// In JSON, the order of members, white space and escapes do not count. In a multipart body, the
/// boundary does not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fingerprint(pub [u8; 32]);

impl Fingerprint {
    /// The fingerprint of a request that has this body.
    #[must_use]
    pub fn of(request: &HttpRequest, body: &[u8]) -> Self {
        Fingerprints::of(request, body).stored
    }
}

/// Every fingerprint under which a request may have been stored.
#[derive(Clone, Copy)]
pub(crate) struct Fingerprints {
    /// The one that is written.
    pub stored: Fingerprint,
    /// The one in which a multipart boundary counts, as `rentonce` 0.1.0 wrote it.
    with_boundary: Fingerprint,
}

impl Fingerprints {
    pub fn of(request: &HttpRequest, body: &[u8]) -> Self {
        let print = |media_type: String, pieces: &[&[u8]]| {
            let head =
                [request.method().as_str(), request.path(), request.query_string(), &media_type];
            Fingerprint(hash(&[&head.map(str::as_bytes), pieces].concat()))
        };
        let Ok(Some(media_type)) = request.mime_type() else {
            let stored = print(String::new(), &[body]);
            return Self { stored, with_boundary: stored };
        };
        let json = canonical_json(&media_type, body);
        let whole = json.as_ref().map_or(body, String::as_bytes);
        let with_boundary = print(normal_media_type(&media_type, None), &[whole]);
        let stored = between_boundaries(&media_type, body).map_or(with_boundary, |pieces| {
            print(normal_media_type(&media_type, Some(mime::BOUNDARY)), &pieces)
        });
        Self { stored, with_boundary }
    }

    pub fn include(&self, other: &[u8]) -> bool {
        other == self.stored.0 || other == self.with_boundary.0
    }
}

/// A multipart body cut at each boundary, or `None` if it is not a well-formed one. There are
/// always two pieces or more, so their hash never equals that of a whole body.
pub fn between_boundaries<'a>(media_type: &mime::Mime, body: &'a [u8]) -> Option<Vec<&'a [u8]>> {
    let boundary = media_type.get_param(mime::BOUNDARY)?;
    let delimiter = format!("\r\n--{boundary}");
    // The first boundary needs no line break before it.
    let (mut pieces, rest) = match body.strip_prefix(&delimiter.as_bytes()[2..]) {
        Some(rest) => (vec![&body[..0]], rest),
        None => (Vec::new(), body),
    };
    let mut start = 0;
    for end in memmem::find_iter(rest, &delimiter) {
        pieces.push(&rest[start..end]);
        start = end + delimiter.len();
    }
    pieces.push(&rest[start..]);
    let [_preamble, parts @ .., last] = &pieces[..] else { return None };
    let well_formed = parts.iter().all(|part| part.starts_with(b"\r\n")) && last.starts_with(b"--");
    (media_type.type_() == mime::MULTIPART && well_formed).then_some(pieces)
}

/// A UUID (version 8) that is always the same for the same parts. The first part names the
/// purpose, so ids made for different purposes never meet.
#[must_use]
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
fn normal_media_type(media_type: &mime::Mime, without: Option<mime::Name<'_>>) -> String {
    let parameters = media_type.params().filter(|pair| *pair != (mime::CHARSET, mime::UTF_8));
    let parameters = parameters.filter(|(name, _)| Some(*name) != without);
    let mut parts: Vec<_> = parameters.map(|(name, value)| format!(";{name}={value}")).collect();
    parts.sort();
    media_type.essence_str().to_owned() + &parts.concat()
}

fn canonical_json(media_type: &mime::Mime, body: &[u8]) -> Option<String> {
    if media_type.subtype() != mime::JSON && media_type.suffix() != Some(mime::JSON) {
        return None;
    }
    canonical(serde_json::from_slice(body).ok()?, MAX_DEPTH)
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

    fn form(boundary: &str, body: &str) -> Fingerprint {
        let media_type = format!("multipart/form-data; boundary={boundary}");
        print("/upload", &media_type, &body.replace('|', boundary.trim_matches('"')))
    }

    #[test]
    fn a_multipart_boundary_does_not_count_and_the_parts_do() {
        let body = "--|\r\n\r\nab\r\n--|\r\n\r\nc\r\n--|--\r\n";
        assert_eq!(
            hex::encode(form("x1", body).0),
            "5b21f7bfcf2e2dc4776d7f298888a3131ae7d919030ae8360856b4b7478f6865"
        );
        assert_eq!(form("x1", body), form("\"Another one\"", body));
        for other in [
            "--|\r\n\r\na\r\n--|\r\n\r\nbc\r\n--|--\r\n",
            "--|\r\n\r\nab\r\n\r\nc\r\n--|--\r\n",
            "--|\r\n\r\nc\r\n--|\r\n\r\nab\r\n--|--\r\n",
        ] {
            assert_ne!(form("x1", body), form("x1", other), "{other:?}");
        }
        // Here the boundary's letters are part of the content, or the body is cut short.
        for odd in ["--|\r\n\r\n\r\n--|tail\r\n--|--", "--|\r\n\r\nab", "--|", "|", ""] {
            assert_ne!(form("x1", odd), form("x2", odd), "{odd:?}");
        }
    }

    #[test]
    fn deep_json_is_compared_as_bytes() {
        let deep = "[".repeat(100_000) + &"]".repeat(100_000);
        assert_ne!(json(&deep), json(&format!(" {deep}")));
    }
}
