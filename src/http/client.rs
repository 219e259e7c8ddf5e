//! Clients for the calls that we make.

use std::net::IpAddr;
use std::time::{Duration, SystemTime};

use actix_web::http::header::HttpDate;
use reqwest::header::RETRY_AFTER;
use reqwest::{Client, ClientBuilder, Response, Url};

#[derive(Clone, Debug, thiserror::Error)]
#[error(
    "cannot make https:// calls: {0}. Install the system's CA certificates, or set SSL_CERT_FILE"
)]
pub struct NoTls(String);

/// A client that says who is calling. It follows no redirect, which could turn a `POST` into a `GET`.
pub fn builder(timeout: Duration) -> ClientBuilder {
    // It fails only when a provider is installed already.
    #[expect(deprecated, reason = "ring has no post-quantum exchange, but builds far faster")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    Client::builder()
        .user_agent(concat!("Rentonce/", env!("CARGO_PKG_VERSION")))
        .timeout(timeout)
        // Shorter than servers keep an idle connection, so that we do not send into a closing one.
        .pool_idle_timeout(Duration::from_secs(3))
        .redirect(reqwest::redirect::Policy::none())
}

/// A client for one address. It uses the environment's proxy unless that address is this machine's,
/// and needs the system's certificates only for `https`.
pub fn for_url(url: &Url, timeout: Duration) -> Result<Client, NoTls> {
    let is_local =
        url.host_str() == Some("localhost") || address_in(url).is_some_and(|it| it.is_loopback());
    let builder = if is_local { builder(timeout).no_proxy() } else { builder(timeout) };
    build(builder, url.scheme() == "https")
}

/// The host, if it is written as an address and not as a name.
pub fn address_in(url: &Url) -> Option<IpAddr> {
    url.host_str()?.trim_matches(['[', ']']).parse().ok()
}

/// Only a client `with_tls` needs the system's certificates.
pub fn build(builder: ClientBuilder, with_tls: bool) -> Result<Client, NoTls> {
    let builder = if with_tls { builder } else { builder.tls_certs_only([]) };
    builder.build().map_err(|error| NoTls(root_cause(&error).to_string()))
}

/// An answer's body, unless it is longer than `limit` or breaks off.
pub async fn read_body(answer: &mut Response, limit: usize) -> Result<Vec<u8>, String> {
    let mut body = Vec::new();
    while let Some(chunk) = answer.chunk().await.map_err(|error| root_cause(&error).to_string())? {
        if body.len() + chunk.len() > limit {
            return Err(format!("it is over {limit} bytes"));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

/// How long an answer's `Retry-After` asks us to wait. It holds seconds or a date.
pub fn retry_after(answer: &Response) -> Option<Duration> {
    let text = answer.headers().get(RETRY_AFTER)?.to_str().ok()?.trim();
    let until_the_date = || {
        let date = SystemTime::from(text.parse::<HttpDate>().ok()?);
        Some(date.duration_since(SystemTime::now()).unwrap_or_default())
    };
    text.parse().ok().map(Duration::from_secs).or_else(until_the_date)
}

/// The innermost error. It says the most, and unlike the outermost it holds no URL.
pub fn root_cause(error: &reqwest::Error) -> &(dyn std::error::Error + 'static) {
    let outermost: &dyn std::error::Error = error;
    std::iter::successors(Some(outermost), |error| error.source()).last().unwrap_or(outermost)
}
