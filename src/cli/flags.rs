//! The settings. Each is a flag and a variable.

use std::time::Duration;

use clap::builder::BoolishValueParser;
use clap::{Args, value_parser};
use reqwest::Url;

use crate::clock::DAY;

#[derive(Args)]
pub struct StoreFlags {
    /// A SQLite file or a postgres:// URL [default: rentonce.db, or a file in a sandbox's --data-dir]
    #[arg(long, env = "DATABASE_URL", hide_env_values = true)]
    pub database_url: Option<String>,
    /// The most database connections
    #[arg(long, env = "RENTONCE_POOL_SIZE", default_value_t = 8, value_parser = value_parser!(u16).range(1..=256))]
    pub pool_size: u16,
}

#[derive(Args)]
pub struct GatewayFlags {
    /// The payment gateway, such as `https://api.stripe.com`
    #[arg(long, env = "RENTONCE_GATEWAY_URL", value_parser = http_url)]
    pub gateway_url: Option<Url>,
    /// The gateway's secret key
    #[arg(long, env = "RENTONCE_GATEWAY_KEY", hide_env_values = true)]
    pub gateway_key: Option<String>,
    /// The longest wait for one call to the gateway, the SMS provider or a webhook's receiver
    #[arg(long, env = "RENTONCE_GATEWAY_TIMEOUT", default_value = "10s", value_parser = span)]
    pub gateway_timeout: Duration,
    /// This process's background calls to the gateway in a second. 0 is no limit [default: 20, or 0 in a sandbox]
    #[arg(long, env = "RENTONCE_GATEWAY_RATE", value_parser = value_parser!(u32).range(..=1_000_000))]
    pub gateway_rate: Option<u32>,
    /// The secret that signs the gateway's webhooks
    #[arg(long, env = "RENTONCE_WEBHOOK_SECRET", hide_env_values = true)]
    pub webhook_secret: Option<String>,
}

#[derive(Args)]
pub struct RetentionFlag {
    /// How long an idempotency key is remembered
    #[arg(long, env = "RENTONCE_KEY_RETENTION", default_value = "72h", value_parser = span)]
    pub key_retention: Duration,
}

#[derive(Args)]
pub struct JobFlags {
    #[command(flatten)]
    pub gateway: GatewayFlags,
    #[command(flatten)]
    pub retention: RetentionFlag,
    /// How long a key stays claimed after its process dies
    #[arg(long, env = "RENTONCE_CLAIM_TIMEOUT", default_value = "30s", value_parser = span)]
    pub claim_timeout: Duration,
    /// How many calls to other services each of the worker's jobs makes at once
    #[arg(long, env = "RENTONCE_WORKER_WIDTH", default_value_t = 16, value_parser = value_parser!(u16).range(1..=1000))]
    pub worker_width: u16,
    /// Where to post text messages
    #[arg(long, env = "RENTONCE_SMS_URL", hide_env_values = true, value_parser = http_url)]
    pub sms_url: Option<Url>,
    /// Send texts through this Twilio account. Then --sms-url only replaces Twilio's address
    #[arg(long, env = "RENTONCE_TWILIO_ACCOUNT", requires_all = ["twilio_token", "twilio_from"])]
    pub twilio_account: Option<String>,
    /// That account's auth token
    #[arg(
        long,
        env = "RENTONCE_TWILIO_TOKEN",
        hide_env_values = true,
        requires = "twilio_account"
    )]
    pub twilio_token: Option<String>,
    /// The Twilio number or messaging service that texts come from
    #[arg(long, env = "RENTONCE_TWILIO_FROM", requires = "twilio_account")]
    pub twilio_from: Option<String>,
    /// Send webhooks to private and loopback addresses too, as a sandbox always does
    #[arg(long, env = "RENTONCE_ALLOW_PRIVATE_WEBHOOKS", value_parser = BoolishValueParser::new())]
    pub allow_private_webhooks: bool,
}

#[derive(Args)]
pub struct ServeFlags {
    /// The address to listen on. Port 0 picks a free one
    #[arg(long, env = "RENTONCE_LISTEN", default_value = "127.0.0.1:8080")]
    pub listen: String,
    #[command(flatten)]
    pub store: StoreFlags,
    #[command(flatten)]
    pub jobs: JobFlags,
    /// The pause between the worker's runs
    #[arg(long, env = "RENTONCE_WORKER_INTERVAL", default_value = "5s", value_parser = span)]
    pub worker_interval: Duration,
    /// Refuse a POST that has no Idempotency-Key [default: true, or false in a sandbox]
    #[arg(long, env = "RENTONCE_REQUIRE_KEY", value_parser = BoolishValueParser::new(), num_args = 0..=1, default_missing_value = "true")]
    pub require_key: Option<bool>,
    /// Requests a second for each user. 0 is no limit
    #[arg(long, env = "RENTONCE_RATE_LIMIT", default_value_t = 200, value_parser = value_parser!(u32).range(..=1_000_000))]
    pub rate_limit: u32,
    /// The most requests that run at once. More get 503
    #[arg(long, env = "RENTONCE_MAX_REQUESTS", default_value_t = 256, value_parser = value_parser!(u32).range(1..=100_000))]
    pub max_requests: u32,
    /// How long an idle connection stays open. Keep it above your load balancer's own limit
    #[arg(long, env = "RENTONCE_KEEP_ALIVE", default_value = "75s", value_parser = span)]
    pub keep_alive: Duration,
    /// An origin whose pages may call the API. Repeat it, or separate several with commas
    #[arg(long, env = "RENTONCE_CORS_ORIGIN", value_delimiter = ',', value_parser = origin)]
    pub cors_origin: Vec<String>,
    /// An address for Prometheus to read /metrics from
    #[arg(long, env = "RENTONCE_METRICS_LISTEN")]
    pub metrics_listen: Option<String>,
}

pub fn span(text: &str) -> Result<Duration, &'static str> {
    let span = humantime::parse_duration(text.trim()).ok();
    let span = span.filter(|span| (Duration::from_millis(1)..=3650 * DAY).contains(span));
    span.ok_or("expected 1ms to 10 years, with a unit, such as 500ms, 30s or 72h")
}

pub fn http_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or("expected a URL that starts with http:// or https://")
}

/// Spelled as a browser sends it: lower case, with no path and no default port.
fn origin(text: &str) -> Result<String, &'static str> {
    Ok(http_url(text)?.origin().ascii_serialization())
}
