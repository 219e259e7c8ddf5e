//! The `/sandbox` routes.

use actix_web::http::Method;
use actix_web::web::Data;
use serde_json::{Value, json};

use super::clock::{self, Move};
use super::key_rows::key_rows;
use super::settle::{Settle, settle};
use super::state::Sandbox;
use super::{openapi, scenario};
use crate::db::AccountId;
use crate::http::Access::Anyone;
use crate::http::{Endpoint, Json, Path, Problem, created, ok};
use rentonce_check::fault::{Fault, Faults, Flaw};
use rentonce_check::journal::Journal;
use rentonce_check::report::Report;
use rentonce_check::script::{MAX_WAITING, Script, release_once_held};
use rentonce_idempotency::Answer;

/// The service's endpoints, and the sandbox's own.
pub fn endpoints() -> Vec<Endpoint> {
    let now = json!({ "type": "string", "format": "date-time" });
    let integer = json!({ "type": "integer" });
    let of_a_scenario = [
        Endpoint::new(Method::POST, "/sandbox/scenarios/{id}/faults", Anyone, queue_faults)
            .summary("Queue faults")
            .body::<Faults>()
            .answers_with(200, openapi::count("queued")),
        Endpoint::new(Method::DELETE, "/sandbox/scenarios/{id}/faults", Anyone, clear_faults)
            .summary("Forget the faults that have not fired")
            .answers_with(200, openapi::count("cleared")),
        Endpoint::new(Method::POST, "/sandbox/scenarios/{id}/release", Anyone, release)
            .summary("Let held requests go on")
            .answers_with(200, openapi::count("released")),
        Endpoint::new(Method::POST, "/sandbox/scenarios/{id}/settle", Anyone, settle)
            .summary("Settle the payments that are pending or processing")
            .body::<Settle>()
            .answers_with(200, openapi::count("failed_jobs")),
        Endpoint::new(Method::GET, "/sandbox/scenarios/{id}/journal", Anyone, journal)
            .summary("Read what happened, and the client's mistakes")
            .answers::<Report>(200),
        Endpoint::new(Method::GET, "/sandbox/scenarios/{id}/count", Anyone, count)
            .summary("Count the debits that the gateway has tried")
            .answers_with(200, json!({ "application/json": { "schema": integer } })),
    ];
    let mut endpoints = crate::api::endpoints();
    endpoints.extend([
        Endpoint::new(Method::POST, "/sandbox/scenarios", Anyone, create)
            .summary("Make an account in which two roommates owe rent")
            .answers_with(201, openapi::scenario()),
        Endpoint::new(Method::GET, "/sandbox/clock", Anyone, read_clock)
            .summary("Read the clock")
            .answers_with(200, openapi::object(&json!({ "now": now }))),
        Endpoint::new(Method::POST, "/sandbox/clock", Anyone, move_clock)
            .summary("Move the clock forward, and do all the work that is then due")
            .body::<Move>()
            .answers_with(200, openapi::object(&json!({ "now": now, "failed_jobs": integer }))),
    ]);
    endpoints.extend(of_a_scenario.map(|endpoint| endpoint.refuses(404, "not_found")));
    endpoints
}

async fn create(sandbox: Data<Sandbox>) -> Result<Answer, Problem> {
    let now = sandbox.cx.clock.now();
    let scenario = sandbox.cx.db.write(move |conn| scenario::create(conn, now)).await?;
    // A scenario is of use with the gateway down too, and queuing faults names the leases again.
    let _ = sandbox.gateway.extend(scenario.id, &sandbox.leases(scenario.id).await?, &[]).await;
    Ok(created(&format!("/sandbox/scenarios/{}/journal", scenario.id), &scenario))
}

fn flaw_in_sandbox(fault: &Fault) -> Option<Flaw> {
    let why = "the sandbox fires faults only on GET, POST and PATCH";
    let flaws = [
        (fault.names_method(&["PUT", "DELETE"]), "method", why),
        (fault.headers.is_some(), "headers", "only the proxy takes it"),
        (fault.json.is_some(), "json", "only the proxy takes it"),
    ];
    flaws.into_iter().find(|flaw| flaw.0).map(|(_, field, why)| (field, why))
}

async fn queue_faults(
    sandbox: Data<Sandbox>,
    Path(id): Path<AccountId>,
    Json(Faults { faults }): Json<Faults>,
) -> Result<Answer, Problem> {
    let leases = sandbox.leases(id).await?;
    Fault::check_all(&faults, flaw_in_sandbox)?;
    if faults.len() > MAX_WAITING || !sandbox.gateway.extend(id, &leases, &faults).await? {
        return Err(Script::too_many().into());
    }
    Ok(ok(&json!({ "queued": faults.len() })))
}

async fn clear_faults(
    sandbox: Data<Sandbox>,
    Path(id): Path<AccountId>,
) -> Result<Answer, Problem> {
    sandbox.leases(id).await?;
    Ok(ok(&json!({ "cleared": sandbox.gateway.clear(id).await? })))
}

async fn release(sandbox: Data<Sandbox>, Path(id): Path<AccountId>) -> Result<Answer, Problem> {
    sandbox.leases(id).await?;
    let is_running = || sandbox.journals.peek(id.0, Journal::is_running).unwrap_or(false);
    let released =
        release_once_held(async || sandbox.gateway.release(id).await, is_running).await?;
    Ok(ok(&json!({ "released": released })))
}

async fn count(sandbox: Data<Sandbox>, Path(id): Path<AccountId>) -> Result<Answer, Problem> {
    Ok(ok(&sandbox.gateway.count_debits(id, &sandbox.leases(id).await?).await?))
}

async fn journal(sandbox: Data<Sandbox>, Path(id): Path<AccountId>) -> Result<Answer, Problem> {
    let leases = sandbox.leases(id).await?;
    let journal = sandbox.journals.peek(id.0, Journal::clone).unwrap_or_default();
    let Value::Object(mut rest) = sandbox.gateway.report(id, &leases).await? else {
        return Err(Problem::unavailable("the gateway is not the fake one"));
    };
    let requests = journal.requests.clone();
    rest.insert("keys".into(), sandbox.cx.db.read(move |conn| key_rows(conn, &requests)).await?);
    Ok(ok(&Report::new(journal, rest.into())))
}

async fn read_clock(sandbox: Data<Sandbox>) -> Result<Answer, Problem> {
    Ok(ok(&json!({ "now": sandbox.cx.clock.now() })))
}

async fn move_clock(
    sandbox: Data<Sandbox>,
    Json(Move { to }): Json<Move>,
) -> Result<Answer, Problem> {
    let (_alone, cx) = (sandbox.moving_clock.lock().await, &sandbox.cx);
    // The clock runs on after it is set, so asking for the same time again is not going back.
    let earliest =
        clock::last_setting(&cx.db).await?.map_or(cx.clock.now().utc(), |last| last.to.0);
    if to.0 < earliest {
        let why = format!(
            "the clock only moves forward, and it is {}",
            cx.clock.now().utc().to_rfc3339()
        );
        return Err(Problem::invalid_field("to", why));
    }
    // What is due already is done at the old time, as it would have been.
    sandbox.worker.run_due().await;
    if to.0 > cx.clock.now().utc() {
        clock::set(&cx.db, &cx.clock, to).await?;
    }
    sandbox.gateway.set_clock(cx.clock.now()).await?;
    let failed_jobs = sandbox.worker.run_due().await;
    Ok(ok(&json!({ "now": cx.clock.now(), "failed_jobs": failed_jobs })))
}
