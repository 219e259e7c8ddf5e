//! The store's time, without a query for each request.

use std::sync::Mutex;
use std::time::{Duration, Instant, SystemTime};

use crate::sql::batch::lock;
use crate::store::Store;

/// It counts from the asking, so that an answer which was held up is soon replaced.
const LONGEST_USE: Duration = Duration::from_secs(5);

/// Reads the store's clock now and then. In between it counts on with this machine's timer, which
/// does not depend on what time this machine thinks it is.
#[derive(Default)]
pub struct StoreClock(Mutex<Option<Reading>>);

#[derive(Clone, Copy)]
struct Reading {
    time: SystemTime,
    asked: Instant,
    answered: Instant,
}

impl StoreClock {
    pub async fn now<S: Store>(&self, store: &S) -> Result<SystemTime, S::Error> {
        let recent = lock(&self.0).filter(|it| it.asked.elapsed() < LONGEST_USE);
        if let Some(reading) = recent {
            return Ok(reading.time + reading.answered.elapsed());
        }
        let (asked, time) = (Instant::now(), store.now().await?);
        *lock(&self.0) = Some(Reading { time, asked, answered: Instant::now() });
        Ok(time)
    }
}
