//! The HTTP client that the proxy and the checks send with.

use std::time::Duration;

use crate::serving::CannotRun;

/// A client that sends exactly what it is given, once, to the address that it is given: it follows
/// no redirect, uses no proxy from the environment, and opens a connection for each request.
pub fn plain_client(timeout: Duration, with_tls: bool) -> Result<reqwest::Client, CannotRun> {
    // It fails only when a provider is installed already.
    let _ = cryptography().install_default();
    let builder = reqwest::Client::builder().timeout(timeout).no_proxy().pool_max_idle_per_host(0);
    let builder = builder.redirect(reqwest::redirect::Policy::none());
    // Only https needs the system's certificates.
    let client = if with_tls { builder.build() } else { builder.tls_certs_only([]).build() };
    let hint = "Install the system's CA certificates, or set SSL_CERT_FILE";
    Ok(client.map_err(|error| format!("cannot make https:// calls: {error}. {hint}"))?)
}

pub(crate) fn cryptography() -> rustls::crypto::CryptoProvider {
    #[expect(deprecated, reason = "ring has no post-quantum exchange, but builds far faster")]
    rustls::crypto::ring::default_provider()
}
