//! The money that moved at the gateway, matched one to one with our records.

use std::collections::HashMap;

use uuid::Uuid;

use super::books::Books;
use crate::gateway::{self, CallError, Dispute, Funds, Gateway, Intent, IntentStatus};
use crate::payments::{Origin, Payment, PaymentStatus};
use crate::refunds::{Refund, RefundStatus};

/// The gateway's objects that moved money and are not matched yet, under our ids.
#[derive(Default)]
pub struct Theirs {
    debits: HashMap<Uuid, Vec<Intent>>,
    refunds: HashMap<Uuid, Vec<gateway::Refund>>,
    /// Under the intent's id.
    returns: HashMap<String, i64>,
    /// Refunds that were not made through us, under the intent's id.
    other_refunds: HashMap<String, Vec<gateway::Refund>>,
}

impl Theirs {
    /// Reads every list. Debits with no `payment_id` belong to another system on the account.
    pub async fn fetch(gateway: &Gateway) -> Result<Self, CallError> {
        let mut theirs = Self::default();
        for intent in gateway.list::<Intent>(&[]).await? {
            let moved = matches!(intent.status, IntentStatus::Succeeded | IntentStatus::Processing);
            if let Some(id) = intent.metadata.payment_id().filter(|_| moved) {
                theirs.debits.entry(id).or_default().push(intent);
            }
        }
        for refund in gateway.list::<gateway::Refund>(&[]).await? {
            match (refund.status, refund.metadata.refund_id(), refund.payment_intent.clone()) {
                (gateway::RefundStatus::Failed, ..) | (_, None, None) => {}
                (_, Some(id), _) => theirs.refunds.entry(id).or_default().push(refund),
                (_, None, Some(intent)) => {
                    theirs.other_refunds.entry(intent).or_default().push(refund);
                }
            }
        }
        for dispute in gateway.list::<Dispute>(&[]).await? {
            if let (Funds::Withdrawn, Some(intent)) = (dispute.funds(), dispute.payment_intent) {
                *theirs.returns.entry(intent).or_default() += dispute.amount;
            }
        }
        Ok(theirs)
    }

    pub fn compare(&mut self, books: &Books, differences: &mut Vec<String>) {
        for payment in books.payments.iter().filter(|payment| payment.origin != Origin::Offline) {
            let found = self.compare_payment(payment);
            differences.extend(found.map(|what| format!("payment {}: {what}", payment.id)));
        }
        for refund in &books.refunds {
            let found = self.compare_refund(refund);
            differences.extend(found.map(|what| format!("refund {}: {what}", refund.id)));
        }
    }

    fn compare_payment(&mut self, payment: &Payment) -> Option<String> {
        let (amount, status) = (payment.amount, payment.status.as_str());
        let paid = matches!(payment.status, PaymentStatus::Succeeded | PaymentStatus::Returned);
        let debits = self.debits.remove(&payment.id.0).unwrap_or_default();
        let debit = match debits.as_slice() {
            [] if payment.status == PaymentStatus::Processing
                || (paid && amount != payment.returned) =>
            {
                return Some(format!("it is {status} for {amount}, and the gateway has no debit"));
            }
            [] => return None,
            [debit] => debit,
            many => {
                let ids: Vec<_> = many.iter().map(|debit| debit.id.as_str()).collect();
                return Some(format!("the gateway has {} debits: {}", ids.len(), ids.join(", ")));
            }
        };
        let Intent { id, amount: debited, currency, .. } = debit;
        let returned = self.returns.remove(id).unwrap_or_default();
        if payment.status == PaymentStatus::Failed
            || *debited != amount
            || currency != payment.currency.as_str()
        {
            Some(format!("it is {status} for {amount}, and debit {id} is for {debited} {currency}"))
        } else if paid && debit.status != IntentStatus::Succeeded {
            Some(format!("it is {status}, and debit {id} is still processing"))
        } else if returned != payment.returned {
            Some(format!("{} is returned here, and {returned} on debit {id}", payment.returned))
        } else {
            let refund = self.other_refunds.remove(id)?.pop()?;
            Some(format!("refund {} of {} at the gateway has no record", refund.id, refund.amount))
        }
    }

    fn compare_refund(&mut self, refund: &Refund) -> Option<String> {
        let theirs = self.refunds.remove(&refund.id.0).unwrap_or_default();
        let agreed = match (refund.status, theirs.as_slice()) {
            (RefundStatus::Pending | RefundStatus::Failed, []) => true,
            (RefundStatus::Pending | RefundStatus::Succeeded, [one]) => one.amount == refund.amount,
            _ => false,
        };
        let theirs: Vec<_> =
            theirs.iter().map(|one| format!("{} for {}", one.id, one.amount)).collect();
        let (amount, status) = (refund.amount, refund.status.as_str());
        (!agreed).then(|| {
            format!("it is {status} for {amount}, and the gateway has [{}]", theirs.join(", "))
        })
    }

    /// What is left when every lease has been compared.
    pub fn unmatched(self) -> Vec<String> {
        let debits = self.debits.into_iter().flat_map(|(payment, debits)| {
            debits.into_iter().map(move |Intent { id, amount, currency, .. }| {
                format!(
                    "debit {id} of {amount} {currency} has no record: payment {payment} is missing"
                )
            })
        });
        let refunds = self.refunds.into_iter().flat_map(|(refund, theirs)| {
            theirs.into_iter().map(move |gateway::Refund { id, amount, .. }| {
                format!("refund {id} of {amount} has no record: refund {refund} is missing")
            })
        });
        let mut unmatched: Vec<_> = debits.chain(refunds).collect();
        unmatched.sort();
        unmatched
    }
}
