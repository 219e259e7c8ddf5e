//! Guessing what a client has learned, on an API that the proxy knows nothing about. Where there is
//! doubt, the client gets the benefit.

use std::cmp::Reverse;
use std::collections::HashSet;

use actix_web::{HttpRequest, HttpResponse};

use crate::journal::{Journal, Learned, now};
use crate::key_place::{digest, fields_of, leaves, text_of, unpacked};

/// The most values of one request that are remembered.
const MAX_NAMES: usize = 100;

/// The values in a request's body that could name it, such as an order number.
pub fn names_in(request: &HttpRequest, body: &[u8]) -> Vec<u64> {
    let fields = fields_of(&unpacked(request.headers(), body).unwrap_or_default());
    let long_enough = leaves("", &fields).into_iter().filter(|(_, text)| text.len() >= 4);
    long_enough.take(MAX_NAMES).map(|(_, text)| digest(&text)).collect()
}

/// The id of what an answer says was made.
pub fn subject_of(answer: &HttpResponse, body: &[u8]) -> Option<String> {
    let link = answer.headers().get("location").and_then(|link| link.to_str().ok());
    let in_link =
        link.and_then(|link| link.split('?').next()?.rsplit('/').find(|it| !it.is_empty()));
    text_of(&fields_of(&unpacked(answer.headers(), body)?)["id"]).or(in_link.map(String::from))
}

pub fn note_reading(
    journal: &mut Journal,
    request: &HttpRequest,
    answer: &HttpResponse,
    body: &[u8],
) {
    // A 404 tells a client who asked that nothing was made.
    if !answer.status().is_success() && answer.status() != 404 {
        return;
    }
    let query = form_urlencoded::parse(request.query_string().as_bytes());
    let asked = request.path().split('/').map(digest).chain(query.map(|(_, value)| digest(&value)));
    let asked: HashSet<_> = asked.collect();
    journal.learn(Learned::LookedUp(Reverse(now())), |it| {
        let own = it.key.iter().chain(&it.subject).map(|text| digest(text));
        own.chain(it.names.iter().copied()).any(|name| asked.contains(&name))
    });

    let shown = unpacked(answer.headers(), body).map(|body| fields_of(&body));
    let shown = shown.as_ref().map(|fields| leaves("", fields));
    journal.learn(Learned::Listed, |it| {
        let names_it = |(name, text): &(&str, String)| {
            it.key.as_ref() == Some(text) || (*name == "id" && it.subject.as_ref() == Some(text))
        };
        it.key.is_some() && shown.as_ref().is_none_or(|shown| shown.iter().any(names_it))
    });
}
