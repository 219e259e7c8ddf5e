//! The fake gateway: an HTTP server that speaks the same subset of Stripe's API as the client,
//! with its own keys, records and clock. It is also the fake SMS provider.

mod api;
mod control;
mod events;
mod keys;
mod money;
mod scripts;
mod store;

use std::collections::HashSet;
use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use actix_web::web::{Data, ServiceConfig};

pub use events::Endpoints;
pub use scripts::MAX_FAULTS;

use super::clock::{self, Target};
use crate::clock::Clock;
use crate::db::{Database, Tables};
use crate::gateway::http_client;

pub struct FakeGateway {
    db: Database,
    clock: Clock,
    /// The secret key to insist on. With none, any will do.
    secret_key: Option<String>,
    /// The idempotency keys whose requests are running.
    running: Mutex<HashSet<String>>,
    scripts: scripts::Scripts,
    webhooks: events::Webhooks,
}

impl FakeGateway {
    pub async fn open(
        data_dir: &Path,
        secret_key: Option<String>,
        endpoints: Endpoints,
        now: Option<Target>,
    ) -> Result<Self, Box<dyn std::error::Error>> {
        let file = data_dir.join("gateway.db");
        let db = Database::open_with(&file.to_string_lossy(), 4, Tables::None).await?;
        db.write(store::create_tables).await?;
        Ok(Self {
            clock: clock::restore(&db, now).await?,
            db,
            secret_key,
            running: Mutex::default(),
            scripts: scripts::Scripts::default(),
            webhooks: events::Webhooks::new(endpoints, http_client(Duration::from_secs(10))?),
        })
    }

    pub fn configure(this: &Data<Self>, config: &mut ServiceConfig) {
        config.app_data(this.clone()).configure(api::configure).configure(control::configure);
    }

    /// Lets the banks act and delivers webhooks, for as long as the process lives.
    pub async fn run_forever(this: Data<Self>) {
        loop {
            if let Err(error) = catch_up(&this).await {
                tracing::error!(%error, "the fake gateway could not catch up");
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }
}

async fn catch_up(fake: &Data<FakeGateway>) -> diesel::QueryResult<()> {
    let now = fake.clock.now().unix();
    while fake.db.read(move |conn| store::next_due(conn, now)).await?.is_some() {
        store::transaction(fake, money::advance).await?;
    }
    events::deliver(fake).await
}
