//! `rentonce proxy`: the faults, the journal and the findings, in front of any HTTP API.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use actix_web::http::StatusCode;
use actix_web::http::header::{self, HeaderValue, ORIGIN};
use actix_web::web::{self, Bytes, Data, Payload, ServiceConfig};
use actix_web::{Error, HttpRequest, HttpResponse};
use reqwest::Url;
use serde_json::json;

use super::exchange::{self, Handled, Stage, told_by};
use super::failure::mark_of;
use super::fault::{Fault, Faults, Flaw, RequestLine, Step};
use super::journal::{Journal, Learned, Request, Seen};
use super::outgoing::plain_client;
use super::report::Report;
use super::script::{Script, release_once_held};
use crate::input::{Json, read_body};
use crate::problem::Problem;
use crate::serving::CannotRun;

/// Requests and answers are held in memory whole, so that a fault can replace or cut them.
const MAX_BODY_BYTES: usize = 8 * 1024 * 1024;
const UPSTREAM_TIMEOUT: Duration = Duration::from_mins(2);

/// These describe one connection, so a proxy does not pass them on.
const CONNECTION_HEADERS: [&str; 10] = [
    "connection",
    "expect",
    "host",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

pub struct Proxy {
    /// With no final slash.
    upstream: String,
    http: reqwest::Client,
    script: Mutex<Script>,
    journal: Mutex<Journal>,
}

impl Proxy {
    pub fn new(upstream: &Url) -> Result<Self, CannotRun> {
        let http = plain_client(UPSTREAM_TIMEOUT, upstream.scheme() == "https")?;
        let upstream = upstream.as_str().trim_end_matches('/').to_owned();
        let (script, journal) = Default::default();
        Ok(Self { upstream, http, script, journal })
    }

    pub fn configure(this: &Data<Self>, config: &mut ServiceConfig) {
        let unknown = async || Err::<HttpResponse, _>(Problem::not_found("route of the proxy"));
        let controls = web::scope("/_rentonce")
            .service(web::resource("/faults").post(queue_faults).delete(clear_faults))
            .service(web::resource("/release").post(release))
            .service(web::resource("/journal").get(journal))
            .default_service(web::to(unknown));
        config.app_data(this.clone()).service(controls).default_service(web::to(pass_on));
    }

    /// Sends the request to the upstream as it came, and reads the whole answer.
    async fn ask_upstream(&self, request: &HttpRequest, body: Bytes) -> Result<Handled, String> {
        // Starting with a slash, the rest cannot change the upstream's host.
        let rest = request.uri().path_and_query().map_or("", |rest| rest.as_str());
        let url = format!("{}/{}", self.upstream, rest.strip_prefix('/').unwrap_or(rest));
        let method = request.method().as_str().parse().map_err(|_| "the method is not valid")?;
        let mut outgoing = self.http.request(method, url).body(body);
        for (name, value) in request.headers().iter().filter(|(name, _)| passes(name.as_str())) {
            outgoing = outgoing.header(name.as_str(), value.as_bytes());
        }
        // The URL is left out of errors, because its query may hold a credential.
        let failed = |error: reqwest::Error| error.without_url().to_string();
        let mut answer = outgoing.send().await.map_err(failed)?;
        let mut body = Vec::new();
        while let Some(chunk) = answer.chunk().await.map_err(failed)? {
            body.extend(chunk);
            if body.len() > MAX_BODY_BYTES {
                return Err(format!("its answer is over the limit of {MAX_BODY_BYTES} bytes"));
            }
        }

        let status = StatusCode::from_u16(answer.status().as_u16()).map_err(|it| it.to_string())?;
        let (mut response, body) = (HttpResponse::build(status), Bytes::from(body));
        for (name, value) in answer.headers().iter().filter(|(name, _)| passes(name.as_str())) {
            // A link to the upstream becomes a link to the proxy, so that the client stays here.
            let link = value.as_bytes().strip_prefix(self.upstream.as_bytes());
            let link = link.filter(|link| name == "location" && link.starts_with(b"/"));
            response.append_header((name.as_str(), link.unwrap_or(value.as_bytes())));
        }
        let is_replay = answer.headers().iter().any(|(name, value)| {
            let name = name.as_str();
            name.contains("idempoten") && name.contains("replay") && value != "false"
        });
        let outcome = match status.as_u16() {
            _ if is_replay => Seen::Replayed,
            401 | 403 => Seen::Refused,
            409 => Seen::InUse,
            _ => Seen::Executed,
        };
        let (response, tells) = (response.body(body.clone()), told_by(status));
        Ok(Handled { response, body, outcome, tells, subject: None, is_committed: true })
    }
}

fn passes(header: &str) -> bool {
    !CONNECTION_HEADERS.contains(&header)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Stage for Data<Proxy> {
    async fn reach(&self, step: Step, request: &RequestLine) -> Option<Fault> {
        let fired = lock(&self.script).fire(step, Some(request))?;
        fired.wait().await
    }

    fn with_journal(&self, work: impl FnOnce(&mut Journal)) {
        work(&mut lock(&self.journal));
    }

    /// An answer that mentions a key is taken to tell what became of its request.
    fn note_reading(&self, _: &HttpRequest, body: &[u8]) {
        let text = String::from_utf8_lossy(body);
        lock(&self.journal).learn(Learned::Listed, |request| {
            request.learned < Learned::Listed
                && request.key.as_ref().is_some_and(|key| text.contains(&format!("\"{key}\"")))
        });
    }
}

async fn pass_on(
    proxy: Data<Proxy>,
    request: HttpRequest,
    body: Payload,
) -> Result<HttpResponse, Error> {
    let body = read_body(body.into_inner(), MAX_BODY_BYTES).await?;
    let entry = Request::new(&request, &body);
    let (stage, http, origin) =
        (proxy.clone(), request.clone(), request.headers().get(ORIGIN).cloned());
    let upstream = async move {
        Ok(proxy.ask_upstream(&request, body).await.unwrap_or_else(|why| bad_gateway(&why)))
    };
    let mut response = exchange::play(stage, http, entry, upstream).await?;
    // Without these, a browser would hide a fault's answer from the page that is being tested.
    if let (Some(origin), Some(_)) = (origin, mark_of(&response)) {
        let headers = response.headers_mut();
        headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
        headers.insert(header::ACCESS_CONTROL_ALLOW_CREDENTIALS, HeaderValue::from_static("true"));
        headers.insert(header::ACCESS_CONTROL_EXPOSE_HEADERS, header::RETRY_AFTER.into());
    }
    Ok(response)
}

fn bad_gateway(why: &str) -> Handled {
    let detail = format!("The proxy could not use the upstream: {why}.");
    let problem = Problem::new(StatusCode::BAD_GATEWAY, "upstream_failed", detail);
    Handled {
        response: HttpResponse::from_error(problem),
        body: Bytes::new(),
        outcome: Seen::Failed,
        tells: Learned::Nothing,
        subject: None,
        is_committed: false,
    }
}

fn flaw_in_proxy(fault: &Fault) -> Option<Flaw> {
    let is_seen_here = matches!(fault.at, Step::Arrived | Step::Committed);
    (!is_seen_here).then_some(("at", "the proxy has only the steps arrived and committed"))
}

async fn queue_faults(
    proxy: Data<Proxy>,
    Json(Faults { faults }): Json<Faults>,
) -> Result<HttpResponse, Problem> {
    Fault::check_all(&faults, flaw_in_proxy)?;
    if !lock(&proxy.script).extend(&faults) {
        return Err(Script::too_many());
    }
    Ok(HttpResponse::Ok().json(json!({ "queued": faults.len() })))
}

async fn clear_faults(proxy: Data<Proxy>) -> Result<HttpResponse, Problem> {
    Ok(HttpResponse::Ok().json(json!({ "cleared": lock(&proxy.script).clear() })))
}

async fn release(proxy: Data<Proxy>) -> Result<HttpResponse, Problem> {
    let release = async || Ok::<_, Problem>(lock(&proxy.script).release());
    let released = release_once_held(release, || lock(&proxy.journal).is_running()).await?;
    Ok(HttpResponse::Ok().json(json!({ "released": released })))
}

async fn journal(proxy: Data<Proxy>) -> Result<HttpResponse, Problem> {
    let journal = lock(&proxy.journal).clone();
    let script = lock(&proxy.script).report();
    Ok(HttpResponse::Ok().json(Report::new(journal, script)))
}
