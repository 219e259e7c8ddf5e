//! `check client`: runs a command through every kind of trouble, and compares what it told its user
//! with what happened. It drives a sandbox or a proxy over HTTP, as any test suite can.

mod cases;
mod flags;
mod judge;
mod own_sandbox;
mod run;
mod scenario;
mod timeline;

use std::path::Path;
use std::time::Duration;

use futures_util::future::try_join_all;
use indicatif::ProgressBar;
use reqwest::Url;

pub use flags::Client;

use self::cases::Plan;
use self::own_sandbox::OwnSandbox;
use self::scenario::Scenario;
use super::count;
use super::report::Case;
use crate::input::{header, refuse_remote};
use crate::outgoing::plain_client;
use crate::proxy::{self, Proxy};
use crate::serving::{CannotRun, bind};

pub async fn check(
    client: &Client,
    rentonce: Option<&Path>,
    progress: &ProgressBar,
) -> Result<Vec<Case>, CannotRun> {
    let http = plain_client(Duration::from_mins(1), false)?;
    let only = &client.case;
    let plans =
        cases::ALL.iter().filter(|plan| only.is_empty() || only.contains(&plan.name.into()));
    if let Some(upstream) = &client.upstream {
        return through_a_proxy(client, &http, upstream, plans, progress).await;
    }
    let sandbox =
        OwnSandbox::start(rentonce.ok_or("give --upstream, the API that your client calls")?)
            .await?;
    progress.set_message("Running the cases side by side");
    try_join_all(plans.map(async |plan| {
        let scenario = Scenario::in_sandbox(&http, &sandbox.url, plan).await?;
        Ok(judge::judge(plan, &run::play(client, plan, &scenario).await?))
    }))
    .await
}

/// The cases run one after another, because they share one count of effects.
async fn through_a_proxy(
    client: &Client,
    http: &reqwest::Client,
    upstream: &Url,
    plans: impl Iterator<Item = &Plan>,
    progress: &ProgressBar,
) -> Result<Vec<Case>, CannotRun> {
    for url in client.count.count_url.iter().chain([upstream]) {
        refuse_remote(url.host_str().unwrap_or_default(), client.allow_remote)?;
    }
    let headers =
        client.header.iter().map(|text| header("--header", text)).collect::<Result<_, _>>()?;
    let no_count = format!("the check cannot tell one effect from two. Give {}", count::FLAGS);
    let counter = client.count.clone().counter(upstream, headers)?.ok_or(no_count)?;
    let listener = bind("127.0.0.1:0")?;
    let url = format!("http://{}", listener.local_addr()?);
    actix_web::rt::spawn(proxy::serve(listener, Proxy::new(upstream, client.key_place.clone())?)?);

    let mut done: Vec<Case> = Vec::new();
    for plan in plans.filter_map(Plan::for_any_api) {
        progress.set_message(plan.name);
        if done.first().is_some_and(|first| first.name == "clean" && !first.passed) {
            done.push(Case::new(plan.name, plan.about).skip("Fix clean first."));
            continue;
        }
        let scenario =
            Scenario::at_proxy(http, &url, &plan, client.method.as_ref(), &counter).await?;
        done.push(judge::judge(&plan, &run::play(client, &plan, &scenario).await?));
    }
    if done.is_empty() {
        return Err("that case needs the rent API, so it does not run with --upstream".into());
    }
    Ok(done)
}
