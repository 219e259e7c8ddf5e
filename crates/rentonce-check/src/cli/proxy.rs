//! `rentonce proxy`: its flags and its server.

use actix_web::middleware::from_fn;
use actix_web::web::Data;
use actix_web::{App, HttpServer};
use clap::Args;
use reqwest::Url;

use crate::failure::html_pages;
use crate::input::http_url;
use crate::proxy::Proxy;
use crate::serving::{CannotRun, bind, close_after_upgrade_offer, interruption, say};
use crate::socket;

#[derive(Args)]
pub struct ProxyFlags {
    /// The API to stand before, such as `http://127.0.0.1:3000`
    #[arg(long, env = "RENTONCE_UPSTREAM", hide_env_values = true, value_parser = http_url)]
    upstream: Url,
    /// The address to listen on. Port 0 picks a free one
    #[arg(long, env = "RENTONCE_LISTEN", default_value = "127.0.0.1:8080")]
    listen: String,
}

pub async fn run(ProxyFlags { upstream, listen }: ProxyFlags) -> Result<(), CannotRun> {
    if upstream.authority().contains('@') || upstream.query().or(upstream.fragment()).is_some() {
        return Err("--upstream takes no user, query or fragment. Let the client send those".into());
    }
    let listener = bind(&listen)?;
    let address = listener.local_addr()?;
    // Each request would come back in, until the process ran out of connections.
    let own_hosts = [address.to_string(), format!("localhost:{}", address.port())];
    if own_hosts.iter().any(|own| own == upstream.authority()) {
        return Err("--upstream is the proxy's own address. Give another --listen".into());
    }
    let proxy = Data::new(Proxy::new(&upstream)?);
    let app = move || {
        App::new()
            .configure(|config| Proxy::configure(&proxy, config))
            .wrap(from_fn(html_pages))
            .wrap(from_fn(close_after_upgrade_offer))
    };
    let server = HttpServer::new(app).workers(1).on_connect(socket::keep).tcp_nodelay(true);
    let (server, stop) = (server.disable_signals().listen(listener)?.run(), interruption()?);
    say(format_args!("listening on http://{address}"));
    tokio::select! {
        result = server => Ok(result?),
        () = stop => Ok(()),
    }
}
