//! The route, the middleware around it, and the loop that runs the worker.

use std::time::{Duration, UNIX_EPOCH};

use actix_web::dev::ServiceRequest;
use actix_web::error::ErrorUnauthorized;
use actix_web::web::{self, Data, ServiceConfig};
use actix_web::{App, HttpServer, rt};
use rentonce_idempotency::{DieselStore, Idempotency};

use super::shop::Shop;
use crate::common::Failure;
use crate::pay::{finish_pending, pay};

/// Stands in for your own authentication.
async fn find_user(request: &mut ServiceRequest) -> actix_web::Result<String> {
    match request.headers().get("authorization") {
        Some(token) if token == "Bearer token-1" => Ok("customer-1".into()),
        Some(token) if token == "Bearer token-2" => Ok("customer-2".into()),
        _ => Err(ErrorUnauthorized("Send the header Authorization: Bearer token-1.")),
    }
}

pub fn routes(shop: Data<Shop>) -> impl FnOnce(&mut ServiceConfig) + Clone + Send {
    let for_clock = shop.clone();
    let clock = move || UNIX_EPOCH + Duration::from_secs(for_clock.now().unsigned_abs());
    // A claim is short here, so that the check does not wait 30 seconds after each kill.
    let once = Idempotency::builder(DieselStore::new(shop.db.clone()), find_user)
        .claim_timeout(Duration::from_secs(1))
        .clock(clock)
        .build();
    move |config: &mut ServiceConfig| {
        config.app_data(shop).route("/payments", web::post().to(pay).wrap(once));
    }
}

async fn work(shop: Data<Shop>) {
    loop {
        rt::time::sleep(Duration::from_secs(5)).await;
        if let Err(error) = finish_pending(&shop).await {
            eprintln!("the worker failed, and will try again: {error}");
        }
    }
}

pub async fn run() -> Result<(), Failure> {
    let setting = |name| std::env::var(name).map_err(|_| format!("set {name}"));
    let shop = Data::new(Shop::open(&setting("SHOP_DB")?, &setting("GATEWAY_URL")?)?);
    rt::spawn(work(shop.clone()));
    let routes = routes(shop);
    let server = HttpServer::new(move || App::new().configure(routes.clone()));
    Ok(server.bind(setting("LISTEN")?)?.run().await?)
}
