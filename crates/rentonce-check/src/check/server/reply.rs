//! An answer of the service under test, and what counts as the same answer.

use std::fmt;
use std::time::Duration;

use reqwest::header::{LOCATION, RETRY_AFTER};
use reqwest::{Response, StatusCode};
use serde_json::Value;

/// Only this much of an answer is read and compared.
const MAX_BODY_BYTES: usize = 256 * 1024;
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
pub const SHORTEST_PAUSE: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct Reply {
    pub status: StatusCode,
    location: Option<String>,
    text: String,
    /// The body less what `--ignore` names. One that is not JSON is one string.
    content: Value,
    /// How long to wait before trying again.
    pub pause: Duration,
}

pub enum Difference {
    /// These members of the JSON, as pointers.
    Members(Vec<String>),
    Part(&'static str),
}

impl Reply {
    /// `own_values` are those that the check made for this request. An answer that only echoes them
    /// shows nothing about how often the request ran, so they are left out of the comparison.
    pub async fn read(
        mut response: Response,
        ignored: &[String],
        own_values: [&str; 2],
    ) -> Option<Self> {
        let mut body = Vec::new();
        while body.len() < MAX_BODY_BYTES
            && let Some(chunk) = response.chunk().await.ok()?
        {
            body.extend(chunk);
        }
        body.truncate(MAX_BODY_BYTES);
        let without_echoes = |text: &str| {
            own_values
                .iter()
                .filter(|it| !it.is_empty())
                .fold(text.to_owned(), |text, it| text.replace(it, "0"))
        };
        let text = String::from_utf8_lossy(&body).into_owned();
        let plain = without_echoes(&text);
        let mut content = serde_json::from_str(&plain).unwrap_or(Value::String(plain));
        for pointer in ignored {
            remove(&mut content, pointer);
        }
        let header = |name| response.headers().get(name)?.to_str().ok();
        let seconds = header(RETRY_AFTER).and_then(|it| it.parse().ok());
        Some(Self {
            status: response.status(),
            location: header(LOCATION).map(without_echoes),
            text,
            content,
            pause: Duration::from_secs(seconds.unwrap_or(0)).clamp(SHORTEST_PAUSE, LONGEST_PAUSE),
        })
    }

    /// Whether the request was carried out. A form's route says so with a redirect.
    pub fn is_success(&self) -> bool {
        matches!(self.status.as_u16(), 200..300 | 302 | 303)
    }

    pub fn is_busy(&self) -> bool {
        matches!(self.status.as_u16(), 429 | 503)
    }

    /// Whether a client would send the request again.
    pub fn invites_retry(&self) -> bool {
        matches!(self.status.as_u16(), 408 | 409 | 423 | 425 | 429 | 500..)
    }

    /// How a later answer differs in what it tells. A 200 for a 201 tells the same, and need not say
    /// where the new thing is.
    pub fn difference(&self, later: &Self) -> Option<Difference> {
        let mut members = Vec::new();
        differing_members(&self.content, &later.content, "", &mut members);
        let may_lack_location = self.status != later.status && later.location.is_none();
        if self.is_success() != later.is_success() {
            Some(Difference::Part("status"))
        } else if members.iter().any(String::is_empty) {
            Some(Difference::Part("body"))
        } else if self.location != later.location && !may_lack_location {
            Some(Difference::Part("Location"))
        } else {
            (!members.is_empty()).then_some(Difference::Members(members))
        }
    }
}

fn remove(json: &mut Value, pointer: &str) {
    let Some((parent, name)) = pointer.rsplit_once('/') else { return *json = Value::Null };
    match json.pointer_mut(parent) {
        Some(Value::Object(members)) => {
            drop(members.remove(&name.replace("~1", "/").replace("~0", "~")));
        }
        _ => drop(json.pointer_mut(pointer).map(Value::take)),
    }
}

fn differing_members(one: &Value, other: &Value, at: &str, found: &mut Vec<String>) {
    let (Value::Object(ones), Value::Object(others)) = (one, other) else {
        return found.extend((one != other).then(|| at.to_owned()));
    };
    for name in ones.keys().chain(others.keys().filter(|name| !ones.contains_key(*name))) {
        let at = format!("{at}/{}", name.replace('~', "~0").replace('/', "~1"));
        differing_members(&one[name], &other[name], &at, found);
    }
}

impl fmt::Display for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.status.as_u16())?;
        if let Some(location) = &self.location {
            write!(f, " (Location: {})", whole_words(location, 100))?;
        }
        write!(f, " {}", whole_words(self.text.trim(), 160))
    }
}

/// The start of a text. It ends between words, because half of a credential could not be hidden.
fn whole_words(text: &str, longest: usize) -> &str {
    match text.char_indices().nth(longest) {
        Some((end, _)) => text[..end].trim_end_matches(|it| !matches!(it, ' ' | '"' | ',' | '/')),
        None => text,
    }
}
