//! The `/fake` routes, which no real gateway has: scripts, the clock, disputes and SMS.

use actix_web::HttpRequest;
use actix_web::web::{self, Data, ServiceConfig};
use diesel::prelude::*;
use serde::Deserialize;
use serde_json::{Value, json};
use uuid::Uuid;

use super::store::{self, DISPUTE, INTENT, REFUND, objects, texts};
use super::{Endpoints, FakeGateway, catch_up, money};
use crate::db::{Connection, insert_if_absent, text_enum};
use crate::http::{Answer, Json, Path, Problem};
use crate::sandbox::clock::{self, Move};
use crate::sandbox::fault::{Fault, Step};

/// The most objects, and the most texts, in one report.
const MAX_REPORTED: i64 = 1000;

pub fn configure(config: &mut ServiceConfig) {
    config.route("/healthz", web::get().to(async || "ok")).service(
        web::scope("/fake")
            .route("/scripts/{id}", web::post().to(extend))
            .route("/scripts/{id}/reach", web::post().to(reach))
            .route("/scripts/{id}/release", web::post().to(release))
            .route("/scripts/{id}/report", web::post().to(report))
            .route("/clock", web::post().to(set_clock))
            .route("/webhook", web::post().to(set_webhook))
            .route("/disputes", web::post().to(dispute))
            .route("/sms", web::post().to(text)),
    );
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Script {
    leases: Vec<Uuid>,
    #[serde(default)]
    faults: Vec<Fault>,
}

async fn extend(
    fake: Data<FakeGateway>,
    Path(id): Path<Uuid>,
    Json(script): Json<Script>,
) -> Result<Answer, Problem> {
    Fault::check_all(&script.faults)?;
    Answer::ok(&fake.scripts.extend(id, &script.leases, &script.faults))
}

#[derive(Deserialize)]
struct Reach {
    at: Step,
}

async fn reach(
    fake: Data<FakeGateway>,
    Path(id): Path<Uuid>,
    Json(step): Json<Reach>,
) -> Result<Answer, Problem> {
    Answer::ok(&fake.scripts.reach(Some(id), step.at).await)
}

async fn release(fake: Data<FakeGateway>, Path(id): Path<Uuid>) -> Result<Answer, Problem> {
    Answer::ok(&fake.scripts.release(id))
}

async fn report(
    fake: Data<FakeGateway>,
    Path(id): Path<Uuid>,
    Json(script): Json<Script>,
) -> Result<Answer, Problem> {
    let mut report = fake.scripts.report(id);
    let work = move |conn: &mut Connection| {
        let leases = script.leases.iter().map(Uuid::to_string);
        let rows = objects::table.filter(objects::lease.eq_any(leases)).order(objects::seq.desc());
        let rows = rows.limit(MAX_REPORTED).select((objects::key, objects::json));
        let rows = rows.load::<(Option<String>, String)>(conn)?;
        let rows: Vec<_> =
            rows.into_iter().rev().map(|(key, json)| (key, store::parse(&json))).collect();
        for (name, kind) in [("debits", INTENT), ("refunds", REFUND), ("disputes", DISPUTE)] {
            let moved = |object: &Value| {
                kind != INTENT
                    || matches!(object["status"].as_str(), Some("succeeded" | "processing"))
            };
            let wanted =
                rows.iter().filter(|(_, object)| object["object"] == kind && moved(object));
            report[name] = wanted.map(|(key, object)| summary(key.as_deref(), object)).collect();
        }

        let sent = texts::table.filter(texts::account.eq(id.to_string())).order(texts::seq.desc());
        let sent = sent.limit(MAX_REPORTED).select((texts::key, texts::phone, texts::body));
        let sent = sent.load::<(Option<String>, String, String)>(conn)?.into_iter().rev();
        report["messages"] =
            sent.map(|(key, to, body)| json!({ "key": key, "to": to, "body": body })).collect();
        Answer::ok(&report)
    };
    fake.db.read(work).await
}

fn summary(gateway_key: Option<&str>, object: &Value) -> Value {
    let mut summary = json!({ "gateway_key": gateway_key });
    for name in ["id", "amount", "currency", "status"] {
        summary[name] = object[name].clone();
    }
    for (name, value) in object["metadata"].as_object().into_iter().flatten() {
        summary[name] = value.clone();
    }
    summary
}

async fn set_clock(
    fake: Data<FakeGateway>,
    Json(Move { to }): Json<Move>,
) -> Result<Answer, Problem> {
    clock::set(&fake.db, &fake.clock, to).await?;
    catch_up(&fake).await?;
    Answer::ok(&json!({ "now": fake.clock.now() }))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Webhook {
    url: String,
    secret: String,
}

async fn set_webhook(
    fake: Data<FakeGateway>,
    Json(Webhook { url, secret }): Json<Webhook>,
) -> Result<Answer, Problem> {
    Answer::ok(&json!({ "accepted": fake.webhooks.offer(Endpoints { urls: vec![url], secret }) }))
}

text_enum! {
    DisputeStatus {
        WarningNeedsResponse = "warning_needs_response",
        WarningClosed = "warning_closed",
        NeedsResponse = "needs_response",
        Lost = "lost",
        Won = "won",
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Dispute {
    payment_intent: String,
    status: DisputeStatus,
}

/// Answers once the webhooks have been tried.
async fn dispute(fake: Data<FakeGateway>, Json(request): Json<Dispute>) -> Result<Answer, Problem> {
    let answer = store::transaction(&fake, move |tx| {
        let intent = store::get(tx.conn, INTENT, &request.payment_intent)?;
        let intent = intent.filter(|intent| intent["status"] == "succeeded");
        let intent = intent.ok_or_else(|| Problem::not_found("debit that has succeeded"))?;
        Answer::ok(&money::dispute(tx, &intent, request.status.as_str())?)
    });
    let answer = answer.await?;
    catch_up(&fake).await?;
    Ok(answer)
}

#[derive(Deserialize)]
struct Text {
    to: String,
    body: String,
}

/// An SMS provider that honours `Idempotency-Key`.
async fn text(
    fake: Data<FakeGateway>,
    request: HttpRequest,
    Json(text): Json<Text>,
) -> Result<Answer, Problem> {
    let header =
        |name| request.headers().get(name).and_then(|value| value.to_str().ok()).map(String::from);
    let row = (
        texts::key.eq(header("idempotency-key")),
        texts::account.eq(header("rentonce-account")),
        texts::phone.eq(text.to),
        texts::body.eq(text.body),
    );
    let sent = fake.db.write(move |conn| insert_if_absent!(conn, texts::table, row)).await?;
    Answer::ok(&json!({ "sent": sent }))
}
