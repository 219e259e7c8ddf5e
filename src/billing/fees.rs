//! Which periods earn a late fee, and how much.

use std::ops::Range;

use chrono::{Days, NaiveDate};
use serde::Serialize;
use utoipa::ToSchema;

use crate::leases::Lease;

#[derive(Clone, Copy, Serialize, ToSchema)]
pub struct LateFee {
    grace_days: i32,
    #[serde(skip_serializing_if = "Option::is_none")]
    flat: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    basis_points: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cap: Option<i64>,
}

/// A period that has been billed.
#[derive(Clone, Copy)]
pub struct Billed {
    pub due_on: NaiveDate,
    pub posted_on: NaiveDate,
    /// Less any move-out credit.
    pub rent: i64,
}

/// Money that counts towards rent from a day on. A refund is negative.
pub struct Cover {
    pub on: NaiveDate,
    pub amount: i64,
    /// When the bank took it back.
    pub returned_on: Option<NaiveDate>,
}

impl LateFee {
    pub fn of(lease: &Lease) -> Option<Self> {
        Some(Self {
            grace_days: lease.grace_days?,
            flat: lease.fee_flat,
            basis_points: lease.fee_basis_points,
            cap: lease.fee_cap,
        })
    }

    /// The day after the last day of grace. Grace counts from the posting when that came late,
    /// because nobody can pay rent that they cannot see.
    pub fn late_on(self, period: &Billed) -> NaiveDate {
        period.due_on.max(period.posted_on)
            + Days::new(u64::from(self.grace_days.unsigned_abs()) + 1)
    }

    /// The due date and the fee of each period whose rent was not covered in time.
    ///
    /// Money covers rent first, oldest first. Charges and fees are not counted at all, so no
    /// fee comes from a fee. Both lists are oldest first.
    pub fn earned(
        self,
        periods: &[Billed],
        money: &[Cover],
        today: NaiveDate,
    ) -> Vec<(NaiveDate, i64)> {
        let mut owed = 0;
        let late = periods.iter().filter(|period| {
            let (share, late_on) = (owed..owed + period.rent, self.late_on(period));
            owed = share.end;
            late_on <= today && period.rent > 0 && !is_covered(&share, money, late_on)
        });
        late.map(|period| (period.due_on, self.amount(period.rent))).collect()
    }

    fn amount(self, rent: i64) -> i64 {
        let share = rent * i64::from(self.basis_points.unwrap_or(0)) / 10_000;
        self.flat.unwrap_or(share).min(self.cap.unwrap_or(i64::MAX))
    }
}

/// Whether a period's `share` of all the rent so far was paid before `late_on`.
///
/// Money that was returned later takes with it only the periods that it had paid for. Otherwise
/// one old return would make every month since then late.
fn is_covered(share: &Range<i64>, money: &[Cover], late_on: NaiveDate) -> bool {
    let stood_then =
        |cover: &&Cover| cover.on < late_on && cover.returned_on.is_none_or(|day| day >= late_on);
    let mut paid = 0;
    for cover in money.iter().filter(stood_then) {
        let paid_for_it = paid < share.end && paid + cover.amount > share.start;
        if cover.returned_on.is_none() || !paid_for_it {
            paid += cover.amount;
        }
    }
    paid >= share.end
}

#[cfg(test)]
mod tests {
    use super::*;

    const FLAT: LateFee = LateFee { grace_days: 5, flat: Some(50), basis_points: None, cap: None };

    fn day(text: &str) -> NaiveDate {
        format!("2027-{text}").parse().unwrap()
    }

    #[test]
    fn a_fee_is_flat_or_a_share_rounded_down_and_capped() {
        let share = LateFee { flat: None, basis_points: Some(500), ..FLAT };
        assert_eq!(FLAT.amount(58_064), 50);
        assert_eq!(share.amount(58_064), 2_903);
        assert_eq!(LateFee { cap: Some(2_500), ..share }.amount(58_064), 2_500);
    }

    #[test]
    fn grace_counts_from_the_later_of_the_due_date_and_the_posting() {
        let on_time = Billed { due_on: day("01-01"), posted_on: day("01-01"), rent: 1000 };
        assert_eq!(FLAT.late_on(&on_time), day("01-07"));
        assert_eq!(FLAT.late_on(&Billed { posted_on: day("03-10"), ..on_time }), day("03-16"));
    }

    #[test]
    fn rent_that_is_not_covered_in_time_earns_a_fee() {
        let periods = ["01-01", "02-01"].map(|due| Billed {
            due_on: day(due),
            posted_on: day(due),
            rent: 1000,
        });
        let cases: [(&[_], _, &[&str]); 8] = [
            (&[], "01-06", &[]),
            (&[], "01-07", &["01-01"]),
            (&[("01-06", 1000)], "01-07", &[]),
            (&[("01-06", 999)], "01-07", &["01-01"]),
            // January's fee is unpaid, and February's rent is still covered.
            (&[("01-07", 1000), ("02-01", 1000)], "03-01", &["01-01"]),
            // February's money goes to January first.
            (&[("02-01", 1000)], "03-01", &["01-01", "02-01"]),
            (&[("01-01", 2000)], "03-01", &[]),
            (&[("01-01", 2000), ("01-20", -1)], "03-01", &["02-01"]),
        ];
        for (money, today, late) in cases {
            let money: Vec<_> = money
                .iter()
                .map(|&(on, amount)| Cover { on: day(on), amount, returned_on: None })
                .collect();
            let late: Vec<_> = late.iter().map(|due| (day(due), 50)).collect();
            assert_eq!(FLAT.earned(&periods, &money, day(today)), late);
        }
    }

    #[test]
    fn a_return_makes_late_only_the_period_that_it_paid_for() {
        let days = ["01-01", "02-01", "03-01", "04-01"].map(day);
        let periods = days.map(|due_on| Billed { due_on, posted_on: due_on, rent: 1000 });
        let mut money = days.map(|on| Cover { on, amount: 1000, returned_on: None });
        money[0].returned_on = Some(day("03-27"));
        assert_eq!(FLAT.earned(&periods, &money, day("03-27")), [(days[0], 50)]);
        // From then on the tenant knows that a month is owed, and April's money goes to it.
        assert_eq!(FLAT.earned(&periods, &money, day("04-07")), [(days[0], 50), (days[3], 50)]);
    }
}
