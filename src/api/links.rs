//! Links to the gateway's pages. A link is a secret, so the answer that is stored for replay omits
//! it. These layers sit outside the middleware, and fetch it for its owner on each answer.

use actix_web::body::BoxBody;
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::StatusCode;
use actix_web::http::header::{CACHE_CONTROL, HeaderValue};
use actix_web::middleware::{Next, from_fn};
use actix_web::web::Data;
use actix_web::{Error, Responder, Route};
use serde_json::{Value, json};
use uuid::Uuid;

use super::auth::Caller;
use crate::db::{PaymentId, SetupId};
use crate::gateway::SecretLink;
use crate::http::{Problem, copy_body};
use crate::models::method_setup::MethodSetup;
use crate::models::payment::Payment;
use crate::workflows::context::Context;
use crate::workflows::error::{Error as Failure, Result as Fallible};
use crate::workflows::three_d_secure;
use rentonce_idempotency::Answer;

/// An answer that may hold a secret, and so must not be kept by a cache.
pub fn uncached(answer: Answer) -> impl Responder {
    answer.customize().insert_header((CACHE_CONTROL, "no-store"))
}

/// Adds `action_url` to the 202 of a payment that waits for 3-D Secure.
pub fn with_action_url(route: Route) -> Route {
    route.wrap(from_fn(
        async |cx: Data<Context>, payer: Caller, request: ServiceRequest, next: Next<BoxBody>| {
            let link = async |id| {
                let Some(payment) =
                    cx.db.read(move |conn| Payment::get(conn, PaymentId(id))).await?
                else {
                    return Ok(None);
                };
                // The 202 is still true without its link, and reading the payment brings that.
                match three_d_secure::with_link(&cx, payment, payer.id).await {
                    Err(Failure::TooOften(_)) => Ok(None),
                    result => Ok(result?.1),
                }
            };
            add_link(next.call(request).await?, StatusCode::ACCEPTED, "action_url", link).await
        },
    ))
}

/// Adds `url` to the 201 of a setup that is still open.
pub fn with_setup_url(route: Route) -> Route {
    route.wrap(from_fn(
        async |cx: Data<Context>, tenant: Caller, request: ServiceRequest, next: Next<BoxBody>| {
            let tenant = tenant.id;
            let link = async |id| match cx
                .db
                .read(move |conn| MethodSetup::get(conn, tenant, SetupId(id)))
                .await?
            {
                Some(setup) => {
                    Ok(cx.gateway_for(tenant)?.session(&setup.gateway_session).await?.url)
                }
                None => Ok(None),
            };
            add_link(next.call(request).await?, StatusCode::CREATED, "url", link).await
        },
    ))
}

/// `fetch` is given the `id` in the answer's body.
async fn add_link(
    response: ServiceResponse,
    status: StatusCode,
    name: &str,
    fetch: impl AsyncFnOnce(Uuid) -> Fallible<Option<SecretLink>>,
) -> Result<ServiceResponse, Error> {
    if response.status() != status {
        return Ok(response);
    }
    let (response, body) = copy_body(response).await?;
    let stored: Value = serde_json::from_slice(&body).unwrap_or_default();
    let Some(id) = stored["id"].as_str().and_then(|id| id.parse().ok()) else {
        return Ok(response);
    };
    let link = match fetch(id).await {
        Ok(Some(link)) => link,
        Ok(None) => return Ok(response),
        Err(error) => return Ok(response.error_response(Problem::from(error))),
    };
    // Added as text, so that the rest stays byte for byte as it was stored.
    let members = body.strip_suffix(b"}").unwrap_or(&body);
    let body = [members, format!(",\"{name}\":{}}}", json!(link.expose())).as_bytes()].concat();
    Ok(response.map_body(|head, _| {
        head.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
        BoxBody::new(body)
    }))
}
