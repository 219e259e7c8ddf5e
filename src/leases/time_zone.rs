//! A lease's time zone, which says when its days begin.

use chrono::{NaiveDate, NaiveTime, TimeDelta};
use chrono_tz::{TZ_VARIANTS, Tz};
use diesel::sql_types::Text;
use diesel::{deserialize::FromSqlRow, expression::AsExpression};
use utoipa::ToSchema;

use crate::clock::Moment;

/// An IANA time zone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, AsExpression, FromSqlRow, ToSchema)]
#[diesel(sql_type = Text)]
#[schema(value_type = String, example = "America/Los_Angeles")]
pub struct TimeZone(Tz);

crate::db::stored_as_text!(TimeZone);

impl TimeZone {
    pub fn as_str(self) -> &'static str {
        self.0.name()
    }

    pub fn date_at(self, moment: Moment) -> NaiveDate {
        moment.utc().with_timezone(&self.0).date_naive()
    }

    /// The first moment of a day. Where daylight saving skips midnight, it is the end of the gap.
    pub fn start_of(self, day: NaiveDate) -> Moment {
        let mut local = day.and_time(NaiveTime::MIN);
        loop {
            if let Some(start) = local.and_local_timezone(self.0).earliest() {
                return start.to_utc().into();
            }
            local += TimeDelta::minutes(15);
        }
    }
}

impl std::str::FromStr for TimeZone {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let any_case =
            || TZ_VARIANTS.into_iter().find(|zone| zone.name().eq_ignore_ascii_case(name));
        let zone = name.parse().ok().or_else(any_case);
        zone.map(Self).ok_or("must be an IANA time zone, such as America/Los_Angeles")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_day_starts_at_its_first_moment() {
        for (zone, day, start) in [
            ("america/los_angeles", "2027-03-14", "2027-03-14 08:00:00 UTC"),
            ("America/Los_Angeles", "2027-03-15", "2027-03-15 07:00:00 UTC"),
            ("Pacific/Auckland", "2027-04-05", "2027-04-04 12:00:00 UTC"),
            // Here the clocks go from 00:00 to 01:00, and here from 01:00 back to 00:00.
            ("America/Santiago", "2024-09-08", "2024-09-08 04:00:00 UTC"),
            ("America/Havana", "2024-11-03", "2024-11-03 04:00:00 UTC"),
        ] {
            let (zone, day) = (zone.parse::<TimeZone>().unwrap(), day.parse().unwrap());
            assert_eq!(zone.start_of(day).utc().to_string(), start);
            assert_eq!(zone.date_at(zone.start_of(day)), day);
        }
    }
}
