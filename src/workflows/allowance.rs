//! Each user's share of the gateway. All accounts share its 25 calls a second, so one app that
//! loops must not use them up. Declines have a far smaller share, which stops the testing of cards.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use super::error::{Error, Result};
use crate::clock::Moment;
use crate::db::UserId;

/// So many may come at once, and then one in each interval.
struct Rate {
    burst: u32,
    interval: Duration,
}

const CALLS: Rate = Rate { burst: 20, interval: Duration::from_millis(200) };
const DECLINES: Rate = Rate { burst: 10, interval: Duration::from_mins(5) };

impl Rate {
    /// Each use adds an interval to a debt, which is paid off at `clear_at`.
    fn add_use(&self, clear_at: &mut Moment, now: Moment) {
        *clear_at = now.max(*clear_at) + self.interval;
    }

    fn check(&self, clear_at: Moment, now: Moment) -> Result<()> {
        let next_use = clear_at - self.interval * (self.burst - 1);
        if next_use > now { Err(Error::TooOften(next_use.since(now))) } else { Ok(()) }
    }
}

struct Debts {
    calls: Moment,
    declines: Moment,
}

/// It is kept in each process. The default sets no limit.
#[derive(Default)]
pub struct Allowance(Option<Mutex<HashMap<UserId, Debts>>>);

impl Allowance {
    pub fn limited() -> Self {
        Self(Some(Mutex::default()))
    }

    /// Call it before a request of this user's calls the gateway.
    pub fn spend(&self, user: UserId, now: Moment) -> Result<()> {
        self.with_debts(user, now, |debts| {
            CALLS.check(debts.calls, now).map(|()| CALLS.add_use(&mut debts.calls, now))
        })
        .unwrap_or(Ok(()))
    }

    pub fn spend_on_payment(&self, user: UserId, now: Moment) -> Result<()> {
        self.with_debts(user, now, |debts| DECLINES.check(debts.declines, now)).transpose()?;
        self.spend(user, now)
    }

    pub fn note_decline(&self, user: UserId, now: Moment) {
        self.with_debts(user, now, |debts| DECLINES.add_use(&mut debts.declines, now));
    }

    fn with_debts<T>(
        &self,
        user: UserId,
        now: Moment,
        work: impl FnOnce(&mut Debts) -> T,
    ) -> Option<T> {
        let mut all = self.0.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner);
        // Forgetting idle users now and then bounds the map with no timer.
        if fastrand::u16(..4096) == 0 {
            all.retain(|_, debts| debts.calls.max(debts.declines) > now);
        }
        Some(work(all.entry(user).or_insert(Debts { calls: now, declines: now })))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_user_gets_a_burst_and_then_one_in_each_interval() {
        let (allowance, now) = (Allowance::limited(), Moment::real());
        let [user, other] = [1, 2].map(|id| UserId(uuid::Uuid::from_u128(id)));
        let spent = |user, at| (0..99).filter(|_| allowance.spend(user, at).is_ok()).count();
        assert_eq!((spent(user, now), spent(other, now)), (20, 20));
        assert_eq!(spent(user, now + Duration::from_secs(1)), 5);
    }
}
