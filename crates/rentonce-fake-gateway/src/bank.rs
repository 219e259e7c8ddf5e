//! What happens by itself as the fake's clock moves: debits settle or are returned, refunds end,
//! and links expire.

use actix_web::web::Data;
use diesel::QueryResult;
use serde_json::Value;

use super::disputes::{self, Change, Status};
use super::fake::FakeGateway;
use super::methods::{self, Behaviour};
use super::store::{self, DISPUTE, INTENT, SESSION, text};
use super::tx::{Tx, transaction};
use super::{checkout, intents, refunds, webhooks};

/// Makes every change that is due, and tries every webhook that is.
pub async fn catch_up(fake: &Data<FakeGateway>) -> QueryResult<()> {
    let now = fake.clock.now().timestamp();
    while fake.db.read(move |conn| store::next_due(conn, now)).await?.is_some() {
        transaction(fake, advance).await?;
    }
    webhooks::deliver(&fake.webhooks, &fake.db).await
}

/// Makes the change that has been due longest.
fn advance(tx: &mut Tx<'_>) -> QueryResult<()> {
    let Some((json, due)) = store::next_due(tx.conn, tx.now)? else { return Ok(()) };
    let mut object = store::parse(&json);
    match text(&object, "object") {
        INTENT => advance_debit(tx, object, due),
        SESSION => checkout::expire(tx, &mut object),
        _ => refunds::advance(tx, object),
    }
}

fn advance_debit(tx: &mut Tx<'_>, mut intent: Value, due: i64) -> QueryResult<()> {
    match methods::of(&intent).behaviour {
        Behaviour::IsReturned(reason) if intent["status"] == "succeeded" => {
            tx.save(&intent, None, &[])?;
            let id = text(&intent, "id");
            let earlier = store::under(tx.conn, DISPUTE, id)?.pop();
            let change = Change { reason: Some(reason.into()), ..Change::to(Status::Lost, id) };
            disputes::apply(tx, &intent, earlier, &change).map(drop)
        }
        Behaviour::Fails(code) => intents::settle(tx, &mut intent, Some(code), due),
        _ => intents::settle(tx, &mut intent, None, due),
    }
}
