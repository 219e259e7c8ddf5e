//! Periods and proration.

use chrono::{Datelike, Days, Months, NaiveDate};
use diesel::Queryable;
use serde::Serialize;
use utoipa::ToSchema;

/// From one due date to the day before the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Period {
    pub first_day: NaiveDate,
    pub next_due: NaiveDate,
}

impl Period {
    pub fn containing(day: NaiveDate, due_day: i32) -> Self {
        let month = day - Days::new(day.day0().into());
        let month = if day < due_date(month, due_day) { month - Months::new(1) } else { month };
        Self {
            first_day: due_date(month, due_day),
            next_due: due_date(month + Months::new(1), due_day),
        }
    }

    pub fn last_day(self) -> NaiveDate {
        self.next_due - Days::new(1)
    }
}

/// Worked out afresh for each month, so a 31st that became 28 February is the 31st in March.
fn due_date(first_of_month: NaiveDate, due_day: i32) -> NaiveDate {
    let day = due_day.clamp(1, first_of_month.num_days_in_month().into());
    first_of_month + Days::new((day - 1).unsigned_abs().into())
}

#[derive(Clone, Debug, Queryable, Serialize, ToSchema)]
pub struct RentChange {
    pub effective_on: NaiveDate,
    pub rent: i64,
}

/// A lease's rent over time.
pub struct Rents {
    pub initial: i64,
    /// Oldest first.
    pub changes: Vec<RentChange>,
}

impl Rents {
    pub fn on(&self, day: NaiveDate) -> i64 {
        let change = self.changes.iter().rfind(|change| change.effective_on <= day);
        change.map_or(self.initial, |change| change.rent)
    }

    /// The rent from `from` to the end of its period or of the lease, by actual days and
    /// rounded down.
    pub fn from(&self, from: NaiveDate, due_day: i32, ends_on: Option<NaiveDate>) -> i64 {
        let period = Period::containing(from, due_day);
        let last_day = ends_on.unwrap_or(NaiveDate::MAX).min(period.last_day());
        let days = from.iter_days().take_while(|day| *day <= last_day);
        days.map(|day| self.on(day)).sum::<i64>() / (period.next_due - period.first_day).num_days()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn day(text: &str) -> NaiveDate {
        text.parse().unwrap()
    }

    #[test]
    fn the_31st_is_clamped_and_does_not_drift() {
        for dates in [
            ["2027-01-31", "2027-02-28", "2027-03-31", "2027-04-30"],
            ["2028-01-31", "2028-02-29", "2028-03-31", "2028-04-30"],
        ] {
            for pair in dates.windows(2) {
                let period = Period { first_day: day(pair[0]), next_due: day(pair[1]) };
                assert_eq!(Period::containing(period.first_day, 31), period);
            }
        }
    }

    #[test]
    fn a_part_of_a_period_is_prorated_by_days() {
        let changes = vec![RentChange { effective_on: day("2027-04-16"), rent: 180_000 }];
        let rents = Rents { initial: 150_000, changes };
        for (from, ends_on, rent) in [
            ("2027-01-20", None, 58_064),
            ("2027-02-01", None, 150_000),
            ("2027-02-01", Some("2027-02-14"), 75_000),
            ("2027-02-01", Some("2027-01-31"), 0),
            ("2027-03-10", Some("2027-03-10"), 4_838),
            ("2027-04-01", None, 165_000),
            ("2027-05-01", Some("2030-01-01"), 180_000),
        ] {
            assert_eq!(rents.from(day(from), 1, ends_on.map(day)), rent, "{from}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn periods_tile_the_calendar(offset in 0..80_000_u64, due_day in 1..=31) {
            let today = day("1970-01-01") + Days::new(offset);
            let period = Period::containing(today, due_day);
            prop_assert!(period.first_day <= today && today < period.next_due);
            prop_assert!((28..=31).contains(&(period.next_due - period.first_day).num_days()));
            prop_assert_eq!(Period::containing(period.last_day(), due_day), period);
            prop_assert_eq!(Period::containing(period.next_due, due_day).first_day, period.next_due);
            let month_end = period.first_day.num_days_in_month().into();
            prop_assert_eq!(period.first_day.day(), due_day.unsigned_abs().min(month_end));
        }

        #[test]
        fn two_parts_of_a_period_lose_at_most_one_unit(
            offset in 0..80_000_u64, due_day in 1..=31, rent in 1..100_000_000_i64,
        ) {
            let split = day("1970-01-01") + Days::new(offset);
            let first_day = Period::containing(split, due_day).first_day;
            let rents = Rents { initial: rent, changes: Vec::new() };
            prop_assert_eq!(rents.from(first_day, due_day, None), rent);
            let parts = rents.from(first_day, due_day, split.pred_opt()) + rents.from(split, due_day, None);
            prop_assert!(parts == rent || parts == rent - 1);
        }
    }
}
