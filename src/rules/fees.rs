//! A lease's late fee: when grace ends, and how much the fee is.

use chrono::{Days, NaiveDate};
use serde::Serialize;
use utoipa::ToSchema;

/// Some days in a row.
pub type Span = std::ops::RangeInclusive<NaiveDate>;

crate::db::text_enum! {
    /// What a fee in basis points is a share of.
    FeeBasis {
        /// The period's whole rent.
        Rent = "rent",
        /// What was unpaid of it when grace ended.
        Unpaid = "unpaid",
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, ToSchema)]
pub struct LateFee {
    pub grace_days: i32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flat: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub basis_points: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cap: Option<i64>,
    /// Only a fee in basis points has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub basis: Option<FeeBasis>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub minimum: Option<i64>,
}

impl LateFee {
    /// The first day on which rent is late. A day of our own `delays` does not count
    /// towards that. Those spans are in order.
    pub fn late_on(self, due_on: NaiveDate, posted_on: NaiveDate, delays: &[Span]) -> NaiveDate {
        // Nobody can pay rent that they cannot see, so grace counts from a posting that came late.
        let mut counted_from = due_on.max(posted_on);
        let mut late_on = counted_from + Days::new(u64::from(self.grace_days.unsigned_abs()) + 1);
        for span in delays {
            let (first, after) = (counted_from.max(*span.start()), *span.end() + Days::new(1));
            if first < late_on && first < after {
                (late_on, counted_from) = (late_on + (after - first), after);
            }
        }
        late_on
    }

    /// The fee for a period whose rent is `rent`, of which `unpaid` was open when grace ended.
    pub fn amount(self, rent: i64, unpaid: i64) -> i64 {
        let base = if self.basis == Some(FeeBasis::Unpaid) { unpaid } else { rent };
        let share = base * i64::from(self.basis_points.unwrap_or(0)) / 10_000;
        let share = share.max(self.minimum.unwrap_or(0));
        self.flat.unwrap_or(share).min(self.cap.unwrap_or(i64::MAX))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FLAT: LateFee = LateFee {
        grace_days: 5,
        flat: Some(50),
        basis_points: None,
        cap: None,
        basis: None,
        minimum: None,
    };

    fn day(text: &str) -> NaiveDate {
        format!("2027-{text}").parse().unwrap()
    }

    #[test]
    fn a_fee_is_flat_or_a_share_rounded_down_and_capped() {
        let share = LateFee { flat: None, basis_points: Some(500), ..FLAT };
        assert_eq!(FLAT.amount(58_064, 100), 50);
        assert_eq!(share.amount(58_064, 100), 2_903);
        assert_eq!(LateFee { cap: Some(2_500), ..share }.amount(58_064, 100), 2_500);
    }

    #[test]
    fn a_share_of_what_is_unpaid_has_a_minimum() {
        let basis = Some(FeeBasis::Unpaid);
        let fee = LateFee { flat: None, basis_points: Some(500), basis, ..FLAT };
        assert_eq!(fee.amount(150_000, 100), 5);
        let fee = LateFee { minimum: Some(1_000), ..fee };
        assert_eq!([100, 50_000].map(|unpaid| fee.amount(150_000, unpaid)), [1_000, 2_500]);
    }

    #[test]
    fn grace_counts_from_the_later_of_the_due_date_and_the_posting() {
        assert_eq!(FLAT.late_on(day("01-01"), day("01-01"), &[]), day("01-07"));
        assert_eq!(FLAT.late_on(day("01-01"), day("03-10"), &[]), day("03-16"));
    }

    #[test]
    fn a_day_on_which_the_books_were_paused_is_not_a_day_of_grace() {
        for (paused, late_on) in [
            (&[("01-10", "01-31"), ("02-07", "02-20")][..], "02-07"),
            (&[("01-30", "02-02")], "02-09"),
            (&[("02-06", "02-20")], "02-22"),
            (&[("02-03", "02-03"), ("02-03", "02-04"), ("02-08", "02-08")], "02-10"),
        ] {
            let paused: Vec<_> =
                paused.iter().map(|(first, last)| day(first)..=day(last)).collect();
            assert_eq!(FLAT.late_on(day("02-01"), day("02-01"), &paused), day(late_on));
        }
    }
}
