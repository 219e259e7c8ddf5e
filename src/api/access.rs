//! What a user may see. Someone else's row is a 404, the same as one that does not exist.

use crate::clock::Moment;
use crate::db::{Connection, LeaseId, PaymentId, UserId};
use crate::models::lease::{Lease, LockedLease, can_access, lock_if_found};
use crate::models::payment::Payment;
use crate::models::user::User;
use crate::workflows::error::{Error, Result};

pub fn check_lease(conn: &mut Connection, user: &User, id: LeaseId) -> Result<()> {
    if can_access(conn, user, id)? { Ok(()) } else { Err(Error::NotFound("lease")) }
}

pub fn find_lease(conn: &mut Connection, user: &User, id: LeaseId) -> Result<Lease> {
    check_lease(conn, user, id)?;
    Lease::get(conn, id)?.ok_or(Error::NotFound("lease"))
}

pub const LEASE_VOID: &str = "lease_void";

/// Runs `work` under the lock of a lease that the user may see.
///
/// Access is checked under the lock. Removing or disabling a tenant takes the same lock, so their
/// request either comes wholly before that or is refused.
pub fn lock_lease<T, E: From<Error> + From<diesel::result::Error>>(
    conn: &mut Connection,
    user: &User,
    id: LeaseId,
    now: Moment,
    work: impl FnOnce(&mut LockedLease<'_>) -> Result<T, E>,
) -> Result<T, E> {
    let result = lock_if_found(conn, id, now, |lease| {
        check_lease(lease.conn, user, id)?;
        work(lease)
    });
    result?.ok_or_else(|| Error::NotFound("lease").into())
}

/// Like [`lock_lease`], but a lease that is void refuses the work.
pub fn change_lease<T, E: From<Error> + From<diesel::result::Error>>(
    conn: &mut Connection,
    user: &User,
    id: LeaseId,
    now: Moment,
    work: impl FnOnce(&mut LockedLease<'_>) -> Result<T, E>,
) -> Result<T, E> {
    lock_lease(conn, user, id, now, |lease| match lease.voided_at {
        Some(_) => Err(Error::refused(LEASE_VOID, "The lease is void.").into()),
        None => work(lease),
    })
}

/// A row that belongs to a lease, if there is one and the user may see that lease.
pub fn visible<T>(
    conn: &mut Connection,
    user: &User,
    what: &'static str,
    row: Option<T>,
    lease_of: impl FnOnce(&T) -> LeaseId,
) -> Result<T> {
    match row {
        Some(row) if can_access(conn, user, lease_of(&row))? => Ok(row),
        _ => Err(Error::NotFound(what)),
    }
}

/// A payer who has left the lease still sees their own payment, to learn how it ended.
pub fn find_payment(conn: &mut Connection, user: &User, id: PaymentId) -> Result<Payment> {
    match Payment::get(conn, id)? {
        Some(own) if own.user_id == user.id => Ok(own),
        other => visible(conn, user, "payment", other, |payment| payment.lease_id),
    }
}

/// A user of the caller's account.
pub fn find_user(conn: &mut Connection, caller: &User, id: UserId) -> Result<User> {
    User::get(conn, caller.account_id, id)?.ok_or(Error::NotFound("user"))
}
