//! A blocking HTTP client that never retries by itself.

use std::sync::{Arc, Barrier, LazyLock, RwLock};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use serde_json::Value;
use ureq::Agent;
use ureq::http::HeaderMap;

static AGENT: LazyLock<Agent> = LazyLock::new(|| {
    let config = Agent::config_builder().http_status_as_error(false).proxy(None);
    let config = config.max_idle_connections(256).max_idle_connections_per_host(64);
    let config = config.max_idle_age(Duration::from_secs(2));
    // Long enough for the sandbox to move its clock after the largest storm.
    config.timeout_global(Some(Duration::from_mins(10))).build().into()
});

/// Someone who calls a server. Clones follow the server when it restarts on another port.
#[derive(Clone)]
pub struct Client {
    url: Arc<RwLock<String>>,
    pub token: Option<String>,
}

impl Client {
    pub fn new(url: &str) -> Self {
        Self { url: Arc::new(RwLock::new(url.into())), token: None }
    }

    pub fn with_token(&self, token: &str) -> Self {
        Self { url: self.url.clone(), token: Some(token.into()) }
    }

    pub fn url(&self) -> String {
        self.url.read().unwrap().clone()
    }

    pub fn move_to(&self, url: &str) {
        *self.url.write().unwrap() = url.into();
    }

    pub fn request(&self, method: &str, path: &str) -> Request {
        let token = self.token.iter().map(|token| ("authorization", format!("Bearer {token}")));
        let (method, path) = (method.into(), path.into());
        Request { to: self.clone(), method, path, headers: token.collect(), body: Vec::new() }
    }

    #[expect(clippy::needless_pass_by_value, reason = "every caller writes the body in place")]
    pub fn with_json(&self, method: &str, path: &str, body: Value) -> Request {
        self.request(method, path).body("application/json", body.to_string())
    }

    pub fn post(&self, path: &str, body: Value) -> Request {
        self.with_json("POST", path, body)
    }

    /// A `POST` as the gateway takes it.
    pub fn post_form(&self, path: &str, form: &str) -> Request {
        self.request("POST", path).body("application/x-www-form-urlencoded", form)
    }

    /// The JSON of a `GET` that must succeed.
    #[track_caller]
    pub fn read(&self, path: &str) -> Value {
        self.request("GET", path).gets(200).json
    }

    /// Every row of a list.
    #[track_caller]
    pub fn list(&self, path: &str) -> Vec<Value> {
        let (mut rows, mut page) = (Vec::new(), self.read(path));
        loop {
            rows.append(page["data"].as_array_mut().unwrap());
            let Some(cursor) = page["next_cursor"].as_str() else { return rows };
            let joint = if path.contains('?') { '&' } else { '?' };
            page = self.read(&format!("{path}{joint}cursor={cursor}"));
        }
    }
}

#[derive(Clone)]
#[must_use]
pub struct Request {
    to: Client,
    method: String,
    path: String,
    headers: Vec<(&'static str, String)>,
    body: Vec<u8>,
}

impl Request {
    pub fn header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    pub fn key(self, key: &str) -> Self {
        self.header("idempotency-key", key)
    }

    pub fn body(mut self, media_type: &str, body: impl Into<Vec<u8>>) -> Self {
        self.headers.retain(|(name, _)| *name != "content-type");
        self.body = body.into();
        self.header("content-type", media_type)
    }

    /// The same request, to another server.
    pub fn via(&self, url: &str) -> Self {
        Self { to: Client::new(url), ..self.clone() }
    }

    /// `None` when no whole answer came.
    pub fn try_send(&self) -> Option<Reply> {
        let request = ureq::http::Request::builder().method(self.method.as_str());
        let request = request.uri(self.to.url() + &self.path);
        let request =
            self.headers.iter().fold(request, |all, (name, value)| all.header(*name, value));
        let (head, mut body) = AGENT.run(request.body(&self.body).unwrap()).ok()?.into_parts();
        let text = String::from_utf8(body.read_to_vec().ok()?).unwrap();
        let json = serde_json::from_str(&text).unwrap_or_default();
        Some(Reply { status: head.status.as_u16(), headers: head.headers, text, json })
    }

    #[track_caller]
    pub fn send(&self) -> Reply {
        let Some(reply) = self.try_send() else { panic!("no answer from {}", self.path) };
        reply
    }

    #[track_caller]
    pub fn gets(&self, status: u16) -> Reply {
        let reply = self.send();
        assert_eq!(reply.status, status, "{} {}: {}", self.method, self.path, reply.text);
        reply
    }

    #[track_caller]
    pub fn gets_problem(&self, status: u16, code: &str) -> Reply {
        let reply = self.gets(status);
        assert_eq!(reply.header("content-type"), Some("application/problem+json"));
        assert_eq!(reply["code"], code, "{}", reply.text);
        reply
    }

    /// Retries as a good client does, until the answer is final.
    #[track_caller]
    pub fn persist(&self) -> Reply {
        super::eventually("a retry gets a final answer", || {
            self.try_send().filter(|reply| !matches!(reply.status, 409 | 429 | 500..))
        })
    }

    pub fn in_background(&self) -> JoinHandle<Option<Reply>> {
        let request = self.clone();
        thread::spawn(move || request.try_send())
    }
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    headers: HeaderMap,
    pub text: String,
    pub json: Value,
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    pub fn is_replay(&self) -> bool {
        self.header("idempotent-replayed") == Some("true")
    }

    #[track_caller]
    pub fn location(&self) -> &str {
        self.header("location").unwrap()
    }
}

impl std::ops::Index<&str> for Reply {
    type Output = Value;

    fn index(&self, name: &str) -> &Value {
        &self.json[name]
    }
}

/// Sends the requests from a thread each, all let go together.
pub fn at_once(requests: impl IntoIterator<Item = Request>) -> Vec<Reply> {
    let requests: Vec<_> = requests.into_iter().collect();
    let gate = Barrier::new(requests.len());
    let send = |request: &Request| {
        gate.wait();
        request.send()
    };
    thread::scope(|scope| {
        let threads: Vec<_> = requests.iter().map(|one| scope.spawn(|| send(one))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

/// The part of an OpenAPI document that `value` refers to, or else `value` itself.
pub fn resolved<'a>(document: &'a Value, value: &'a Value) -> &'a Value {
    value["$ref"].as_str().map_or(value, |link| document.pointer(&link[1..]).unwrap())
}
