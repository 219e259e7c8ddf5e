//! A scenario: an account of its own, with two roommates who owe a month's rent.

use chrono::Datelike;
use diesel::dsl::exists;
use diesel::prelude::*;
use serde::Serialize;
use serde_json::json;
use uuid::Uuid;

use crate::api::lease_terms;
use crate::api::lease_view::LeaseView;
use crate::clock::Moment;
use crate::db::schema::{accounts, leases as lease_rows};
use crate::db::{AccountId, Connection, LeaseId, UserId};
use crate::http::Problem;
use crate::models::token::{self, Token};
use crate::models::user::{Role, User, create_account};

const RENT: i64 = 150_000;

/// The demo scenario has fixed ids and tokens, so that the docs' commands work as they stand.
/// A sandbox gives tokens to anyone who asks, so these are no secret.
pub const DEMO: AccountId = AccountId(Uuid::from_u128(0x0000_0000_0000_4000_8000_0000_0000_0000));
pub(super) const DEMO_LEASE: LeaseId = LeaseId(Uuid::from_u128(DEMO.0.as_u128() + 1));
pub(super) const DEMO_TOKENS: [&str; 3] = ["demo-manager", "demo-tenant", "demo-roommate"];

#[derive(Serialize)]
pub struct Scenario {
    pub id: AccountId,
    manager: Person,
    tenants: [Person; 2],
    lease: LeaseView,
}

#[derive(Serialize)]
struct Person {
    id: UserId,
    name: String,
    token: String,
}

/// A command that pays one roommate's half of the demo lease.
pub fn demo_command(url: &str) -> String {
    let body = format!(
        r#"{{"lease_id":"{DEMO_LEASE}","amount":{},"payment_method":"pm_card_visa"}}"#,
        RENT / 2
    );
    format!(
        "curl -i {url}/api/payments -H 'Authorization: Bearer {}' -H 'Idempotency-Key: my-first-rent' \
         -H 'Content-Type: application/json' -d '{body}'",
        DEMO_TOKENS[1],
    )
}

pub fn create_demo(conn: &mut Connection, now: Moment) -> Result<(), Problem> {
    if !is_known(conn, DEMO)? {
        build(conn, DEMO, DEMO_LEASE, DEMO_TOKENS.map(String::from), now)?;
    }
    Ok(())
}

pub fn create(conn: &mut Connection, now: Moment) -> Result<Scenario, Problem> {
    let secrets = std::array::from_fn(|_| token::new_secret());
    build(conn, AccountId(Uuid::new_v4()), LeaseId(Uuid::now_v7()), secrets, now)
}

fn build(
    conn: &mut Connection,
    id: AccountId,
    lease_id: LeaseId,
    [manager_secret, first_secret, second_secret]: [String; 3],
    now: Moment,
) -> Result<Scenario, Problem> {
    let sign_in = |conn: &mut Connection, user: User, secret: String| -> QueryResult<Person> {
        Token::new(user.id, &secret, now).insert(conn)?;
        Ok(Person { id: user.id, name: user.name, token: secret })
    };
    let tenant = |conn: &mut Connection, name: &str, phone: &str, secret| {
        let user =
            User { phone: Some(phone.into()), ..User::new(id, Role::Tenant, name.into(), now) };
        let user = user.insert(conn)?;
        sign_in(conn, user, secret)
    };
    let manager = create_account(conn, id, "Sandbox manager".into(), now)?;
    let manager = sign_in(conn, manager, manager_secret)?;
    // These numbers are reserved for fiction.
    let tenants = [
        tenant(conn, "Tenant", "+12025550101", first_secret)?,
        tenant(conn, "Roommate", "+12025550102", second_secret)?,
    ];
    let terms = json!({
        "unit": "Flat 2B",
        "tenant_ids": [tenants[0].id, tenants[1].id],
        "rent": RENT,
        "currency": "usd",
        "due_day": 1,
        "time_zone": "UTC",
        "starts_on": now.utc().date_naive().with_day(1),
    });
    let terms = serde_json::from_value(terms).map_err(Problem::internal)?;
    let lease = lease_terms::create(conn, lease_id, id, &terms, now)?;
    Ok(Scenario { id, manager, tenants, lease: LeaseView::load(conn, lease, now)? })
}

pub fn is_known(conn: &mut Connection, id: AccountId) -> QueryResult<bool> {
    diesel::select(exists(accounts::table.find(id))).get_result(conn)
}

/// A scenario's first 1,000 leases. An unknown scenario is a 404.
pub fn leases_of(conn: &mut Connection, id: AccountId) -> Result<Vec<LeaseId>, Problem> {
    if !is_known(conn, id)? {
        return Err(Problem::not_found("scenario"));
    }
    let rows =
        lease_rows::table.filter(lease_rows::account_id.eq(id)).order(lease_rows::created_at);
    Ok(rows.select(lease_rows::id).limit(1000).load(conn)?)
}
