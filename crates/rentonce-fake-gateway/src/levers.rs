//! The `/fake` routes by which a test moves the clock, steers webhooks and plays the banks.

use actix_web::web::{self, Data, ServiceConfig};
use diesel::prelude::*;
use serde::Deserialize;
use serde_json::{Value, json};

use super::bank::catch_up;
use super::disputes::{self, Change};
use super::fake::FakeGateway;
use super::store::{self, DISPUTE, INTENT, objects};
use super::tx::{Tx, transaction};
use super::webhooks::Endpoints;
use super::{customers, intents};
use crate::clock::ClockTime;
use crate::money::MAX_AMOUNT;
use crate::own_routes::{Answered, Refused, ok};
use rentonce_check::input::Json;
use rentonce_check::input::any_case;
use rentonce_check::problem::Problem;

pub fn configure(config: &mut ServiceConfig) {
    config
        .route("/fake/clock", web::post().to(set_clock))
        .route("/fake/webhook", web::post().to(set_webhook))
        .route("/fake/deliveries", web::post().to(switch_deliveries))
        .route("/fake/disputes", web::post().to(dispute))
        .route("/fake/revocations", web::post().to(revoke))
        .route("/fake/settlements", web::post().to(settle));
}

/// Makes a change, and answers with the changed object once its webhooks have been tried.
async fn change(
    fake: &Data<FakeGateway>,
    work: impl FnOnce(&mut Tx<'_>) -> Result<Value, Refused> + Send + 'static,
) -> Answered {
    let object = transaction(fake, work).await?;
    catch_up(fake).await?;
    ok(&object)
}

fn debit_in(tx: &mut Tx<'_>, id: &str, status: &str) -> Result<Value, Refused> {
    let intent = store::get(tx.conn, INTENT, id)?.filter(|intent| intent["status"] == status);
    intent.ok_or_else(|| Problem::not_found(&format!("debit whose status is {status}")).into())
}

/// Refuses an id or a code that the gateway would never write.
fn check_name(field: &str, name: Option<&str>) -> Result<(), Problem> {
    let is_plain =
        |name: &str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if name.is_none_or(|name| (1..=100).contains(&name.len()) && is_plain(name)) {
        return Ok(());
    }
    Err(Problem::invalid_field(field, "must be 1 to 100 letters, digits and underscores"))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Move {
    to: ClockTime,
}

async fn set_clock(fake: Data<FakeGateway>, Json(Move { to }): Json<Move>) -> Answered {
    fake.clock.set(&fake.db, to).await?;
    catch_up(&fake).await?;
    ok(&json!({ "now": fake.clock.now() }))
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
) -> Answered {
    ok(&json!({ "accepted": fake.webhooks.offer(Endpoints { urls: vec![url], secret }) }))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Deliveries {
    enabled: bool,
}

async fn switch_deliveries(
    fake: Data<FakeGateway>,
    Json(Deliveries { enabled }): Json<Deliveries>,
) -> Answered {
    fake.webhooks.switch(&fake.db, enabled).await?;
    ok(&json!({ "enabled": enabled }))
}

async fn dispute(fake: Data<FakeGateway>, Json(request): Json<Change>) -> Answered {
    check_dispute(&request)?;
    let work = move |tx: &mut Tx<'_>| {
        let intent = debit_in(tx, &request.payment_intent, "succeeded")?;
        let mut all = store::under(tx.conn, DISPUTE, &request.payment_intent)?.into_iter();
        let earlier = all.rfind(|one| request.id.as_ref().is_none_or(|id| one["id"] == **id));
        if let (None, Some(id)) = (&earlier, &request.id)
            && objects::table.filter(objects::id.eq(id)).count().get_result::<i64>(tx.conn)? > 0
        {
            return Err(Problem::invalid_field("id", "is not one of this debit's disputes").into());
        }
        Ok(disputes::apply(tx, &intent, earlier, &request)?)
    };
    change(&fake, work).await
}

fn check_dispute(request: &Change) -> Result<(), Problem> {
    check_name("id", request.id.as_deref())?;
    check_name("reason", request.reason.as_deref())?;
    if request.amount.is_some_and(|amount| !(1..=MAX_AMOUNT).contains(&amount)) {
        return Err(Problem::invalid_field("amount", format!("must be from 1 to {MAX_AMOUNT}")));
    }
    let movements = request.balance_transactions.as_deref().unwrap_or_default();
    let fits = |amount: i64| (-MAX_AMOUNT..=MAX_AMOUNT).contains(&amount);
    if movements.len() > 10
        || !movements.iter().all(|one| one.amount != 0 && fits(one.amount) && fits(one.fee))
    {
        let why = format!("takes up to 10, with amounts from 1 to {MAX_AMOUNT} of either sign");
        return Err(Problem::invalid_field("balance_transactions", why));
    }
    if request.settlement.is_some_and(|one| !(0.0001..=10_000.0).contains(&one.exchange_rate)) {
        let why = "must be from 0.0001 to 10000";
        return Err(Problem::invalid_field("settlement.exchange_rate", why));
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Succeeded,
    Failed,
    Canceled,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settle {
    payment_intent: String,
    #[serde(deserialize_with = "any_case")]
    status: Outcome,
    code: Option<String>,
}

async fn settle(fake: Data<FakeGateway>, Json(request): Json<Settle>) -> Answered {
    check_name("code", request.code.as_deref())?;
    let work = move |tx: &mut Tx<'_>| {
        let mut intent = debit_in(tx, &request.payment_intent, "processing")?;
        if request.status == Outcome::Canceled {
            intents::mark_canceled(tx, &mut intent, request.code.as_deref())?;
            return Ok(intent);
        }
        let code = request.code.as_deref().unwrap_or("insufficient_funds");
        let failure_code = (request.status == Outcome::Failed).then_some(code);
        intents::settle(tx, &mut intent, failure_code, tx.now)?;
        Ok(intent)
    };
    change(&fake, work).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Revocation {
    payment_method: String,
}

/// The payer tells their bank to end a mandate.
async fn revoke(fake: Data<FakeGateway>, Json(request): Json<Revocation>) -> Answered {
    let work = move |tx: &mut Tx<'_>| {
        let mandate = customers::end_mandate(tx, &request.payment_method)?;
        mandate.ok_or_else(|| Problem::not_found("saved bank account").into())
    };
    change(&fake, work).await
}
