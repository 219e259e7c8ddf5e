//! The two handlers on sqlx.

use actix_web::error::ErrorInternalServerError;
use actix_web::{Result, web};
use rentonce_idempotency::{Answer, SqlxStore};
use serde_json::Value;
use sqlx::PgConnection;
use sqlx::postgres::PgPoolOptions;

use crate::shop::{self, CONNECTIONS, created, new_id};

type Attempt = rentonce_idempotency::Attempt<SqlxStore>;

async fn insert(conn: &mut PgConnection, order: &Value) -> sqlx::Result<String> {
    let (id, insert) = (new_id(), sqlx::query("INSERT INTO orders (id, item) VALUES ($1, $2)"));
    insert.bind(&id).bind(order["item"].as_str()).execute(conn).await.map(|_| id)
}

async fn one(attempt: Attempt, order: web::Json<Value>) -> Result<Answer> {
    let finished = attempt.finish(async |conn| insert(conn, &order).await.map(|id| created(&id)));
    finished.await.map_err(ErrorInternalServerError)
}

async fn two(attempt: Attempt, order: web::Json<Value>) -> Result<Answer> {
    let id = attempt.transaction(async |conn| insert(conn, &order).await);
    let id = id.await.map_err(ErrorInternalServerError)?;
    let update = sqlx::query("UPDATE orders SET item = 'done' WHERE id = $1").bind(&id);
    let finished = attempt.finish(async |conn| update.execute(conn).await.map(|_| created(&id)));
    finished.await.map_err(ErrorInternalServerError)
}

pub async fn serve(url: &str, pings: bool) {
    let pool = PgPoolOptions::new().max_connections(CONNECTIONS).test_before_acquire(pings);
    let store = SqlxStore::new(pool.connect(url).await.unwrap());
    shop::serve(store, || [web::post().to(one), web::post().to(two)]).await;
}
