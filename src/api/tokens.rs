//! Routes for the tokens that users sign in with.

use actix_web::http::Method;
use actix_web::http::header::CACHE_CONTROL;
use actix_web::web::Data;
use actix_web::{HttpResponse, Responder};
use diesel::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::access::find_user;
use super::auth::Caller;
use super::listing::page_by;
use crate::clock::Moment;
use crate::db::schema::tokens;
use crate::db::{Connection, TokenId, UserId};
use crate::http::{
    Access::Manager, Endpoint, Instant, Keys, OptionalJson, Paging, Path, Problem, Query, created,
    ok,
};
use crate::models::token::{self, Token};
use crate::models::user::User;
use crate::workflows::context::Context;
use rentonce_idempotency::Answer;

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        // Storing this answer for replay would store the secret.
        Endpoint::new(Method::POST, "/api/users/{id}/tokens", Manager, issue_token)
            .keys(Keys::Ignored)
            .summary("Issue a token. The secret is shown only here")
            .optional_body::<NewToken>()
            .answers::<IssuedToken>(201),
        Endpoint::new(Method::GET, "/api/users/{id}/tokens", Manager, list_tokens)
            .summary("List a user's tokens")
            .query::<Paging>()
            .lists::<TokenView>(),
        Endpoint::new(Method::GET, "/api/tokens/{id}", Manager, read_token)
            .summary("Read a token, without its secret")
            .answers::<TokenView>(200),
        Endpoint::new(Method::DELETE, "/api/tokens/{id}", Manager, revoke_token)
            .summary("Revoke a token")
            .answers_with(204, json!({})),
    ]
}

#[derive(Serialize, ToSchema)]
#[schema(as = Token)]
struct TokenView {
    id: TokenId,
    user_id: UserId,
    created_at: Moment,
    revoked_at: Option<Moment>,
    expires_at: Option<Moment>,
}

impl From<Token> for TokenView {
    fn from(Token { id, user_id, created_at, revoked_at, expires_at, .. }: Token) -> Self {
        Self { id, user_id, created_at, revoked_at, expires_at }
    }
}

/// A new token, with the secret that is shown this once.
#[derive(Serialize, ToSchema)]
struct IssuedToken {
    id: TokenId,
    token: String,
    expires_at: Option<Moment>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewToken {
    /// By default, it lasts until it is revoked.
    expires_at: Option<Instant>,
}

async fn issue_token(
    cx: Data<Context>,
    caller: Caller,
    Path(id): Path<UserId>,
    OptionalJson(new): OptionalJson<NewToken>,
) -> Result<impl Responder, Problem> {
    let (now, expires_at) = (cx.clock.now(), new.expires_at.map(|instant| instant.0));
    if expires_at.is_some_and(|expires_at| expires_at <= now) {
        return Err(Problem::invalid_field("expires_at", "must be in the future"));
    }
    let work = move |conn: &mut Connection| -> Result<Answer, Problem> {
        find_user(conn, &caller, id)?;
        let secret = token::new_secret();
        let mut token = Token::new(id, &secret, now);
        token.expires_at = expires_at;
        let issued = IssuedToken { id: token.insert(conn)?.id, token: secret, expires_at };
        Ok(created(&format!("/api/tokens/{}", issued.id), &issued))
    };
    Ok(cx.db.write(work).await?.customize().insert_header((CACHE_CONTROL, "no-store")))
}

async fn list_tokens(
    cx: Data<Context>,
    caller: Caller,
    Path(id): Path<UserId>,
    Query(paging): Query<Paging>,
) -> Result<Answer, Problem> {
    let work = move |conn: &mut Connection| {
        find_user(conn, &caller, id)?;
        let rows = tokens::table.filter(tokens::user_id.eq(id)).into_boxed();
        let rows = page_by!(rows, tokens::id, paging.cursor.map(TokenId), paging);
        let rows = rows.select(Token::as_select()).load(conn)?;
        Ok(ok(&paging.limit.page(rows, |row| row.id).map(TokenView::from)))
    };
    cx.db.read(work).await
}

async fn read_token(
    cx: Data<Context>,
    caller: Caller,
    Path(id): Path<TokenId>,
) -> Result<Answer, Problem> {
    Ok(ok(&cx.db.read(move |conn| find_token(conn, &caller, id)).await?))
}

async fn revoke_token(
    cx: Data<Context>,
    caller: Caller,
    Path(id): Path<TokenId>,
) -> Result<HttpResponse, Problem> {
    let now = cx.clock.now();
    let work = move |conn: &mut Connection| -> Result<(), Problem> {
        find_token(conn, &caller, id)?;
        Ok(token::revoke(conn, id, now)?)
    };
    cx.db.write(work).await?;
    Ok(HttpResponse::NoContent().finish())
}

fn find_token(conn: &mut Connection, caller: &User, id: TokenId) -> Result<TokenView, Problem> {
    let token = Token::get(conn, caller.account_id, id)?;
    token.map(TokenView::from).ok_or_else(|| Problem::not_found("token"))
}
