//! The parameters of a request, from its form body or its query string.

use std::collections::BTreeMap;

use actix_web::{HttpMessage, HttpRequest};
use serde_json::{Map, Value, json};

use super::reply::Reply;
use crate::money::Currency;

const MEDIA_TYPE: &str = "application/x-www-form-urlencoded";

pub struct Form(BTreeMap<String, String>);

impl Form {
    /// An array can be written `a[]=x&a[]=y` or `a[0]=x&a[1]=y`. Both are kept the second way.
    pub fn parse(bytes: &[u8]) -> Self {
        let mut lengths = BTreeMap::<String, usize>::new();
        let fields = form_urlencoded::parse(bytes).into_owned().map(|(name, value)| {
            let Some(array) = name.strip_suffix("[]") else { return (name, value) };
            let length = lengths.entry(array.to_owned()).or_default();
            *length += 1;
            (format!("{array}[{}]", *length - 1), value)
        });
        Self(fields.collect())
    }

    pub fn of_query(request: &HttpRequest) -> Self {
        Self::parse(request.query_string().as_bytes())
    }

    pub fn of_body(request: &HttpRequest, body: &[u8]) -> Result<Self, Reply> {
        if body.is_empty() || request.content_type().eq_ignore_ascii_case(MEDIA_TYPE) {
            return Ok(Self::parse(body));
        }
        Err(Reply::failure(400, &format!("Send the body with Content-Type: {MEDIA_TYPE}.")))
    }

    pub fn with(&self, name: &str, value: &str) -> Self {
        let mut fields = self.0.clone();
        fields.insert(name.into(), value.into());
        Self(fields)
    }

    /// The same text for the same parameters, in whatever order they came.
    pub fn signature(&self) -> String {
        json!(self.0).to_string()
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn required(&self, name: &str) -> Result<&str, Reply> {
        self.get(name).ok_or_else(|| Reply::invalid("parameter_missing", name, "is required"))
    }

    pub fn is_true(&self, name: &str) -> bool {
        self.get(name).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    pub fn number(&self, name: &str) -> Result<Option<i64>, Reply> {
        let number = self.get(name).map(str::parse).transpose();
        number.map_err(|_| Reply::invalid("parameter_invalid_integer", name, "must be an integer"))
    }

    pub fn currency(&self) -> Result<Option<Currency>, Reply> {
        let currency = self.get("currency").map(str::parse::<Currency>).transpose();
        currency.map_err(|why| Reply::invalid("parameter_invalid", "currency", &why))
    }

    /// An address to send a payer to. It can have an app's own scheme.
    pub fn url(&self, name: &str) -> Result<Option<&str>, Reply> {
        let is_url = |text: &str| {
            !text.contains([' ', '|'])
                && reqwest::Url::parse(text).is_ok_and(|url| !url.cannot_be_a_base())
        };
        match self.get(name) {
            Some(text) if text.len() > 5000 || !is_url(text) => {
                Err(Reply::invalid("url_invalid", name, "must be a whole URL of up to 5000 bytes"))
            }
            url => Ok(url),
        }
    }

    /// The members of an array.
    pub fn list(&self, name: &str) -> Vec<&str> {
        self.members(name).map(|(_, value)| value).collect()
    }

    /// Each `name[member]`, with its value.
    pub fn members(&self, name: &str) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter_map(move |(field, value)| {
            let member = field.strip_prefix(name)?.strip_prefix('[')?.strip_suffix(']')?;
            Some((member, value.as_str()))
        })
    }

    /// Refuses a field that is not in `known`. `metadata` stands for any `metadata[...]`.
    pub fn only(&self, known: &[&str]) -> Result<(), Reply> {
        let unknown =
            self.0.keys().find(|name| !known.contains(&name.split('[').next().unwrap_or_default()));
        unknown.map_or(Ok(()), |name| {
            Err(Reply::invalid("parameter_unknown", name, "is not a known parameter"))
        })
    }

    /// The members of `name` as an object, within Stripe's limits for metadata.
    pub fn metadata(&self, name: &str) -> Result<Map<String, Value>, Reply> {
        let fits =
            |(key, value): (&str, &str)| key.chars().count() <= 40 && value.chars().count() <= 500;
        if self.members(name).count() > 50 || !self.members(name).all(fits) {
            let why = "takes 50 keys of up to 40 characters, with values of up to 500";
            return Err(Reply::invalid("parameter_invalid", name, why));
        }
        Ok(self.members(name).map(|(key, value)| (key.to_owned(), json!(value))).collect())
    }
}
