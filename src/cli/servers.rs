//! The commands that listen: `serve`, `sandbox` and `gateway`.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use actix_web::dev::{Server, ServiceRequest};
use actix_web::middleware::from_fn;
use actix_web::web::{self, Data};
use actix_web::{App, HttpMessage, HttpServer, rt};

use super::flags::{DataFlags, FakeFlags, SANDBOX_KEY, SANDBOX_SECRET, SandboxFlags, ServeFlags};
use super::open::{IfNew, NO_LIVE_KEY};
use super::output::{Failure, say};
use crate::app::{self, Service};
use crate::gateway::is_live;
use crate::http::limits::{Admission, RateLimit};
use crate::http::upgrade;
use crate::idempotency::{Idempotency, KeyPolicy};
use crate::jobs::worker::Worker;
use crate::models::user::User;
use crate::playground::socket;
use crate::sandbox::gateway::{Endpoints, FakeGateway};
use crate::sandbox::{Remote, Sandbox, scenario};
use crate::workflows::allowance::Allowance;
use crate::workflows::context::Context;

/// How long a stop waits for running requests. A payment makes at most a few gateway calls, and
/// one that is cut off here is no worse than a crash.
const LONGEST_DRAIN: Duration = Duration::from_secs(45);

/// Actix reads all that has arrived, even of a body that is then refused. A small receive buffer
/// leaves the rest of such a body with its sender.
const RECEIVE_BUFFER_BYTES: usize = 16 * 1024;

pub async fn serve(flags: ServeFlags) -> Result<(), Failure> {
    flags.jobs.gateway.require()?;
    let listener = bind(&flags.listen, "--listen")?;
    let store = flags.store.open(IfNew::Live).await?;
    if store.is_sandbox {
        return Err(
            "this database is a sandbox's. Run `rentonce sandbox`, or give another --database-url"
                .into(),
        );
    }
    let (cx, worker) = flags.jobs.start(store).await?;
    let api = Api::start(listener, &flags, cx, None)?;
    api.announce();
    api.run(&worker, flags.worker_interval).await
}

pub async fn sandbox(SandboxFlags { data, serve: mut flags }: SandboxFlags) -> Result<(), Failure> {
    let gateway = &mut flags.jobs.gateway;
    if gateway.gateway_key.as_deref().is_some_and(is_live) {
        return Err(NO_LIVE_KEY.into());
    }
    let listener = bind(&flags.listen, "--listen")?;
    if flags.store.database_url.is_none() {
        flags.store.database_url =
            Some(data.folder()?.join("rentonce.db").to_string_lossy().into());
    }
    let store = flags.store.open(IfNew::Sandbox(data.now)).await?;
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
    let api = Api::start(listener, &flags, cx, Some(sandbox.clone()))?;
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

pub async fn gateway(flags: FakeFlags) -> Result<(), Failure> {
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
    public_url: Option<reqwest::Url>,
    endpoints: Endpoints,
) -> Result<(SocketAddr, Server), Failure> {
    let listener = bind(listen, "--listen")?;
    let address = listener.local_addr()?;
    let fake = FakeGateway::open(data.folder()?, secret_key, public_url, endpoints, data.now);
    let fake = Data::new(fake.await?);
    rt::spawn(FakeGateway::run_forever(fake.clone()));
    let app = move || {
        App::new()
            .configure(|config| FakeGateway::configure(&fake, config))
            .wrap(from_fn(FakeGateway::only_local_pages))
            .wrap(from_fn(upgrade::decline))
    };
    let server = HttpServer::new(app).workers(1).on_connect(socket::keep).tcp_nodelay(true);
    Ok((address, server.disable_signals().listen(listener)?.run()))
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

/// The API, listening.
struct Api {
    address: SocketAddr,
    metrics_address: Option<SocketAddr>,
    server: actix_web::dev::ServerHandle,
    running: rt::task::JoinHandle<std::io::Result<()>>,
    admission: Admission,
    stop: std::pin::Pin<Box<dyn Future<Output = ()>>>,
}

impl Api {
    fn start(
        listener: TcpListener,
        flags: &ServeFlags,
        mut cx: Context,
        sandbox: Option<Data<Sandbox>>,
    ) -> Result<Self, Failure> {
        if flags.rate_limit > 0 {
            cx.allowance = Arc::new(Allowance::limited());
        }
        let idempotency = |policy| {
            let user = |request: &ServiceRequest| {
                request.extensions().get::<User>().map(|user| user.id.to_string())
            };
            Idempotency::builder(cx.db.clone(), user)
                .key_policy(policy)
                .claim_timeout(flags.jobs.claim_timeout)
                .retention(flags.jobs.retention.key_retention)
                .clock(cx.clock.clone())
                .build()
        };
        let service = Service {
            idempotency: idempotency(KeyPolicy::Optional),
            idempotency_for_posts: idempotency(if flags.require_key.unwrap_or(sandbox.is_none()) {
                KeyPolicy::Required
            } else {
                KeyPolicy::Optional
            }),
            cx_for_reading: Data::new(Context {
                db: cx.db.with_share(usize::from(flags.store.pool_size).div_ceil(2)),
                ..cx.clone()
            }),
            cx: Data::new(cx),
            rate_limit: Arc::new(RateLimit::per_second(flags.rate_limit)),
            admission: Admission::new(flags.max_requests),
            cors_origins: flags.cors_origin.clone(),
            sandbox,
        };
        let metrics_address =
            flags.metrics_listen.as_ref().map(|listen| start_metrics(listen, service.cx.clone()));
        let metrics_address = metrics_address.transpose()?;
        let (address, admission) = (listener.local_addr()?, service.admission.clone());

        socket2::SockRef::from(&listener).set_recv_buffer_size(RECEIVE_BUFFER_BYTES)?;
        let in_sandbox = service.sandbox.is_some();
        let mut server = HttpServer::new(move || service.app())
            .client_request_timeout(Duration::from_secs(5))
            .keep_alive(flags.keep_alive)
            .max_connections(2048)
            .tcp_nodelay(true)
            // By then the requests have ended, and this is only for writing their answers.
            .shutdown_timeout(2)
            .disable_signals();
        if in_sandbox {
            server = server.on_connect(socket::keep);
        }
        let server = server.listen(listener)?.run();
        let stop = Box::pin(stop_signal()?);
        Ok(Self {
            address,
            metrics_address,
            server: server.handle(),
            running: rt::spawn(server),
            admission,
            stop,
        })
    }

    fn announce(&self) {
        say(format_args!("listening on http://{}", self.address));
        if let Some(address) = self.metrics_address {
            say(format_args!("metrics at http://{address}/metrics"));
        }
    }

    /// Serves until a signal comes, then lets the running requests finish. The worker stops at
    /// once: it holds no claim, and its next run takes up what it left.
    async fn run(mut self, worker: &Worker, interval: Duration) -> Result<(), Failure> {
        tokio::select! {
            result = &mut self.running => return Ok(result??),
            () = worker.run_forever(interval) => {}
            () = self.stop => tracing::info!("stopping"),
        }
        tokio::select! {
            () = self.admission.drain() => {}
            () = tokio::time::sleep(LONGEST_DRAIN) => tracing::warn!("stopping with requests running"),
            () = stop_signal()? => tracing::warn!("stopping at once"),
        }
        self.server.stop(true).await;
        Ok(())
    }
}

fn start_metrics(listen: &str, cx: Data<Context>) -> Result<SocketAddr, Failure> {
    let listener = bind(listen, "--metrics-listen")?;
    let address = listener.local_addr()?;
    let app =
        move || App::new().app_data(cx.clone()).route("/metrics", web::get().to(app::metrics));
    rt::spawn(HttpServer::new(app).workers(1).disable_signals().listen(listener)?.run());
    Ok(address)
}

pub fn bind(listen: &str, flag: &str) -> Result<TcpListener, Failure> {
    let failed =
        |error| format!("cannot listen on {listen}: {error}. Give {flag} a free HOST:PORT");
    let listener = TcpListener::bind(listen).map_err(failed)?;
    // The standard backlog of 128 would make a burst of clients wait a second to connect.
    socket2::SockRef::from(&listener).listen(2048)?;
    // Each connection inherits this. It closes one whose client has stopped reading its answer.
    #[cfg(target_os = "linux")]
    socket2::SockRef::from(&listener).set_tcp_user_timeout(Some(Duration::from_secs(20)))?;
    Ok(listener)
}

/// A URL by which this machine reaches the address.
fn local_url(mut address: SocketAddr) -> String {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    format!("http://{address}")
}

/// Ends on SIGTERM or Ctrl-C. It listens from the call, and not from the first poll.
#[cfg(unix)]
pub fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut term, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = term.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(windows)]
pub fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { interrupt.recv().await.unwrap_or_default() })
}
