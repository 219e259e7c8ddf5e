//! The two handlers on Diesel and r2d2.

use actix_web::error::ErrorInternalServerError;
use actix_web::{Result, web};
use diesel::prelude::*;
use diesel::r2d2::{ConnectionManager, Pool};
use rentonce_idempotency::{Answer, DieselStore};
use serde_json::Value;

use crate::shop::{self, CONNECTIONS, created, new_id, orders};

type Attempt = rentonce_idempotency::Attempt<DieselStore<PgConnection>>;

fn insert(conn: &mut PgConnection, order: &Value) -> QueryResult<String> {
    let id = new_id();
    let row = (orders::id.eq(&id), orders::item.eq(order["item"].as_str()));
    diesel::insert_into(orders::table).values(row).execute(conn).map(|_| id)
}

async fn one(attempt: Attempt, order: web::Json<Value>) -> Result<Answer> {
    let finished = attempt.finish(move |conn| insert(conn, &order).map(|id| created(&id)));
    finished.await.map_err(ErrorInternalServerError)
}

async fn two(attempt: Attempt, order: web::Json<Value>) -> Result<Answer> {
    let id = attempt.transaction(move |conn| insert(conn, &order));
    let id = id.await.map_err(ErrorInternalServerError)?;
    let update = diesel::update(orders::table.find(id.clone())).set(orders::item.eq("done"));
    let finished = attempt.finish(move |conn| update.execute(conn).map(|_| created(&id)));
    finished.await.map_err(ErrorInternalServerError)
}

pub async fn serve(url: &str, pings: bool) {
    let pool = Pool::builder().max_size(CONNECTIONS).test_on_check_out(pings);
    let pool = pool.build(ConnectionManager::<PgConnection>::new(url)).unwrap();
    shop::serve(DieselStore::new(pool), || [web::post().to(one), web::post().to(two)]).await;
}
