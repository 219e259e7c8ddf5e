//! Each roommate's part of a period, and what each autopay has left to debit.
//!
//! No result depends on what autopay has paid so far, except by that very amount. So it does not
//! matter which roommate's autopay runs first.

use super::allocation::Paid;
use crate::db::UserId;

#[derive(Clone, Copy)]
pub struct Terms {
    pub tenant: UserId,
    pub share: Option<i64>,
    pub max_amount: i64,
}

/// A period's rent and recurring charges.
#[derive(Clone, Copy)]
pub struct Bill {
    pub cost: i64,
    pub days_billed: i64,
    pub days: i64,
}

/// What each autopay with a share owes, prorated as the period is. The others get 0.
fn shares(bill: Bill, autopays: &[Terms]) -> Vec<i64> {
    let whole: Vec<_> = autopays.iter().map(|it| it.share.unwrap_or(0)).collect();
    split(bill.cost.min(whole.iter().sum::<i64>() * bill.days_billed / bill.days), &whole)
}

/// A tenant's part: their share, or else what the shares and the other autopays leave.
pub fn part_of(tenant: UserId, bill: Bill, autopays: &[Terms]) -> i64 {
    let shares = shares(bill, autopays);
    let rest = bill.cost - shares.iter().sum::<i64>();
    let Some(own) = autopays.iter().position(|it| it.tenant == tenant) else { return rest };
    if autopays[own].share.is_some() {
        return shares[own];
    }
    let even = share_out(rest, autopays, &vec![0; autopays.len()]);
    rest - (even.iter().sum::<i64>() - even[own])
}

pub struct Plan {
    /// What each autopay has still to debit.
    pub debits: Vec<i64>,
    /// Whether each would have debited more, but for its `max_amount`.
    pub is_capped: Vec<bool>,
    /// What no autopay is going to pay.
    pub uncovered: i64,
}

pub fn plan(bill: Bill, autopays: &[Terms], paid: &Paid) -> Plan {
    let by_hand = |it: &Terms| paid.otherwise.get(&Some(it.tenant)).copied().unwrap_or(0);
    let by_autopay = |it: &Terms| paid.by_autopay.get(&it.tenant).copied().unwrap_or(0);
    let by_hand: Vec<_> = autopays.iter().map(by_hand).collect();
    let by_ended_autopays =
        paid.by_autopay.values().sum::<i64>() - autopays.iter().map(by_autopay).sum::<i64>();
    let left = (bill.cost - paid.otherwise.values().sum::<i64>() - by_ended_autopays).max(0);

    // If less is left than the shares lack, as after a credit, each is cut in proportion.
    let lacking = shares(bill, autopays).into_iter().zip(&by_hand);
    let lacking: Vec<_> = lacking.map(|(share, paid)| (share - paid).max(0)).collect();
    let of_shares = split(left.min(lacking.iter().sum()), &lacking);
    let rest = left - of_shares.iter().sum::<i64>();
    let of_rest = share_out(rest, autopays, &by_hand);
    let rest_is_short = of_rest.iter().sum::<i64>() < rest;

    let mut plan = Plan { debits: Vec::new(), is_capped: Vec::new(), uncovered: left };
    for (it, (of_shares, of_rest)) in autopays.iter().zip(of_shares.into_iter().zip(of_rest)) {
        let in_all = (of_shares + of_rest).min(it.max_amount);
        plan.debits.push((in_all - by_autopay(it)).clamp(0, paid.open));
        plan.is_capped.push(of_shares > it.max_amount || (it.share.is_none() && rest_is_short));
        plan.uncovered -= in_all.max(by_autopay(it));
    }
    plan
}

/// Divides `total` in proportion to `weights`, and loses nothing to rounding.
fn split(total: i64, weights: &[i64]) -> Vec<i64> {
    let (mut total, mut weight_left) = (total, weights.iter().sum::<i64>());
    let take = |weight: &i64| {
        let taken = total * weight / weight_left.max(1);
        (total, weight_left) = (total - taken, weight_left - weight);
        taken
    };
    weights.iter().map(take).collect()
}

/// Divides `total` among the autopays with no share. Counting what each tenant has `paid`, they come
/// out as even as their `max_amount`s allow.
fn share_out(total: i64, autopays: &[Terms], paid: &[i64]) -> Vec<i64> {
    let up_to = |level: i64| {
        autopays.iter().zip(paid).map(move |(it, paid)| {
            (level - paid).clamp(0, if it.share.is_some() { 0 } else { it.max_amount })
        })
    };
    let (mut level, mut too_high) = (0, total + paid.iter().sum::<i64>() + 1);
    while too_high - level > 1 {
        let middle = level.midpoint(too_high);
        *(if up_to(middle).sum::<i64>() <= total { &mut level } else { &mut too_high }) = middle;
    }
    let mut odd_cents = total - up_to(level).sum::<i64>();
    let with_odd_cent = |(amount, one_higher): (i64, i64)| {
        let extra = odd_cents.min(one_higher - amount);
        odd_cents -= extra;
        amount + extra
    };
    up_to(level).zip(up_to(level + 1)).map(with_odd_cent).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_autopay_debits_its_own_part() {
        const HALF: Option<i64> = Some(750);
        let tenant = |number: usize| UserId(uuid::Uuid::from_u128(number as u128));
        // Each autopay's share, its most and what its tenant paid by hand. Then a credit, the days
        // of 30 that are billed, and the debits.
        for (autopays, credit, days_billed, debits) in [
            ([(HALF, 900, 0), (HALF, 900, 0)], 0, 30, [750, 750]),
            ([(HALF, 900, 0), (HALF, 900, 0)], 0, 10, [250, 250]),
            ([(HALF, 900, 750), (HALF, 900, 0)], 0, 30, [0, 750]),
            ([(HALF, 900, 1000), (HALF, 900, 0)], 0, 30, [0, 500]),
            ([(HALF, 900, 0), (HALF, 900, 0)], 300, 30, [600, 600]),
            ([(HALF, 700, 0), (None, 2000, 0)], 0, 30, [700, 750]),
            ([(None, 2000, 0), (Some(500), 2000, 0)], 0, 30, [1000, 500]),
            ([(None, 2000, 0), (None, 2000, 0)], 1, 30, [750, 749]),
            ([(None, 2000, 0), (None, 500, 0)], 0, 30, [1000, 500]),
            ([(None, 2000, 600), (None, 2000, 0)], 0, 30, [150, 750]),
            ([(Some(1000), 2000, 0), (Some(1000), 2000, 0)], 0, 30, [750, 750]),
        ] {
            let bill = Bill { cost: 50 * days_billed, days_billed, days: 30 };
            let mut paid = Paid { open: bill.cost, ..Paid::default() };
            paid.otherwise.insert(None, credit);
            let terms = [0, 1].map(|number| {
                let (share, max_amount, by_hand) = autopays[number];
                paid.otherwise.insert(Some(tenant(number)), by_hand);
                Terms { tenant: tenant(number), share, max_amount }
            });
            assert_eq!(plan(bill, &terms, &paid).debits, debits, "{autopays:?}");
            for first in [0, 1] {
                paid.by_autopay = [(tenant(first), debits[first])].into();
                assert_eq!(plan(bill, &terms, &paid).debits[1 - first], debits[1 - first]);
            }
        }
    }
}
