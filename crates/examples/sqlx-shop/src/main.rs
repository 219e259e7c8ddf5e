//! A shop on sqlx, with its own pool, migrations, error type and authentication.
//! The comments mark what it does to adopt the middleware.

use std::path::Path;
use std::time::Duration;

use actix_web::body::MessageBody;
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::StatusCode;
use actix_web::middleware::{Compress, Next, from_fn};
use actix_web::web::{self, Data, Json, ReqData};
use actix_web::{App, HttpMessage, HttpServer, ResponseError};
use rentonce_idempotency::{Answer, Attempt, Idempotency, SqlxStore};
use sqlx::migrate::Migrator;
use sqlx::{PgConnection, PgPool};

#[derive(Debug, thiserror::Error)]
enum ShopError {
    #[error("Sign in first.")]
    Stranger,
    #[error("The database failed.")]
    Database(#[from] sqlx::Error),
}

impl ResponseError for ShopError {
    fn status_code(&self) -> StatusCode {
        match self {
            Self::Stranger => StatusCode::UNAUTHORIZED,
            Self::Database(_) => StatusCode::SERVICE_UNAVAILABLE,
        }
    }
}

#[derive(Clone)]
struct Customer(String);

async fn sign_in(
    pool: Data<PgPool>,
    request: ServiceRequest,
    next: Next<impl MessageBody>,
) -> actix_web::Result<ServiceResponse<impl MessageBody>> {
    let header = request.headers().get("authorization").and_then(|value| value.to_str().ok());
    let find = sqlx::query_scalar("SELECT customer FROM tokens WHERE token = $1");
    let find = find.bind(header.and_then(|value| value.strip_prefix("Bearer ")));
    let customer = find.fetch_optional(&**pool).await.map_err(ShopError::from)?;
    request.extensions_mut().insert(Customer(customer.ok_or(ShopError::Stranger)?));
    next.call(request).await
}

#[derive(serde::Deserialize)]
struct NewOrder {
    item: String,
}

// 1. The handler writes through `Attempt::finish`, in place of a transaction of its own.
async fn order(
    attempt: Attempt<SqlxStore>,
    customer: ReqData<Customer>,
    new: Json<NewOrder>,
) -> Result<Answer, ShopError> {
    let work = async |conn: &mut PgConnection| {
        let insert = sqlx::query_scalar("INSERT INTO orders VALUES (DEFAULT, $1, $2) RETURNING id");
        let id: i32 = insert.bind(&customer.0).bind(&new.item).fetch_one(conn).await?;
        Ok(Answer::json(StatusCode::CREATED, &id).with_header(("x-order-id", id)))
    };
    attempt.finish(work).await
}

/// A plain handler, whose answer is compressed inside the middleware.
async fn quote() -> String {
    format!("A kettle costs 20 as of {:?}.", std::time::SystemTime::now())
}

async fn count(pool: Data<PgPool>) -> Result<String, ShopError> {
    let count: i64 = sqlx::query_scalar("SELECT count(*) FROM orders").fetch_one(&**pool).await?;
    Ok(count.to_string())
}

// 2. Keys belong to users. The app's own authentication has found them already.
async fn find_user(request: &mut ServiceRequest) -> actix_web::Result<String> {
    Ok(request.extract::<ReqData<Customer>>().await?.into_inner().0)
}

#[actix_web::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let setting = |name, default: &str| std::env::var(name).unwrap_or(default.into());
    let pool = PgPool::connect(&std::env::var("DATABASE_URL")?).await?;
    // 3. One of the app's migrations creates the table of keys.
    let migrations = Path::new(env!("CARGO_MANIFEST_DIR")).join("migrations");
    Migrator::new(migrations).await?.run(&pool).await?;

    // 4. The middleware shares the app's pool, and wraps what it is to protect.
    let once = Idempotency::builder(SqlxStore::new(pool.clone()), find_user)
        .claim_timeout(Duration::from_secs(setting("CLAIM_TIMEOUT_SECONDS", "30").parse()?))
        .build();
    let app = move || {
        let signed_in = web::scope("")
            .wrap(once.clone())
            .wrap(from_fn(sign_in))
            .route("/orders", web::post().to(order))
            .route("/quotes", web::post().to(quote).wrap(Compress::default()));
        App::new()
            .app_data(Data::new(pool.clone()))
            .route("/orders/count", web::get().to(count))
            .service(signed_in)
    };
    let server = HttpServer::new(app).bind(setting("LISTEN", "127.0.0.1:8090"))?;
    println!("listening on http://{}", server.addrs()[0]);
    Ok(server.run().await?)
}
