//! Routes for managers and tenants.

use actix_web::http::Method;
use actix_web::web::Data;
use diesel::prelude::*;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::access::find_user;
use super::auth::Caller;
use super::listing::page_by_age;
use super::resume::is_first_time;
use crate::clock::Moment;
use crate::db::Attempt;
use crate::db::schema::users;
use crate::db::{AccountId, Connection, LeaseId, UserId};
use crate::http::Access::{Both, Manager};
use crate::http::{Changes, Problem, Query, present};
use crate::http::{Endpoint, GatewayId, Json, Name, Paging, Path, Phone, created, ok};
use crate::models::lease::{ids_of_tenant, with_lock};
use crate::models::method_setup::MethodSetup;
use crate::models::user::{self, Role, User};
use crate::workflows::context::Context;
use crate::workflows::lease_change;
use rentonce_idempotency::Answer;

pub fn endpoints() -> Vec<Endpoint> {
    let people = [("/api/tenants", Role::Tenant), ("/api/managers", Role::Manager)];
    let people = people.into_iter().flat_map(|(path, role)| {
        [
            Endpoint::new(Method::POST, path, Manager, move |a, b, c, d| create(role, a, b, c, d))
                .summary("Add a user in this role")
                .body::<Profile>()
                .answers::<UserView>(201),
            Endpoint::new(Method::GET, path, Manager, move |a, b, c| list(role, a, b, c))
                .summary("List the users in this role")
                .query::<Paging>()
                .lists::<UserView>(),
        ]
    });
    let others = [
        Endpoint::new(Method::GET, "/api/me", Both, me)
            .summary("Read the user whose token this is")
            .answers::<UserView>(200),
        Endpoint::new(Method::PATCH, "/api/users/{id}", Manager, patch)
            .summary("Change some of a user's fields, or disable the user")
            .body::<UserPatch>()
            .answers::<UserView>(200),
        Endpoint::new(Method::GET, "/api/users/{id}", Manager, read)
            .summary("Read a user")
            .answers::<UserView>(200),
        Endpoint::new(Method::PUT, "/api/users/{id}", Manager, replace)
            .summary(
                "Replace a user. What is left out is erased, except a customer with saved methods",
            )
            .body::<Profile>()
            .answers::<UserView>(200),
    ];
    people.chain(others).collect()
}

#[derive(Serialize, ToSchema)]
#[schema(as = User)]
struct UserView {
    id: UserId,
    account_id: AccountId,
    role: Role,
    name: String,
    phone: Option<String>,
    gateway_customer: Option<String>,
    created_at: Moment,
    active: bool,
}

impl From<User> for UserView {
    fn from(user: User) -> Self {
        let User { id, account_id, role, name, phone, gateway_customer, created_at, active } = user;
        Self { id, account_id, role, name, phone, gateway_customer, created_at, active }
    }
}

/// What a manager says about a user.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Profile {
    name: Name,
    /// Where receipts go.
    phone: Option<Phone>,
    /// The gateway's customer that owns this user's saved payment methods.
    gateway_customer: Option<GatewayId>,
}

impl Profile {
    fn over(self, user: &User) -> User {
        User {
            name: self.name.0,
            phone: self.phone.map(|phone| phone.0),
            gateway_customer: self.gateway_customer.map(|customer| customer.0),
            ..*user
        }
    }
}

async fn create(
    role: Role,
    cx: Data<Context>,
    caller: Caller,
    attempt: Attempt,
    Json(profile): Json<Profile>,
) -> Result<Answer, Problem> {
    let (this, id) = (attempt.clone(), UserId(attempt.id()));
    let work = move |conn: &mut Connection| {
        if is_first_time(conn, &this)? {
            let user =
                User { id, ..User::new(caller.account_id, role, String::new(), cx.clock.now()) };
            let user = profile.over(&user).insert(conn)?;
            check_customer(conn, &user, None)?;
        }
        Ok(created(&format!("/api/users/{id}"), &UserView::from(find_user(conn, &caller, id)?)))
    };
    attempt.finish(work).await
}

async fn list(
    role: Role,
    cx: Data<Context>,
    caller: Caller,
    Query(paging): Query<Paging>,
) -> Result<Answer, Problem> {
    let work = move |conn: &mut Connection| {
        let in_role = users::account_id.eq(caller.account_id).and(users::role.eq(role));
        let rows = users::table.filter(in_role).into_boxed();
        let rows = page_by_age!(conn, &caller, rows, users, paging.cursor.map(UserId), paging);
        let rows = rows.select(User::as_select()).load(conn)?;
        Ok(ok(&paging.limit.page(rows, |user| user.id).map(UserView::from)))
    };
    cx.db.read(work).await
}

async fn me(caller: Caller) -> Result<Answer, Problem> {
    Ok(ok(&UserView::from(caller.into_inner())))
}

async fn read(
    cx: Data<Context>,
    caller: Caller,
    Path(id): Path<UserId>,
) -> Result<Answer, Problem> {
    Ok(ok(&UserView::from(cx.db.read(move |conn| find_user(conn, &caller, id)).await?)))
}

async fn replace(
    cx: Data<Context>,
    caller: Caller,
    Path(id): Path<UserId>,
    Changes { fields: profile, blank }: Changes<Profile>,
) -> Result<Answer, Problem> {
    let is_blank = move |field: &str| blank.iter().any(|name| name == field);
    let work = move |conn: &mut Connection| {
        let old = lock_user(conn, &caller, id)?;
        let mut user = profile.over(&old);
        check_customer(conn, &user, old.gateway_customer.as_deref())?;
        if is_blank("phone") {
            user.phone = old.phone;
        }
        // The caller may not know of a customer that we made, and the tenant's methods are under it.
        if is_blank("gateway_customer")
            || (user.gateway_customer.is_none() && MethodSetup::any_of(conn, id)?)
        {
            user.gateway_customer = old.gateway_customer;
        }
        user.save(conn)?;
        Ok(ok(&UserView::from(user)))
    };
    cx.db.write(work).await
}

/// A JSON merge patch: a field that is absent stays, and `null` clears one.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[expect(clippy::option_option, reason = "absent and null differ")]
struct UserPatch {
    #[serde(default, deserialize_with = "present")]
    #[schema(nullable = false)]
    name: Option<Name>,
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<Phone>)]
    phone: Option<Option<Phone>>,
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<GatewayId>)]
    gateway_customer: Option<Option<GatewayId>>,
    /// With `false`, the user's tokens stop working and their autopays end.
    #[serde(default, deserialize_with = "present")]
    #[schema(nullable = false)]
    active: Option<bool>,
}

async fn patch(
    cx: Data<Context>,
    caller: Caller,
    attempt: Attempt,
    Path(id): Path<UserId>,
    Changes { fields: patch, .. }: Changes<UserPatch>,
) -> Result<Answer, Problem> {
    let work = move |conn: &mut Connection| {
        let old = lock_user(conn, &caller, id)?;
        if old.active && patch.active == Some(false) {
            prepare_to_disable(conn, &old, cx.clock.now())?;
        }
        let customer = patch.gateway_customer.map(|customer| Some(customer?.0));
        let user = User {
            name: patch.name.map_or(old.name, |name| name.0),
            phone: patch.phone.map_or(old.phone, |phone| Some(phone?.0)),
            gateway_customer: customer.unwrap_or(old.gateway_customer.clone()),
            active: patch.active.unwrap_or(old.active),
            ..old
        };
        check_customer(conn, &user, old.gateway_customer.as_deref())?;
        user.save(conn)?;
        Ok(ok(&UserView::from(user)))
    };
    attempt.finish(work).await
}

/// Whoever has a customer can list, debit and remove its methods, and all accounts share one gateway
/// account. So a customer belongs for good to the first account that was given it.
fn check_customer(conn: &mut Connection, user: &User, old: Option<&str>) -> Result<(), Problem> {
    match user.gateway_customer.as_deref() {
        Some(new) if Some(new) != old && !user::own_customer(conn, user.account_id, new)? => {
            Err(Problem::invalid_field("gateway_customer", "belongs to another account"))
        }
        _ => Ok(()),
    }
}

fn lock_user(conn: &mut Connection, caller: &User, id: UserId) -> Result<User, Problem> {
    find_user(conn, caller, id)?;
    Ok(user::lock(conn, id)?)
}

/// It takes the lock of each of the user's leases, so no payment of theirs can begin meanwhile.
fn prepare_to_disable(conn: &mut Connection, user: &User, now: Moment) -> Result<(), Problem> {
    if user.role == Role::Manager && !user::has_another_manager(conn, user)? {
        return Err(Problem::invalid_field("active", "an account needs one active manager"));
    }
    let mut leases: Vec<LeaseId> = ids_of_tenant(user.id).load(conn)?;
    // Two of these that lock in the same order cannot each wait for the other.
    leases.sort();
    for id in leases {
        with_lock(conn, id, now, |lease| {
            lease_change::stop_autopay(lease, user.id, "your sign-in was disabled")
        })?;
    }
    Ok(())
}
