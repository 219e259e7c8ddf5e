//! What the servers share.

use actix_web::http::StatusCode;
use actix_web::{App, HttpServer, Route};
use rentonce_idempotency::{Answer, Idempotency, Store};

pub const CONNECTIONS: u32 = 8;

diesel::table! { orders (id) { id -> Text, item -> Nullable<Text> } }

pub fn new_id() -> String {
    uuid::Uuid::new_v4().to_string()
}

pub fn created(id: &str) -> Answer {
    Answer::json(StatusCode::CREATED, &serde_json::json!({ "id": id }))
}

/// Serves `/one` and `/two` behind the middleware with its defaults.
pub async fn serve(store: impl Store, routes: fn() -> [Route; 2]) {
    let once = Idempotency::builder(store, async |_| Ok("user".into())).build();
    let app = move || {
        let [one, two] = routes();
        App::new().wrap(once.clone()).route("/one", one).route("/two", two)
    };
    let server = HttpServer::new(app).bind("127.0.0.1:0").unwrap();
    println!("listening on http://{}", server.addrs()[0]);
    server.run().await.unwrap();
}
