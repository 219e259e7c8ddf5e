//! The client to test, as the command line describes it.

use std::ffi::OsString;
use std::time::Duration;

use clap::Args;
use clap::builder::PossibleValuesParser;
use reqwest::{Method, Url};

use super::cases;
use crate::check::count::CountFlags;
use crate::check::report::Format;
use crate::input::{http_url, method, span};
use crate::key_place::KeyPlace;

#[derive(Args)]
pub struct Client {
    /// Test a client of this API, through a proxy. Without it, the client pays rent in a sandbox
    #[arg(long, value_name = "URL", value_parser = http_url)]
    pub upstream: Option<Url>,
    #[command(flatten)]
    pub count: CountFlags,
    /// A header for --count-url, as 'Name: value'. Repeat it for more
    #[arg(long, requires = "upstream")]
    pub header: Vec<String>,
    #[command(flatten)]
    pub key_place: KeyPlace,
    /// The method of the request that has the effect [default: any that is not a read]
    #[arg(long, requires = "upstream", value_parser = method)]
    pub method: Option<Method>,
    /// Send to an address that is not loopback
    #[arg(long)]
    pub allow_remote: bool,
    /// Run only this case. Repeat it, or separate several with commas
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = PossibleValuesParser::new(cases::names()))]
    pub case: Vec<String>,
    /// The longest that one run of the command may take
    #[arg(long, default_value = "55s", value_parser = span)]
    pub patience: Duration,
    /// The form of the report
    #[arg(long, default_value = "text", ignore_case = true)]
    pub format: Format,
    /// The client. It makes one request with an effect to `$RENTONCE_URL`, and its last line is `done`,
    /// `not_done` or `unknown`. In the sandbox it posts `$RENTONCE_PAYMENT` to /api/payments
    #[arg(last = true, required = true)]
    pub command: Vec<OsString>,
}
