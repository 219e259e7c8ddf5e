//! From settings to a database, a gateway and a worker, with the checks that keep play money
//! and real money apart.

use super::Failure;
use super::flags::{GatewayFlags, JobFlags, StoreFlags};
use crate::clock::Clock;
use crate::context::Context;
use crate::db::{Database, Tables, facts};
use crate::gateway::{Gateway, http_client};
use crate::messages::Provider;
use crate::sandbox;
use crate::worker::Worker;

const MODE: &str = "mode";
const SANDBOX: &str = "sandbox";
const LIVE: &str = "live";

/// An open database, with the clock that goes with it.
pub struct Store {
    pub db: Database,
    pub clock: Clock,
    pub is_sandbox: bool,
}

/// What a new database becomes. It keeps that mode for good.
#[derive(Clone, Copy)]
pub enum IfNew {
    Sandbox(Option<sandbox::clock::Target>),
    Live,
    Undecided,
}

impl StoreFlags {
    pub async fn open(&self, if_new: IfNew) -> Result<Store, Failure> {
        let url = self.database_url.as_deref().unwrap_or("rentonce.db");
        // An audit of a file that it has just created would pass, and a job would find nothing due.
        let is_missing = !url.contains("://") && !std::path::Path::new(url).exists();
        if is_missing && matches!(if_new, IfNew::Undecided) {
            let hint = "Check --database-url. A sandbox's is rentonce.db in its --data-dir";
            return Err(format!("there is no database at {url}. {hint}").into());
        }
        let db = Database::open_with(url, self.pool_size.into(), Tables::All).await;
        let db = db.map_err(|error| {
            format!("{error}. Check --database-url, and that the server is running")
        })?;
        let mode = db.write(move |conn| match if_new {
            IfNew::Sandbox(_) => facts::settle(conn, MODE, SANDBOX).map(Some),
            IfNew::Live => facts::settle(conn, MODE, LIVE).map(Some),
            IfNew::Undecided => facts::get(conn, MODE),
        });
        let is_sandbox = mode.await?.as_deref() == Some(SANDBOX);
        let clock = match if_new {
            _ if !is_sandbox => Clock::default(),
            IfNew::Sandbox(now) => {
                let start = now.unwrap_or(sandbox::clock::Target(crate::clock::Moment::real()));
                sandbox::clock::restore(&db, Some(start)).await?
            }
            _ => sandbox::clock::restore(&db, None).await?,
        };
        Ok(Store { db, clock, is_sandbox })
    }
}

pub fn is_live(key: Option<&str>) -> bool {
    key.is_some_and(|key| key.contains("_live_"))
}

pub const NO_LIVE_KEY: &str =
    "a sandbox refuses a live gateway key. Unset --gateway-key, or use a test key";

impl GatewayFlags {
    pub fn require(&self) -> Result<(&reqwest::Url, &str), Failure> {
        let key = self.gateway_key.as_deref().map(str::trim).filter(|key| !key.is_empty());
        let (url, key) = self.gateway_url.as_ref().zip(key).ok_or(
            "this needs both --gateway-url and --gateway-key. To try it with a fake gateway, run `rentonce sandbox`",
        )?;
        if !key.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(
                "--gateway-key holds a space or a character that is not ASCII. Copy it again"
                    .into(),
            );
        } else if is_live(Some(key)) && url.scheme() != "https" {
            return Err(
                "a live gateway key is only sent over TLS. Use an https:// --gateway-url".into()
            );
        }
        Ok((url, key))
    }

    pub fn client(&self, store: &Store) -> Result<Gateway, Failure> {
        let (url, key) = self.require()?;
        if store.is_sandbox && is_live(Some(key)) {
            return Err(NO_LIVE_KEY.into());
        }
        Ok(Gateway::new(url.clone(), key.into(), self.gateway_timeout, store.clock.clone())?)
    }
}

impl JobFlags {
    pub fn start(&self, store: Store) -> Result<(Context, Worker), Failure> {
        let secret = self.gateway.webhook_secret.as_deref().map(str::trim);
        let cx = Context {
            gateway: self.gateway.client(&store)?,
            db: store.db,
            clock: store.clock,
            // With an empty secret, anyone could sign.
            webhook_secret: secret.filter(|secret| !secret.is_empty()).map(Into::into),
            claim_timeout: self.claim_timeout,
        };
        let sms = match self.sms_url.clone() {
            Some(url) => Some(Provider { http: http_client(self.gateway.gateway_timeout)?, url }),
            None => None,
        };
        Ok((cx.clone(), Worker::new(cx, sms, self.retention.key_retention)))
    }
}
