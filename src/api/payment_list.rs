//! The list of payments, and its filters.

use chrono::{Days, NaiveDate, NaiveTime};
use diesel::prelude::*;
use serde::Deserialize;
use utoipa::IntoParams;

use super::access::check_lease;
use super::export::{self, Export};
use super::listing::{check_range, in_index, merge};
use super::payment_view::PaymentView;
use crate::clock::Moment;
use crate::db::schema::payments;
use crate::db::{Backend, Connection, LeaseId, PaymentId};
use crate::http::{Access::Both, Date, Endpoint, Order, Page, PageSize, Problem};
use crate::models::lease;
use crate::models::payment::Payment;
use crate::models::user::{self, Role, User};
use crate::rules::status::PaymentStatus;
use rentonce_idempotency::Key;

pub fn endpoints() -> Vec<Endpoint> {
    export::endpoints::<Filter>(Both, "List payments, oldest first")
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
struct Filter {
    lease_id: Option<LeaseId>,
    status: Option<PaymentStatus>,
    /// For a tenant, this matches only their own payments, on any lease that they are or were on.
    #[param(value_type = Option<String>)]
    idempotency_key: Option<Key>,
    needs_review: Option<bool>,
    /// The first `paid_on`.
    #[param(value_type = Option<NaiveDate>)]
    from: Option<Date>,
    /// The last `paid_on`.
    #[param(value_type = Option<NaiveDate>)]
    to: Option<Date>,
    #[serde(default)]
    limit: PageSize,
    /// The `next_cursor` of the page before.
    cursor: Option<PaymentId>,
    order: Option<Order>,
}

type Rows = payments::BoxedQuery<'static, Backend>;

/// A part of the list, by `created_at`. Both ends are included.
#[derive(Clone, Copy)]
struct Stretch {
    first: Option<Moment>,
    last: Option<Moment>,
    offline_only: bool,
}

impl Export for Filter {
    type Row = PaymentView;
    const PATHS: [&'static str; 2] = ["/api/payments", "/api/payments.csv"];

    fn page(
        &self,
        conn: &mut Connection,
        caller: &User,
        _: Moment,
    ) -> Result<Page<PaymentView>, Problem> {
        check_range(("from", self.from), ("to", self.to))?;
        if let Some(id) = self.lease_id.filter(|_| !self.asks_for_own_key(caller)) {
            check_lease(conn, caller, id)?;
        }
        let last_seen = self.cursor.map(|id| {
            let last = Payment::get(conn, id)?.filter(|last| last.account_id == caller.account_id);
            last.ok_or_else(|| Problem::invalid_field("cursor", "is not from this list"))
        });
        let (last_seen, mut found) = (last_seen.transpose()?, Vec::new());
        for lease_id in self.leases(conn, caller)? {
            for stretch in self.stretches() {
                let rows =
                    self.within(self.matching(lease_id, caller), stretch, last_seen.as_ref());
                let more =
                    rows.limit(self.limit.and_one()).select(Payment::as_select()).load(conn)?;
                merge(&mut found, more, (self.order, self.limit), |it| (it.created_at, it.id));
            }
        }
        let page = self.limit.page(found, |payment| payment.id);
        let leases = lease::units_and_currencies(conn, page.data.iter().map(|it| it.lease_id))?;
        let names = user::names(conn, page.data.iter().filter_map(Payment::payer))?;
        Ok(page.map(|payment| {
            let unit = leases.get(&payment.lease_id).map(|(unit, _)| unit.clone());
            let mut view = PaymentView::seen_by(payment, caller);
            (view.unit, view.tenant_name) =
                (unit, view.tenant_id.and_then(|id| names.get(&id).cloned()));
            view
        }))
    }
}

impl Filter {
    /// A client asks this to learn whether its payment was made. The answer must be true even
    /// after the tenant has left the lease.
    fn asks_for_own_key(&self, caller: &User) -> bool {
        caller.role == Role::Tenant && self.idempotency_key.is_some()
    }

    /// The leases to read, one at a time. `None` stands for the whole account.
    fn leases(&self, conn: &mut Connection, caller: &User) -> QueryResult<Vec<Option<LeaseId>>> {
        if self.lease_id.is_some() || caller.role == Role::Manager || self.asks_for_own_key(caller)
        {
            return Ok(vec![self.lease_id]);
        }
        Ok(lease::ids_of(conn, caller.id)?.into_iter().map(Some).collect())
    }

    fn matching(&self, lease_id: Option<LeaseId>, caller: &User) -> Rows {
        let (all, in_account) =
            (payments::table.into_boxed(), payments::account_id.eq(caller.account_id));
        let mut rows = match lease_id {
            Some(id) => all.filter(payments::lease_id.eq(id)),
            None => all.filter(in_account),
        };
        if let Some(key) = &self.idempotency_key {
            // The index of keys starts with the account.
            rows =
                rows.filter(in_account.and(payments::idempotency_key.eq(key.as_str().to_owned())));
        }
        if self.asks_for_own_key(caller) {
            rows = rows.filter(payments::user_id.eq(caller.id));
        }
        if let Some(status) = self.status {
            rows = rows.filter(payments::status.eq(status));
            if status != PaymentStatus::Succeeded {
                rows = rows.filter(in_index("status <> 'succeeded'"));
            }
        }
        rows = match self.needs_review {
            Some(true) => rows.filter(in_index("needs_review")),
            Some(false) => rows.filter(payments::needs_review.eq(false)),
            None => rows,
        };
        if let Some(Date(from)) = self.from {
            rows = rows.filter(payments::paid_on.ge(from));
        }
        if let Some(Date(to)) = self.to {
            rows = rows.filter(payments::paid_on.le(to));
        }
        rows
    }

    /// Where in the list the payments from `from` to `to` can be.
    ///
    /// A payment is made on its `paid_on`, give or take a time zone. Only an offline one can be
    /// recorded later, and those have an index of their own.
    fn stretches(&self) -> Vec<Stretch> {
        let midnight = |day: NaiveDate| Moment::from(day.and_time(NaiveTime::MIN).and_utc());
        let first = self.from.map(|from| midnight(from.0 - Days::new(1)));
        let last = self.to.map(|to| midnight(to.0 + Days::new(2)));
        let later = last.map(|last| last + std::time::Duration::from_micros(1));
        let mut stretches = vec![Stretch { first, last, offline_only: false }];
        stretches.extend(later.map(|_| Stretch { first: later, last: None, offline_only: true }));
        stretches
    }

    /// The cursor narrows the stretch, so that each end has one bound for the index to go to.
    fn within(&self, mut rows: Rows, mut stretch: Stretch, last_seen: Option<&Payment>) -> Rows {
        use payments::{created_at, id};
        if self.order == Some(Order::Newest) {
            if let Some(seen) = last_seen {
                stretch.last = stretch.last.into_iter().chain([seen.created_at]).min();
                rows = rows.filter(created_at.ne(seen.created_at).or(id.lt(seen.id)));
            }
            rows = rows.order((created_at.desc(), id.desc()));
        } else {
            if let Some(seen) = last_seen {
                stretch.first = stretch.first.max(Some(seen.created_at));
                rows = rows.filter(created_at.ne(seen.created_at).or(id.gt(seen.id)));
            }
            rows = rows.order((created_at, id));
        }
        if let Some(first) = stretch.first {
            rows = rows.filter(created_at.ge(first));
        }
        if let Some(last) = stretch.last {
            rows = rows.filter(created_at.le(last));
        }
        if stretch.offline_only { rows.filter(in_index("origin = 'offline'")) } else { rows }
    }
}
