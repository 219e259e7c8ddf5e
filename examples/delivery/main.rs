//! A shop that books a courier for each order, on the public API of `rentonce-idempotency`.
//!
//! The booking is in another service, where no transaction of the shop's can undo it.

#[path = "../common/mod.rs"]
mod common;
mod courier;
mod order;

use std::net::TcpListener;

use actix_web::dev::ServiceRequest;
use actix_web::error::ErrorUnauthorized;
use actix_web::web::{self, Data};
use actix_web::{App, HttpServer};
use rentonce_idempotency::{DieselStore, Idempotency, KeyPolicy};

use self::courier::Courier;
use self::order::order;

const TABLES: &str =
    "CREATE TABLE orders (id TEXT PRIMARY KEY, item TEXT NOT NULL, fingerprint BLOB, van INTEGER);";

/// Stands in for your own authentication.
async fn find_user(request: &mut ServiceRequest) -> actix_web::Result<String> {
    match request.headers().get("authorization") {
        Some(token) if token == "Bearer token-1" => Ok("customer-1".into()),
        _ => Err(ErrorUnauthorized("Send the header Authorization: Bearer token-1.")),
    }
}

#[actix_web::main]
async fn main() -> Result<(), common::Failure> {
    let listener = TcpListener::bind(std::env::var("LISTEN").unwrap_or("127.0.0.1:8092".into()))?;
    let url = format!("http://{}", listener.local_addr()?);
    let courier = Data::new(Courier::at(&url));

    let pool = common::open(":memory:", TABLES)?;
    let store = DieselStore::new(pool);
    let once = Idempotency::builder(store, find_user).key_policy(KeyPolicy::Required).build();
    let fake_courier = courier::fake_routes();
    let app = move || {
        App::new()
            .app_data(courier.clone())
            .route("/orders", web::post().to(order).wrap(once.clone()))
            .configure(fake_courier.clone())
    };
    println!("listening on {url}");
    Ok(HttpServer::new(app).listen(listener)?.run().await?)
}
