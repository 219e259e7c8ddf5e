//! Passing a request on, so that each side sees what it would see with no proxy between them.

use std::time::Duration;

use actix_web::body::SizedStream;
use actix_web::http::header::HeaderMap;
use actix_web::http::{Method, StatusCode};
use actix_web::web::Bytes;
use actix_web::{HttpRequest, HttpResponse};
use http_body_util::{BodyExt, Full, Limited};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use reqwest::Url;
use rustls::{ClientConfig, RootCertStore};

use crate::outgoing::cryptography;
use crate::serving::CannotRun;

/// Requests and answers are held in memory whole, so that a fault can replace or cut them.
pub const MAX_BODY_BYTES: usize = 8 * 1024 * 1024;
const LONGEST_WAIT: Duration = Duration::from_mins(2);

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

/// It sends with hyper, because reqwest would tidy the path and add headers.
pub struct Upstream {
    origin: String,
    /// The path in `--upstream`, with no final slash.
    base: String,
    http: Client<HttpsConnector<HttpConnector>, Full<Bytes>>,
}

impl Upstream {
    pub fn new(url: &Url) -> Result<Self, CannotRun> {
        if url.authority().contains('@') || url.query().or(url.fragment()).is_some() {
            return Err(
                "--upstream takes no user, query or fragment. Let the client send those".into()
            );
        }
        // Only https needs the system's certificates.
        let tls = if url.scheme() == "https" {
            HttpsConnectorBuilder::new().with_provider_and_platform_verifier(cryptography())?
        } else {
            let config = ClientConfig::builder_with_provider(cryptography().into())
                .with_safe_default_protocol_versions()?
                .with_root_certificates(RootCertStore::empty());
            HttpsConnectorBuilder::new().with_tls_config(config.with_no_client_auth())
        };
        let http = Client::builder(hyper_util::rt::TokioExecutor::new())
            .pool_max_idle_per_host(0)
            .build(tls.https_or_http().enable_http1().build());
        let (origin, base) =
            (url.origin().ascii_serialization(), url.path().trim_end_matches('/').into());
        Ok(Self { origin, base, http })
    }

    /// Returns the whole answer, and a copy of its body. No error holds the URL, whose query may hold
    /// a credential.
    pub async fn ask(
        &self,
        request: &HttpRequest,
        body: Bytes,
    ) -> Result<(HttpResponse, Bytes), CannotRun> {
        let host = request.headers().get("host").and_then(|host| host.to_str().ok());
        let proxy = format!("http://{}", host.unwrap_or_default());
        let url = self.url_for(request.uri().path_and_query().map_or("/", |it| it.as_str()));
        let mut outgoing = hyper::Request::builder().method(request.method().as_str()).uri(url);
        for (name, value) in request.headers().iter().filter(|(name, _)| passes(name.as_str())) {
            // A page that came through the proxy would have come from the upstream.
            outgoing = match (name.as_str(), value.to_str().ok().and_then(|it| under(it, &proxy))) {
                ("origin", Some(_)) => outgoing.header("origin", &self.origin),
                ("referer", Some(rest)) => outgoing.header("referer", self.url_for(rest)),
                (name, _) => outgoing.header(name, value.as_bytes()),
            };
        }
        let whole_answer = async {
            let (head, body) =
                self.http.request(outgoing.body(Full::new(body))?).await?.into_parts();
            let body =
                Limited::new(body, MAX_BODY_BYTES).collect().await.map_err(|it| it.to_string())?;
            Ok::<_, CannotRun>((head, body.to_bytes()))
        };
        let (head, body) = tokio::time::timeout(LONGEST_WAIT, whole_answer).await??;

        let mut response = HttpResponse::build(StatusCode::from_u16(head.status.as_u16())?);
        for (name, value) in head.headers.iter().filter(|(name, _)| passes(name.as_str())) {
            match (name.as_str(), value.to_str()) {
                (name @ ("location" | "content-location"), Ok(link)) => {
                    response.append_header((name, self.link_for_client(link, &proxy)))
                }
                ("link", Ok(links)) => response.append_header((
                    "link",
                    links.replace(&self.url_for("/"), &format!("{proxy}/")),
                )),
                (name, _) => response.append_header((name, value.as_bytes())),
            };
        }
        // An answer to HEAD has the length of a body that it leaves out.
        let length =
            head.headers.get("content-length").and_then(|it| it.to_str().ok()?.parse().ok());
        let Some(length) = length.filter(|_| request.method() == Method::HEAD) else {
            return Ok((response.body(body.clone()), body));
        };
        let nothing = futures_util::stream::empty::<Result<Bytes, std::io::Error>>();
        Ok((response.body(SizedStream::new(length, nothing)), body))
    }

    /// A path that starts with the base already came from a link in a body, which is never changed.
    fn url_for(&self, path: &str) -> String {
        // After a slash, the rest cannot change the upstream's host.
        let rest = under(path, &self.base).unwrap_or(path);
        format!("{}{}/{}", self.origin, self.base, rest.strip_prefix('/').unwrap_or(rest))
    }

    /// A link into the API leads back through the proxy. One outside the base leads to the upstream.
    fn link_for_client(&self, link: &str, proxy: &str) -> String {
        let is_a_path = link.starts_with('/') && !link.starts_with("//");
        let Some(path) = under(link, &self.origin).or(is_a_path.then_some(link)) else {
            return link.into();
        };
        match under(path, &self.base) {
            Some(rest) if is_a_path && rest.starts_with('/') => rest.into(),
            Some(rest) => format!("{proxy}{rest}"),
            None => format!("{}{path}", self.origin),
        }
    }
}

/// What follows `start` in a URL, if `start` ends where a part of the URL ends.
fn under<'a>(url: &'a str, start: &str) -> Option<&'a str> {
    url.strip_prefix(start).filter(|rest| rest.is_empty() || rest.starts_with(['/', '?']))
}

fn passes(header: &str) -> bool {
    !CONNECTION_HEADERS.contains(&header)
}

pub fn is_replay(headers: &HeaderMap) -> bool {
    headers.iter().any(|(name, value)| {
        name.as_str().contains("idempoten") && name.as_str().contains("replay") && value != "false"
    })
}
