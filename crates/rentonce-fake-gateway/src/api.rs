//! The `/v1` routes, which are the ones that Stripe has too.

use actix_web::body::BoxBody;
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::header::{AUTHORIZATION, HeaderName, HeaderValue};
use actix_web::middleware::{Next, from_fn};
use actix_web::web::{self, Bytes, Data, Path, ServiceConfig};
use actix_web::{Error, HttpRequest, Responder, Route};
use serde_json::json;

use super::fake::FakeGateway;
use super::form::Form;
use super::keys::once;
use super::lists::{self, Listing};
use super::reply::Reply;
use super::store::{self, CUSTOMER, DISPUTE, INTENT, MANDATE, REFUND, SESSION, SETUP};
use super::tx::Tx;
use super::{checkout, customers, events, intents, refunds};
use crate::db::{Connection, facts};

const BY_DEBIT: &[&str] = &["payment_intent", "charge"];

pub fn configure(config: &mut ServiceConfig) {
    let v1 = web::scope("/v1")
        .route("/account", read(|conn, _| account(conn)))
        .route("/payment_intents", create(intents::create))
        .route("/payment_intents", list(INTENT, &["customer"]))
        .route("/payment_intents/{id}", fetch(INTENT))
        .route("/payment_intents/{id}/cancel", act_on(intents::cancel))
        .route("/refunds", create(refunds::create))
        .route("/refunds", list(REFUND, BY_DEBIT))
        .route("/refunds/{id}", fetch(REFUND))
        .route("/disputes", list(DISPUTE, BY_DEBIT))
        .route("/disputes/{id}", fetch(DISPUTE))
        .route("/events", read(|conn, get| events::list(conn, &get.query, get.now)))
        .route("/events/{id}", read(|conn, get| events::fetch(conn, &get.id, get.now)))
        .configure(saving_methods)
        .default_service(web::to(async || Reply::missing()));
    config.service(v1.wrap(from_fn(admit)));
}

fn account(conn: &mut Connection) -> Result<Reply, Reply> {
    Ok(Reply::ok(&json!({ "id": facts::get(conn, store::ACCOUNT_ID)?, "object": "account" })))
}

fn saving_methods(config: &mut ServiceConfig) {
    let method = || read(|conn, get| customers::fetch_method(conn, &get.id, get.owner.as_deref()));
    config
        .route("/customers", create(customers::create))
        .route("/customers", list(CUSTOMER, &[]))
        .route("/customers/{id}", fetch(CUSTOMER))
        .route("/customers/{id}", change(web::delete(), customers::delete))
        .route(
            "/customers/{id}/payment_methods",
            read(|conn, get| customers::list_methods(conn, &get.id, &get.query)),
        )
        .route("/customers/{owner}/payment_methods/{id}", method())
        .route("/payment_methods/{id}", method())
        .route("/payment_methods/{id}/detach", act_on(customers::detach))
        .route("/checkout/sessions", create(checkout::create))
        .route("/checkout/sessions", list(SESSION, &["customer"]))
        .route("/checkout/sessions/{id}", fetch(SESSION))
        .route("/checkout/sessions/{id}/expire", act_on(checkout::expire_now))
        .route("/setup_intents", list(SETUP, &["customer"]))
        .route("/setup_intents/{id}", fetch(SETUP))
        .route("/mandates/{id}", fetch(MANDATE));
}

/// Checks the secret key, and gives every answer a `Request-Id`.
async fn admit(
    fake: Data<FakeGateway>,
    request: ServiceRequest,
    next: Next<BoxBody>,
) -> Result<ServiceResponse, Error> {
    let is_ours = |(scheme, key): (&str, &str)| {
        scheme.eq_ignore_ascii_case("bearer")
            && fake.secret_key.as_deref().is_none_or(|wanted| key.trim() == wanted)
    };
    let credential = request.headers().get(AUTHORIZATION).and_then(|it| it.to_str().ok());
    let mut response = if credential.and_then(|it| it.split_once(' ')).is_some_and(is_ours) {
        next.call(request).await?
    } else {
        let refusal = Reply::failure(401, "Send the gateway's key as a Bearer token.");
        let refusal = refusal.respond_to(request.request());
        request.into_response(refusal)
    };
    if let Ok(id) = HeaderValue::try_from(store::new_id("req")) {
        response.headers_mut().insert(HeaderName::from_static("request-id"), id);
    }
    Ok(response)
}

fn create(operation: fn(&mut Tx<'_>, &Form) -> Result<Reply, Reply>) -> Route {
    web::post().to(move |fake, request, body| once(fake, request, body, operation))
}

type Operation = fn(&mut Tx<'_>, &Form, &str) -> Result<Reply, Reply>;

/// A `POST` about the object whose id is in the path.
fn act_on(operation: Operation) -> Route {
    change(web::post(), operation)
}

fn change(route: Route, operation: Operation) -> Route {
    route.to(move |fake, request, id: Path<String>, body: Bytes| {
        once(fake, request, body, move |tx: &mut Tx<'_>, form: &Form| operation(tx, form, &id))
    })
}

/// What a `GET` asks.
struct Get {
    /// The id in the path, if it has one.
    id: String,
    /// The customer under whom the path names that id.
    owner: Option<String>,
    query: Form,
    now: i64,
}

fn read(
    work: impl Fn(&mut Connection, &Get) -> Result<Reply, Reply> + Copy + Send + 'static,
) -> Route {
    web::get().to(move |fake: Data<FakeGateway>, request: HttpRequest| async move {
        let get = Get {
            id: request.match_info().query("id").to_owned(),
            owner: request.match_info().get("owner").map(String::from),
            query: Form::of_query(&request),
            now: fake.clock.now().timestamp(),
        };
        fake.db.read(move |conn| work(conn, &get)).await.unwrap_or_else(|refusal| refusal)
    })
}

fn fetch(kind: &'static str) -> Route {
    read(move |conn, get| {
        let mut object = store::get(conn, kind, &get.id)?.ok_or_else(Reply::missing)?;
        for path in get.query.list("expand") {
            store::expand(conn, &mut object, path)?;
        }
        Ok(Reply::ok(&object))
    })
}

fn list(kind: &'static str, filters: &'static [&'static str]) -> Route {
    read(move |conn, get| lists::page(conn, &Listing::of(kind, filters), &get.query))
}
