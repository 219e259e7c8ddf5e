//! The `/v1` routes, and answers in Stripe's form.

use actix_web::body::BoxBody;
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::StatusCode;
use actix_web::middleware::{Next, from_fn};
use actix_web::web::{self, Bytes, Data, Path, ServiceConfig};
use actix_web::{Error, HttpRequest, HttpResponse, Responder};
use diesel::prelude::*;
use serde_json::{Value, json};

use super::FakeGateway;
use super::keys::once;
use super::money::{self, Form};
use super::store::{self, DISPUTE, INTENT, REFUND, Tx, objects};
use crate::accounts::tokens::bearer;
use crate::db::Connection;
use crate::http::Answer;

pub fn configure(config: &mut ServiceConfig) {
    let mut v1 = web::scope("/v1")
        .route(
            "/payment_intents",
            web::post().to(|fake, request, body| once(fake, request, body, money::debit)),
        )
        .route("/payment_intents/{id}/cancel", web::post().to(cancel))
        .route(
            "/refunds",
            web::post().to(|fake, request, body| once(fake, request, body, money::refund)),
        );
    for kind in [INTENT, REFUND, DISPUTE] {
        v1 = v1
            .route(
                &format!("/{kind}s"),
                web::get().to(move |fake, request| list(fake, request, kind)),
            )
            .route(
                &format!("/{kind}s/{{id}}"),
                web::get().to(move |fake, id| fetch(fake, id, kind)),
            );
    }
    config.service(
        v1.default_service(web::to(async || Reply::missing())).wrap(from_fn(authenticate)),
    );
}

#[derive(Clone)]
pub struct Reply {
    pub status: u16,
    pub body: String,
    pub replayed: bool,
}

impl Reply {
    pub fn ok(body: &Value) -> Self {
        Self { status: 200, body: body.to_string(), replayed: false }
    }

    pub fn error(status: u16, error: Value) -> Self {
        Self {
            status,
            ..Self::ok(&Value::Object([("error".to_owned(), error)].into_iter().collect()))
        }
    }

    pub fn invalid(code: &str, param: &str, why: &str) -> Self {
        let message = format!("{param} {why}.");
        Self::error(
            400,
            json!({ "type": "invalid_request_error", "code": code, "param": param, "message": message }),
        )
    }

    pub fn missing() -> Self {
        Self { status: 404, ..Self::invalid("resource_missing", "id", "names nothing") }
    }

    /// A failure of the gateway's own, with no more to say than its status.
    pub fn failure(status: u16, message: &str) -> Self {
        let (kind, code) = match status {
            402 => ("card_error", Some("card_declined")),
            409 => ("idempotency_error", Some("idempotency_key_in_use")),
            429 => ("invalid_request_error", Some("rate_limit")),
            424 | 500.. => ("api_error", None),
            _ => ("invalid_request_error", None),
        };
        Self::error(status, json!({ "type": kind, "code": code, "message": message }))
    }

    pub fn status_code(&self) -> StatusCode {
        StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
    }
}

impl From<diesel::result::Error> for Reply {
    fn from(error: diesel::result::Error) -> Self {
        Self::failure(503, &error.to_string())
    }
}

impl Responder for Reply {
    type Body = BoxBody;

    fn respond_to(self, _: &HttpRequest) -> HttpResponse {
        let answer = Answer::bytes(self.status_code(), "application/json", self.body);
        Answer { replayed: self.replayed, ..answer }.into()
    }
}

async fn authenticate(
    fake: Data<FakeGateway>,
    request: ServiceRequest,
    next: Next<BoxBody>,
) -> Result<ServiceResponse, Error> {
    let key = bearer(request.headers());
    if key.is_some_and(|key| fake.secret_key.as_ref().is_none_or(|wanted| key == wanted)) {
        return next.call(request).await;
    }
    let refusal = Reply::failure(401, "Send the gateway's key as a Bearer token.");
    let refusal = refusal.respond_to(request.request());
    Ok(request.into_response(refusal))
}

pub fn form(bytes: &[u8]) -> Form {
    Form(form_urlencoded::parse(bytes).into_owned().collect())
}

async fn cancel(
    fake: Data<FakeGateway>,
    request: HttpRequest,
    id: Path<String>,
    body: Bytes,
) -> Reply {
    once(fake, request, body, move |tx: &mut Tx<'_>, form: &Form| money::cancel(tx, form, &id))
        .await
}

async fn fetch(fake: Data<FakeGateway>, id: Path<String>, kind: &'static str) -> Reply {
    let object = fake.db.read(move |conn| store::get(conn, kind, &id)).await;
    object.map_or_else(Reply::from, |object| object.as_ref().map_or_else(Reply::missing, Reply::ok))
}

async fn list(fake: Data<FakeGateway>, request: HttpRequest, kind: &'static str) -> Reply {
    let query = form(request.query_string().as_bytes());
    fake.db.read(move |conn| page(conn, kind, &query)).await.unwrap_or_else(|refusal| refusal)
}

/// Newest first.
fn page(conn: &mut Connection, kind: &str, query: &Form) -> Result<Reply, Reply> {
    let owner = if kind == INTENT { "customer" } else { "payment_intent" };
    query.only(&[owner, "created", "limit", "starting_after"])?;
    let limit = query.number("limit")?.unwrap_or(10);
    let Ok(size @ 1..=100) = usize::try_from(limit) else {
        return Err(Reply::invalid("parameter_invalid_integer", "limit", "must be from 1 to 100"));
    };
    let from = query.number("created[gte]")?.unwrap_or(0);
    let to = query.number("created[lte]")?.unwrap_or(i64::MAX);
    let mut rows = objects::table.filter(objects::kind.eq(kind)).into_boxed();
    rows = rows.filter(objects::created.between(from, to));
    if let Some(customer) = query.get("customer") {
        rows = rows.filter(objects::customer.eq(customer));
    }
    if let Some(intent) = query.get("payment_intent") {
        rows = rows.filter(objects::intent.eq(intent));
    }
    if let Some(id) = query.get("starting_after") {
        let last = objects::table.filter(objects::id.eq(id)).select(objects::seq);
        rows = rows.filter(
            objects::seq.lt(last.first::<i64>(conn).optional()?.ok_or_else(Reply::missing)?),
        );
    }
    let rows = rows
        .order(objects::seq.desc())
        .limit(limit + 1)
        .select(objects::json)
        .load::<String>(conn)?;
    let data: Vec<_> = rows.iter().take(size).map(|json| store::parse(json)).collect();
    let url = format!("/v1/{kind}s");
    Ok(Reply::ok(
        &json!({ "object": "list", "url": url, "data": data, "has_more": rows.len() > size }),
    ))
}
