//! Addresses in a request's body.

use reqwest::Url;
use serde::Deserialize;
use utoipa::ToSchema;

const MAX_LENGTH: usize = 2000;

/// An absolute `http` or `https` URL of up to 2,000 characters.
#[derive(Clone, Debug, Deserialize, ToSchema)]
#[serde(try_from = "String")]
#[schema(value_type = String, format = "uri", example = "https://example.com/rent")]
pub struct WebUrl(pub Url);

impl TryFrom<String> for WebUrl {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let url =
            Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("must be a URL that starts with https:// or http://")?;
        if url.as_str().len() > MAX_LENGTH {
            return Err(format!("must have at most {MAX_LENGTH} characters"));
        } else if !url.username().is_empty() || url.password().is_some() {
            return Err("must not hold a user name or a password".into());
        }
        Ok(Self(url))
    }
}

/// Where a payer comes back to: a web address, or one with an app's own scheme. It has up to 2,000
/// characters, and reaches the gateway as it was written.
#[derive(Clone, Debug, Deserialize, ToSchema)]
#[serde(try_from = "String")]
#[schema(value_type = String, format = "uri", example = "https://example.com/rent")]
pub struct ReturnUrl(pub String);

impl TryFrom<String> for ReturnUrl {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        // A browser would run or open these itself, and not hand them to an app.
        const NOT_AN_APP: [&str; 6] = ["javascript", "vbscript", "data", "blob", "file", "ftp"];
        let text = text.trim();
        let url = Url::parse(text).ok().filter(|url| !url.cannot_be_a_base());
        let url = url.filter(|url| !NOT_AN_APP.contains(&url.scheme()));
        let url =
            url.ok_or("must be a URL that starts with https://, http:// or an app's own scheme")?;
        if text.chars().count() > MAX_LENGTH {
            return Err(format!("must have at most {MAX_LENGTH} characters"));
        } else if text.contains(char::is_control) {
            return Err("must not hold a line break or another control character".into());
        } else if !url.username().is_empty() || url.password().is_some() {
            return Err("must not hold a user name or a password".into());
        }
        Ok(Self(text.into()))
    }
}
