//! Sending to the service under test, and reading its count of effects.

use std::time::{Duration, Instant};

use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Request, Url};
use uuid::Uuid;

use super::reply::{Reply, SHORTEST_PAUSE};
use super::target::Target;
use crate::check::count::{self, Counter};
use crate::input::{header, refuse_remote};
use crate::outgoing::plain_client;
use crate::serving::CannotRun;

pub struct Probe {
    http: reqwest::Client,
    counter: Option<Counter>,
    pub target: Target,
    pub url: Url,
    /// How long a request takes that meets no trouble.
    pub latency: Duration,
    /// Whether each effect has an answer of its own, such as a new id.
    pub answers_differ: bool,
    /// How long to wait for an effect that is missing. Some services act just after they answer.
    longest_lag: Duration,
}

/// One request, which can be sent many times. Its texts may hold `{{key}}` and `{{unique}}`.
#[derive(Clone)]
pub struct Call {
    pub key: String,
    pub unique: String,
    pub url: String,
    pub body: String,
    pub sender: Sender,
}

#[derive(Clone, Copy)]
pub enum Sender {
    User,
    UserWithNewToken,
    OtherUser,
    Nobody,
}

impl Probe {
    pub fn new(target: Target) -> Result<Self, CannotRun> {
        for url in target.urls() {
            refuse_remote(url.host_str().unwrap_or_default(), target.allow_remote)?;
        }
        let headers = target.header.iter().map(|text| header("--header", text));
        let headers: HeaderMap = headers.collect::<Result<_, _>>()?;
        for (flag, text) in
            [("--other-user", &target.other_user), ("--same-user", &target.same_user)]
        {
            let other = text.as_ref().map(|text| header(flag, text)).transpose()?;
            if other.is_some_and(|(name, value)| headers.get(name) == Some(&value)) {
                return Err(format!("{flag} must differ from --header").into());
            }
        }
        let json = |text: &str| serde_json::from_str(text).unwrap_or(serde_json::json!(text));
        if target.other_body.as_deref().map(json) == Some(json(&target.body)) {
            return Err("--other-body must differ from --body".into());
        }
        let url = target.url.parse()?;
        let needs_tls = target.urls().any(|it| it.scheme() == "https");
        Ok(Self {
            http: plain_client(Duration::from_secs(30), needs_tls)?,
            counter: target.count.clone().counter(&url, headers)?,
            target,
            url,
            latency: Duration::ZERO,
            answers_differ: false,
            longest_lag: Duration::from_secs(5),
        })
    }

    /// Sends a few ordinary requests, and stops the check if the flags do not describe the service.
    pub async fn learn_habits(&mut self) -> Result<(), CannotRun> {
        let mut replies = vec![self.must_succeed(&self.new_call(), "--body").await?];
        if self.can_count() {
            // The first effect may be on its way still.
            tokio::time::sleep(SHORTEST_PAUSE * 3).await;
        }
        let (before, started) = (self.count().await?, Instant::now());
        for _ in 0..2 {
            replies.push(self.must_succeed(&self.new_call(), "--body").await?);
        }
        self.latency = started.elapsed() / 2;
        self.answers_differ = replies.windows(2).all(|two| two[0].difference(&two[1]).is_some());
        if self.effects_since(before, 0).await? == Some(2) {
            self.longest_lag = Duration::from_millis(500);
        }
        match self.effects_since(before, 2).await? {
            None if !self.answers_differ => Err(format!(
                "every answer is alike, so the check cannot tell one effect from two. Give {}",
                count::FLAGS
            ))?,
            None | Some(2) => Ok(()),
            Some(effects) => Err(format!(
                "two requests with two keys raised the count by {effects}. It must rise by one for \
                 each, and nothing else may use the service meanwhile"
            ))?,
        }
    }

    /// The usual request, under a key that has never been used.
    pub fn new_call(&self) -> Call {
        let Target { url, body, .. } = &self.target;
        // Digits fit both a number and a string, and this many fit a JavaScript number.
        let unique = fastrand::u64(100_000_000_000_000..1_000_000_000_000_000).to_string();
        Call {
            key: Uuid::new_v4().to_string(),
            unique,
            url: url.clone(),
            body: body.clone(),
            sender: Sender::User,
        }
    }

    /// The names of the headers that say who the user is.
    pub fn credential_names(&self) -> Vec<HeaderName> {
        let name_of = |text: &String| header("", text).ok().map(|(name, _)| name);
        let Target { header: all, other_user, same_user, .. } = &self.target;
        let named: Vec<_> = other_user.iter().chain(same_user).filter_map(name_of).collect();
        let is_usual =
            |name: &HeaderName| ["authorization", "cookie", "x-api-key"].contains(&name.as_str());
        all.iter()
            .filter_map(name_of)
            .filter(|name| is_usual(name) || named.contains(name))
            .collect()
    }

    /// It returns `None` for a key that HTTP cannot carry in its place.
    pub fn request(&self, call: &Call) -> Option<Request> {
        let fill =
            |text: &str| text.replace("{{key}}", &call.key).replace("{{unique}}", &call.unique);
        let parse = |text: &String| header("", &fill(text)).ok();
        let mut headers: HeaderMap = self.target.header.iter().map(parse).collect::<Option<_>>()?;
        headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
        if self.target.has_key_in_its_header() {
            headers.insert(
                &self.target.key_header,
                HeaderValue::from_bytes(call.key.as_bytes()).ok()?,
            );
        }
        let credential = match call.sender {
            Sender::User => None,
            Sender::UserWithNewToken => self.target.same_user.as_ref(),
            Sender::OtherUser => self.target.other_user.as_ref(),
            Sender::Nobody => {
                for name in self.credential_names() {
                    headers.remove(name);
                }
                None
            }
        };
        headers.extend(credential.and_then(parse).into_iter().collect::<HeaderMap>());
        let request = self.http.request(self.target.method.clone(), fill(&call.url));
        request.headers(headers).body(fill(&call.body)).build().ok()
    }

    /// Sends once. It returns `None` if no whole answer came.
    pub async fn send(&self, call: &Call) -> Option<Reply> {
        let response = self.http.execute(self.request(call)?).await.ok()?;
        Reply::read(response, &self.target.ignore, [&call.key, &call.unique]).await
    }

    /// Sends, and sends again for as long as the service only says that it is busy.
    pub async fn ask(&self, call: &Call) -> Option<Reply> {
        let started = Instant::now();
        loop {
            let reply = self.send(call).await?;
            if !reply.is_busy() || started.elapsed() > self.target.patience {
                return Some(reply);
            }
            tokio::time::sleep(reply.pause).await;
        }
    }

    pub async fn must_succeed(&self, call: &Call, flag: &str) -> Result<Reply, CannotRun> {
        match self.ask(call).await {
            Some(reply) if reply.is_success() => Ok(reply),
            Some(reply) => Err(format!(
                "a request with a new key got {reply}. Give a {flag} and a --header with which it \
                 succeeds any number of times. If a value must be new each time, write {{{{unique}}}}"
            ))?,
            None => Err("the URL gave no answer. Start the service, or give its command after --")?,
        }
    }

    pub fn can_count(&self) -> bool {
        self.counter.is_some()
    }

    /// The number of effects so far, if there is a way to count them.
    pub async fn count(&self) -> Result<Option<i64>, CannotRun> {
        let Some(counter) = &self.counter else { return Ok(None) };
        counter.read().await.map(Some)
    }

    /// The effects since the count was `before`. It waits a little while there are fewer than `expected`.
    pub async fn effects_since(
        &self,
        before: Option<i64>,
        expected: i64,
    ) -> Result<Option<i64>, CannotRun> {
        self.effects_within(self.longest_lag, before, expected).await
    }

    pub async fn effects_within(
        &self,
        longest: Duration,
        before: Option<i64>,
        expected: i64,
    ) -> Result<Option<i64>, CannotRun> {
        let started = Instant::now();
        loop {
            let effects = self.count().await?.zip(before).map(|(now, before)| now - before);
            if effects.is_none_or(|made| made >= expected) || started.elapsed() > longest {
                return Ok(effects);
            }
            tokio::time::sleep(SHORTEST_PAUSE).await;
        }
    }
}
