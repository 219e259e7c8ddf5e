//! The service to test, as the command line describes it.

use std::ffi::OsString;
use std::net::IpAddr;
use std::time::Duration;

use reqwest::Url;
use reqwest::header::{HeaderName, HeaderValue};

pub type Header = (HeaderName, HeaderValue);

pub struct Target {
    pub url: Url,
    pub body: String,
    pub other_body: Option<String>,
    pub headers: Vec<Header>,
    /// Replaces the header of the same name, to speak as a second user.
    pub other_user: Option<Header>,
    pub count_url: Option<Url>,
    pub allow_remote: bool,
    /// How long to retry a key that the service says is still in use.
    pub patience: Duration,
    /// Starts the service. Empty if it is running already.
    pub command: Vec<OsString>,
}

impl Target {
    /// The check makes real effects, so it stays on this machine unless it is told otherwise.
    pub fn refuse_remote(&self) -> Result<(), String> {
        let remote =
            std::iter::once(&self.url).chain(&self.count_url).find(|url| !is_loopback(url));
        match remote {
            Some(url) if !self.allow_remote => Err(format!(
                "{} is not a loopback address, and the check makes hundreds of real effects. \
                 If that is what you want, add --allow-remote",
                url.host_str().unwrap_or_default()
            )),
            _ => Ok(()),
        }
    }
}

/// Decides from the URL's text alone. No name is looked up, since its address can change.
fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host == "localhost" || address.is_ok_and(|address| address.to_canonical().is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Only the decision is run. Nothing is sent to any of these addresses.
    fn is_allowed(url: &str, count_url: Option<&str>, allow_remote: bool) -> bool {
        let target = Target {
            url: url.parse().unwrap(),
            body: String::new(),
            other_body: None,
            headers: Vec::new(),
            other_user: None,
            count_url: count_url.map(|url| url.parse().unwrap()),
            allow_remote,
            patience: Duration::ZERO,
            command: Vec::new(),
        };
        target.refuse_remote().is_ok()
    }

    #[test]
    fn an_address_that_is_not_loopback_needs_leave() {
        for host in ["127.0.0.1:80", "127.9.9.9", "LOCALHOST:1", "[::1]:1", "[::ffff:127.0.0.1]"] {
            assert!(is_allowed(&format!("http://{host}/orders"), None, false), "{host}");
        }
        for host in [
            "192.0.2.1",
            "[2001:db8::1]",
            "0.0.0.0",
            "shop.invalid",
            "localhost.invalid",
            "127.0.0.1.invalid",
            "127.0.0.1@shop.invalid",
        ] {
            let url = format!("https://{host}/orders");
            assert!(!is_allowed(&url, None, false), "{host}");
            assert!(!is_allowed("http://127.0.0.1/orders", Some(&url), false), "{host}");
            assert!(is_allowed(&url, Some(&url), true), "{host}");
        }
    }
}
