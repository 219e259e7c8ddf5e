//! Reading how many effects there have been. Only this can show that a request ran twice unseen.

use std::ffi::OsString;
use std::time::{Duration, Instant};

use clap::Args;
use reqwest::Url;
use reqwest::header::HeaderMap;
use serde_json::Value;

use super::process::{Process, command};
use crate::input::{http_url, json_pointer};
use crate::outgoing::plain_client;
use crate::serving::CannotRun;

pub const FLAGS: &str = "--count-url or --count-command";

/// A service that has just lost a connection may fail for a moment.
const LONGEST_WAIT: Duration = Duration::from_secs(10);

#[derive(Args, Clone, Default)]
pub struct CountFlags {
    /// A GET whose answer is the number of effects so far
    #[arg(long, value_parser = http_url, conflicts_with = "count_command")]
    pub count_url: Option<Url>,
    /// Where the count is in that answer's JSON, such as /total. An array counts as its length
    #[arg(long, value_name = "POINTER", value_parser = json_pointer)]
    count_pointer: Option<String>,
    /// A shell command that prints the number of effects so far
    #[arg(long, value_name = "COMMAND")]
    count_command: Option<OsString>,
}

pub struct Counter {
    flags: CountFlags,
    http: reqwest::Client,
    headers: HeaderMap,
}

impl CountFlags {
    /// The `headers` may hold a credential, so they go only to the origin of `service`.
    pub fn counter(
        self,
        service: &Url,
        mut headers: HeaderMap,
    ) -> Result<Option<Counter>, CannotRun> {
        let url = self.count_url.as_ref();
        if url.is_none() && self.count_command.is_none() {
            return Ok(None);
        } else if url.is_some_and(|url| url.origin() != service.origin()) {
            headers.clear();
        }
        let http = plain_client(LONGEST_WAIT, url.is_some_and(|url| url.scheme() == "https"))?;
        Ok(Some(Counter { flags: self, http, headers }))
    }
}

impl Counter {
    pub async fn read(&self) -> Result<i64, CannotRun> {
        let text = match &self.flags.count_url {
            Some(url) => self.fetch(url).await?,
            None => self.run_command().await?,
        };
        let json: Value = serde_json::from_str(&text).unwrap_or_default();
        let count = match json.pointer(self.flags.count_pointer.as_deref().unwrap_or_default()) {
            Some(Value::Array(rows)) => rows.len().try_into().ok(),
            Some(Value::String(digits)) => digits.parse().ok(),
            other => other.and_then(Value::as_i64),
        };
        let wanted = "a bare integer or an array, or have one at --count-pointer";
        Ok(count
            .ok_or_else(|| format!("the count must be {wanted}, but was: {:.160}", text.trim()))?)
    }

    async fn fetch(&self, url: &Url) -> Result<String, CannotRun> {
        let started = Instant::now();
        loop {
            let answer = self.http.get(url.clone()).headers(self.headers.clone()).send().await;
            let may_pass = answer
                .as_ref()
                .map_or(true, |it| it.status().is_server_error() || it.status() == 429);
            if !may_pass || started.elapsed() > LONGEST_WAIT {
                let answer = answer.map_err(|_| "nothing answers at --count-url")?;
                let (status, text) = (answer.status(), answer.text().await.unwrap_or_default());
                return Ok(if status.is_success() { text } else { format!("{status} {text}") });
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }

    async fn run_command(&self) -> Result<String, CannotRun> {
        let (shell, flag) = if cfg!(windows) { ("cmd", "/C") } else { ("sh", "-c") };
        let script = self.flags.count_command.clone().unwrap_or_default();
        let mut process = Process::start(command(&[shell.into(), flag.into(), script]))?;
        if !process.ends_within(LONGEST_WAIT).await || !process.finish().await?.success() {
            return Err(format!("--count-command failed. {}", process.last_words()).into());
        }
        Ok(process.stdout.text())
    }
}
