//! What every handler and job is given.

use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use secrecy::SecretString;

use super::allowance::Allowance;
use super::error::Result;
use super::freshness::Freshness;
use super::identity::Identity;
use super::webhook_client::WebhookClient;
use crate::clock::Clock;
use crate::db::{Database, UserId};
use crate::gateway::Gateway;

#[derive(Clone)]
pub struct Context {
    pub db: Database,
    pub clock: Clock,
    /// For calls that someone is waiting on.
    pub gateway: Gateway,
    /// For all other calls. It keeps to `--gateway-rate`.
    pub paced_gateway: Gateway,
    pub allowance: Arc<Allowance>,
    /// For the webhooks that we send.
    pub webhook_client: WebhookClient,
    /// What signs the webhooks that the gateway sends.
    pub webhook_secret: Option<SecretString>,
    /// How long the worker leaves a new payment or refund to the request that made it.
    pub claim_timeout: Duration,
    /// It changes if the database becomes a copy while this process runs.
    pub identity: Arc<RwLock<Identity>>,
    pub freshness: Arc<Freshness>,
}

impl Context {
    pub fn identity(&self) -> Identity {
        *self.identity.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// The gateway, for a call that this user has asked for, unless they have asked too often.
    pub fn gateway_for(&self, user: UserId) -> Result<&Gateway> {
        self.allowance.spend(user, self.clock.now()).map(|()| &self.gateway)
    }

    pub(super) async fn reload_identity(&self) -> diesel::QueryResult<()> {
        let identity = self.db.read(Identity::load).await?.ok_or(diesel::NotFound)?;
        *self.identity.write().unwrap_or_else(PoisonError::into_inner) = identity;
        Ok(())
    }
}
