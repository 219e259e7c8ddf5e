//! An order service that has nothing to do with rent.

mod common;

use std::time::Duration;

use actix_web::dev::ServiceRequest;
use actix_web::error::{ErrorInternalServerError, ErrorUnauthorized};
use actix_web::http::StatusCode;
use actix_web::{App, HttpServer, web};
use diesel::prelude::*;
use rentonce_idempotency::{Answer, Attempt, DieselStore, Idempotency};
use schema::orders;

mod schema {
    diesel::table! { orders (id) { id -> Text, item -> Text } }
}

#[derive(serde::Deserialize)]
struct NewOrder {
    item: String,
}

/// Stands in for your own authentication.
async fn customer(request: &mut ServiceRequest) -> actix_web::Result<String> {
    match request.headers().get("authorization").and_then(|value| value.to_str().ok()) {
        Some("Bearer token-1") => Ok("customer-1".into()),
        Some("Bearer token-2") => Ok("customer-2".into()),
        _ => Err(ErrorUnauthorized("Send the header Authorization: Bearer token-1.")),
    }
}

async fn order(
    attempt: Attempt<DieselStore<SqliteConnection>>,
    new: web::Json<NewOrder>,
) -> actix_web::Result<Answer> {
    let id = uuid::Uuid::new_v4().to_string();
    let work = move |conn: &mut SqliteConnection| -> QueryResult<Answer> {
        let row = (orders::id.eq(&id), orders::item.eq(&new.item));
        diesel::insert_into(orders::table).values(row).execute(conn)?;
        let total: i64 = orders::table.count().get_result(conn)?;
        let body = serde_json::json!({ "id": id, "item": new.item, "orders": total });
        Ok(Answer::json(StatusCode::CREATED, &body))
    };
    // The order and the answer commit together, and only while this request holds the key.
    attempt.finish(work).await.map_err(ErrorInternalServerError)
}

async fn count(db: web::Data<common::Db>) -> actix_web::Result<String> {
    Ok(common::query(&db, |conn| orders::table.count().get_result::<i64>(conn)).await?.to_string())
}

#[actix_web::main]
async fn main() -> Result<(), common::Failure> {
    let setting = |name, default: &str| std::env::var(name).unwrap_or(default.into());
    let table = "CREATE TABLE orders (id TEXT PRIMARY KEY, item TEXT NOT NULL);";
    let db = common::open(&setting("DATABASE_URL", "orders.db"), table)?;

    let once = Idempotency::builder(DieselStore::new(db.clone()), customer)
        .claim_timeout(Duration::from_secs(setting("CLAIM_TIMEOUT_SECONDS", "30").parse()?))
        .build();

    let app = move || {
        App::new()
            .app_data(web::Data::new(db.clone()))
            .route("/orders", web::post().to(order).wrap(once.clone()))
            .route("/orders/count", web::get().to(count))
    };
    let server = HttpServer::new(app).bind(setting("LISTEN", "127.0.0.1:8090"))?;
    println!("listening on http://{}", server.addrs()[0]);
    Ok(server.run().await?)
}
