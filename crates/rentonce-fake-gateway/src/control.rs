//! The `/fake` routes by which a test queues faults and reads what the gateway saw.

use actix_web::web::{self, Data, Path, ServiceConfig};
use diesel::prelude::*;
use serde::Deserialize;
use uuid::Uuid;

use super::fake::FakeGateway;
use super::report::add_records;
use super::store::{INTENT, objects};
use crate::own_routes::{Answered, ok};
use rentonce_check::fault::{Fault, RequestLine, Step};
use rentonce_check::input::Json;

pub fn configure(config: &mut ServiceConfig) {
    config.route("/fake/count", web::get().to(count_all)).service(
        web::scope("/fake/scripts")
            .route("/{id}", web::post().to(extend))
            .route("/{id}/reach", web::post().to(reach))
            .route("/{id}/release", web::post().to(release))
            .route("/{id}/clear", web::post().to(clear))
            .route("/{id}/count", web::post().to(count))
            .route("/{id}/report", web::post().to(report)),
    );
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Script {
    leases: Vec<Uuid>,
    #[serde(default)]
    faults: Vec<Fault>,
}

async fn extend(fake: Data<FakeGateway>, id: Path<Uuid>, Json(script): Json<Script>) -> Answered {
    Fault::check_all(&script.faults, |_| None)?;
    ok(&fake.scripts.extend(*id, &script.leases, &script.faults))
}

#[derive(Deserialize)]
struct Reach {
    at: Step,
    request: Option<RequestLine>,
}

async fn reach(fake: Data<FakeGateway>, id: Path<Uuid>, Json(step): Json<Reach>) -> Answered {
    ok(&fake.scripts.reach(Some(*id), step.at, step.request.as_ref()).await)
}

async fn release(fake: Data<FakeGateway>, id: Path<Uuid>) -> Answered {
    ok(&fake.scripts.release(*id))
}

async fn clear(fake: Data<FakeGateway>, id: Path<Uuid>) -> Answered {
    ok(&fake.scripts.clear(*id))
}

/// How many debits the gateway has tried for these leases. Unlike a report, it has no limit.
async fn count(fake: Data<FakeGateway>, Json(script): Json<Script>) -> Answered {
    let leases: Vec<_> = script.leases.iter().map(Uuid::to_string).collect();
    let debits = objects::table.filter(objects::lease.eq_any(leases).and(objects::kind.eq(INTENT)));
    ok(&fake.db.read(move |conn| debits.count().get_result::<i64>(conn)).await?)
}

/// How many debits the gateway has tried in all, for a check's `--count-url`.
async fn count_all(fake: Data<FakeGateway>) -> Answered {
    let debits = objects::table.filter(objects::kind.eq(INTENT));
    ok(&fake.db.read(move |conn| debits.count().get_result::<i64>(conn)).await?)
}

async fn report(fake: Data<FakeGateway>, id: Path<Uuid>, Json(script): Json<Script>) -> Answered {
    let report = fake.scripts.report(*id);
    ok(&fake.db.read(move |conn| add_records(conn, report, *id, &script.leases)).await?)
}
