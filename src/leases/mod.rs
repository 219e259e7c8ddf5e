//! Leases: their terms, who may see them, and the lock that every change of money takes.

mod lease;
mod routes;
mod terms;
mod time_zone;
mod view;

pub use lease::{Lease, can_access, check_access, ids_of_tenant, locked};
pub use routes::endpoints;
pub use terms::{NewLease, create};
pub use time_zone::TimeZone;
pub use view::LeaseView;
