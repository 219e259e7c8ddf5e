//! A shop in memory, beside a fake gateway of its own.

use std::net::TcpListener;
use std::sync::atomic::Ordering::SeqCst;

use actix_web::web::{self, Data};
use actix_web::{App, rt, test};
use rentonce_fake_gateway::{Endpoints, Settings};
use serde_json::{Value, json};

use crate::given::gateway::ACCOUNT;
use crate::given::shop::{HOUR, Shop};
use crate::given::{payments, server};

pub const VISA: &str = "pm_card_visa";
pub const DECLINED: &str = "pm_card_visa_chargeDeclined";

#[derive(Debug, PartialEq)]
pub struct Paid {
    pub code: u16,
    pub id: String,
}

pub struct Rig {
    shop: Data<Shop>,
    gateway_url: String,
    _folder: tempfile::TempDir,
}

impl Rig {
    pub async fn new() -> Self {
        let (folder, listener) =
            (tempfile::tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
        let gateway_url = format!("http://{}", listener.local_addr().unwrap());
        let settings = Settings {
            data_dir: folder.path().into(),
            secret_key: None,
            public_url: None,
            endpoints: Endpoints { urls: Vec::new(), secret: String::new() },
            now: None,
        };
        rt::spawn(rentonce_fake_gateway::start(listener, settings).await.unwrap());
        let shop = Data::new(Shop::open(":memory:", &gateway_url).unwrap());
        Self { shop, gateway_url, _folder: folder }
    }

    pub async fn pay(&self, token: &str, key: &str, card: &str) -> Paid {
        let app = test::init_service(App::new().configure(server::routes(self.shop.clone()))).await;
        let request = test::TestRequest::post()
            .uri("/payments")
            .insert_header(("Authorization", format!("Bearer {token}")))
            .insert_header(("Idempotency-Key", key))
            .set_json(json!({ "amount": 2000, "card": card }));
        let answer = test::call_service(&app, request.to_request()).await;
        let code = answer.status().as_u16();
        let body: Value = test::read_body_json(answer).await;
        Paid { code, id: body["id"].as_str().unwrap_or_default().into() }
    }

    /// Breaks the gateway's next debit.
    pub async fn fault(&self, step: &str, action: &str, status: Option<u16>) {
        let faults = json!([{ "at": step, "do": action, "status": status }]);
        let script = json!({ "leases": [], "faults": faults });
        self.control(&format!("scripts/{ACCOUNT}"), Some(script)).await;
    }

    pub async fn debits(&self) -> u32 {
        self.control("count", None).await.parse().unwrap()
    }

    /// Moves the clocks of both the shop and the gateway.
    pub async fn skip_hours(&self, hours: i64) {
        self.shop.seconds_skipped.fetch_add(hours * HOUR, SeqCst);
        let now = chrono::DateTime::from_timestamp(self.shop.now(), 0);
        self.control("clock", Some(json!({ "to": now }))).await;
    }

    pub async fn work(&self) {
        crate::pay::finish_pending(&self.shop).await.unwrap();
    }

    pub async fn pending(&self) -> usize {
        self.shop.query(payments::all_pending).await.unwrap().len()
    }

    pub async fn status_of(&self, id: String) -> String {
        self.shop.query(move |conn| payments::find(conn, &id)).await.unwrap().unwrap().status
    }

    async fn control(&self, path: &str, body: Option<Value>) -> String {
        let url = format!("{}/fake/{path}", self.gateway_url);
        let call = move || {
            let http = ureq::Agent::config_builder().proxy(None).build().new_agent();
            let answer = match body {
                Some(body) => {
                    http.post(url).content_type("application/json").send(body.to_string())
                }
                None => http.get(url).call(),
            };
            answer.unwrap().body_mut().read_to_string().unwrap()
        };
        web::block(call).await.unwrap()
    }
}
