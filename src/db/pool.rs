//! A pool of threads that each own a connection, and take jobs from one queue.
//!
//! A pool that lends connections out would do the same job. But each of its connections would sit
//! idle while the next borrower and then a thread are woken, and here a thread goes straight on.
//! `docs/performance.md` has what that gains.

use std::panic::resume_unwind;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use diesel::QueryResult;
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use super::connection::Connection;
use super::errors::unavailable;
use super::thread::{Duty, Job, PoolThread, Work};
use crate::metrics::METRICS;

/// How long work waits for a connection. Past this the database is overloaded or down, and a
/// quick 503 serves the client better than a longer queue.
pub(super) const LONGEST_WAIT: Duration = Duration::from_secs(2);

/// A group of writes takes no more jobs after this long, so that its first is not kept waiting.
const LONGEST_GROUP: Duration = Duration::from_millis(10);

/// The threads end when the last clone is dropped.
#[derive(Clone)]
pub struct Pool {
    sender: mpsc::Sender<Queued>,
    lost: Arc<AtomicU64>,
}

struct Queued {
    job: Job,
    since: Instant,
    /// Whoever sets this first decides: a thread to run the job, or the caller to give up.
    decided: Arc<AtomicBool>,
}

impl Queued {
    fn take(self) -> Option<Job> {
        METRICS.pool_wait_seconds.observe(self.since.elapsed().as_secs_f64());
        (!self.job.done.is_closed() && !self.decided.swap(true, SeqCst)).then_some(self.job)
    }
}

impl Pool {
    pub fn start(url: &str, threads: usize, duty: Duty) -> std::io::Result<Self> {
        let ((sender, queued), lost) = (mpsc::channel::<Queued>(), Arc::<AtomicU64>::default());
        let queued = Arc::new(Mutex::new(queued));
        for _ in 0..threads {
            let (mut thread, queued) = (PoolThread::new(url, duty, lost.clone()), queued.clone());
            std::thread::Builder::new().name("database".into()).spawn(move || {
                let coming = std::iter::from_fn(|| queued.lock().ok()?.recv().ok());
                for first in coming.filter_map(Queued::take) {
                    thread.run(first, waiting(&queued));
                }
            })?;
        }
        Ok(Self { sender, lost })
    }

    pub fn connections_lost(&self) -> u64 {
        self.lost.load(SeqCst)
    }

    pub fn count_lost_connection(&self) {
        self.lost.fetch_add(1, SeqCst);
    }

    /// Returns once the work has run and, if it shared a commit, that commit is durable.
    pub async fn run(&self, work: Work) -> QueryResult<()> {
        let (span, runtime) = (tracing::Span::current(), Handle::current());
        let work = Box::new(move |conn: &mut Connection| {
            let _context = (runtime.enter(), span.enter());
            work(conn)
        });
        let (done, mut end) = oneshot::channel();
        let (job, decided) = (Job { work, done }, Arc::<AtomicBool>::default());
        let queued = Queued { job, since: Instant::now(), decided: decided.clone() };
        self.sender.send(queued).map_err(|error| unavailable(&error))?;

        let end = match tokio::time::timeout(LONGEST_WAIT, &mut end).await {
            Ok(end) => end,
            Err(_) if decided.swap(true, SeqCst) => end.await,
            Err(_) => return Err(unavailable(&"every connection is busy")),
        };
        end.map_err(|error| unavailable(&error))?.unwrap_or_else(|panic| resume_unwind(panic))
    }
}

/// The jobs that can be had at once, until a group has been open for long enough.
fn waiting(queued: &Mutex<mpsc::Receiver<Queued>>) -> impl Iterator<Item = Job> {
    let mut opened = None;
    let next = move || {
        if opened.get_or_insert_with(Instant::now).elapsed() > LONGEST_GROUP {
            return None;
        }
        queued.lock().ok()?.try_recv().ok()
    };
    std::iter::from_fn(next).filter_map(Queued::take)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[actix_web::test]
    async fn work_that_waits_too_long_never_runs_and_work_that_has_begun_ends() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("db");
        let writer = Pool::start(&file.to_string_lossy(), 1, Duty::SqliteWriter).unwrap();
        let ((open, gate), (note, ran)) = (mpsc::channel(), mpsc::channel());
        let slow = writer.run(Box::new(move |_| gate.recv().is_ok()));
        let late = async {
            let result = writer.run(Box::new(move |_| note.send(()).is_ok())).await;
            open.send(()).unwrap();
            result
        };
        let (slow, late) = tokio::join!(biased; slow, late);
        assert_eq!(slow, Ok(()));
        assert!(matches!(late, Err(diesel::result::Error::DatabaseError(..))));
        assert!(ran.recv().is_err());
    }
}
