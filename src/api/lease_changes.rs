//! Routes that change a lease's terms, or void it.

use actix_web::http::Method;
use actix_web::web::Data;
use serde::Deserialize;
use utoipa::ToSchema;

use super::access::{LEASE_VOID, change_lease, lock_lease};
use super::auth::Caller;
use super::late_fee::{LateFeePatch, within};
use super::lease_terms::check_tenants;
use super::lease_view::LeaseView;
use super::resume::is_first_time;
use crate::db::Attempt;
use crate::db::{Connection, LeaseId, UserId};
use crate::http::{
    Access::Manager, Changes, Date, Endpoint, Json, Name, OptionalJson, Path, Problem, created, ok,
    present,
};
use crate::models::lease::LockedLease;
use crate::rules::calendar::RentChange;
use crate::rules::money::Amount;
use crate::workflows::context::Context;
use crate::workflows::lease_change;
use rentonce_idempotency::Answer;

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        Endpoint::new(Method::PATCH, "/api/leases/{id}", Manager, patch)
            .summary("Change a lease's unit, tenants, dates or late fee")
            .body::<LeasePatch>()
            .answers::<LeaseView>(200)
            .refuses(422, LEASE_VOID),
        Endpoint::new(Method::POST, "/api/leases/{id}/rent-changes", Manager, change_rent)
            .summary("Change the rent from a day that is not billed yet")
            .body::<NewRent>()
            .answers::<LeaseView>(201)
            .refuses(422, LEASE_VOID),
        Endpoint::new(Method::POST, "/api/leases/{id}/move-out", Manager, move_out)
            .summary("Set the last day, and correct the rent that is billed")
            .body::<MoveOut>()
            .answers::<LeaseView>(200)
            .refuses(422, LEASE_VOID),
        Endpoint::new(Method::POST, "/api/leases/{id}/void", Manager, void)
            .summary("Undo a lease that was made by mistake")
            .optional_body::<Void>()
            .answers::<LeaseView>(200)
            .refuses(422, lease_change::HAS_PAYMENTS),
    ]
}

/// A JSON merge patch: a field that is absent stays, and `null` clears one.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[expect(clippy::option_option, reason = "absent and null differ")]
struct LeasePatch {
    #[serde(default, deserialize_with = "present")]
    #[schema(nullable = false)]
    unit: Option<Name>,
    /// All the tenants. Whoever is left out loses their access and their autopay.
    #[serde(default, deserialize_with = "present")]
    #[schema(nullable = false, min_items = 1, max_items = 20)]
    tenant_ids: Option<Vec<UserId>>,
    /// It can change until rent has been billed.
    #[serde(default, deserialize_with = "present")]
    #[schema(nullable = false)]
    starts_on: Option<Date>,
    /// It can change until rent has been billed.
    #[serde(default, deserialize_with = "present")]
    #[schema(nullable = false, minimum = 1, maximum = 31)]
    due_day: Option<i32>,
    /// The last day that is paid for. The rent that is billed is corrected to match.
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<Date>)]
    ends_on: Option<Option<Date>>,
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<LateFeePatch>)]
    late_fee: Option<Option<LateFeePatch>>,
}

impl LeasePatch {
    fn apply(self, lease: &mut LockedLease<'_>) -> Result<(), Problem> {
        if let Some(unit) = self.unit {
            lease.set_unit(unit.0)?;
        }
        if let Some(tenants) = self.tenant_ids {
            check_tenants(lease.conn, lease.account_id, &tenants)?;
            lease_change::set_tenants(lease, &tenants)?;
        }
        if let Some(patch) = self.late_fee {
            let fee = patch.map(|patch| patch.over(lease.late_fee())).transpose()?;
            lease_change::set_late_fee(lease, fee);
        }
        if self.starts_on.is_some() || self.due_day.is_some() || self.ends_on.is_some() {
            let starts_on = self.starts_on.map_or(lease.starts_on, |day| day.0);
            let due_day = self.due_day.unwrap_or(lease.due_day);
            let ends_on = self.ends_on.map_or(lease.ends_on, |day| Some(day?.0));
            within("due_day", due_day, 1..=31)?;
            lease_change::set_calendar(lease, starts_on, due_day)?;
            lease_change::set_last_day(lease, ends_on)?;
        }
        Ok(())
    }
}

async fn patch(
    cx: Data<Context>,
    caller: Caller,
    attempt: Attempt,
    Path(id): Path<LeaseId>,
    Changes { fields: patch, .. }: Changes<LeasePatch>,
) -> Result<Answer, Problem> {
    let work = move |conn: &mut Connection| {
        change_lease(conn, &caller, id, cx.clock.now(), |lease| {
            patch.apply(lease)?;
            Ok(ok(&LeaseView::of_locked(lease)?))
        })
    };
    attempt.finish(work).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewRent {
    rent: Amount,
    /// Inside a period, each rent is prorated by its days. A change on the same day is replaced.
    effective_on: Date,
}

async fn change_rent(
    cx: Data<Context>,
    caller: Caller,
    attempt: Attempt,
    Path(id): Path<LeaseId>,
    Json(new): Json<NewRent>,
) -> Result<Answer, Problem> {
    let change = RentChange { effective_on: new.effective_on.0, rent: new.rent.0 };
    let this = attempt.clone();
    let work = move |conn: &mut Connection| {
        change_lease(conn, &caller, id, cx.clock.now(), |lease| {
            if is_first_time(lease.conn, &this)? {
                lease_change::change_rent(lease, &change)?;
            }
            Ok(created(&format!("/api/leases/{id}"), &LeaseView::of_locked(lease)?))
        })
    };
    attempt.finish(work).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct MoveOut {
    /// The last day that is paid for.
    ends_on: Date,
}

async fn move_out(
    cx: Data<Context>,
    caller: Caller,
    attempt: Attempt,
    Path(id): Path<LeaseId>,
    Json(MoveOut { ends_on }): Json<MoveOut>,
) -> Result<Answer, Problem> {
    let (this, now) = (attempt.clone(), cx.clock.now());
    let work = move |conn: &mut Connection| {
        change_lease(conn, &caller, id, now, |lease| {
            if is_first_time(lease.conn, &this)? {
                lease_change::set_last_day(lease, Some(ends_on.0))?;
            }
            Ok(ok(&LeaseView::of_locked(lease)?))
        })
    };
    attempt.finish(work).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Void {}

async fn void(
    cx: Data<Context>,
    caller: Caller,
    attempt: Attempt,
    Path(id): Path<LeaseId>,
    OptionalJson(Void {}): OptionalJson<Void>,
) -> Result<Answer, Problem> {
    let work = move |conn: &mut Connection| {
        lock_lease(conn, &caller, id, cx.clock.now(), |lease| {
            lease_change::void(lease)?;
            Ok(ok(&LeaseView::of_locked(lease)?))
        })
    };
    attempt.finish(work).await
}
