//! Opening the fake gateway, mounting its routes, and running its background work.

use std::path::Path;
use std::rc::Rc;
use std::sync::Mutex;
use std::time::Duration;

use actix_web::body::BoxBody;
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::middleware::Next;
use actix_web::web::{self, Data, ServiceConfig};

use super::fake::FakeGateway;
use super::scripts::Scripts;
use super::webhooks::{Endpoints, Webhooks};
use super::{
    api, bank, challenges, checkout, control, hosted, levers, sms, store, twilio, upgrade,
};
use crate::db::{Database, Tables};
use crate::http::client::{self, Direct};
use crate::sandbox::clock::{self, Target};
use crate::sandbox::origins::only_local_pages;

impl FakeGateway {
    pub async fn open(
        data_dir: &Path,
        secret_key: Option<String>,
        public_url: Option<reqwest::Url>,
        endpoints: Endpoints,
        now: Option<Target>,
    ) -> Result<Self, Box<dyn std::error::Error>> {
        let file = data_dir.join("gateway.db");
        let db = Database::open_with(&file.to_string_lossy(), 4, Tables::None).await?;
        db.write(|conn| store::create_tables(conn).and_then(|()| upgrade::run(conn))).await?;
        Ok(Self {
            clock: clock::restore(&db, now).await?,
            db,
            secret_key,
            public_url,
            running: Mutex::default(),
            scripts: Scripts::default(),
            webhooks: Webhooks::new(
                endpoints,
                Direct::new(|| client::builder(Duration::from_secs(10)))?,
            ),
        })
    }

    pub fn configure(this: &Data<Self>, config: &mut ServiceConfig) {
        config
            .app_data(this.clone())
            .route("/healthz", web::get().to(async || "ok"))
            .configure(api::configure)
            .configure(levers::configure)
            .configure(hosted::configure)
            .configure(sms::configure)
            .configure(twilio::configure)
            .configure(control::configure);
    }

    /// The hosted pages are exempt. Their addresses are secret, and their forms name no origin.
    pub async fn only_local_pages(
        request: ServiceRequest,
        next: Next<BoxBody>,
    ) -> Result<ServiceResponse, actix_web::Error> {
        if [checkout::PAGE, challenges::PAGE].iter().any(|page| request.path().starts_with(page)) {
            return next.call(request).await;
        }
        only_local_pages(Rc::default(), request, next).await
    }

    /// Lets the banks act and delivers webhooks, for as long as the process lives.
    pub async fn run_forever(this: Data<Self>) {
        loop {
            if let Err(error) = bank::catch_up(&this).await {
                tracing::error!(%error, "the fake gateway could not catch up");
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }
}
