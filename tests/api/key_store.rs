//! The service's own `Database` as the middleware's store, under the suite that every store must pass.

use std::rc::Rc;

use diesel::connection::SimpleConnection;
use rentonce::{Connection, Database};
use rentonce_idempotency::{Answer, DieselStore, conformance};

use crate::support::*;

#[actix_web::test]
async fn the_services_database_passes_the_suite_for_stores() {
    let db = Db::new();
    let store = DieselStore::from_pool(Database::open(&db.url, 8).await.unwrap());
    db.execute("CREATE TABLE things (id TEXT)").unwrap();
    conformance::check_store(store.clone()).await;
    conformance::check_transactions(store, Things(Rc::new(db))).await;
}

#[derive(Clone)]
struct Things(Rc<Db>);

type StoreAttempt = rentonce_idempotency::Attempt<DieselStore<Connection>>;

impl conformance::Effects<DieselStore<Connection>> for Things {
    async fn add(&self, attempt: &StoreAttempt, name: String) -> bool {
        let insert = format!("INSERT INTO things VALUES ('{name}')");
        attempt.transaction(move |conn| conn.batch_execute(&insert)).await.is_ok()
    }

    async fn finish(
        &self,
        attempt: StoreAttempt,
        name: String,
        answer: Option<Answer>,
    ) -> Option<Answer> {
        let insert = format!("INSERT INTO things VALUES ('{name}')");
        let answer = answer.ok_or(diesel::NotFound);
        attempt.finish(move |conn| conn.batch_execute(&insert).and(answer)).await.ok()
    }

    async fn count(&self, name: String) -> i64 {
        self.0.count(&format!("things WHERE id = '{name}'")).try_into().unwrap()
    }
}
