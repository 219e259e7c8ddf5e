//! Opening the fake gateway, mounting its routes, and running its background work.

use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use actix_web::body::BoxBody;
use actix_web::dev::{Server, ServiceRequest, ServiceResponse};
use actix_web::middleware::{Next, from_fn};
use actix_web::web::{self, Data};
use actix_web::{App, HttpServer, rt};
use rentonce_check::origins::check_origin;
use rentonce_check::serving::{CannotRun, close_after_upgrade_offer};
use rentonce_check::socket;

use crate::clock::{Clock, ClockTime};
use crate::db::Database;
use crate::fake::FakeGateway;
use crate::scripts::Scripts;
use crate::webhooks::{Endpoints, Webhooks};
use crate::{
    api, bank, challenges, checkout, control, hosted, levers, sms, store, twilio, upgrade,
};

/// How a fake gateway is set up.
pub struct Settings {
    /// An existing folder, for its file `gateway.db`.
    pub data_dir: PathBuf,
    /// The secret key to insist on. With none, any will do.
    pub secret_key: Option<String>,
    /// Where a browser reaches the hosted pages, if that is not where the caller reaches them.
    pub public_url: Option<reqwest::Url>,
    /// Where its events go.
    pub endpoints: Endpoints,
    /// Where its clock starts if the file is new.
    pub now: Option<ClockTime>,
}

/// Returns the server, which runs once it is awaited or spawned on an Actix system.
///
/// # Errors
///
/// If its file cannot be opened.
pub async fn start(listener: TcpListener, settings: Settings) -> Result<Server, CannotRun> {
    let db = Database::open(&settings.data_dir.join("gateway.db")).await?;
    db.write(|conn| store::create_tables(conn).and_then(|()| upgrade::run(conn))).await?;
    let fake = Data::new(FakeGateway {
        clock: Clock::restore(&db, settings.now).await?,
        db,
        secret_key: settings.secret_key,
        public_url: settings.public_url,
        running: Mutex::default(),
        scripts: Scripts::default(),
        webhooks: Webhooks::new(settings.endpoints),
    });
    rt::spawn(keep_up(fake.clone()));
    let app = move || {
        App::new()
            .app_data(fake.clone())
            .route("/healthz", web::get().to(async || "ok"))
            .configure(api::configure)
            .configure(levers::configure)
            .configure(hosted::configure)
            .configure(sms::configure)
            .configure(twilio::configure)
            .configure(control::configure)
            .wrap(from_fn(only_local_pages))
            .wrap(from_fn(close_after_upgrade_offer))
    };
    let server = HttpServer::new(app).workers(1).on_connect(socket::keep).tcp_nodelay(true);
    Ok(server.disable_signals().listen(listener)?.run())
}

/// The hosted pages are exempt. Their addresses are secret, and their forms name no origin.
async fn only_local_pages(
    request: ServiceRequest,
    next: Next<BoxBody>,
) -> Result<ServiceResponse, actix_web::Error> {
    let is_hosted =
        [checkout::PAGE, challenges::PAGE].iter().any(|page| request.path().starts_with(page));
    match check_origin(&request, &[]) {
        Err(refusal) if !is_hosted => Ok(request.error_response(refusal)),
        _ => next.call(request).await,
    }
}

/// Lets the banks act and delivers webhooks, for as long as the process lives.
async fn keep_up(fake: Data<FakeGateway>) {
    loop {
        if let Err(error) = bank::catch_up(&fake).await {
            tracing::error!(%error, "the fake gateway could not catch up");
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}
