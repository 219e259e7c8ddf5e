//! A payment as the API shows it.

use chrono::NaiveDate;
use serde::Serialize;
use utoipa::ToSchema;

use super::csv::{Cell, Row};
use crate::clock::Moment;
use crate::db::{EntryId, LeaseId, PaymentId, UserId};
use crate::models::payment::{Origin, Payment};
use crate::models::user::{Role, User};
use crate::rules::declines;
use crate::rules::money::Currency;
use crate::rules::status::PaymentStatus;

pub fn location(id: PaymentId) -> String {
    format!("/api/payments/{id}")
}

/// A payment. Its payment method is not shown, because roommates see each other's payments.
#[derive(Serialize, ToSchema)]
#[schema(as = Payment)]
pub struct PaymentView {
    id: PaymentId,
    status: PaymentStatus,
    amount: i64,
    currency: Currency,
    lease_id: LeaseId,
    /// The tenant who paid, or the manager who recorded an offline payment.
    user_id: UserId,
    origin: Origin,
    /// On an offline payment: `cheque`, `cash`, `transfer` or `money_order`.
    #[serde(skip_serializing_if = "Option::is_none")]
    method: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reference: Option<String>,
    /// A roommate is not shown this.
    #[serde(skip_serializing_if = "Option::is_none")]
    decline_code: Option<String>,
    idempotency_key: Option<String>,
    /// The sum of the refunds that have not failed.
    refunded: i64,
    /// The gateway cannot say what happened, and a manager must resolve it.
    needs_review: bool,
    /// The day, in the lease's time zone, on which it was started or received.
    paid_on: NaiveDate,
    created_at: Moment,
    /// The gateway's id of the debit, as its own reports show it.
    gateway_id: Option<String>,
    /// When it was booked as succeeded or failed.
    settled_at: Option<Moment>,
    /// How much has been taken back.
    returned: i64,
    /// Why: the gateway's reason, `bounced` or `entered_by_mistake`. A roommate is not shown this.
    return_code: Option<String>,
    /// The tenant who paid. An offline payment may name none.
    pub tenant_id: Option<UserId>,
    /// The entry, or else the category, that it pays first.
    applies_to: Option<EntryId>,
    category: Option<String>,
    /// These two are only for the CSV file, which people read.
    #[serde(skip)]
    pub unit: Option<String>,
    #[serde(skip)]
    pub tenant_name: Option<String>,
    /// The page on which the payer answers 3-D Secure, while the payment waits for that. Only the
    /// payer sees it, and never in a list.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action_url: Option<String>,
}

impl PaymentView {
    /// Why a bank refused a payment is between its payer and the manager.
    pub fn seen_by(mut payment: Payment, user: &User) -> Self {
        if user.role == Role::Tenant && user.id != payment.user_id {
            (payment.decline_code, payment.return_code) = (None, None);
        } else if user.role == Role::Tenant {
            payment.decline_code = payment.decline_code.map(declines::code_for_payer);
        }
        payment.into()
    }
}

impl From<Payment> for PaymentView {
    fn from(payment: Payment) -> Self {
        Self {
            tenant_id: payment.payer(),
            applies_to: payment.applies_to,
            category: payment.category,
            unit: None,
            tenant_name: None,
            id: payment.id,
            status: payment.status,
            amount: payment.amount,
            currency: payment.currency,
            lease_id: payment.lease_id,
            user_id: payment.user_id,
            origin: payment.origin,
            method: (payment.origin == Origin::Offline).then_some(payment.payment_method),
            reference: payment.reference,
            decline_code: payment.decline_code,
            idempotency_key: payment.idempotency_key,
            refunded: payment.refunded,
            needs_review: payment.needs_review,
            paid_on: payment.paid_on,
            created_at: payment.created_at,
            gateway_id: payment.gateway_intent,
            settled_at: payment.settled_at,
            returned: payment.returned,
            return_code: payment.return_code,
            action_url: None,
        }
    }
}

impl Row for PaymentView {
    const COLUMNS: &[&str] = &[
        "id",
        "lease_id",
        "user_id",
        "paid_on",
        "settled_at",
        "status",
        "origin",
        "method",
        "reference",
        "gateway_id",
        "amount",
        "refunded",
        "returned",
        "currency",
        "decline_code",
        "return_code",
        "unit",
        "tenant_id",
        "tenant_name",
    ];

    fn cells(&self) -> Vec<Cell> {
        vec![
            Cell::text(self.id),
            Cell::text(self.lease_id),
            Cell::text(self.user_id),
            Cell::text(self.paid_on),
            Cell::optional(self.settled_at.map(|at| at.utc().format("%FT%TZ"))),
            Cell::text(self.status.as_str()),
            Cell::text(self.origin.as_str()),
            Cell::optional(self.method.as_ref()),
            Cell::optional(self.reference.as_ref()),
            Cell::optional(self.gateway_id.as_ref()),
            Cell::money(self.currency, self.amount),
            Cell::money(self.currency, self.refunded),
            Cell::money(self.currency, self.returned),
            Cell::text(self.currency.as_str()),
            Cell::optional(self.decline_code.as_ref()),
            Cell::optional(self.return_code.as_ref()),
            Cell::optional(self.unit.as_ref()),
            Cell::optional(self.tenant_id),
            Cell::optional(self.tenant_name.as_ref()),
        ]
    }
}
