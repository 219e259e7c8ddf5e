//! The ids that are derived and not drawn at random, so that doing a thing again finds the first
//! time. All are stored formats: change one, and work that spans the upgrade is done twice.

use chrono::NaiveDate;
use uuid::Uuid;

use crate::db::{LeaseId, MessageId, PaymentId, UserId};
use rentonce_idempotency::derive_id;

/// Autopay has no client to make a key, so its id comes from what makes the payment unique.
pub fn autopay(lease: LeaseId, tenant: UserId, due_on: NaiveDate) -> PaymentId {
    let due_on = due_on.to_string();
    PaymentId(derive_id(&[b"autopay", lease.0.as_bytes(), tenant.0.as_bytes(), due_on.as_bytes()]))
}

/// The autopay payment that follows this one, for the same tenant and period.
pub fn next_autopay(last: PaymentId) -> PaymentId {
    PaymentId(derive_id(&[b"autopay retry", last.0.as_bytes()]))
}

/// The id that `Attempt::id` gives to this user's request with this key.
pub fn attempt(user: UserId, key: &str) -> Uuid {
    derive_id(&[b"attempt", user.to_string().as_bytes(), key.as_bytes()])
}

/// For a debit or a refund at the gateway that has no id of ours to itself.
pub fn gateway_object(id: &str) -> Uuid {
    derive_id(&[b"gateway object", id.as_bytes()])
}

pub fn message(cause: &str, tenant: UserId) -> MessageId {
    MessageId(derive_id(&[b"message", cause.as_bytes(), tenant.0.as_bytes()]))
}

pub fn database(first_user: UserId) -> Uuid {
    derive_id(&[b"database", first_user.0.as_bytes()])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_derived_ids_are_pinned() {
        let (lease, user) = (LeaseId(Uuid::from_u128(1)), UserId(Uuid::from_u128(2)));
        let ids = [
            autopay(lease, user, "2027-01-01".parse().unwrap()).0,
            gateway_object("re_1"),
            database(user),
            next_autopay(PaymentId(Uuid::from_u128(3))).0,
        ];
        assert_eq!(
            ids.map(|id| id.to_string()),
            [
                "171aec78-6c0e-83af-9a8f-e88d5685808a",
                "c9e283fc-4142-889a-9033-91f0e4409f9e",
                "2438bf18-f00e-8090-bf9f-c07e8c813332",
                "b7434ac5-c5f5-8473-ba29-1561d024938d"
            ]
        );
    }
}
