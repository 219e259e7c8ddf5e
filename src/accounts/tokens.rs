//! Bearer tokens. Only a hash is stored, so a copy of the database signs nobody in.

use actix_web::http::StatusCode;
use actix_web::http::header::{AUTHORIZATION, HeaderMap};
use diesel::prelude::*;
use serde::Serialize;
use sha2::{Digest, Sha256};
use utoipa::ToSchema;
use uuid::Uuid;

use super::{Role, User};
use crate::clock::Moment;
use crate::db::schema::{tokens, users};
use crate::db::{Connection, Database, TokenId, UserId};
use crate::http::{Access, Problem};

#[derive(Queryable, Selectable, Serialize, ToSchema)]
#[diesel(table_name = tokens)]
pub struct Token {
    pub id: TokenId,
    pub user_id: UserId,
    pub created_at: Moment,
    pub revoked_at: Option<Moment>,
}

/// A new token, with the secret that is shown this once.
#[derive(Serialize, ToSchema)]
pub struct IssuedToken {
    pub id: TokenId,
    pub token: String,
}

/// 244 random bits. That is too many to guess, so a fast hash with no salt is enough.
pub fn new_secret() -> String {
    format!("ro_{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple())
}

pub fn issue(
    conn: &mut Connection,
    user: UserId,
    token: String,
    now: Moment,
) -> QueryResult<IssuedToken> {
    let id = TokenId(Uuid::now_v7());
    let row = (
        tokens::id.eq(id),
        tokens::user_id.eq(user),
        tokens::hash.eq(hash(&token)),
        tokens::created_at.eq(now),
    );
    diesel::insert_into(tokens::table).values(row).execute(conn)?;
    Ok(IssuedToken { id, token })
}

/// The user whose token is in the headers, if the route is open to their role.
pub async fn authenticate(
    db: &Database,
    headers: &HeaderMap,
    access: Access,
) -> Result<User, Problem> {
    let refused = |why| Problem::new(StatusCode::UNAUTHORIZED, "unauthorized", why);
    let hash =
        bearer(headers).map(hash).ok_or_else(|| refused("Send Authorization: Bearer TOKEN."))?;
    let user = db.read(move |conn| {
        let token =
            tokens::table.filter(tokens::hash.eq(hash)).filter(tokens::revoked_at.is_null());
        token.inner_join(users::table).select(User::as_select()).first(conn).optional()
    });
    let user = user.await?.ok_or_else(|| refused("The token is unknown or revoked."))?;
    match (access, user.role) {
        (Access::Manager, Role::Tenant) => Err(Problem::not_found("route for a tenant")),
        (Access::Tenant, Role::Manager) => Err(Problem::not_found("route for a manager")),
        _ => Ok(user),
    }
}

pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token.trim())
}

fn hash(token: &str) -> Vec<u8> {
    Sha256::digest(token).to_vec()
}
