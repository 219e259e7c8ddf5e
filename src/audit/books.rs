//! One lease's rows, checked against each other.

use std::collections::HashMap;

use diesel::prelude::*;

use super::Report;
use crate::db::schema::{entries, payments, refunds};
use crate::db::{Connection, LeaseId, PaymentId};
use crate::http::Problem;
use crate::leases::{Lease, locked};
use crate::ledger::{Entry, EntryKind};
use crate::payments::{Payment, PaymentStatus};
use crate::refunds::{Refund, RefundStatus};

pub struct Books {
    lease: Lease,
    entries: Vec<Entry>,
    pub payments: Vec<Payment>,
    pub refunds: Vec<Refund>,
}

impl Books {
    /// Reads under the lease's lock, so the rows are of one instant even on a live system.
    pub fn load(conn: &mut Connection, id: LeaseId) -> Result<Self, Problem> {
        locked(conn, id, |conn, lease| {
            let payments = payments::table.filter(payments::lease_id.eq(id));
            let refunds =
                refunds::table.filter(refunds::payment_id.eq_any(payments.select(payments::id)));
            Ok(Self {
                lease: lease.clone(),
                entries: entries::table.filter(entries::lease_id.eq(id)).load(conn)?,
                payments: payments.load(conn)?,
                refunds: refunds.load(conn)?,
            })
        })
    }

    pub fn check(&self, report: &mut Report) {
        let mut expect = |what: String, found: i64, expected: i64| {
            if found != expected {
                report.differences.push(format!("{what} is {found}, and should be {expected}"));
            }
        };
        let lease = self.lease.id;
        let balance = self.entries.iter().map(|entry| entry.amount).sum();
        expect(format!("lease {lease}: the balance"), self.lease.balance, balance);
        let count = self.entries.iter().map(|_| 1).sum();
        expect(format!("lease {lease}: the count of entries"), self.lease.entry_count, count);
        let open = [PaymentStatus::Pending, PaymentStatus::Processing];
        let open = self.payments.iter().filter(|payment| open.contains(&payment.status));
        let pending = open.map(|payment| payment.amount).sum();
        expect(format!("lease {lease}: the pending sum"), self.lease.pending, pending);

        let mut entries = HashMap::<Option<PaymentId>, Vec<&Entry>>::new();
        let of_payments = [EntryKind::Payment, EntryKind::Refund, EntryKind::Return];
        for entry in self.entries.iter().filter(|entry| of_payments.contains(&entry.kind)) {
            entries.entry(entry.payment_id).or_default().push(entry);
        }
        for payment in &self.payments {
            let entries = entries.remove(&Some(payment.id)).unwrap_or_default();
            let refunds = self.refunds.iter().filter(|refund| refund.payment_id == payment.id);
            check_payment(payment, &entries, &refunds.collect::<Vec<_>>(), &mut expect);
        }
        for entry in entries.into_values().flatten() {
            expect(
                format!("lease {lease}: entry {}, which has no payment,", entry.id),
                entry.amount,
                0,
            );
        }

        report.leases += 1;
        report.payments += self.payments.len();
        report.refunds += self.refunds.len();
        report.pending +=
            self.payments.iter().filter(|one| one.status == PaymentStatus::Pending).count();
        report.pending +=
            self.refunds.iter().filter(|one| one.status == RefundStatus::Pending).count();
    }
}

fn check_payment(
    payment: &Payment,
    entries: &[&Entry],
    refunds: &[&Refund],
    expect: &mut impl FnMut(String, i64, i64),
) {
    let id = payment.id;
    let posted = |kind| entries.iter().filter(move |entry| entry.kind == kind);
    let sum = |kind| posted(kind).map(|entry| entry.amount).sum::<i64>();
    let paid = matches!(payment.status, PaymentStatus::Succeeded | PaymentStatus::Returned);
    let paid = if paid { payment.amount } else { 0 };
    expect(format!("payment {id}: the amount posted"), -sum(EntryKind::Payment), paid);
    expect(format!("payment {id}: the returns posted"), sum(EntryKind::Return), payment.returned);
    let is_returned = payment.status == PaymentStatus::Returned;
    expect(
        format!("payment {id}: being returned"),
        is_returned.into(),
        (payment.returned > 0).into(),
    );

    let (mut counted, mut sent) = (0, 0);
    for refund in refunds {
        let amount = if refund.status == RefundStatus::Succeeded { refund.amount } else { 0 };
        let own = posted(EntryKind::Refund)
            .filter(|entry| entry.source.ends_with(&refund.id.to_string()));
        let own = own.map(|entry| entry.amount).sum();
        expect(format!("refund {}: the amount posted", refund.id), own, amount);
        counted += if refund.status == RefundStatus::Failed { 0 } else { refund.amount };
        sent += amount;
    }
    expect(format!("payment {id}: the refunds posted"), sum(EntryKind::Refund), sent);
    expect(format!("payment {id}: the refunded sum"), payment.refunded, counted);
}
