//! Whether this process may act on the books.
//!
//! When a process starts or finds its database again, that database may be a restored backup. It
//! may then lack payments that the gateway has made, until a sweep has brought them back.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::{Duration, Instant};

use crate::clock::HOUR;
use crate::db::Database;

/// Proof that a sweep reached the gateway's newest event.
#[derive(Clone, Copy)]
pub struct Swept {
    pub(super) began: Instant,
    pub(super) connections_lost: u64,
    /// Whether anything at the gateway was unplaced when it ended.
    pub(super) any_unplaced: bool,
}

impl Swept {
    pub fn age(&self) -> Duration {
        self.began.elapsed()
    }

    /// Whether it was the database as it is now that was swept.
    pub fn still_holds(&self, db: &Database) -> bool {
        self.connections_lost == db.connections_lost()
    }

    /// Whether an order that this sweep did not find can be sent.
    ///
    /// Money that moved before the sweep was found by it. Money that has moved since has a key
    /// that the gateway still holds. An `Instant` is not affected by a wrong wall clock.
    pub fn allows_sending(&self, db: &Database) -> bool {
        self.still_holds(db) && self.age() < HOUR
    }
}

/// When a sweep began, and how it ended.
pub(super) type LastSweep = Option<(Instant, Result<Swept, String>)>;

#[derive(Default)]
pub struct Freshness {
    /// Held while a sweep runs, so that a process runs one at a time.
    pub(super) last_sweep: Arc<tokio::sync::Mutex<LastSweep>>,
    last_success: RwLock<Option<Swept>>,
    /// The database's count of sweeps, as this process last left it.
    sweeps_seen: AtomicU64,
}

impl Freshness {
    /// The last sweep that succeeded, if there has been one since the database was last reached.
    pub fn caught_up(&self, db: &Database) -> Option<Swept> {
        let last = *self.last_success.read().unwrap_or_else(PoisonError::into_inner);
        last.filter(|swept| swept.still_holds(db))
    }

    pub(super) fn sweeps_seen(&self) -> u64 {
        self.sweeps_seen.load(SeqCst)
    }

    pub(super) fn set_sweeps_seen(&self, count: u64) {
        self.sweeps_seen.store(count, SeqCst);
    }

    pub(super) fn note(&self, swept: Swept) {
        *self.last_success.write().unwrap_or_else(PoisonError::into_inner) = Some(swept);
    }
}
