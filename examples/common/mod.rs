//! The SQLite pool that the examples share.

use actix_web::web;
use diesel::connection::SimpleConnection;
use diesel::prelude::*;
use diesel::r2d2::{ConnectionManager, Pool};

pub type Db = Pool<ConnectionManager<SqliteConnection>>;
pub type Failure = Box<dyn std::error::Error>;

/// Opens a file, and gives a new one the middleware's table and these `tables`.
pub fn open(file: &str, tables: &str) -> Result<Db, Failure> {
    // SQLite has one writer at a time, so one connection keeps an example simple.
    let pool = Pool::builder()
        .max_size(1)
        .max_lifetime(None)
        .idle_timeout(None)
        .build(ConnectionManager::<SqliteConnection>::new(file))?;
    let mut conn = pool.get()?;
    if conn.batch_execute("SELECT 1 FROM idempotency_keys").is_err() {
        let keys = rentonce_idempotency::Table::default().sqlite_sql();
        conn.batch_execute(&format!("PRAGMA journal_mode = WAL; BEGIN; {keys} {tables} COMMIT;"))?;
    }
    Ok(pool)
}

/// Runs a query outside the middleware, on a thread that may block.
#[allow(dead_code, reason = "not every example needs it")]
pub async fn query<T: Send + 'static>(
    db: &Db,
    work: impl FnOnce(&mut SqliteConnection) -> QueryResult<T> + Send + 'static,
) -> actix_web::Result<T> {
    let db = db.clone();
    let run =
        move || work(&mut *db.get().map_err(|it| it.to_string())?).map_err(|it| it.to_string());
    web::block(run).await?.map_err(actix_web::error::ErrorInternalServerError)
}
