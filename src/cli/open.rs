//! From settings to a database, a gateway and a worker, with the checks that keep play money
//! and real money apart.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::flags::{GatewayFlags, JobFlags, StoreFlags};
use super::output::Failure;
use crate::clock::{Clock, Moment};
use crate::db::{self, Database, Whereabouts, facts};
use crate::gateway::{Gateway, is_live};
use crate::http::client;
use crate::jobs::worker::{Settings, Worker};
use crate::workflows::context::Context;
use crate::workflows::error::Error;
use crate::workflows::identity::Identity;
use crate::workflows::outbox::{SmsProvider, Twilio};
use crate::workflows::webhook_client::WebhookClient;
use crate::workflows::{gateway_account, older_formats, pausing};

const MODE: &str = "mode";
const SANDBOX: &str = "sandbox";
const LIVE: &str = "live";

/// The gateway allows 25 calls a second to each endpoint. The rest is left for tenants.
const DEFAULT_GATEWAY_RATE: u32 = 20;

/// An open database, with the clock that goes with it.
pub struct Store {
    pub db: Database,
    pub clock: Clock,
    pub is_sandbox: bool,
    pub identity: Identity,
    /// Whether this process runs the fake gateway itself, which then needs no proof of its account.
    pub has_own_gateway: bool,
}

/// What a new database becomes. It keeps that mode for good.
#[derive(Clone, Copy)]
pub enum IfNew {
    Sandbox(Option<Moment>),
    Live,
    Undecided,
}

/// The database that this command has opened.
static OPENED: OnceLock<Database> = OnceLock::new();

/// Leaves all of the books in a SQLite file, and none only in its log.
pub async fn checkpoint_before_exit() {
    if let Some(db) = OPENED.get()
        && let Err(error) = db.last_checkpoint().await
    {
        tracing::error!(%error, "the newest changes are only in the database's -wal file. Keep it");
    }
}

impl StoreFlags {
    pub fn url(&self) -> &str {
        self.database_url.as_deref().unwrap_or("rentonce.db")
    }

    pub async fn open(&self, if_new: IfNew) -> Result<Store, Failure> {
        let file = db::file_of(self.url()).map_err(|why| format!("{why}. Check --database-url"))?;
        // An audit of a file that it has just created would pass, and a job would find nothing due.
        if let Some(missing) = file.filter(|file| !file.exists())
            && matches!(if_new, IfNew::Undecided)
        {
            let hint = "Check --database-url. A sandbox's is rentonce.db in its --data-dir";
            return Err(format!("there is no database at {}. {hint}", missing.display()).into());
        }
        let hint = match file {
            Some(_) => "Check --database-url. A sound copy is made by `rentonce backup`",
            None => "Check --database-url, and that the server is running",
        };
        let db = Database::open(self.url(), self.pool_size.into()).await;
        let db = db.map_err(|error| format!("{error}. {hint}"))?;
        // A plain copy of a file that was being written can be torn.
        let same = db.clone();
        let whole = db.read(move |conn| match same.whereabouts(conn)? {
            Whereabouts::Moved => db::backup::check_whole(conn),
            _ => Ok(()),
        });
        whole.await.map_err(|error| format!("cannot open the database: {error}. {hint}"))?;
        OPENED.get_or_init(|| db.clone());
        let is_sandbox = mode_of(&db, if_new).await?.as_deref() == Some(SANDBOX);
        let clock = if is_sandbox { sandbox_clock(&db, if_new).await? } else { Clock::default() };
        let (known, now) = (db.read(Identity::load).await?, clock.now());
        let identity = match known {
            Some(identity) => identity,
            None => db.write(move |conn| Identity::establish(conn, now)).await?,
        };
        older_formats::close_past_periods(&db, now).await?;
        Ok(Store { db, clock, is_sandbox, identity, has_own_gateway: false })
    }
}

/// A sandbox's clock carries on from where it was last set.
#[cfg(feature = "sandbox")]
async fn sandbox_clock(db: &Database, if_new: IfNew) -> Result<Clock, Failure> {
    let start = match if_new {
        IfNew::Sandbox(start) => Some(start.unwrap_or_else(Moment::real).utc()),
        IfNew::Live | IfNew::Undecided => None,
    };
    Ok(crate::sandbox::clock::restore(db, start.map(rentonce_fake_gateway::ClockTime)).await?)
}

#[cfg(not(feature = "sandbox"))]
async fn sandbox_clock(_: &Database, _: IfNew) -> Result<Clock, Failure> {
    Err("this database is a sandbox's, and this build has no sandbox".into())
}

/// Only a new database is written to, so that a start does not wait for a busy server's lock.
async fn mode_of(db: &Database, if_new: IfNew) -> diesel::QueryResult<Option<String>> {
    let new_mode = match (db.read(|conn| facts::get(conn, MODE)).await?, if_new) {
        (None, IfNew::Sandbox(_)) => SANDBOX,
        (None, IfNew::Live) => LIVE,
        (mode, _) => return Ok(mode),
    };
    db.write(move |conn| facts::add(conn, MODE, new_mode).and_then(|_| facts::get(conn, MODE)))
        .await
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
        } else if is_live(key) && url.scheme() != "https" {
            return Err(
                "a live gateway key is only sent over TLS. Use an https:// --gateway-url".into()
            );
        }
        Ok((url, key))
    }

    pub fn context(&self, store: Store) -> Result<Context, Failure> {
        let (url, key) = self.require()?;
        if store.is_sandbox && is_live(key) {
            return Err(NO_LIVE_KEY.into());
        }
        let gateway =
            Gateway::new(url.clone(), key.into(), self.gateway_timeout, store.clock.clone())?;
        let default_rate = if store.is_sandbox { 0 } else { DEFAULT_GATEWAY_RATE };
        let secret = self.webhook_secret.as_deref().map(str::trim);
        Ok(Context {
            paced_gateway: gateway.paced(self.gateway_rate.unwrap_or(default_rate)),
            gateway,
            webhook_client: WebhookClient::new(self.gateway_timeout, store.is_sandbox),
            db: store.db,
            clock: store.clock,
            // With an empty secret, anyone could sign.
            webhook_secret: secret.filter(|secret| !secret.is_empty()).map(Into::into),
            // Only the commands that send anything have a flag for it.
            claim_timeout: Duration::ZERO,
            identity: Arc::new(store.identity.into()),
            freshness: Arc::default(),
            allowance: Arc::default(),
        })
    }
}

impl JobFlags {
    pub async fn start(&self, store: Store) -> Result<(Context, Worker), Failure> {
        let has_own_gateway = store.has_own_gateway;
        let mut cx = Context { claim_timeout: self.claim_timeout, ..self.gateway.context(store)? };
        if self.allow_private_webhooks {
            cx.webhook_client = WebhookClient::new(self.gateway.gateway_timeout, true);
        }
        let sms = self.sms_provider()?;
        pausing::check(&cx).await?;
        if has_own_gateway {
            gateway_account::accept(&cx, None).await?;
        }
        // If the gateway cannot say now, each sweep asks again, and until then nothing is sent.
        let account = tokio::time::timeout(Duration::from_secs(3), gateway_account::check(&cx));
        if let Ok(Err(refusal @ Error::WrongGateway(_))) = account.await {
            return Err(refusal.into());
        }
        let (key_retention, width) = (self.retention.key_retention, self.worker_width.into());
        Ok((cx.clone(), Worker::new(cx, Settings { sms, key_retention, width })))
    }

    fn sms_provider(&self) -> Result<Option<SmsProvider>, Failure> {
        let setting = |flag: &Option<String>| flag.as_deref().unwrap_or_default().trim().to_owned();
        let twilio = self.twilio_account.is_some().then(|| Twilio {
            account: setting(&self.twilio_account),
            token: setting(&self.twilio_token).into(),
            from: setting(&self.twilio_from),
        });
        let url = match (self.sms_url.clone(), &twilio) {
            (Some(url), _) => url,
            (None, Some(_)) => "https://api.twilio.com".parse()?,
            (None, None) => return Ok(None),
        };
        let http = client::for_url(&url, self.gateway.gateway_timeout)?;
        Ok(Some(SmsProvider { http, url, twilio, first_pause: self.claim_timeout }))
    }
}
