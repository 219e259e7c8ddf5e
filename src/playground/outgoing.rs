//! The HTTP client that the proxy and the checks send with.

use std::time::Duration;

use crate::http::client::{self, NoTls};

/// A client that sends exactly what it is given, once, to the address that it is given: it follows
/// no redirect, uses no proxy from the environment, and opens a connection for each request.
pub fn plain_client(timeout: Duration, with_tls: bool) -> Result<reqwest::Client, NoTls> {
    client::build(client::nameless_builder(timeout).no_proxy().pool_max_idle_per_host(0), with_tls)
}
