//! A shop on diesel-async and deadpool. The comments mark what it does to adopt the middleware.

use std::time::Duration;

use actix_web::dev::ServiceRequest;
use actix_web::error::{ErrorServiceUnavailable, ErrorUnauthorized};
use actix_web::http::StatusCode;
use actix_web::middleware::Compress;
use actix_web::web::{self, Data, Json};
use actix_web::{App, HttpServer, Result};
use diesel::{ExpressionMethods, QueryDsl, QueryResult};
use diesel_async::pooled_connection::{AsyncDieselConnectionManager, deadpool};
use diesel_async::{AsyncPgConnection, RunQueryDsl, SimpleAsyncConnection};
use rentonce_idempotency::{Answer, Attempt, DieselAsyncStore, Idempotency, Table};

diesel::table! { orders { id -> Integer, item -> Text } }

type Pool = deadpool::Pool<AsyncPgConnection>;

#[derive(serde::Deserialize)]
struct NewOrder {
    item: String,
}

// 1. The handler writes through `Attempt::finish`, in place of a transaction of its own.
async fn order(attempt: Attempt<DieselAsyncStore>, new: Json<NewOrder>) -> Result<Answer> {
    let work = async |conn: &mut AsyncPgConnection| -> QueryResult<Answer> {
        let insert = diesel::insert_into(orders::table).values(orders::item.eq(&new.item));
        let id: i32 = insert.returning(orders::id).get_result(conn).await?;
        Ok(Answer::json(StatusCode::CREATED, &id).with_header(("x-order-id", id)))
    };
    attempt.finish(work).await.map_err(ErrorServiceUnavailable)
}

async fn count(pool: Data<Pool>) -> Result<String> {
    let mut conn = pool.get().await.map_err(ErrorServiceUnavailable)?;
    let count = orders::table.count().get_result::<i64>(&mut conn).await;
    Ok(count.map_err(ErrorServiceUnavailable)?.to_string())
}

// 2. Keys belong to users. These two tokens stand for the app's own authentication.
async fn find_user(request: &mut ServiceRequest) -> Result<String> {
    match request.headers().get("authorization").map(|value| value.as_bytes()) {
        Some(b"Bearer token-1") => Ok("customer-1".into()),
        Some(b"Bearer token-2") => Ok("customer-2".into()),
        _ => Err(ErrorUnauthorized("Sign in first.")),
    }
}

#[actix_web::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let setting = |name, default: &str| std::env::var(name).unwrap_or(default.into());
    let pool =
        Pool::builder(AsyncDieselConnectionManager::new(std::env::var("DATABASE_URL")?)).build()?;
    // 3. The table of keys is made with the app's own. A real app would do this in a migration.
    let tables =
        Table::default().postgres_sql() + "CREATE TABLE orders (id SERIAL, item TEXT NOT NULL)";
    let tables = tables
        .replace(" TABLE ", " TABLE IF NOT EXISTS ")
        .replace(" INDEX ", " INDEX IF NOT EXISTS ");
    pool.get().await?.batch_execute(&tables).await?;

    // 4. The middleware shares the app's pool, and wraps what it is to protect.
    let once = Idempotency::builder(DieselAsyncStore::new(pool.clone()), find_user)
        .claim_timeout(Duration::from_secs(setting("CLAIM_TIMEOUT_SECONDS", "30").parse()?))
        .build();
    let app = move || {
        let quote = async || format!("A kettle costs 20 as of {:?}.", std::time::SystemTime::now());
        App::new()
            .app_data(Data::new(pool.clone()))
            .wrap(once.clone())
            .route("/orders", web::post().to(order))
            .route("/orders/count", web::get().to(count))
            .route("/quotes", web::post().to(quote).wrap(Compress::default()))
    };
    let server = HttpServer::new(app).bind(setting("LISTEN", "127.0.0.1:8090"))?;
    println!("listening on http://{}", server.addrs()[0]);
    Ok(server.run().await?)
}
