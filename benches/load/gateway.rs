//! A gateway that approves everything and keeps nothing, so that only the service is measured.

use std::time::Duration;

use actix_web::{App, HttpServer, Route, rt, web};
use serde_json::json;

/// Starts one that takes `delay` to answer, and returns its URL.
pub fn start(delay: Duration) -> String {
    let debit = move || async move {
        if !delay.is_zero() {
            rt::time::sleep(delay).await;
        }
        let id = format!("pi_{:032x}", fastrand::u128(..));
        format!(r#"{{"id":"{id}","amount":100,"currency":"usd","status":"succeeded"}}"#)
    };
    serve(move || web::post().to(debit))
}

/// Serves a route at `/v1/payment_intents`, and an empty list anywhere else. Returns the URL.
pub fn serve(intents: impl Fn() -> Route + Clone + Send + 'static) -> String {
    let app = move || {
        App::new()
            .route("/v1/payment_intents", intents())
            .route("/v1/account", web::get().to(async || web::Json(json!({ "id": "acct_bench" }))))
            .default_service(web::to(async || web::Json(json!({ "data": [], "has_more": false }))))
    };
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let server = HttpServer::new(app).workers(1).disable_signals().tcp_nodelay(true);
        rt::System::new().block_on(async { server.listen(listener)?.run().await })
    });
    url
}
