//! An HTTP client that reaches only public addresses, unless the operator has said otherwise.
//!
//! A name is checked each time that it is resolved, and the connection goes to the very address
//! that was checked. So a name cannot pass as public and then point somewhere else.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Client, RequestBuilder, Url};

use crate::http::client::{self, NoTls};
use crate::rules::addresses::is_public;

#[derive(Debug, thiserror::Error)]
#[error("is not at a public address")]
pub struct NotPublic;

#[derive(Clone)]
pub struct WebhookClient {
    /// One for `http` and one for `https`. Each is made when it is first needed, because reading
    /// the system's certificates would slow every command's start.
    clients: Arc<[OnceLock<Result<Client, NoTls>>; 2]>,
    timeout: Duration,
    allows_private: bool,
}

impl WebhookClient {
    pub fn new(timeout: Duration, allows_private: bool) -> Self {
        Self { clients: Arc::default(), timeout, allows_private }
    }

    fn build(&self, with_tls: bool) -> Result<Client, NoTls> {
        // No proxy is used, since it would resolve the name itself, out of our sight.
        let mut builder = client::builder(self.timeout).no_proxy();
        if !self.allows_private {
            builder = builder.dns_resolver(Arc::new(PublicOnly));
        }
        client::build(builder, with_tls)
    }

    /// A host that is written as an address is never resolved, so it is checked here.
    pub fn check(&self, url: &Url) -> Result<(), NotPublic> {
        if self.allows_private || client::address_in(url).is_none_or(is_public) {
            Ok(())
        } else {
            Err(NotPublic)
        }
    }

    pub(super) fn post(&self, url: &str) -> Result<RequestBuilder, Box<dyn std::error::Error>> {
        let url = Url::parse(url)?;
        self.check(&url)?;
        let with_tls = url.scheme() == "https";
        let client = self.clients[usize::from(with_tls)].get_or_init(|| self.build(with_tls));
        Ok(client.clone()?.post(url))
    }

    pub(super) fn cause_of(error: &reqwest::Error) -> String {
        match client::root_cause(error) {
            cause if cause.is::<NotPublic>() => cause.to_string(),
            cause => format!("could not be reached: {:.200}", cause.to_string()),
        }
    }
}

struct PublicOnly;

impl Resolve for PublicOnly {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
            let public: Vec<_> = found.filter(|address| is_public(address.ip())).collect();
            if public.is_empty() {
                return Err(NotPublic.into());
            }
            Ok(Box::new(public.into_iter()) as Addrs)
        })
    }
}
