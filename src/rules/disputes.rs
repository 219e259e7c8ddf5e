//! What a dispute did to the money.
//!
//! A dispute's status does not say: an inquiry can be won though nothing was taken, and part of a
//! lost one can be given back. Its balance transactions do say.

use crate::gateway::Dispute;

/// One movement of money, which is booked once under its `id`.
#[derive(Debug, PartialEq, Eq)]
pub struct Movement<'a> {
    pub id: &'a str,
    /// Positive when the bank took money back from us, and negative when it gave it to us again.
    pub taken: i64,
}

/// A dispute's movements, oldest first, in the `currency` of the debit and without fees.
pub fn movements<'a>(dispute: &'a Dispute, currency: &str) -> Vec<Movement<'a>> {
    let mut transactions: Vec<_> = dispute
        .balance_transactions
        .iter()
        .filter(|one| one.amount != 0 && !one.is_fee())
        .collect();
    transactions.sort_by_key(|one| (one.created, one.amount));
    let mut taken_so_far: i64 = 0;
    let movements = transactions.into_iter().map(|one| {
        let before = taken_so_far;
        taken_so_far = if one.currency == currency {
            before.saturating_sub(one.amount).max(0)
        } else if one.amount < 0 {
            // The sum is in the currency of our gateway balance, so only its direction is of use.
            dispute.amount
        } else {
            0
        };
        Movement { id: &one.id, taken: taken_so_far - before }
    });
    movements.collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn only_the_balance_transactions_count() {
        let cases: [(&[_], &[i64]); 6] = [
            (&[], &[]),
            (&[(-900, "usd", "dispute")], &[900]),
            (&[(400, "usd", "dispute_reversal"), (-1000, "usd", "dispute")], &[1000, -400]),
            (&[(-1000, "usd", "dispute"), (-15, "usd", "fee")], &[1000]),
            (&[(-640, "eur", "dispute"), (655, "eur", "dispute_reversal")], &[1000, -1000]),
            (&[(500, "usd", "dispute_reversal")], &[0]),
        ];
        for (transactions, taken) in cases {
            let transactions = transactions.iter().map(|(amount, currency, category)| {
                json!({ "id": "txn", "amount": amount, "currency": currency, "reporting_category": category })
            });
            let transactions: Vec<_> = transactions.collect();
            let dispute =
                json!({ "id": "du", "amount": 1000, "balance_transactions": transactions });
            let dispute = serde_json::from_value(dispute).unwrap();
            let movements = super::movements(&dispute, "usd");
            assert_eq!(movements.iter().map(|one| one.taken).collect::<Vec<_>>(), taken);
        }
    }
}
