//! Finding the row of a debit or a refund, and making it again if it has none.
//!
//! An adopted row has the id that the object carries and the gateway's date. So a retry of the
//! request that made it finds it, and its money counts from the right day.

use chrono::NaiveDate;
use diesel::QueryResult;

use crate::clock::Moment;
use crate::db::{Connection, EntryId, LeaseId, PaymentId, RefundId, UserId};
use crate::gateway::{self, Intent, Metadata};
use crate::models::lease::{self, Lease};
use crate::models::payment::{Origin, Payment};
use crate::models::refund::Refund;
use crate::models::unplaced::{Reason, Unplaced};
use crate::models::user::User;
use crate::workflows::error::{Error, Result};
use crate::workflows::identity::Identity;
use crate::workflows::{ids, older_formats, payment_outcome, refund_outcome};

/// Consent to book one object that is unplaced. A client's retry gives it, and so does the operator.
pub struct Consent {
    pub object_id: String,
    /// Only the operator names a lease. The object is then booked to it whatever it says itself.
    pub lease: Option<LeaseId>,
}

/// Where one of the gateway's objects belongs in the books.
pub(super) enum Booking<T> {
    /// Its row, which may not be inserted yet.
    Row(T),
    Unplaced(Reason),
    /// It has no row, and needs none.
    MovedNothing,
    /// It is another system's, or the operator has dealt with it by hand.
    NotOurs,
}

pub(super) fn booking_of_debit(
    conn: &mut Connection,
    identity: &Identity,
    intent: &Intent,
    consent: Option<&Consent>,
) -> Result<Booking<Payment>> {
    let Some(carried_id) = intent.metadata.get(Metadata::PAYMENT_ID).map(PaymentId) else {
        return Ok(Booking::NotOurs);
    };
    let id_is_taken = match Payment::get(conn, carried_id)? {
        Some(row) if payment_outcome::is_debit_of(intent, &row) => return Ok(Booking::Row(row)),
        other => other.is_some(),
    };
    let spare_id = PaymentId(ids::gateway_object(&intent.id));
    if let Some(row) = Payment::get(conn, spare_id)? {
        return Ok(Booking::Row(row));
    }
    let unplaced = |reason| {
        if intent.has_moved_money() { Booking::Unplaced(reason) } else { Booking::MovedNothing }
    };
    let chosen = consent.and_then(|consent| consent.lease);
    if is_settled_by_hand(conn, &intent.id)? {
        return Ok(Booking::NotOurs);
    } else if id_is_taken && chosen.is_none() {
        return Ok(unplaced(Reason::Mismatch));
    }

    let lease_id = chosen.or(intent.metadata.get(Metadata::LEASE_ID).map(LeaseId));
    let lease = lease_id.map(|id| Lease::get(conn, id)).transpose()?.flatten();
    let lease = match lease {
        Some(lease) if lease.currency.as_str() == intent.currency => lease,
        _ if chosen.is_some() => return Err(Error::NotFound("lease in the debit's currency")),
        Some(_) => return Ok(unplaced(Reason::Mismatch)),
        // Other systems have payment ids too. Ours always come with a lease's.
        None if lease_id.is_none() => return Ok(Booking::NotOurs),
        None => return Ok(unplaced(Reason::LeaseUnknown)),
    };
    if consent.is_none() && identity.is_from_before_upgrade(&intent.metadata, intent.created) {
        return Ok(unplaced(Reason::BeforeUpgrade));
    }
    let Some(payer) = payer_of(conn, &lease, intent, carried_id, chosen.is_some())? else {
        return Ok(unplaced(Reason::PayerUnknown));
    };
    let id = if id_is_taken { spare_id } else { carried_id };
    Ok(Booking::Row(payment_for(id, &lease, payer, intent)))
}

/// The payer, and on autopay the due date that was paid.
type Payer = (UserId, Option<NaiveDate>);

fn payer_of(
    conn: &mut Connection,
    lease: &Lease,
    intent: &Intent,
    id: PaymentId,
    any_tenant_will_do: bool,
) -> QueryResult<Option<Payer>> {
    let (tenants, due_on) =
        (lease::tenant_ids(conn, lease.id)?, intent.metadata.get(Metadata::DUE_ON));
    let named = intent.metadata.get(Metadata::PAYER_ID).map(UserId);
    let payer = match named {
        Some(user) => User::get(conn, lease.account_id, user)?.map(|user| (user.id, due_on)),
        None => tenants
            .iter()
            .find_map(|tenant| older_formats::payer_from_id(lease, *tenant, intent, id)),
    };
    let is_obvious = any_tenant_will_do || (named.is_none() && tenants.len() == 1);
    Ok(payer.or(tenants.first().filter(|_| is_obvious).map(|tenant| (*tenant, due_on))))
}

fn payment_for(id: PaymentId, lease: &Lease, (payer, due_on): Payer, intent: &Intent) -> Payment {
    Payment {
        origin: if due_on.is_some() { Origin::Autopay } else { Origin::Tenant },
        due_on,
        payment_method: intent.payment_method.clone().unwrap_or_default(),
        gateway_customer: intent.customer.clone(),
        idempotency_key: intent.metadata.get(Metadata::CLIENT_KEY),
        request_hash: request_hash(&intent.metadata),
        prepay: intent.metadata.get(Metadata::PREPAY).unwrap_or(false),
        gateway_intent: Some(intent.id.clone()),
        applies_to: intent.metadata.get(Metadata::APPLIES_TO).map(EntryId),
        open_sends: 1,
        check_at: Some(Moment::from_unix(intent.created)),
        ..Payment::new(id, lease, payer, intent.amount, Moment::from_unix(intent.created))
    }
}

/// A refund that carries no id of ours was made in the gateway's dashboard, and is booked too.
pub(super) fn booking_of_refund(
    conn: &mut Connection,
    identity: &Identity,
    payment: &Payment,
    theirs: &gateway::Refund,
    consent: Option<&Consent>,
) -> Result<Booking<Refund>> {
    let carried_id = theirs.metadata.get(Metadata::REFUND_ID).map(RefundId);
    let id_is_taken = match carried_id.map(|id| Refund::get(conn, id)).transpose()?.flatten() {
        Some(row) if row.payment_id == payment.id && refund_outcome::is_record_of(theirs, &row) => {
            return Ok(Booking::Row(row));
        }
        other => other.is_some(),
    };
    let spare_id = RefundId(ids::gateway_object(&theirs.id));
    if let Some(row) = Refund::get(conn, spare_id)? {
        return Ok(Booking::Row(row));
    }
    let has_failed = theirs.status == gateway::RefundStatus::Failed;
    let unplaced =
        |reason| if has_failed { Booking::MovedNothing } else { Booking::Unplaced(reason) };
    let chosen = consent.and_then(|consent| consent.lease);
    if chosen.is_some_and(|lease| lease != payment.lease_id) {
        let why =
            format!("a refund goes to the lease of its payment, which is {}", payment.lease_id);
        return Err(Error::invalid_field("--lease", why));
    } else if is_settled_by_hand(conn, &theirs.id)? {
        return Ok(Booking::NotOurs);
    } else if id_is_taken && chosen.is_none() {
        return Ok(unplaced(Reason::Mismatch));
    } else if consent.is_none() && identity.is_from_before_upgrade(&theirs.metadata, theirs.created)
    {
        return Ok(unplaced(Reason::BeforeUpgrade));
    }
    let id = carried_id.filter(|_| !id_is_taken).unwrap_or(spare_id);
    Ok(Booking::Row(Refund {
        request_hash: request_hash(&theirs.metadata),
        open_sends: 1,
        ..Refund::new(id, payment, theirs.amount, Moment::from_unix(theirs.created))
    }))
}

fn is_settled_by_hand(conn: &mut Connection, id: &str) -> QueryResult<bool> {
    Ok(Unplaced::get(conn, id)?.is_some_and(|listed| listed.settled_at.is_some()))
}

fn request_hash(metadata: &Metadata) -> Option<Vec<u8>> {
    hex::decode(metadata.get::<String>(Metadata::REQUEST_HASH)?).ok()
}
