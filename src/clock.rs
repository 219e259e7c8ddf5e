//! Time: the one injected [`Clock`], and the [`Moment`] that it tells.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use chrono::{DateTime, NaiveDateTime, SubsecRound, TimeDelta, Utc};
use diesel::sql_types::Timestamp;
use diesel::{deserialize::FromSqlRow, expression::AsExpression};
use serde::{Deserialize, Serialize, Serializer};
use utoipa::ToSchema;

pub const HOUR: Duration = Duration::from_hours(1);
pub const DAY: Duration = Duration::from_hours(24);

/// An instant in UTC, to the microsecond.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    AsExpression,
    FromSqlRow,
    ToSchema,
    Deserialize,
)]
#[serde(from = "DateTime<Utc>")]
#[diesel(sql_type = Timestamp)]
#[schema(value_type = String, format = DateTime, as = Instant)]
pub struct Moment(NaiveDateTime);

crate::db::stored_as!(Moment, NaiveDateTime, Timestamp);

impl Moment {
    /// The real time, for what must not follow a sandbox's clock: claims and signatures.
    pub fn real() -> Self {
        Utc::now().into()
    }

    /// A time that is out of range becomes the start of 1970.
    pub fn from_unix(seconds: i64) -> Self {
        DateTime::from_timestamp(seconds, 0).unwrap_or_default().into()
    }

    pub fn utc(self) -> DateTime<Utc> {
        self.0.and_utc()
    }

    pub fn unix(self) -> i64 {
        self.utc().timestamp()
    }

    /// The time from `earlier` to this moment, or zero if it is not earlier.
    pub fn since(self, earlier: Self) -> Duration {
        (self.0 - earlier.0).to_std().unwrap_or_default()
    }

    /// When to try again after `tries` tries: `first` from now, doubling up to `longest`.
    pub fn back_off(self, tries: i32, first: Duration, longest: Duration) -> Self {
        self + first.saturating_mul(2_u32.saturating_pow(tries.unsigned_abs())).min(longest)
    }
}

impl From<DateTime<Utc>> for Moment {
    fn from(instant: DateTime<Utc>) -> Self {
        // PostgreSQL keeps microseconds, and a moment must equal itself after a round trip.
        Self(instant.naive_utc().trunc_subsecs(6))
    }
}

impl std::ops::Add<Duration> for Moment {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        (self.utc() + span).into()
    }
}

impl std::ops::Sub<Duration> for Moment {
    type Output = Self;

    fn sub(self, span: Duration) -> Self {
        (self.utc() - span).into()
    }
}

impl Serialize for Moment {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.utc().serialize(serializer)
    }
}

/// The time that rent, retention and retries go by: the real time plus an offset, which is
/// zero unless a sandbox moves it. Clones share the offset.
#[derive(Clone, Debug, Default)]
pub struct Clock {
    offset_us: Arc<AtomicI64>,
}

impl Clock {
    pub fn now(&self) -> Moment {
        let offset = TimeDelta::microseconds(self.offset_us.load(Ordering::SeqCst));
        (Utc::now() + offset).into()
    }

    pub fn set_offset_us(&self, offset_us: i64) {
        self.offset_us.store(offset_us, Ordering::SeqCst);
    }
}
