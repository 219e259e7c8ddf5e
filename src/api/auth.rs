//! Finding out who is calling.

use actix_web::http::StatusCode;
use actix_web::http::header::{AUTHORIZATION, HeaderMap};
use actix_web::web::ReqData;

use crate::http::{Access, Problem};
use crate::models::token;
use crate::models::user::{Role, User};
use crate::workflows::context::Context;

/// The signed-in user, as a handler's argument.
pub type Caller = ReqData<User>;

/// The user whose token is in the headers, if the route is open to their role.
pub async fn authenticate(
    cx: &Context,
    headers: &HeaderMap,
    access: Access,
) -> Result<User, Problem> {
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
