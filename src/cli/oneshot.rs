//! The commands that do one thing and exit.

use std::process::ExitCode;

use serde_json::{Value, json};
use uuid::Uuid;

use super::flags::{GatewayFlags, JobFlags, RetentionFlag, StoreFlags};
use super::open::{IfNew, Store};
use super::output::{Failure, say};
use crate::clock::Moment;
use crate::db::{AccountId, Connection, UserId};
use crate::http::Name;
use crate::jobs::audit;
use crate::models::pause;
use crate::models::token::{self, Token};
use crate::models::user::{self, User};

pub async fn create_account(name: String, store: &StoreFlags) -> Result<(), Failure> {
    let name = Name::try_from(name).map_err(|why| format!("--name {why}"))?;
    let Store { db, clock, .. } = store.open(IfNew::Live).await?;
    let work = move |conn: &mut Connection| {
        let manager = user::create_account(conn, AccountId(Uuid::now_v7()), name.0, clock.now())?;
        issue_token(conn, &manager, clock.now())
    };
    say(db.write(work).await?);
    Ok(())
}

pub async fn create_token(id: Uuid, store: &StoreFlags) -> Result<(), Failure> {
    let Store { db, clock, .. } = store.open(IfNew::Undecided).await?;
    let user = db.read(move |conn| user::find(conn, UserId(id))).await?;
    let user = user.ok_or("there is no such user. Their ids are in the table `users`")?;
    if !user.active {
        return Err("that user is disabled, and cannot sign in. Name an active manager".into());
    }
    say(db.write(move |conn| issue_token(conn, &user, clock.now())).await?);
    Ok(())
}

fn issue_token(conn: &mut Connection, user: &User, now: Moment) -> diesel::QueryResult<Value> {
    let token = token::new_secret();
    Token::new(user.id, &token, now).insert(conn)?;
    Ok(json!({ "account_id": user.account_id, "user_id": user.id, "token": token }))
}

pub async fn prune_keys(store: &StoreFlags, retention: &RetentionFlag) -> Result<(), Failure> {
    let Store { db, clock, .. } = store.open(IfNew::Undecided).await?;
    let pruned = db.prune_keys(clock.now().utc() - retention.key_retention).await?;
    say(format_args!("expired keys deleted: {pruned}"));
    Ok(())
}

pub async fn run_jobs(store: &StoreFlags, jobs: &JobFlags) -> Result<ExitCode, Failure> {
    jobs.gateway.require()?;
    let (cx, worker) = jobs.start(store.open(IfNew::Undecided).await?).await?;
    let failures = worker.run_due().await;
    say(format_args!("jobs that failed: {failures}"));
    let pause = cx.db.read(pause::current).await?;
    if let Some(pause) = pause {
        say(pause.cause);
    }
    Ok(u8::from(failures > 0 || pause.is_some()).into())
}

pub async fn audit(store: &StoreFlags, gateway: &GatewayFlags) -> Result<ExitCode, Failure> {
    let store = store.open(IfNew::Undecided).await?;
    let compare = gateway.gateway_url.is_some() || gateway.gateway_key.is_some();
    let (db, now) = (store.db.clone(), store.clock.now());
    let cx = compare.then(|| gateway.context(store)).transpose()?;
    let report = audit::audit(&db, cx.map(|cx| cx.paced_gateway.patient()).as_ref(), now).await;
    let report = report.map_err(|error| format!("the audit did not finish: {error}"))?;

    let audit::Report { leases, payments, refunds, unknown_outcomes, unswept, differences } =
        report;
    unswept.lines.iter().for_each(|line| say(format_args!("not swept yet: {line}")));
    differences.lines.iter().for_each(say);
    let pending = unknown_outcomes + unswept.count;
    let against =
        if compare { "compared with the gateway" } else { "not compared with the gateway" };
    say(format_args!(
        "leases: {leases}, payments: {payments}, refunds: {refunds}, pending: {pending} ({against})"
    ));
    say(format_args!("differences: {}", differences.count));
    Ok(u8::from(differences.count > 0).into())
}
