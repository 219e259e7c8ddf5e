//! What a key is, and how a header spells one.

use actix_web::http::header::{HeaderMap, HeaderName};
use serde::{Deserialize, Deserializer, de};

use crate::refusal::Refusal;

/// `Idempotency-Key`. A browser on another origin can send it only if your CORS rules allow it.
pub const HEADER: HeaderName = HeaderName::from_static("idempotency-key");

/// What to do with a request that has no key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum KeyPolicy {
    /// Run it, unprotected. If it is sent twice, it runs twice.
    Optional,
    /// Refuse it with 400 `idempotency_key_missing`.
    #[default]
    Required,
}

/// A client's name for one intent: 1 to 255 printable ASCII characters. Case counts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Key(String);

impl Key {
    /// The request's key, if it has one. `abc` and `"abc"` spell the same key.
    ///
    /// # Errors
    ///
    /// If the key is invalid, or is required and missing.
    pub fn from_headers(headers: &HeaderMap, policy: KeyPolicy) -> Result<Option<Self>, Refusal> {
        let mut values = headers.get_all(HEADER);
        let key = match (values.next(), values.next()) {
            (None, _) if policy == KeyPolicy::Optional => return Ok(None),
            (None, _) => return Err(Refusal::KeyMissing),
            (Some(value), None) => Self::parse(value.as_bytes()),
            (Some(_), Some(_)) => Err("must be sent once"),
        };
        key.map(Some).map_err(Refusal::KeyInvalid)
    }

    pub(crate) fn parse(value: &[u8]) -> Result<Self, &'static str> {
        let value = value.trim_ascii();
        if !value.starts_with(b"\"") {
            return Self::try_from(String::from_utf8_lossy(value).into_owned());
        }
        let item = sfv::Parser::new(value).parse::<sfv::Item>().ok();
        let text = item.as_ref().and_then(|item| item.bare_item.as_string());
        let text = text.ok_or("starts with a quote, but is not one Structured Field String")?;
        Self::try_from(text.as_str().to_owned())
    }

    /// The key without quotes or escapes.
    #[must_use]
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Key {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        if !text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
            return Err("may hold only printable ASCII");
        }
        if text.is_empty() || text.len() > 255 {
            return Err("must have 1 to 255 characters");
        }
        Ok(Self(text))
    }
}

impl<'de> Deserialize<'de> for Key {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Self::try_from(String::deserialize(input)?).map_err(de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bare_and_quoted_keys_spell_the_same() {
        for (bare, quoted) in
            [("abc", r#""abc""#), (r#"a"b\c"#, r#""a\"b\\c""#), (" a b ", r#""a b";v=1"#)]
        {
            assert_eq!(
                Key::parse(bare.as_bytes()).unwrap(),
                Key::parse(quoted.as_bytes()).unwrap()
            );
        }
        assert_ne!(Key::parse(b"abc").unwrap(), Key::parse(b"ABC").unwrap());
    }

    #[test]
    fn malformed_keys_are_refused() {
        let long = "k".repeat(256);
        for bad in ["", r#""""#, r#""open"#, r#""a", "b""#, r#""a\n""#, "clé", "a\tb", &long] {
            assert!(Key::parse(bad.as_bytes()).is_err(), "{bad}");
        }
        assert!(Key::parse(&long.as_bytes()[1..]).is_ok());
    }
}
