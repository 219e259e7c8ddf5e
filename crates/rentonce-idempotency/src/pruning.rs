//! Deleting expired keys, with no call from the app.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::settings::Settings;
use crate::sql::batch::lock;
use crate::store::Store;

const PAUSE: Duration = Duration::from_mins(1);

/// Two middlewares may share a table, and one must not delete the keys that the other still needs.
static LONGEST_RETENTION: Mutex<Duration> = Mutex::new(Duration::ZERO);

pub fn keep_keys_for(retention: Duration) {
    let mut longest = lock(&LONGEST_RETENTION);
    *longest = retention.max(*longest);
}

/// Requests make the keys, so it is enough that a request starts this. It does not wait for it.
pub fn start_if_due<S: Store>(settings: &Arc<Settings<S>>) {
    if lock(&settings.next_pruning).take_if(|due| *due <= Instant::now()).is_none() {
        return;
    }
    let running = Running(settings.clone());
    actix_web::rt::spawn(async move {
        if let Err(error) = prune(&running.0).await {
            tracing::warn!(%error, "could not delete expired keys");
        }
    });
}

async fn prune<S: Store>(settings: &Settings<S>) -> Result<usize, S::Error> {
    let (now, retention) = (settings.now().await?, *lock(&LONGEST_RETENTION));
    // A test's clock that skips ahead does not delete the keys of other tests.
    settings.store.prune(settings.time_for_retention(now).min(now) - retention).await
}

/// Schedules the next pruning however this one ends, even if its worker is shut down.
struct Running<S>(Arc<Settings<S>>);

impl<S> Drop for Running<S> {
    fn drop(&mut self) {
        *lock(&self.0.next_pruning) = Some(Instant::now() + PAUSE);
    }
}
