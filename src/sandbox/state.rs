//! What a sandbox's routes and layers share.

use std::sync::Arc;

use tokio::sync::Mutex;

use super::remote::Remote;
use super::scenario;
use crate::db::{AccountId, LeaseId};
use crate::http::Problem;
use crate::jobs::worker::Worker;
use crate::workflows::context::Context;
use rentonce_check::journal::Journal;
use rentonce_check::recent::Recent;

const MAX_SCENARIOS: usize = 1000;

pub struct Sandbox {
    pub(super) cx: Context,
    pub(super) worker: Arc<Worker>,
    pub(super) gateway: Remote,
    pub(super) journals: Recent<Journal, MAX_SCENARIOS>,
    /// One move of the clock at a time.
    pub(super) moving_clock: Mutex<()>,
}

impl Sandbox {
    pub fn new(cx: Context, worker: Arc<Worker>, gateway: Remote) -> Self {
        Self { cx, worker, gateway, journals: Recent::default(), moving_clock: Mutex::new(()) }
    }

    pub(super) async fn leases(&self, id: AccountId) -> Result<Vec<LeaseId>, Problem> {
        self.cx.db.read(move |conn| scenario::leases_of(conn, id)).await
    }

    /// Points the gateway at this sandbox: its webhooks, its clock and the demo lease.
    pub async fn introduce(&self, url: &str, webhook_secret: &str) -> Result<(), Problem> {
        self.gateway.send_webhooks_to(&format!("{url}/webhooks/gateway"), webhook_secret).await?;
        self.gateway.set_clock(self.cx.clock.now()).await?;
        let leases = self.leases(scenario::DEMO).await?;
        self.gateway.extend(scenario::DEMO, &leases, &[]).await.map(drop)
    }
}
