//! The two routes that answer with the sandbox's OpenAPI document.

use std::net::Ipv4Addr;
use std::sync::{LazyLock, OnceLock};

use actix_web::web::{self, Bytes, Data, ServiceConfig};
use actix_web::{HttpRequest, HttpResponse};
use secrecy::ExposeSecret;
use serde_json::Value;
use uuid::Uuid;

use super::examples::{GONE, Values};
use super::{order, overlay, samples};
use crate::clock::Moment;
use crate::gateway::signature::sign;
use crate::http::{Problem, docs, ok, openapi};
use crate::sandbox::openapi::describe_faults;
use crate::sandbox::routes::endpoints;
use crate::sandbox::scenario::DEMO_LEASE;
use crate::sandbox::state::Sandbox;
use rentonce_idempotency::Answer;

const WITH_SAMPLES: &str = "/sandbox/examples";

struct Document {
    bare: LazyLock<Value>,
    /// What `/openapi.json` answers. It holds the server's address, which a request tells.
    published: OnceLock<Bytes>,
}

fn bare_document() -> Value {
    let mut document = openapi::document(&endpoints());
    describe_faults(&mut document);
    order::arrange(&mut document);
    document["x-examples-url"] = WITH_SAMPLES.into();
    document
}

pub fn configure(config: &mut ServiceConfig) {
    config
        .app_data(Data::new(Document {
            bare: LazyLock::new(bare_document),
            published: OnceLock::new(),
        }))
        .service(web::resource("/openapi.json").get(published))
        .service(web::resource(WITH_SAMPLES).post(with_samples))
        .service(web::resource(GONE).post(HttpResponse::Gone));
}

/// Reading it makes nothing, so it has only the examples that need no sample record and no date.
async fn published(document: Data<Document>, request: HttpRequest) -> HttpResponse {
    docs::json(document.published.get_or_init(|| {
        let mut values = Values::new(&own_url(&request), "example");
        values.set("lease", &DEMO_LEASE);
        overlay::with_examples(&document.bare, &values).to_string().into()
    }))
}

/// What `/docs` shows. It makes any sample record that is missing, and has new keys each time.
async fn with_samples(
    sandbox: Data<Sandbox>,
    document: Data<Document>,
    request: HttpRequest,
) -> Result<Answer, Problem> {
    let url = own_url(&request);
    let mut values = Values::new(&url, &format!("{:08x}", Uuid::new_v4().as_fields().0));
    values.set_dates(sandbox.cx.clock.now().utc());
    if let Some(secret) = &sandbox.cx.webhook_secret {
        let signature =
            sign(secret.expose_secret(), overlay::EVENT.as_bytes(), Moment::real().unix());
        values.set("signature", &signature);
    }
    samples::provide(&sandbox, &url, &document.bare, &mut values).await?;
    let mut document = overlay::with_examples(&document.bare, &values);
    overlay::sign_in(&mut document);
    Ok(ok(&document))
}

/// It comes from the listening socket, and never from a header that the caller chooses.
fn own_url(request: &HttpRequest) -> String {
    let mut address = request.app_config().local_addr();
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    format!("http://{address}")
}
