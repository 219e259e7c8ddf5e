//! Routes for the charges that come with each period's rent.

use actix_web::http::Method;
use actix_web::web::Data;
use chrono::{Days, NaiveDate};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::access::{LEASE_VOID, change_lease, check_lease};
use super::auth::Caller;
use super::listing::check_range;
use super::resume::is_first_time;
use crate::clock::Moment;
use crate::db::Attempt;
use crate::db::{Connection, LeaseId, RecurringChargeId};
use crate::http::Access::{Both, Manager};
use crate::http::{
    Category, Changes, Date, Description, Endpoint, Json, Page, Path, Problem, created, ok, present,
};
use crate::models::recurring_charge::RecurringCharge;
use crate::rules::money::Amount;
use crate::workflows::context::Context;
use crate::workflows::lease_change;
use rentonce_idempotency::Answer;

pub fn endpoints() -> Vec<Endpoint> {
    const ALL: &str = "/api/leases/{id}/recurring-charges";
    const ONE: &str = "/api/leases/{id}/recurring-charges/{charge_id}";
    vec![
        Endpoint::new(Method::POST, ALL, Manager, create)
            .summary("Add a charge that is posted with each period's rent, and prorated like it")
            .body::<NewRecurringCharge>()
            .answers::<ChargeView>(201)
            .refuses(422, LEASE_VOID),
        Endpoint::new(Method::GET, ALL, Both, list)
            .summary("List a lease's recurring charges")
            .lists::<ChargeView>(),
        Endpoint::new(Method::GET, ONE, Both, read)
            .summary("Read a recurring charge")
            .answers::<ChargeView>(200),
        Endpoint::new(Method::PATCH, ONE, Manager, patch)
            .summary("Set or clear a recurring charge's last day, and correct what is billed")
            .body::<RecurringChargePatch>()
            .answers::<ChargeView>(200)
            .refuses(422, LEASE_VOID),
    ]
}

#[derive(Serialize, ToSchema)]
#[schema(as = RecurringCharge)]
struct ChargeView {
    id: RecurringChargeId,
    lease_id: LeaseId,
    amount: i64,
    description: String,
    category: Option<String>,
    starts_on: NaiveDate,
    ends_on: Option<NaiveDate>,
    created_at: Moment,
}

impl From<RecurringCharge> for ChargeView {
    fn from(charge: RecurringCharge) -> Self {
        let RecurringCharge { id, lease_id, amount, starts_on, ends_on, created_at, .. } = charge;
        let (description, category) = (charge.description, charge.category);
        Self { id, lease_id, amount, description, category, starts_on, ends_on, created_at }
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewRecurringCharge {
    /// For a whole period.
    amount: Amount,
    description: Description,
    /// The first day that is charged. Days in periods that are billed already are posted at once.
    starts_on: Date,
    /// The last day that is charged.
    ends_on: Option<Date>,
    category: Option<Category>,
}

async fn create(
    cx: Data<Context>,
    caller: Caller,
    attempt: Attempt,
    Path(lease_id): Path<LeaseId>,
    Json(new): Json<NewRecurringCharge>,
) -> Result<Answer, Problem> {
    check_range(("starts_on", Some(new.starts_on)), ("ends_on", new.ends_on))?;
    let (this, id) = (attempt.clone(), RecurringChargeId(attempt.id()));
    let charge = RecurringCharge {
        id,
        lease_id,
        amount: new.amount.0,
        description: new.description.0,
        category: new.category.map(|name| name.0),
        starts_on: new.starts_on.0,
        ends_on: new.ends_on.map(|day| day.0),
        created_at: cx.clock.now(),
    };
    let work = move |conn: &mut Connection| {
        if is_first_time(conn, &this)? {
            change_lease(conn, &caller, lease_id, cx.clock.now(), |lease| {
                lease_change::put_recurring_charge(lease, &charge)
            })?;
        }
        let location = format!("/api/leases/{lease_id}/recurring-charges/{id}");
        Ok(created(&location, &ChargeView::from(find(conn, lease_id, id)?)))
    };
    attempt.finish(work).await
}

/// A lease has at most 50, so one page holds them all.
async fn list(
    cx: Data<Context>,
    caller: Caller,
    Path(id): Path<LeaseId>,
) -> Result<Answer, Problem> {
    let work = move |conn: &mut Connection| {
        check_lease(conn, &caller, id)?;
        let page = Page { data: RecurringCharge::all_of(conn, id)?, next_cursor: None };
        Ok(ok(&page.map(ChargeView::from)))
    };
    cx.db.read(work).await
}

async fn read(
    cx: Data<Context>,
    caller: Caller,
    Path((lease_id, id)): Path<(LeaseId, RecurringChargeId)>,
) -> Result<Answer, Problem> {
    let work = move |conn: &mut Connection| {
        check_lease(conn, &caller, lease_id)?;
        Ok(ok(&ChargeView::from(find(conn, lease_id, id)?)))
    };
    cx.db.read(work).await
}

/// A JSON merge patch. For another amount, end this charge and add a new one.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[expect(clippy::option_option, reason = "absent and null differ")]
struct RecurringChargePatch {
    /// The day before `starts_on` cancels the charge whole.
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<Date>)]
    ends_on: Option<Option<Date>>,
}

async fn patch(
    cx: Data<Context>,
    caller: Caller,
    attempt: Attempt,
    Path((lease_id, id)): Path<(LeaseId, RecurringChargeId)>,
    Changes { fields: patch, .. }: Changes<RecurringChargePatch>,
) -> Result<Answer, Problem> {
    let work = move |conn: &mut Connection| {
        change_lease(conn, &caller, lease_id, cx.clock.now(), |lease| {
            let mut charge = find(lease.conn, lease_id, id)?;
            charge.ends_on = patch.ends_on.map_or(charge.ends_on, |day| Some(day?.0));
            let earliest = charge.starts_on - Days::new(1);
            if charge.ends_on.is_some_and(|last_day| last_day < earliest) {
                return Err(Problem::invalid_field(
                    "ends_on",
                    format!("must be {earliest} or later"),
                ));
            }
            lease_change::put_recurring_charge(lease, &charge)?;
            Ok(ok(&ChargeView::from(charge)))
        })
    };
    attempt.finish(work).await
}

fn find(
    conn: &mut Connection,
    lease: LeaseId,
    id: RecurringChargeId,
) -> Result<RecurringCharge, Problem> {
    let charge = RecurringCharge::all_of(conn, lease)?.into_iter().find(|one| one.id == id);
    charge.ok_or_else(|| Problem::not_found("recurring charge"))
}
