//! The Diesel store, on r2d2 pools. PostgreSQL needs `TEST_DATABASE_URL`.

#![allow(clippy::unwrap_used, reason = "these are tests")]

mod defaults;
mod key_sources;

use std::marker::PhantomData;
use std::time::Duration;

use actix_web::http::StatusCode;
use actix_web::{App, test as actix_test, web};
use diesel::prelude::*;
use diesel::result::Error;
use rentonce_idempotency::conformance::{Effects, check_store, check_transactions};
use rentonce_idempotency::diesel::{Backend, DieselConnection};
use rentonce_idempotency::{Answer, Attempt, DieselStore, Idempotency, Table};

mod schema {
    diesel::table! { effects (name) { name -> Text } }
}
use schema::effects;

/// Diesel's own manager is behind a feature, which would make `cargo test` build Diesel again.
struct Manager<C> {
    url: String,
    set_up: String,
    connection: PhantomData<fn() -> C>,
}

impl<C: Connection + 'static> r2d2::ManageConnection for Manager<C> {
    type Connection = C;
    type Error = Error;

    fn connect(&self) -> QueryResult<C> {
        let mut conn = C::establish(&self.url).unwrap();
        conn.batch_execute(&self.set_up).map(|()| conn)
    }

    fn is_valid(&self, _: &mut C) -> QueryResult<()> {
        Ok(())
    }

    fn has_broken(&self, conn: &mut C) -> bool {
        std::thread::panicking() || conn.batch_execute("SELECT 1").is_err()
    }
}

struct Shop<C: Connection + 'static>(r2d2::Pool<Manager<C>>);

impl<C: Connection> Clone for Shop<C> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<C: Connection + DieselConnection> Shop<C> {
    fn open(url: String, set_up: String, tables: &str) -> Self {
        let manager = Manager { url, set_up, connection: PhantomData };
        let shop = Self(r2d2::Pool::builder().max_size(4).build(manager).unwrap());
        shop.execute(&format!("{tables} CREATE TABLE effects (name TEXT)"));
        shop
    }

    fn execute(&self, sql: &str) {
        self.0.get().unwrap().batch_execute(sql).unwrap();
    }

    fn store(&self) -> DieselStore<C> {
        DieselStore::new(self.0.clone())
    }
}

fn on_sqlite(tables: &str) -> (Shop<SqliteConnection>, tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let url = folder.path().join("db").display().to_string();
    (
        Shop::open(url, "PRAGMA busy_timeout = 60000; PRAGMA synchronous = OFF".into(), tables),
        folder,
    )
}

/// Each test has a schema of its own, and a time zone that would show a careless conversion.
fn on_postgres(tables: &str) -> Shop<PgConnection> {
    let schema = format!("test_{}", uuid::Uuid::new_v4().simple());
    let set_up = format!("SET search_path = {schema}, pg_catalog; SET TIME ZONE 'Asia/Kolkata'");
    let url = std::env::var("TEST_DATABASE_URL").unwrap();
    Shop::open(url, set_up, &format!("CREATE SCHEMA {schema}; {tables}"))
}

fn insert(conn: &mut impl DieselConnection, name: &str) -> QueryResult<usize> {
    let insert = diesel::insert_into(effects::table).values(effects::name.eq(name));
    match conn.backend() {
        // An app's own transaction must nest inside the attempt's.
        Backend::Postgres(conn) => conn.transaction(|conn| insert.execute(conn)),
        Backend::Sqlite(conn) => conn.transaction(|conn| insert.execute(conn)),
        _ => unreachable!(),
    }
}

impl<C: Connection + DieselConnection> Effects<DieselStore<C>> for Shop<C> {
    async fn add(&self, attempt: &Attempt<DieselStore<C>>, name: String) -> bool {
        attempt.transaction(move |conn| insert(conn, &name)).await.is_ok()
    }

    async fn finish(
        &self,
        attempt: Attempt<DieselStore<C>>,
        name: String,
        answer: Option<Answer>,
    ) -> Option<Answer> {
        attempt
            .finish(move |conn| insert(conn, &name).and(answer.ok_or(Error::NotFound)))
            .await
            .ok()
    }

    async fn count(&self, name: String) -> i64 {
        let count = effects::table.find(name).count();
        match self.0.get().unwrap().backend() {
            Backend::Postgres(conn) => count.get_result(conn).unwrap(),
            Backend::Sqlite(conn) => count.get_result(conn).unwrap(),
            _ => unreachable!(),
        }
    }
}

const APPS_OWN_TABLE: &str = "CREATE TABLE idempotency_keys (something_else TEXT);";

#[actix_web::test]
async fn sqlite_conforms_in_a_named_table() {
    let table = Table::named("order").unwrap();
    let (shop, _folder) = on_sqlite(&(table.sqlite_sql() + APPS_OWN_TABLE));
    check_store(shop.store().with_table(table.clone())).await;
    check_transactions(shop.store().with_table(table), shop).await;
}

#[actix_web::test]
#[ignore = "needs PostgreSQL"]
async fn postgres_conforms_in_a_named_table() {
    let table = Table::named("order").unwrap();
    let shop = on_postgres(&(table.postgres_sql() + APPS_OWN_TABLE));
    check_store(shop.store().with_table(table.clone())).await;
    check_transactions(shop.store().with_table(table), shop).await;
}

fn keyed() -> actix_test::TestRequest {
    actix_test::TestRequest::post().insert_header(("idempotency-key", "key-1"))
}

/// Rows that apps have made carry this id, so a retry after an upgrade must derive it again.
#[actix_web::test]
async fn the_id_of_an_attempt_is_pinned() {
    let (shop, _folder) = on_sqlite(&Table::default().sqlite_sql());
    let once = Idempotency::builder(shop.store(), async |_| Ok("user-1".into())).build();
    let id = async |attempt: Attempt<DieselStore<SqliteConnection>>| attempt.id().to_string();
    let app = actix_test::init_service(App::new().wrap(once).route("/", web::post().to(id))).await;
    let body = actix_test::call_and_read_body(&app, keyed().to_request()).await;
    assert_eq!(body, "d2bd5e99-ced6-8d08-b6cb-7702dff06e42");
}

#[actix_web::test]
async fn an_answer_is_stored_when_the_database_is_back() {
    let (shop, _folder) = on_sqlite(&Table::default().sqlite_sql());
    let once = Idempotency::builder(shop.store(), async |_| Ok("user".into()));
    let breaks_the_table = async |shop: web::Data<Shop<SqliteConnection>>| {
        shop.execute("ALTER TABLE idempotency_keys RENAME TO away");
        "first"
    };
    let app = App::new().app_data(web::Data::new(shop.clone()));
    let app = app.route("/", web::post().to(breaks_the_table).wrap(once.build()));
    let app = actix_test::init_service(app).await;
    let send = async || actix_test::call_service(&app, keyed().to_request()).await;

    assert_eq!([send().await.status(), send().await.status()], [200, 503]);
    shop.execute("ALTER TABLE away RENAME TO idempotency_keys");
    while send().await.status() == StatusCode::CONFLICT {
        actix_web::rt::time::sleep(Duration::from_millis(20)).await;
    }
    assert!(send().await.headers().contains_key("idempotent-replayed"));
}

#[actix_web::test]
async fn a_pool_with_no_free_connection_is_a_503_for_everyone_in_time() {
    let (_shop, folder) = on_sqlite(&Table::default().sqlite_sql());
    let url = folder.path().join("db").display().to_string();
    let manager =
        Manager::<SqliteConnection> { url, set_up: String::new(), connection: PhantomData };
    let pool = r2d2::Pool::builder().max_size(1).connection_timeout(Duration::from_millis(50));
    let pool = pool.build_unchecked(manager);
    let _taken = pool.get_timeout(Duration::from_mins(1)).unwrap();
    let once = Idempotency::builder(DieselStore::new(pool), async |_| Ok("user".into())).build();
    let app = App::new().route("/", web::post().to(async || "ran").wrap(once));
    let app = actix_test::init_service(app).await;
    let requests = (0..40).map(|_| actix_test::call_service(&app, keyed().to_request()));
    for response in futures_util::future::join_all(requests).await {
        assert_eq!(response.status(), 503);
    }
}

#[actix_web::test]
async fn a_panic_in_a_transaction_is_a_500_and_the_pool_works_on() {
    let (shop, _folder) = on_sqlite(&Table::default().sqlite_sql());
    let once = Idempotency::builder(shop.store(), async |_| Ok("user".into())).build();
    let panics = async |attempt: Attempt<DieselStore<SqliteConnection>>| {
        let work = |conn: &mut _| insert(conn, "lost").map(|_| unreachable!("on purpose"));
        attempt.finish(work).await.unwrap()
    };
    let app =
        actix_test::init_service(App::new().route("/", web::post().to(panics).wrap(once))).await;
    // More tries than the pool has connections.
    for _ in 0..5 {
        let error = actix_test::try_call_service(&app, keyed().to_request()).await.unwrap_err();
        assert_eq!(error.error_response().status(), 500);
    }
    assert_eq!(shop.count("lost".into()).await, 0);
}

#[actix_web::test]
async fn a_body_that_stalls_is_refused_in_time() {
    let (shop, _folder) = on_sqlite(&Table::default().sqlite_sql());
    let once = Idempotency::builder(shop.store(), async |_| Ok("user".into()));
    let route =
        web::post().to(async || "ran").wrap(once.body_timeout(Duration::from_millis(1)).build());
    let app = actix_test::init_service(App::new().route("/", route)).await;
    let never =
        actix_web::dev::Payload::Stream { payload: Box::pin(futures_util::stream::pending()) as _ };
    let response =
        actix_test::call_service(&app, keyed().to_request().replace_payload(never).0).await;
    assert_eq!(response.status(), 408);
    assert!(str::from_utf8(&actix_test::read_body(response).await).unwrap().contains("within 1ms"));
}

#[actix_web::test]
#[ignore = "needs PostgreSQL"]
async fn a_frozen_transaction_gives_up_its_locks() {
    let shop = on_postgres(&Table::default().postgres_sql());
    let once = Idempotency::builder(shop.store(), async |_| Ok("user".into()));
    let once = once.transaction_timeout(Some(Duration::from_millis(100))).build();
    let freezes = async |shop: web::Data<Shop<PgConnection>>,
                         attempt: Attempt<DieselStore<PgConnection>>| {
        let work = move |conn: &mut PgConnection| {
            insert(conn, "frozen")?;
            // This waits until the server has ended the transaction that made the insert.
            shop.execute("BEGIN; SET LOCAL lock_timeout = '20s'; LOCK effects; COMMIT");
            Ok::<_, Error>(Answer::new(StatusCode::OK, ""))
        };
        attempt.finish(work).await.map_err(actix_web::error::ErrorServiceUnavailable)
    };
    let app = App::new().app_data(web::Data::new(shop.clone()));
    let app = actix_test::init_service(app.route("/", web::post().to(freezes).wrap(once))).await;
    assert_eq!(actix_test::call_service(&app, keyed().to_request()).await.status(), 503);
    assert_eq!(shop.count("frozen".into()).await, 0);
}
