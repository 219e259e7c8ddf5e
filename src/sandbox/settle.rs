//! Ending a scenario's 202s on command, without moving the clock that all scenarios share.

use actix_web::web::Data;
use diesel::prelude::*;
use serde::Deserialize;
use serde_json::json;
use utoipa::ToSchema;

use super::state::Sandbox;
use crate::db::schema::payments;
use crate::db::{AccountId, text_enum};
use crate::http::{Json, Path, Problem, ok};
use rentonce_idempotency::Answer;

text_enum! {
    BankVerdict {
        Succeeded = "succeeded",
        Failed = "failed",
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Settle {
    /// How each bank debit that is `processing` ends. `succeeded`, if not given.
    status: Option<BankVerdict>,
}

pub async fn settle(
    sandbox: Data<Sandbox>,
    Path(id): Path<AccountId>,
    Json(Settle { status }): Json<Settle>,
) -> Result<Answer, Problem> {
    let leases = sandbox.leases(id).await?;
    // This comes first, because a pending payment may turn out to be a bank debit.
    let mut failed_jobs = check_payments_now(&sandbox, id).await?;

    let report = sandbox.gateway.report(id, &leases).await?;
    let debits = report["debits"].as_array().into_iter().flatten();
    let processing: Vec<_> = debits.filter(|debit| debit["status"] == "processing").collect();
    let status = status.unwrap_or(BankVerdict::Succeeded).as_str();
    for debit in &processing {
        sandbox.gateway.settle(&debit["id"], status).await?;
    }
    if !processing.is_empty() {
        // A fault may have dropped the webhooks that would have told the service.
        failed_jobs += check_payments_now(&sandbox, id).await?;
    }
    Ok(ok(&json!({ "failed_jobs": failed_jobs })))
}

/// Has the worker take up the scenario's open payments at once. It returns how many jobs failed.
async fn check_payments_now(sandbox: &Sandbox, id: AccountId) -> Result<usize, Problem> {
    let now = sandbox.cx.clock.now();
    let waiting = payments::account_id.eq(id).and(payments::check_at.gt(now));
    let make_due = diesel::update(payments::table.filter(waiting)).set(payments::check_at.eq(now));
    sandbox.cx.db.write(move |conn| make_due.execute(conn)).await?;
    Ok(sandbox.worker.run_due().await)
}
