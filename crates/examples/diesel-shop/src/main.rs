//! A shop on Diesel, with its own pool, migrations, error type and authentication.
//! The comments mark what it does to adopt the middleware.

use std::pin::Pin;
use std::time::Duration;

use actix_web::dev::{Payload, ServiceRequest};
use actix_web::http::StatusCode;
use actix_web::middleware::Compress;
use actix_web::web::{self, Data, Json};
use actix_web::{App, FromRequest, HttpRequest, HttpServer, ResponseError};
use diesel::prelude::*;
use diesel::r2d2::ConnectionManager;
use diesel_migrations::{EmbeddedMigrations, MigrationHarness, embed_migrations};
use rentonce_idempotency::{Answer, Attempt, DieselStore, Idempotency};

diesel::table! { orders { id -> Integer, customer -> Text, item -> Text } }
diesel::table! { tokens (token) { token -> Text, customer -> Text } }

const MIGRATIONS: EmbeddedMigrations = embed_migrations!();

type Pool = diesel::r2d2::Pool<ConnectionManager<PgConnection>>;

#[derive(Debug, thiserror::Error)]
enum ShopError {
    #[error("Sign in first.")]
    Stranger,
    #[error("The database failed.")]
    Database(#[from] diesel::result::Error),
    #[error("The shop is busy.")]
    Busy,
}

impl ResponseError for ShopError {
    fn status_code(&self) -> StatusCode {
        match self {
            Self::Stranger => StatusCode::UNAUTHORIZED,
            Self::Database(_) | Self::Busy => StatusCode::SERVICE_UNAVAILABLE,
        }
    }
}

async fn query<T: Send + 'static>(
    pool: Data<Pool>,
    work: impl FnOnce(&mut PgConnection) -> QueryResult<T> + Send + 'static,
) -> Result<T, ShopError> {
    let work = move || Ok(work(&mut *pool.get().map_err(|_| ShopError::Busy)?)?);
    web::block(work).await.map_err(|_| ShopError::Busy)?
}

struct Customer(String);

impl FromRequest for Customer {
    type Error = actix_web::Error;
    type Future = Pin<Box<dyn Future<Output = actix_web::Result<Self>>>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let header = request.headers().get("authorization").and_then(|value| value.to_str().ok());
        let token = header.and_then(|value| value.strip_prefix("Bearer ")).unwrap_or("").to_owned();
        let (pool, find) =
            (Data::extract(request), tokens::table.find(token).select(tokens::customer));
        Box::pin(async move {
            let customer = query(pool.await?, |conn| find.first(conn).optional()).await?;
            Ok(Self(customer.ok_or(ShopError::Stranger)?))
        })
    }
}

#[derive(serde::Deserialize)]
struct NewOrder {
    item: String,
}

// 1. The handler writes through `Attempt::finish`, in place of a transaction of its own.
async fn order(
    attempt: Attempt<DieselStore<PgConnection>>,
    customer: Customer,
    new: Json<NewOrder>,
) -> Result<Answer, ShopError> {
    let work = move |conn: &mut PgConnection| {
        let row = (orders::customer.eq(&customer.0), orders::item.eq(&new.item));
        let insert = diesel::insert_into(orders::table).values(row);
        let id: i32 = insert.returning(orders::id).get_result(conn)?;
        Ok(Answer::json(StatusCode::CREATED, &id).with_header(("x-order-id", id)))
    };
    attempt.finish(work).await
}

/// A plain handler, whose answer is compressed inside the middleware.
async fn quote() -> String {
    format!("A kettle costs 20 as of {:?}.", std::time::SystemTime::now())
}

async fn count(pool: Data<Pool>) -> Result<String, ShopError> {
    Ok(query(pool, |conn| orders::table.count().get_result::<i64>(conn)).await?.to_string())
}

// 2. Keys belong to users. The app's own extractor finds them.
async fn find_user(request: &mut ServiceRequest) -> actix_web::Result<String> {
    Ok(request.extract::<Customer>().await?.0)
}

#[actix_web::main]
async fn main() -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    let setting = |name, default: &str| std::env::var(name).unwrap_or(default.into());
    let pool = Pool::new(ConnectionManager::new(std::env::var("DATABASE_URL")?))?;
    // 3. One of the app's migrations creates the table of keys.
    pool.get()?.run_pending_migrations(MIGRATIONS)?;

    // 4. The middleware shares the app's pool, and wraps what it is to protect.
    let once = Idempotency::builder(DieselStore::new(pool.clone()), find_user)
        .claim_timeout(Duration::from_secs(setting("CLAIM_TIMEOUT_SECONDS", "30").parse()?))
        .build();
    let app = move || {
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
