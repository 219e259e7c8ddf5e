//! Keeping credentials out of what a check prints. The code under test may echo any of them.

use percent_encoding::percent_decode_str;
use reqwest::Url;

/// A shorter one would also match ordinary words.
const SHORTEST: usize = 4;

pub struct Secrets(Vec<String>);

impl Secrets {
    /// Those in these `Name: value` headers, and those that the environment seems to hold.
    pub fn new<'a>(headers: impl Iterator<Item = &'a String>) -> Self {
        let mut all = Vec::new();
        for (name, value) in headers.filter_map(|header| header.split_once(':')) {
            if !["content-type", "accept"].contains(&name.trim().to_lowercase().as_str()) {
                let words = value
                    .split(';')
                    .filter_map(|it| it.trim().rsplit([' ', '=']).find(|it| !it.is_empty()));
                all.extend(words.map(String::from));
            }
        }
        for (name, value) in std::env::vars_os() {
            let (name, value) = (name.to_string_lossy().to_uppercase(), value.to_string_lossy());
            if ["PASS", "SECRET", "TOKEN", "KEY"].iter().any(|word| name.contains(word)) {
                all.push(value.to_string());
            }
            if let Some(password) = Url::parse(&value).ok().as_ref().and_then(Url::password) {
                all.push(percent_decode_str(password).decode_utf8_lossy().into());
                all.push(password.into());
            }
        }
        all.retain(|secret| secret.len() >= SHORTEST);
        all.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        Self(all)
    }

    /// Whether a word is part of a credential, which punctuation may have split.
    pub fn include(&self, word: &str) -> bool {
        self.0.iter().any(|secret| secret.contains(word))
    }

    pub fn hide(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "***"))
    }
}
