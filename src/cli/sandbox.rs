//! The commands that the feature `sandbox` adds.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use actix_web::dev::Server;
use actix_web::rt;
use actix_web::web::Data;
use clap::{Args, Subcommand};
use rentonce_check::cli::{check, proxy};
use rentonce_fake_gateway::{ClockTime, Endpoints, Settings};
use reqwest::Url;

use super::flags::{ServeFlags, http_url};
use super::open::{IfNew, NO_LIVE_KEY};
use super::output::{Failure, say};
use super::serve::{Api, bind, stop_signal};
use crate::gateway::is_live;
use crate::sandbox::{Remote, Sandbox, SandboxAddon, scenario};

#[derive(Subcommand)]
pub enum Command {
    /// Run the API with the fake gateway, the playground and a demo lease
    Sandbox(Box<SandboxFlags>),
    /// Run the fake gateway alone
    Gateway(FakeFlags),
    /// Test a client's retries, or a server's idempotency keys
    #[command(subcommand)]
    Check(check::Check),
    /// Put the faults and the journal in front of any HTTP API
    Proxy(proxy::ProxyFlags),
}

#[derive(Args)]
struct DataFlags {
    /// The folder for the sandbox's and the fake gateway's data
    #[arg(long, env = "RENTONCE_DATA_DIR", default_value = ".rentonce")]
    data_dir: PathBuf,
    /// Where the clock starts if the data is new, in RFC 3339 [default: the real time]
    #[arg(long, env = "RENTONCE_NOW")]
    now: Option<ClockTime>,
}

#[derive(Args)]
pub struct SandboxFlags {
    #[command(flatten)]
    data: DataFlags,
    #[command(flatten)]
    serve: ServeFlags,
}

#[derive(Args)]
pub struct FakeFlags {
    /// The address to listen on. Port 0 picks a free one
    #[arg(long, env = "RENTONCE_LISTEN", default_value = "127.0.0.1:8080")]
    listen: String,
    #[command(flatten)]
    data: DataFlags,
    /// The only secret key to accept [default: any]
    #[arg(long, env = "RENTONCE_GATEWAY_KEY", hide_env_values = true)]
    gateway_key: Option<String>,
    /// Where a browser reaches this gateway, for links to its pages [default: where the caller did]
    #[arg(long, env = "RENTONCE_PUBLIC_URL", value_parser = http_url)]
    public_url: Option<Url>,
    /// Where to send events. Given several, each try picks one [default: the last sandbox to start]
    #[arg(long, env = "RENTONCE_WEBHOOK_URL", value_delimiter = ',', value_parser = http_url)]
    webhook_url: Vec<Url>,
    /// The secret to sign events with
    #[arg(long, env = "RENTONCE_WEBHOOK_SECRET", hide_env_values = true, default_value = SANDBOX_SECRET)]
    webhook_secret: String,
}

const SANDBOX_KEY: &str = "sk_test_sandbox";
const SANDBOX_SECRET: &str = "whsec_sandbox";

pub async fn run(command: Command) -> Result<ExitCode, Failure> {
    match command {
        Command::Sandbox(flags) => sandbox(*flags).await?,
        Command::Gateway(flags) => gateway(flags).await?,
        Command::Proxy(flags) => proxy::run(flags).await?,
        Command::Check(check) => return check::run(check, Some(&std::env::current_exe()?)).await,
    }
    Ok(ExitCode::SUCCESS)
}

async fn sandbox(SandboxFlags { data, serve: mut flags }: SandboxFlags) -> Result<(), Failure> {
    let gateway = &mut flags.jobs.gateway;
    if gateway.gateway_key.as_deref().is_some_and(is_live) {
        return Err(NO_LIVE_KEY.into());
    }
    let listener = bind(&flags.listen, "--listen")?;
    if flags.store.database_url.is_none() {
        flags.store.database_url =
            Some(data.folder()?.join("rentonce.db").to_string_lossy().into());
    }
    let mut store = flags.store.open(IfNew::Sandbox(data.now.map(|start| start.0.into()))).await?;
    if !store.is_sandbox {
        return Err(
            "this database holds real data. Run `rentonce serve`, or give another --database-url"
                .into(),
        );
    }

    gateway.gateway_key.get_or_insert_with(|| SANDBOX_KEY.into());
    let secret =
        gateway.webhook_secret.get_or_insert_with(|| SANDBOX_SECRET.into()).trim().to_owned();
    let gateway_url = if let Some(url) = gateway.gateway_url.take() {
        url
    } else {
        let endpoints = Endpoints { urls: Vec::new(), secret: secret.clone() };
        let (address, server) = start_fake("127.0.0.1:0", &data, None, None, endpoints).await?;
        rt::spawn(server);
        store.has_own_gateway = true;
        format!("http://{address}").parse()?
    };
    let remote = Remote::new(gateway.gateway_url.insert(gateway_url.clone()))?;
    flags.jobs.sms_url.get_or_insert(remote.sms_url().parse()?);

    let (cx, worker) = flags.jobs.start(store).await?;
    let (worker, now) = (Arc::new(worker), cx.clock.now());
    // Two sandboxes that start together can both try. The loser finds it there on its second go.
    let demo = || cx.db.write(move |conn| scenario::create_demo(conn, now));
    let has_demo = cx.db.read(|conn| scenario::is_known(conn, scenario::DEMO)).await?;
    if !has_demo && demo().await.is_err() {
        demo().await?;
    }
    let sandbox = Data::new(Sandbox::new(cx.clone(), worker.clone(), remote));
    flags.require_key.get_or_insert(false);
    let addon = SandboxAddon { sandbox: sandbox.clone(), cors_origins: flags.cors_origin.clone() };
    let api = Api::start(listener, &flags, cx, Arc::new(addon))?;
    let url = local_url(api.address);
    if let Err(problem) = sandbox.introduce(&url, &secret).await {
        tracing::warn!(%problem, "no fake gateway answers at --gateway-url, so faults will not fire");
    }

    api.announce();
    say(format_args!("fake gateway at {}", gateway_url.origin().ascii_serialization()));
    say(format_args!("\nOpen {url}/ for the playground, or {url}/docs for the API."));
    say(format_args!(
        "Or pay rent. Run this twice, and it pays once:\n\n{}\n",
        scenario::demo_command(&url)
    ));
    api.run(&worker, flags.worker_interval).await
}

async fn gateway(flags: FakeFlags) -> Result<(), Failure> {
    if flags.gateway_key.as_deref().is_some_and(is_live) {
        return Err(NO_LIVE_KEY.into());
    }
    let urls = flags.webhook_url.iter().map(ToString::to_string).collect();
    let endpoints = Endpoints { urls, secret: flags.webhook_secret };
    let (address, server) =
        start_fake(&flags.listen, &flags.data, flags.gateway_key, flags.public_url, endpoints)
            .await?;
    let stop = stop_signal()?;
    say(format_args!("listening on http://{address}"));
    tokio::select! {
        result = server => Ok(result?),
        () = stop => Ok(()),
    }
}

async fn start_fake(
    listen: &str,
    data: &DataFlags,
    secret_key: Option<String>,
    public_url: Option<Url>,
    endpoints: Endpoints,
) -> Result<(SocketAddr, Server), Failure> {
    let listener = bind(listen, "--listen")?;
    let address = listener.local_addr()?;
    let data_dir = data.folder()?.into();
    let settings = Settings { data_dir, secret_key, public_url, endpoints, now: data.now };
    Ok((address, rentonce_fake_gateway::start(listener, settings).await?))
}

impl DataFlags {
    fn folder(&self) -> Result<&std::path::Path, Failure> {
        let folder = self.data_dir.as_path();
        let failed =
            |error| format!("cannot create {}: {error}. Give another --data-dir", folder.display());
        std::fs::create_dir_all(folder).map_err(failed)?;
        Ok(folder)
    }
}

/// A URL by which this machine reaches the address.
fn local_url(mut address: SocketAddr) -> String {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    format!("http://{address}")
}
