//! `rentonce proxy`: its flags and its server.

use clap::Args;
use reqwest::Url;

use crate::input::http_url;
use crate::key_place::KeyPlace;
use crate::proxy::{self, Proxy};
use crate::serving::{CannotRun, bind, interruption, say};

#[derive(Args)]
pub struct ProxyFlags {
    /// The API to stand before, such as `http://127.0.0.1:3000`
    #[arg(long, env = "RENTONCE_UPSTREAM", hide_env_values = true, value_parser = http_url)]
    upstream: Url,
    /// The address to listen on. Port 0 picks a free one
    #[arg(long, env = "RENTONCE_LISTEN", default_value = "127.0.0.1:8080")]
    listen: String,
    #[command(flatten)]
    key_place: KeyPlace,
}

pub async fn run(ProxyFlags { upstream, listen, key_place }: ProxyFlags) -> Result<(), CannotRun> {
    let proxy = Proxy::new(&upstream, key_place)?;
    let listener = bind(&listen)?;
    let address = listener.local_addr()?;
    // Each request would come back in, until the process ran out of connections.
    let own_hosts = [address.to_string(), format!("localhost:{}", address.port())];
    if own_hosts.iter().any(|own| own == upstream.authority()) {
        return Err("--upstream is the proxy's own address. Give another --listen".into());
    }
    let (server, stop) = (proxy::serve(listener, proxy)?, interruption()?);
    say(format_args!("listening on http://{address}"));
    tokio::select! {
        result = server => Ok(result?),
        () = stop => Ok(()),
    }
}
