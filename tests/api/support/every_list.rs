//! The API's lists and their filters, as asked of a database that [`seed`] has filled.

use uuid::Uuid;

use super::seed;

/// `BUSY` is a lease whose own history grows with the tables, and `QUIET` one whose history does
/// not. What is unpaid is worked out from a lease's whole ledger, so those lists read quiet leases.
const MANAGERS_LISTS: &[&str] = &[
    "payments",
    "payments?order=newest",
    "payments?lease_id=BUSY",
    "payments?lease_id=BUSY&status=failed",
    "payments?lease_id=BUSY&needs_review=true",
    "payments?lease_id=BUSY&idempotency_key=unknown",
    "payments?lease_id=BUSY&from=2020-01-01&to=2020-01-31",
    "payments?status=succeeded",
    "payments?status=succeeded&needs_review=true",
    "payments?status=failed",
    "payments?needs_review=true",
    "payments?idempotency_key=unknown",
    "payments?from=2020-01-01&to=2020-01-31",
    "refunds",
    "refunds?needs_review=true",
    "entries",
    "entries?order=newest",
    "entries?kind=payment",
    "entries?kind=rent",
    "entries?kind=late_fee",
    "entries?category=parking",
    "entries?kind=payment&category=parking",
    "entries?posted_from=2020-01-01&posted_to=2020-01-31",
    "events",
    "leases",
    "leases?active=false",
    "leases/BUSY/entries",
    "leases/QUIET/open-items",
    "leases/QUIET/statement",
    "overdue-leases",
    "reports/rent-roll",
    "reports/ageing?order=newest",
    "tenants",
    "maintenance-requests",
];
const TENANTS_LISTS: &[&str] = &[
    "payments",
    "payments?order=newest",
    "payments?status=failed",
    "payments?needs_review=true",
    "payments?idempotency_key=unknown",
    "payments?from=2020-01-01&to=2020-01-31",
    "refunds",
    "refunds?needs_review=true",
    "leases",
];

pub struct List {
    pub name: String,
    pub path: String,
    pub token: String,
}

pub fn every_list() -> impl Iterator<Item = List> {
    let id = |lease: u32| Uuid::from_u128(lease.into()).to_string();
    let readers = [
        (0, "a manager", MANAGERS_LISTS),
        (1, "a tenant", TENANTS_LISTS),
        (2, "a tenant with two leases", TENANTS_LISTS),
    ];
    readers.into_iter().flat_map(move |(user, reader, lists)| {
        lists.iter().map(move |list| List {
            name: format!("`{list}` for {reader}"),
            path: format!("/api/{list}")
                .replace("BUSY", &id(1))
                .replace("QUIET", &id(seed::QUIET_LEASE)),
            token: seed::token(user),
        })
    })
}
