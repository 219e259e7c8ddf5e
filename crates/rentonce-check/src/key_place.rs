//! Finding the key in a client's request, and the other values that name what it is about.

use std::borrow::Cow;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Read;

use actix_web::http::header::{CONTENT_ENCODING, HeaderMap, HeaderName};
use clap::Args;
use flate2::read::{GzDecoder, ZlibDecoder};
use rentonce_idempotency::{HEADER, Key, KeyPolicy};
use serde_json::Value;

use crate::input::json_pointer;

/// The most that a compressed body is unpacked to.
const MAX_UNPACKED_BYTES: u64 = 8 * 1024 * 1024;

#[derive(Args, Clone, Default)]
pub struct KeyPlace {
    /// The header in which the key travels [default: Idempotency-Key]
    #[arg(long, value_name = "NAME", conflicts_with = "key_pointer")]
    key_header: Option<HeaderName>,
    /// The key is at this pointer in a JSON or form body, such as /clientToken
    #[arg(long, value_name = "POINTER", value_parser = json_pointer)]
    key_pointer: Option<String>,
}

impl KeyPlace {
    /// The key, and the body without it. So a request under a new key is seen to be the same request.
    pub fn split<'a>(
        &self,
        headers: &HeaderMap,
        body: &'a [u8],
    ) -> (Option<String>, Cow<'a, [u8]>) {
        if let Some(pointer) = &self.key_pointer {
            let mut fields = fields_of(body);
            let key = fields.pointer_mut(pointer).map(Value::take).as_ref().and_then(text_of);
            return (key.map(|key| format!("{key:.255}")), fields.to_string().into_bytes().into());
        }
        let mut as_usual = HeaderMap::new();
        for value in headers.get_all(self.key_header.as_ref().unwrap_or(&HEADER)) {
            as_usual.append(HEADER, value.clone());
        }
        let key = Key::from_headers(&as_usual, KeyPolicy::Optional).ok().flatten();
        (key.map(|key| key.as_str().to_owned()), body.into())
    }
}

/// A body as it was before it was compressed, or `None` if that cannot be undone here.
pub fn unpacked<'a>(headers: &HeaderMap, body: &'a [u8]) -> Option<Cow<'a, [u8]>> {
    let encoding = headers.get(CONTENT_ENCODING).map(|it| it.as_bytes().to_ascii_lowercase());
    let reader: Box<dyn Read> = match encoding.as_deref() {
        None | Some(b"identity") => return Some(body.into()),
        Some(b"gzip") => Box::new(GzDecoder::new(body)),
        Some(b"deflate") => Box::new(ZlibDecoder::new(body)),
        Some(_) => return None,
    };
    let mut plain = Vec::new();
    reader.take(MAX_UNPACKED_BYTES).read_to_end(&mut plain).ok().map(|_| plain.into())
}

/// A JSON body, or else a form as a flat object.
pub fn fields_of(body: &[u8]) -> Value {
    serde_json::from_slice(body).unwrap_or_else(|_| form_urlencoded::parse(body).collect())
}

pub fn text_of(value: &Value) -> Option<String> {
    value.as_str().map(String::from).or_else(|| value.as_number().map(ToString::to_string))
}

/// Each string and number in the JSON, with the name of its member.
pub fn leaves<'a>(name: &'a str, json: &'a Value) -> Vec<(&'a str, String)> {
    match json {
        Value::Array(items) => items.iter().flat_map(|item| leaves(name, item)).collect(),
        Value::Object(members) => members.iter().flat_map(|(name, it)| leaves(name, it)).collect(),
        _ => Vec::from_iter(text_of(json).map(|text| (name, text))),
    }
}

/// The journal keeps a value of a body only as this, since it could be a credential.
pub fn digest(text: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    text.hash(&mut hasher);
    hasher.finish()
}
