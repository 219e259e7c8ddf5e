//! Bearer tokens. Only a hash is stored, so a copy of the database signs nobody in.

use diesel::prelude::*;
use sha2::{Digest, Sha256};
use uuid::Uuid;

use super::user::User;
use crate::clock::Moment;
use crate::db::schema::{tokens, users};
use crate::db::{AccountId, Backend, Connection, TokenId, UserId, on_backend};

#[derive(Queryable, Selectable, Insertable)]
#[diesel(table_name = tokens, check_for_backend(Backend))]
pub struct Token {
    pub id: TokenId,
    pub user_id: UserId,
    hash: Vec<u8>,
    pub created_at: Moment,
    pub revoked_at: Option<Moment>,
    pub expires_at: Option<Moment>,
}

/// 244 random bits. That is too many to guess, so a fast hash with no salt is enough.
pub fn new_secret() -> String {
    format!("ro_{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple())
}

impl Token {
    pub fn new(user_id: UserId, secret: &str, now: Moment) -> Self {
        let id = TokenId(Uuid::now_v7());
        Self {
            id,
            user_id,
            hash: hash(secret),
            created_at: now,
            revoked_at: None,
            expires_at: None,
        }
    }

    pub fn insert(self, conn: &mut Connection) -> QueryResult<Self> {
        diesel::insert_into(tokens::table).values(&self).execute(conn)?;
        Ok(self)
    }

    /// A token of one of the account's users.
    pub fn get(
        conn: &mut Connection,
        account: AccountId,
        id: TokenId,
    ) -> QueryResult<Option<Self>> {
        let token = tokens::table.find(id).inner_join(users::table);
        token.filter(users::account_id.eq(account)).select(Self::as_select()).first(conn).optional()
    }
}

/// The active user who can sign in with this secret now.
pub fn owner(conn: &mut Connection, secret: &str, now: Moment) -> QueryResult<Option<User>> {
    let live = tokens::hash.eq(hash(secret)).and(tokens::revoked_at.is_null());
    let live = live.and(tokens::expires_at.is_null().or(tokens::expires_at.gt(now)));
    let token = tokens::table.filter(live).inner_join(users::table).filter(users::active);
    on_backend!(conn, |conn| token.select(User::as_select()).first(conn)).optional()
}

pub fn revoke(conn: &mut Connection, id: TokenId, now: Moment) -> QueryResult<()> {
    let live = tokens::table.find(id).filter(tokens::revoked_at.is_null());
    diesel::update(live).set(tokens::revoked_at.eq(now)).execute(conn).map(drop)
}

fn hash(secret: &str) -> Vec<u8> {
    Sha256::digest(secret).to_vec()
}
