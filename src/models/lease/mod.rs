//! Leases.

mod lock;
mod queries;
mod row;

pub use lock::{LockedLease, lock_if_found, with_lock};
pub use queries::*;
pub use row::Lease;
