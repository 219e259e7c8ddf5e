//! The `/sandbox` routes.

use std::time::{Duration, Instant};

use actix_web::web::{self, Data, ServiceConfig};
use serde::Deserialize;
use serde_json::{Value, json};

use super::clock::{self, Move};
use super::fault::Fault;
use super::findings::findings;
use super::gateway::MAX_FAULTS;
use super::journal::{Request, Seen};
use super::{Sandbox, scenario};
use crate::db::{AccountId, Connection, LeaseId};
use crate::http::{Answer, Json, Path, Problem};
use crate::idempotency::{IdempotencyKey, Key};

pub fn configure(config: &mut ServiceConfig) {
    config.service(
        web::scope("/sandbox")
            .service(web::resource("/scenarios").post(create))
            .service(web::resource("/scenarios/{id}/faults").post(queue_faults))
            .service(web::resource("/scenarios/{id}/release").post(release))
            .service(web::resource("/scenarios/{id}/journal").get(journal))
            .service(web::resource("/clock").get(read_clock).post(move_clock)),
    );
}

impl Sandbox {
    async fn leases(&self, id: AccountId) -> Result<Vec<LeaseId>, Problem> {
        self.cx.db.read(move |conn| scenario::leases_of(conn, id)).await
    }

    /// Points the gateway at this sandbox: its webhooks, its clock and the demo lease.
    pub async fn introduce(&self, url: &str, webhook_secret: &str) -> Result<(), Problem> {
        self.gateway.send_webhooks_to(&format!("{url}/webhooks/gateway"), webhook_secret).await?;
        self.gateway.set_clock(self.cx.clock.now()).await?;
        self.gateway
            .extend(scenario::DEMO, &self.leases(scenario::DEMO).await?, &[])
            .await
            .map(drop)
    }
}

async fn create(sandbox: Data<Sandbox>) -> Result<Answer, Problem> {
    let now = sandbox.cx.clock.now();
    let scenario = sandbox.cx.db.write(move |conn| scenario::create(conn, now)).await?;
    // A scenario is of use with the gateway down too, and queuing faults names the leases again.
    let _ = sandbox.gateway.extend(scenario.id, &sandbox.leases(scenario.id).await?, &[]).await;
    Answer::created(&format!("/sandbox/scenarios/{}/journal", scenario.id), &scenario)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Script {
    faults: Vec<Fault>,
}

async fn queue_faults(
    sandbox: Data<Sandbox>,
    Path(id): Path<AccountId>,
    Json(Script { faults }): Json<Script>,
) -> Result<Answer, Problem> {
    let leases = sandbox.leases(id).await?;
    Fault::check_all(&faults)?;
    if faults.len() > MAX_FAULTS || !sandbox.gateway.extend(id, &leases, &faults).await? {
        return Err(Problem::invalid_field(
            "faults",
            format!("at most {MAX_FAULTS} can be waiting"),
        ));
    }
    Answer::ok(&json!({ "queued": faults.len() }))
}

async fn release(sandbox: Data<Sandbox>, Path(id): Path<AccountId>) -> Result<Answer, Problem> {
    sandbox.leases(id).await?;
    // A test that has just seen a 409 can be ahead of the request that is about to be held.
    let started = Instant::now();
    loop {
        let released = sandbox.gateway.release(id).await?;
        let running =
            sandbox.journals.read(id).iter().any(|request| request.outcome == Seen::Running);
        if released > 0 || !running || started.elapsed() > Duration::from_secs(2) {
            return Answer::ok(&json!({ "released": released }));
        }
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

async fn journal(sandbox: Data<Sandbox>, Path(id): Path<AccountId>) -> Result<Answer, Problem> {
    let leases = sandbox.leases(id).await?;
    let requests = sandbox.journals.read(id);
    let Value::Object(mut journal) = sandbox.gateway.report(id, &leases).await? else {
        return Err(Problem::unavailable("the gateway is not the fake one"));
    };
    journal.insert("findings".into(), json!(findings(&requests)));
    journal.insert("requests".into(), json!(requests));
    journal.insert("keys".into(), sandbox.cx.db.read(move |conn| key_rows(conn, &requests)).await?);
    Answer::ok(&journal)
}

/// The rows of `idempotency_keys` that these requests used.
fn key_rows(conn: &mut Connection, requests: &[Request]) -> Result<Value, Problem> {
    let mut rows = Vec::new();
    let mut seen = std::collections::HashSet::new();
    for request in requests.iter().filter(|request| seen.insert((request.user_id, &request.key))) {
        let Some(Ok(key)) = request.key.clone().map(Key::try_from) else { continue };
        let Some(row) = IdempotencyKey::find(conn, &request.user_id.to_string(), &key)? else {
            continue;
        };
        let state = match (row.status, row.claim_token) {
            (Some(_), _) => "finished",
            (None, None) => "released",
            (None, Some(_)) if row.is_running() => "running",
            (None, Some(_)) => "abandoned",
        };
        let request_hash = hex::encode(&row.request_hash);
        rows.push(json!({
            "user_id": row.user_id, "key": row.key, "state": state, "status": row.status, "request_hash": request_hash,
        }));
    }
    Ok(rows.into())
}

async fn read_clock(sandbox: Data<Sandbox>) -> Result<Answer, Problem> {
    Answer::ok(&json!({ "now": sandbox.cx.clock.now() }))
}

async fn move_clock(
    sandbox: Data<Sandbox>,
    Json(Move { to }): Json<Move>,
) -> Result<Answer, Problem> {
    let (_alone, cx) = (sandbox.moving_clock.lock().await, &sandbox.cx);
    // The clock runs on after it is set, so asking for the same time again is not going back.
    let earliest = clock::last_setting(&cx.db).await?.map_or(cx.clock.now(), |last| last.to.0);
    if to.0 < earliest {
        let why = format!(
            "the clock only moves forward, and it is {}",
            cx.clock.now().utc().to_rfc3339()
        );
        return Err(Problem::invalid_field("to", why));
    }
    // What is due already is done at the old time, as it would have been.
    sandbox.worker.run_due().await;
    if to.0 > cx.clock.now() {
        clock::set(&cx.db, &cx.clock, to).await?;
    }
    sandbox.gateway.set_clock(cx.clock.now()).await?;
    let failed_jobs = sandbox.worker.run_due().await;
    Answer::ok(&json!({ "now": cx.clock.now(), "failed_jobs": failed_jobs }))
}
