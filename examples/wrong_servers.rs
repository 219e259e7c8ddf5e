//! BROKEN on purpose: two usual mistakes, as routes for `rentonce check server` to find. `/fenced` is
//! the same route done right.

mod common;

use std::time::Duration;

use actix_web::error::ErrorInternalServerError;
use actix_web::http::StatusCode;
use actix_web::web::{self, Data};
use actix_web::{App, HttpRequest, HttpServer, Result};
use common::{Db, query};
use diesel::prelude::*;
use rentonce_idempotency::{Answer, Attempt, DieselStore, Idempotency};
use schema::{checked_keys, payments};

mod schema {
    diesel::table! { payments (amount) { amount -> Integer } }
    diesel::table! { checked_keys (key) { key -> Text } }
}

const TABLES: &str =
    "CREATE TABLE payments (amount INTEGER); CREATE TABLE checked_keys (key TEXT);";

/// Two requests with one key can both find it free.
async fn check_then_insert(db: Data<Db>, request: HttpRequest) -> Result<Answer> {
    let key = format!("{:?}", request.headers().get("idempotency-key"));
    let seen = checked_keys::table.find(key.clone()).count();
    if query(&db, move |conn| seen.get_result::<i64>(conn)).await? > 0 {
        return Ok(paid());
    }
    call_another_service().await;
    let insert = diesel::insert_into(checked_keys::table).values(checked_keys::key.eq(key));
    query(&db, move |conn| conn.transaction(|conn| insert.execute(conn).and_then(|_| pay(conn))))
        .await
}

/// The payment commits first, and the middleware stores the answer later. A crash can part them.
async fn plain_handler(db: Data<Db>) -> Result<Answer> {
    let answer = query(&db, pay).await?;
    call_another_service().await;
    Ok(answer)
}

async fn fenced(attempt: Attempt<DieselStore<SqliteConnection>>) -> Result<Answer> {
    let answer = attempt.finish(pay).await.map_err(ErrorInternalServerError)?;
    call_another_service().await;
    Ok(answer)
}

fn pay(conn: &mut SqliteConnection) -> QueryResult<Answer> {
    diesel::insert_into(payments::table).values(payments::amount.eq(75_000)).execute(conn)?;
    Ok(paid())
}

fn paid() -> Answer {
    Answer::json(StatusCode::CREATED, &"paid")
}

async fn call_another_service() {
    tokio::time::sleep(Duration::from_millis(50)).await;
}

async fn count(db: Data<Db>) -> Result<String> {
    Ok(query(&db, |conn| payments::table.count().get_result::<i64>(conn)).await?.to_string())
}

#[actix_web::main]
async fn main() -> Result<(), common::Failure> {
    let setting = |name, default: &str| std::env::var(name).unwrap_or(default.into());
    let db = common::open(&setting("DATABASE_URL", "wrong_servers.db"), TABLES)?;
    let once = Idempotency::builder(DieselStore::new(db.clone()), async |_| Ok("tenant".into()));
    let once = once.claim_timeout(Duration::from_secs(1)).build();
    let app = move || {
        App::new()
            .app_data(Data::new(db.clone()))
            .route("/check_then_insert", web::post().to(check_then_insert))
            .route("/plain_handler", web::post().to(plain_handler).wrap(once.clone()))
            .route("/fenced", web::post().to(fenced).wrap(once.clone()))
            .route("/count", web::get().to(count))
    };
    let server = HttpServer::new(app).bind(setting("LISTEN", "127.0.0.1:8090"))?;
    println!("listening on http://{}", server.addrs()[0]);
    Ok(server.run().await?)
}
