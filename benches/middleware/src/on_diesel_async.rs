//! The two handlers on diesel-async, with either of its pools.

use actix_web::error::ErrorInternalServerError;
use actix_web::{Result, web};
use diesel::{ExpressionMethods, QueryDsl, QueryResult};
use diesel_async::pooled_connection::{
    AsyncDieselConnectionManager, ManagerConfig, RecyclingMethod, bb8, deadpool,
};
use diesel_async::{AsyncPgConnection, RunQueryDsl};
use rentonce_idempotency::{Answer, DieselAsyncStore};
use serde_json::Value;

use crate::shop::{self, CONNECTIONS, created, new_id, orders};

type Attempt = rentonce_idempotency::Attempt<DieselAsyncStore>;

async fn insert(conn: &mut AsyncPgConnection, order: &Value) -> QueryResult<String> {
    let id = new_id();
    let row = (orders::id.eq(&id), orders::item.eq(order["item"].as_str()));
    diesel::insert_into(orders::table).values(row).execute(conn).await.map(|_| id)
}

async fn one(attempt: Attempt, order: web::Json<Value>) -> Result<Answer> {
    let finished = attempt.finish(async |conn| insert(conn, &order).await.map(|id| created(&id)));
    finished.await.map_err(ErrorInternalServerError)
}

async fn two(attempt: Attempt, order: web::Json<Value>) -> Result<Answer> {
    let id = attempt.transaction(async |conn| insert(conn, &order).await);
    let id = id.await.map_err(ErrorInternalServerError)?;
    let update = diesel::update(orders::table.find(&id)).set(orders::item.eq("done"));
    let finished = attempt.finish(async |conn| update.execute(conn).await.map(|_| created(&id)));
    finished.await.map_err(ErrorInternalServerError)
}

pub async fn serve(pool: &str, url: &str, pings: bool) {
    let mut config = ManagerConfig::default();
    if !pings {
        config.recycling_method = RecyclingMethod::Fast;
    }
    let manager = AsyncDieselConnectionManager::new_with_config(url, config);
    let store = if pool == "bb8" {
        let pool = bb8::Pool::builder().max_size(CONNECTIONS).build(manager);
        DieselAsyncStore::new(pool.await.unwrap())
    } else {
        let pool = deadpool::Pool::builder(manager).max_size(CONNECTIONS as usize).build();
        DieselAsyncStore::new(pool.unwrap())
    };
    shop::serve(store, || [web::post().to(one), web::post().to(two)]).await;
}
