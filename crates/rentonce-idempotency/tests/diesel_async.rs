//! The diesel-async store, on both of its pools. It needs `TEST_DATABASE_URL`.

#![allow(clippy::unwrap_used, reason = "these are tests")]

use diesel::result::Error;
use diesel::{ExpressionMethods, QueryDsl};
use diesel_async::pooled_connection::{AsyncDieselConnectionManager, bb8, deadpool};
use diesel_async::{AsyncConnection, AsyncPgConnection, RunQueryDsl, SimpleAsyncConnection};
use rentonce_idempotency::conformance::{Effects, check_store, check_transactions};
use rentonce_idempotency::{Answer, Attempt, DieselAsyncStore, Table};

mod schema {
    diesel::table! { effects (name) { name -> Text } }
}
use schema::effects;

/// The URL of a schema that no other test uses.
#[derive(Clone)]
struct Shop(String);

impl Shop {
    async fn open() -> Self {
        let schema = format!("test_{}", uuid::Uuid::new_v4().simple());
        let server = std::env::var("TEST_DATABASE_URL").unwrap();
        let shop = Self(format!("{server}?options=-csearch_path%3D{schema}"));
        let keys = Table::default().postgres_sql();
        let tables = format!("CREATE SCHEMA {schema}; {keys} CREATE TABLE effects (name TEXT)");
        shop.connect().await.batch_execute(&tables).await.unwrap();
        shop
    }

    async fn connect(&self) -> AsyncPgConnection {
        AsyncPgConnection::establish(&self.0).await.unwrap()
    }

    async fn check(self, store: DieselAsyncStore) {
        check_store(store.clone()).await;
        check_transactions(store, self).await;
    }
}

/// An app's own transaction must nest inside the attempt's.
async fn insert(conn: &mut AsyncPgConnection, name: String) -> Result<usize, Error> {
    let insert = diesel::insert_into(effects::table).values(effects::name.eq(name));
    conn.transaction(async |conn| insert.execute(conn).await).await
}

impl Effects<DieselAsyncStore> for Shop {
    async fn add(&self, attempt: &Attempt<DieselAsyncStore>, name: String) -> bool {
        attempt.transaction(async |conn| insert(conn, name).await).await.is_ok()
    }

    async fn finish(
        &self,
        attempt: Attempt<DieselAsyncStore>,
        name: String,
        answer: Option<Answer>,
    ) -> Option<Answer> {
        attempt
            .finish(async |conn| insert(conn, name).await.and(answer.ok_or(Error::NotFound)))
            .await
            .ok()
    }

    async fn count(&self, name: String) -> i64 {
        effects::table.find(name).count().get_result(&mut self.connect().await).await.unwrap()
    }
}

#[actix_web::test]
#[ignore = "needs PostgreSQL"]
async fn it_conforms_on_deadpool() {
    let shop = Shop::open().await;
    let pool = deadpool::Pool::builder(AsyncDieselConnectionManager::new(&shop.0)).build().unwrap();
    Box::pin(shop.check(DieselAsyncStore::new(pool))).await;
}

#[actix_web::test]
#[ignore = "needs PostgreSQL"]
async fn it_conforms_on_bb8() {
    let shop = Shop::open().await;
    let pool =
        bb8::Pool::builder().build(AsyncDieselConnectionManager::new(&shop.0)).await.unwrap();
    Box::pin(shop.check(DieselAsyncStore::new(pool))).await;
}
