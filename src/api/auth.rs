//! Finding out who is calling, and holding them to their rate.

use actix_web::body::BoxBody;
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::StatusCode;
use actix_web::http::header::{AUTHORIZATION, HeaderMap};
use actix_web::middleware::Next;
use actix_web::web::{Data, ReqData};
use actix_web::{Error, HttpMessage};

use crate::http::limits::RateLimit;
use crate::http::{Access, Problem};
use crate::models::token;
use crate::models::user::{Role, User};
use crate::workflows::context::Context;

/// The signed-in user, as a handler's argument.
pub type Caller = ReqData<User>;

/// A layer that lets only a [`Caller`] with this access through.
pub async fn sign_in(
    cx: Data<Context>,
    access: Access,
    request: ServiceRequest,
    next: Next<BoxBody>,
) -> Result<ServiceResponse, Error> {
    let user = match authenticate(&cx, request.headers(), access).await {
        Ok(user) => user,
        Err(refusal) => return Ok(request.error_response(refusal)),
    };
    request.extensions_mut().insert(user);
    // As a response, an error from further in gets its CORS headers and its log line.
    let original = request.request().clone();
    Ok(next.call(request).await.unwrap_or_else(|error| ServiceResponse::from_err(error, original)))
}

/// A layer that refuses a caller who is over their rate.
pub async fn limit_rate(
    (limit, caller): (Data<RateLimit>, Caller),
    request: ServiceRequest,
    next: Next<BoxBody>,
) -> Result<ServiceResponse, Error> {
    match limit.check(caller.id) {
        Ok(open) => request.extensions_mut().insert(open),
        Err(refusal) => return Ok(request.error_response(refusal)),
    };
    next.call(request).await
}

/// Tells the middleware whose key it is.
pub async fn find_user(request: &mut ServiceRequest) -> Result<String, Error> {
    Ok(request.extract::<Caller>().await?.id.to_string())
}

/// The user whose token is in the headers, if the route is open to their role.
async fn authenticate(cx: &Context, headers: &HeaderMap, access: Access) -> Result<User, Problem> {
    let refused = |why| Problem::new(StatusCode::UNAUTHORIZED, "unauthorized", why);
    let secret = bearer(headers).ok_or_else(|| refused("Send Authorization: Bearer TOKEN."))?;
    let (secret, now) = (secret.to_owned(), cx.clock.now());
    let user = cx.db.read(move |conn| token::owner(conn, &secret, now)).await?;
    let user = user.ok_or_else(|| {
        refused("The token is unknown, revoked or expired, or its user is disabled.")
    })?;
    match (access, user.role) {
        (Access::Manager, Role::Tenant) => Err(Problem::not_found("route for a tenant")),
        (Access::Tenant, Role::Manager) => Err(Problem::not_found("route for a manager")),
        _ => Ok(user),
    }
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token.trim())
}
