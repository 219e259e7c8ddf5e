//! What every handler and job is given.

use std::time::Duration;

use secrecy::SecretString;

use crate::clock::Clock;
use crate::db::Database;
use crate::gateway::Gateway;

#[derive(Clone)]
pub struct Context {
    pub db: Database,
    pub clock: Clock,
    pub gateway: Gateway,
    pub webhook_secret: Option<SecretString>,
    /// How long the worker leaves a new payment or refund to the request that made it.
    pub claim_timeout: Duration,
}
