//! The two handlers on an app's own r2d2 pool of eight, with the middleware's defaults.

use actix_web::error::ErrorInternalServerError;
use actix_web::http::StatusCode;
use actix_web::{App, HttpServer, Result, web};
use diesel::connection::SimpleConnection;
use diesel::prelude::*;
use diesel::r2d2::{ConnectionManager, Pool};
use rentonce_idempotency::{Answer, DieselStore, Idempotency};
use serde_json::{Value, json};

diesel::table! { orders (id) { id -> Text, item -> Nullable<Text> } }

type Attempt = rentonce_idempotency::Attempt<DieselStore<PgConnection>>;

fn insert(conn: &mut PgConnection, order: &Value) -> QueryResult<String> {
    let id = uuid::Uuid::new_v4().to_string();
    let row = (orders::id.eq(&id), orders::item.eq(order["item"].as_str()));
    diesel::insert_into(orders::table).values(row).execute(conn).map(|_| id)
}

fn created(id: &str) -> Answer {
    Answer::json(StatusCode::CREATED, &json!({ "id": id }))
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

#[actix_web::main]
pub async fn serve() -> std::io::Result<()> {
    let manager = ConnectionManager::<PgConnection>::new(std::env::var("DATABASE_URL").unwrap());
    let pool = Pool::builder().max_size(8).build(manager).unwrap();
    pool.get()
        .unwrap()
        .batch_execute(&rentonce_idempotency::Table::default().postgres_sql())
        .unwrap();
    let once = Idempotency::builder(DieselStore::new(pool), async |_| Ok("user".into())).build();
    let app = move || {
        App::new()
            .wrap(once.clone())
            .route("/one", web::post().to(one))
            .route("/two", web::post().to(two))
    };
    let server = HttpServer::new(app).bind("127.0.0.1:0")?;
    println!("listening on http://{}", server.addrs()[0]);
    server.run().await
}
