//! The fake SMS provider. It sends nothing, and keeps each text for its scenario's journal.

use actix_web::HttpRequest;
use actix_web::web::{self, Data, ServiceConfig};
use diesel::prelude::*;
use serde::Deserialize;
use serde_json::json;

use super::fake::FakeGateway;
use super::store::texts;
use crate::own_routes::{Answered, ok};
use rentonce_check::input::Json;

pub fn configure(config: &mut ServiceConfig) {
    config.route("/fake/sms", web::post().to(text));
}

#[derive(Deserialize)]
struct Text {
    to: String,
    body: String,
}

/// An SMS provider that honours `Idempotency-Key`.
async fn text(fake: Data<FakeGateway>, request: HttpRequest, Json(text): Json<Text>) -> Answered {
    let header =
        |name| request.headers().get(name).and_then(|value| value.to_str().ok()).map(String::from);
    let row = (
        texts::key.eq(header("idempotency-key")),
        texts::account.eq(header("rentonce-account")),
        texts::phone.eq(text.to),
        texts::body.eq(text.body),
    );
    let insert = diesel::insert_or_ignore_into(texts::table).values(row);
    let sent = fake.db.write(move |conn| insert.execute(conn)).await? == 1;
    ok(&json!({ "sent": sent }))
}
