//! The service to test, as the command line describes it.

use std::ffi::OsString;
use std::time::Duration;

use clap::Args;
use clap::builder::PossibleValuesParser;
use reqwest::header::HeaderName;
use reqwest::{Method, Url};

use super::suite;
use crate::check::count::CountFlags;
use crate::check::report::Format;
use crate::input::{http_url, json_pointer, method, span};

#[derive(Args)]
#[command(
    after_help = "In a URL, a body or a header, {{key}} stands for the key, which then travels \
    there. {{unique}} stands for a value that is new for each intent, and the same on its retries."
)]
pub struct Target {
    /// The route to test, such as `http://127.0.0.1:8090/orders`
    #[arg(value_parser = url_template)]
    pub url: String,
    /// The request's method
    #[arg(long, default_value = "POST", value_parser = method)]
    pub method: Method,
    /// A request that succeeds any number of times
    #[arg(long, default_value = "{}")]
    pub body: String,
    /// A header to send, as 'Name: value'. Repeat it for more
    #[arg(long)]
    pub header: Vec<String>,
    /// The header in which the key travels
    #[arg(long, value_name = "NAME", default_value = "Idempotency-Key")]
    pub key_header: HeaderName,
    /// A part of the JSON answer that may differ on a replay, such as `/request_id`. Repeat it for more
    #[arg(long, value_name = "POINTER", value_parser = json_pointer)]
    pub ignore: Vec<String>,
    #[command(flatten)]
    pub count: CountFlags,
    /// A second valid request, which differs from --body
    #[arg(long)]
    pub other_body: Option<String>,
    /// The header that names a second user, as 'Name: value'
    #[arg(long, value_name = "HEADER")]
    pub other_user: Option<String>,
    /// A second credential of the first user, as after a token is refreshed
    #[arg(long, value_name = "HEADER")]
    pub same_user: Option<String>,
    /// A second route that takes the same request
    #[arg(long, value_name = "URL", value_parser = url_template)]
    pub other_url: Option<String>,
    /// The same route on a second instance, which is running already
    #[arg(long, value_name = "URL", value_parser = url_template)]
    pub replica: Option<String>,
    /// A variable that holds the address of something that the service calls, such as `DATABASE_URL`.
    /// The check relays those calls, and breaks the request at each. Repeat it for more
    #[arg(long, value_name = "VARIABLE", requires = "command")]
    pub via: Vec<String>,
    /// Run only this case. Repeat it, or separate several with commas
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = PossibleValuesParser::new(suite::CASES.map(|case| case.name)))]
    pub case: Vec<String>,
    /// Send to an address that is not loopback
    #[arg(long)]
    pub allow_remote: bool,
    /// How long to retry a key that the service says is in use
    #[arg(long, default_value = "75s", value_parser = span)]
    pub patience: Duration,
    /// The form of the report
    #[arg(long, default_value = "text", ignore_case = true)]
    pub format: Format,
    /// The command that starts the service. The check kills and restarts it
    #[arg(last = true)]
    pub command: Vec<OsString>,
}

/// It stays text, because parsing would escape the braces of `{{key}}`.
fn url_template(text: &str) -> Result<String, &'static str> {
    http_url(text).map(|_| text.to_owned())
}

impl Target {
    /// The route, and the other addresses that the check sends to.
    pub fn urls(&self) -> impl Iterator<Item = Url> {
        let routes = [Some(&self.url), self.other_url.as_ref(), self.replica.as_ref()];
        routes.into_iter().flatten().flat_map(|url| url.parse()).chain(self.count.count_url.clone())
    }

    pub fn headers(&self) -> impl Iterator<Item = &String> {
        self.header.iter().chain(&self.other_user).chain(&self.same_user)
    }

    pub fn has_key_in_its_header(&self) -> bool {
        !self.header.iter().chain([&self.url, &self.body]).any(|text| text.contains("{{key}}"))
    }
}
