//! Accounts and their users.

use diesel::dsl::exists;
use diesel::prelude::*;
use uuid::Uuid;

use crate::clock::Moment;
use crate::db::schema::{accounts, gateway_customers, users};
use crate::db::{AccountId, Backend, Connection, UserId, insert_if_absent, lock_row, text_enum};

text_enum! {
    Role {
        Manager = "manager",
        Tenant = "tenant",
    }
}

#[derive(Clone, Queryable, Selectable, Insertable, AsChangeset)]
#[diesel(table_name = users, check_for_backend(Backend), treat_none_as_null = true)]
pub struct User {
    pub id: UserId,
    pub account_id: AccountId,
    pub role: Role,
    pub name: String,
    pub phone: Option<String>,
    pub gateway_customer: Option<String>,
    pub created_at: Moment,
    /// A user who is not active cannot sign in.
    pub active: bool,
}

/// Creates an account, and returns its first manager.
pub fn create_account(
    conn: &mut Connection,
    id: AccountId,
    name: String,
    now: Moment,
) -> QueryResult<User> {
    let row = (accounts::id.eq(id), accounts::name.eq(&name), accounts::created_at.eq(now));
    diesel::insert_into(accounts::table).values(row).execute(conn)?;
    User::new(id, Role::Manager, name, now).insert(conn)
}

impl User {
    pub fn new(account_id: AccountId, role: Role, name: String, now: Moment) -> Self {
        let id = UserId(Uuid::now_v7());
        Self {
            id,
            account_id,
            role,
            name,
            phone: None,
            gateway_customer: None,
            created_at: now,
            active: true,
        }
    }

    pub fn insert(self, conn: &mut Connection) -> QueryResult<Self> {
        diesel::insert_into(users::table).values(&self).execute(conn)?;
        Ok(self)
    }

    pub fn save(&self, conn: &mut Connection) -> QueryResult<()> {
        diesel::update(users::table.find(self.id)).set(self).execute(conn).map(drop)
    }

    /// A user of the given account.
    pub fn get(conn: &mut Connection, account: AccountId, id: UserId) -> QueryResult<Option<Self>> {
        let user = users::table.find(id).filter(users::account_id.eq(account));
        user.select(Self::as_select()).first(conn).optional()
    }
}

/// Locks a user's row until the transaction ends, and returns it.
pub fn lock(conn: &mut Connection, id: UserId) -> QueryResult<User> {
    lock_row!(conn, users::table.find(id))
}

/// Whether the account has an active manager besides this user. It locks the account, so that two
/// managers who disable each other at once cannot both find the other one active.
pub fn has_another_manager(conn: &mut Connection, user: &User) -> QueryResult<bool> {
    let account = accounts::table.find(user.account_id);
    diesel::update(account).set(accounts::name.eq(accounts::name)).execute(conn)?;
    let managers = users::account_id.eq(user.account_id).and(users::role.eq(Role::Manager));
    let others = users::table.filter(managers).filter(users::active.and(users::id.ne(user.id)));
    diesel::select(exists(others)).get_result(conn)
}

/// How many of `ids` are tenants of the account.
pub fn count_tenants(
    conn: &mut Connection,
    account: AccountId,
    ids: &[UserId],
) -> QueryResult<usize> {
    let ours = users::account_id.eq(account).and(users::role.eq(Role::Tenant));
    let found = users::table.filter(ours).filter(users::id.eq_any(ids)).select(users::id);
    Ok(found.load::<UserId>(conn)?.len())
}

/// The first user of a database of format 1, where ids begin with the time.
pub fn first_id(conn: &mut Connection) -> QueryResult<Option<UserId>> {
    users::table.order(users::id).select(users::id).first(conn).optional()
}

/// Gives a user their customer at the gateway, unless they have another than `in_place_of`. Returns
/// the one that stands.
pub fn keep_customer(
    conn: &mut Connection,
    id: UserId,
    customer: &str,
    in_place_of: Option<&str>,
) -> QueryResult<Option<String>> {
    let is_free = users::gateway_customer.is_null().or(users::gateway_customer.eq(in_place_of));
    let without_one = users::table.find(id).filter(is_free);
    diesel::update(without_one).set(users::gateway_customer.eq(customer)).execute(conn)?;
    if let Some(account) = users::table.find(id).select(users::account_id).first(conn).optional()? {
        own_customer(conn, account, customer)?;
    }
    customer_of(conn, id)
}

/// Makes a customer the account's unless it is another's, and says whether it is the account's.
pub fn own_customer(conn: &mut Connection, account: AccountId, id: &str) -> QueryResult<bool> {
    let row = (gateway_customers::id.eq(id), gateway_customers::account_id.eq(account));
    insert_if_absent!(&mut *conn, gateway_customers::table, row)?;
    let owner = gateway_customers::table.find(id).select(gateway_customers::account_id);
    Ok(owner.first::<AccountId>(conn)? == account)
}

/// A user of any account, for the operator.
pub fn find(conn: &mut Connection, id: UserId) -> QueryResult<Option<User>> {
    users::table.find(id).select(User::as_select()).first(conn).optional()
}

pub fn customer_of(conn: &mut Connection, id: UserId) -> QueryResult<Option<String>> {
    Ok(users::table.find(id).select(users::gateway_customer).first(conn).optional()?.flatten())
}

pub fn names(
    conn: &mut Connection,
    ids: impl Iterator<Item = UserId>,
) -> QueryResult<std::collections::HashMap<UserId, String>> {
    let rows = users::table.filter(users::id.eq_any(ids)).select((users::id, users::name));
    Ok(rows.load(conn)?.into_iter().collect())
}
