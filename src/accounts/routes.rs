//! Routes for users and tokens.

use actix_web::http::Method;
use actix_web::http::header::CACHE_CONTROL;
use actix_web::web::Data;
use actix_web::{HttpResponse, Responder};
use diesel::prelude::*;
use serde_json::json;

use super::tokens::{IssuedToken, Token, issue, new_secret};
use super::{Caller, Profile, Role, User};
use crate::context::Context;
use crate::db::schema::{tokens, users};
use crate::db::{Connection, TokenId, UserId};
use crate::http::{Access::Manager, Answer, Endpoint, Json, Keys, Paging, Path, Problem, Query};
use crate::idempotency::Attempt;

pub fn endpoints() -> Vec<Endpoint> {
    let people = [("/api/tenants", Role::Tenant), ("/api/managers", Role::Manager)];
    let people = people.into_iter().flat_map(|(path, role)| {
        [
            Endpoint::new(Method::POST, path, Manager, move |a, b, c, d| create(role, a, b, c, d))
                .summary("Add a user in this role")
                .body::<Profile>()
                .answers::<User>(201),
            Endpoint::new(Method::GET, path, Manager, move |a, b, c| list(role, a, b, c))
                .summary("List the users in this role")
                .query::<Paging>()
                .lists::<User>(),
        ]
    });
    let others = [
        Endpoint::new(Method::GET, "/api/users/{id}", Manager, read)
            .summary("Read a user")
            .answers::<User>(200),
        Endpoint::new(Method::PUT, "/api/users/{id}", Manager, replace)
            .summary("Replace a user's name, phone and gateway customer")
            .body::<Profile>()
            .answers::<User>(200),
        // Storing this answer for replay would store the secret.
        Endpoint::new(Method::POST, "/api/users/{id}/tokens", Manager, issue_token)
            .keys(Keys::Ignored)
            .summary("Issue a token. The secret is shown only here")
            .answers::<IssuedToken>(201),
        Endpoint::new(Method::GET, "/api/users/{id}/tokens", Manager, list_tokens)
            .summary("List a user's tokens")
            .query::<Paging>()
            .lists::<Token>(),
        Endpoint::new(Method::GET, "/api/tokens/{id}", Manager, read_token)
            .summary("Read a token, without its secret")
            .answers::<Token>(200),
        Endpoint::new(Method::DELETE, "/api/tokens/{id}", Manager, revoke_token)
            .summary("Revoke a token")
            .answers_with(204, json!({})),
    ];
    people.chain(others).collect()
}

async fn create(
    role: Role,
    cx: Data<Context>,
    caller: Caller,
    attempt: Attempt,
    Json(profile): Json<Profile>,
) -> Result<Answer, Problem> {
    let work = move |conn: &mut Connection| {
        let user = User::create(conn, caller.account_id, role, profile, cx.clock.now())?;
        Answer::created(&format!("/api/users/{}", user.id), &user)
    };
    attempt.finish(work).await
}

async fn list(
    role: Role,
    cx: Data<Context>,
    caller: Caller,
    Query(paging): Query<Paging>,
) -> Result<Answer, Problem> {
    let rows = users::table
        .filter(users::account_id.eq(caller.account_id).and(users::role.eq(role)))
        .filter(users::id.gt(UserId(paging.cursor)))
        .order(users::id)
        .limit(paging.limit.and_one());
    let rows = cx.db.read(move |conn| rows.load::<User>(conn)).await?;
    Answer::ok(&paging.limit.page(rows, |user| user.id))
}

async fn read(
    cx: Data<Context>,
    caller: Caller,
    Path(id): Path<UserId>,
) -> Result<Answer, Problem> {
    Answer::ok(&cx.db.read(move |conn| User::find(conn, caller.account_id, id)).await?)
}

async fn replace(
    cx: Data<Context>,
    caller: Caller,
    Path(id): Path<UserId>,
    Json(profile): Json<Profile>,
) -> Result<Answer, Problem> {
    let changes = (
        users::name.eq(profile.name.0),
        users::phone.eq(profile.phone.map(|phone| phone.0)),
        users::gateway_customer.eq(profile.gateway_customer.map(|customer| customer.0)),
    );
    let work = move |conn: &mut Connection| {
        User::find(conn, caller.account_id, id)?;
        Answer::ok(&diesel::update(users::table.find(id)).set(changes).get_result::<User>(conn)?)
    };
    cx.db.write(work).await
}

async fn issue_token(
    cx: Data<Context>,
    caller: Caller,
    Path(id): Path<UserId>,
) -> Result<impl Responder, Problem> {
    let now = cx.clock.now();
    let work = move |conn: &mut Connection| {
        User::find(conn, caller.account_id, id)?;
        let issued = issue(conn, id, new_secret(), now)?;
        Answer::created(&format!("/api/tokens/{}", issued.id), &issued)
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
        User::find(conn, caller.account_id, id)?;
        let rows = tokens::table
            .filter(tokens::user_id.eq(id).and(tokens::id.gt(TokenId(paging.cursor))))
            .order(tokens::id)
            .limit(paging.limit.and_one());
        Answer::ok(&paging.limit.page(rows.select(Token::as_select()).load(conn)?, |row| row.id))
    };
    cx.db.read(work).await
}

async fn read_token(
    cx: Data<Context>,
    caller: Caller,
    Path(id): Path<TokenId>,
) -> Result<Answer, Problem> {
    Answer::ok(&cx.db.read(move |conn| find_token(conn, &caller, id)).await?)
}

async fn revoke_token(
    cx: Data<Context>,
    caller: Caller,
    Path(id): Path<TokenId>,
) -> Result<HttpResponse, Problem> {
    let now = cx.clock.now();
    let work = move |conn: &mut Connection| -> Result<usize, Problem> {
        find_token(conn, &caller, id)?;
        let live = tokens::table.find(id).filter(tokens::revoked_at.is_null());
        Ok(diesel::update(live).set(tokens::revoked_at.eq(now)).execute(conn)?)
    };
    cx.db.write(work).await?;
    Ok(HttpResponse::NoContent().finish())
}

fn find_token(conn: &mut Connection, caller: &User, id: TokenId) -> Result<Token, Problem> {
    let ours = users::account_id.eq(caller.account_id);
    let token = tokens::table.find(id).inner_join(users::table).filter(ours);
    let token = token.select(Token::as_select()).first(conn).optional()?;
    token.ok_or_else(|| Problem::not_found("token"))
}
