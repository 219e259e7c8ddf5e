//! Accounts and users.

use actix_web::web::ReqData;
use diesel::prelude::*;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::clock::Moment;
use crate::db::schema::{accounts, users};
use crate::db::{AccountId, Connection, UserId, text_enum};
use crate::http::{GatewayId, Name, Phone, Problem};

text_enum! {
    Role {
        Manager = "manager",
        Tenant = "tenant",
    }
}

/// The signed-in user, as a handler's argument.
pub type Caller = ReqData<User>;

#[derive(Clone, Queryable, Selectable, Insertable, Serialize, ToSchema)]
#[diesel(table_name = users)]
pub struct User {
    pub id: UserId,
    pub account_id: AccountId,
    pub role: Role,
    pub name: String,
    pub phone: Option<String>,
    pub gateway_customer: Option<String>,
    pub created_at: Moment,
}

/// What a manager says about a user.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    pub name: Name,
    /// Where receipts go.
    pub phone: Option<Phone>,
    /// The gateway's customer that owns this user's saved payment methods.
    pub gateway_customer: Option<GatewayId>,
}

/// Creates an account, and returns its first manager.
pub fn create_account(
    conn: &mut Connection,
    id: AccountId,
    name: Name,
    now: Moment,
) -> QueryResult<User> {
    let row = (accounts::id.eq(id), accounts::name.eq(&name.0), accounts::created_at.eq(now));
    diesel::insert_into(accounts::table).values(row).execute(conn)?;
    let profile = Profile { name, phone: None, gateway_customer: None };
    User::create(conn, id, Role::Manager, profile, now)
}

impl User {
    pub fn create(
        conn: &mut Connection,
        account_id: AccountId,
        role: Role,
        profile: Profile,
        now: Moment,
    ) -> QueryResult<Self> {
        let user = Self {
            id: UserId(Uuid::now_v7()),
            account_id,
            role,
            name: profile.name.0,
            phone: profile.phone.map(|phone| phone.0),
            gateway_customer: profile.gateway_customer.map(|customer| customer.0),
            created_at: now,
        };
        diesel::insert_into(users::table).values(&user).execute(conn)?;
        Ok(user)
    }

    /// A user of the given account. Another account's is a 404.
    pub fn find(conn: &mut Connection, account_id: AccountId, id: UserId) -> Result<Self, Problem> {
        let user = users::table.find(id).filter(users::account_id.eq(account_id));
        user.first(conn).optional()?.ok_or_else(|| Problem::not_found("user"))
    }
}
