//! Running the API: its socket, its middleware's settings, and an orderly stop.

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use actix_web::web::{self, Data};
use actix_web::{App, HttpServer, rt};
use rentonce_idempotency::KeyPolicy;

use super::flags::ServeFlags;
use super::open::IfNew;
use super::output::{Failure, say};
use crate::api::probes;
use crate::app::{self, Addon, NoAddon, Service};
use crate::http::limits::{Admission, RateLimit};
use crate::jobs::worker::Worker;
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
    let api = Api::start(listener, &flags, cx, Arc::new(NoAddon))?;
    api.announce();
    api.run(&worker, flags.worker_interval).await
}

/// The API, listening.
pub struct Api {
    pub address: SocketAddr,
    metrics_address: Option<SocketAddr>,
    server: actix_web::dev::ServerHandle,
    running: rt::task::JoinHandle<std::io::Result<()>>,
    admission: Data<Admission>,
    stop: std::pin::Pin<Box<dyn Future<Output = ()>>>,
}

impl Api {
    pub fn start(
        listener: TcpListener,
        flags: &ServeFlags,
        mut cx: Context,
        addon: Arc<dyn Addon>,
    ) -> Result<Self, Failure> {
        if flags.rate_limit > 0 {
            cx.allowance = Arc::new(Allowance::limited());
        }
        let idempotency =
            |policy| app::idempotency(&cx, policy, flags.jobs.retention.key_retention);
        let service = Service {
            idempotency: idempotency(KeyPolicy::Optional),
            idempotency_for_posts: idempotency(if flags.require_key.unwrap_or(true) {
                KeyPolicy::Required
            } else {
                KeyPolicy::Optional
            }),
            cx_for_reading: Data::new(Context {
                db: cx.db.with_share(usize::from(flags.store.pool_size).div_ceil(2)),
                ..cx.clone()
            }),
            cx: Data::new(cx),
            rate_limit: Data::new(RateLimit::per_second(flags.rate_limit)),
            admission: Data::new(Admission::new(flags.max_requests)),
            cors_origins: flags.cors_origin.clone(),
            addon: addon.clone(),
        };
        let metrics_address =
            flags.metrics_listen.as_ref().map(|listen| start_metrics(listen, service.cx.clone()));
        let metrics_address = metrics_address.transpose()?;
        let (address, admission) = (listener.local_addr()?, service.admission.clone());

        socket2::SockRef::from(&listener).set_recv_buffer_size(RECEIVE_BUFFER_BYTES)?;
        let server = HttpServer::new(move || service.app())
            .client_request_timeout(Duration::from_secs(5))
            .keep_alive(flags.keep_alive)
            .max_connections(2048)
            .tcp_nodelay(true)
            // By then the requests have ended, and this is only for writing their answers.
            .shutdown_timeout(2)
            .on_connect(move |connection, data| addon.on_connect(connection, data))
            .disable_signals();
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

    pub fn announce(&self) {
        say(format_args!("listening on http://{}", self.address));
        if let Some(address) = self.metrics_address {
            say(format_args!("metrics at http://{address}/metrics"));
        }
    }

    /// Serves until a signal comes, then lets the running requests finish. The worker stops at
    /// once: it holds no claim, and its next run carries on with what it left.
    pub async fn run(mut self, worker: &Worker, interval: Duration) -> Result<(), Failure> {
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
        move || App::new().app_data(cx.clone()).route("/metrics", web::get().to(probes::metrics));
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
