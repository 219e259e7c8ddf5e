//! SQLite's one writer: a thread that owns a connection and works through a queue.
//!
//! A pool of one would do the same job, but its connection would sit idle while each next
//! writer is woken, and that connection is what limits the whole service.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::time::Instant;

use diesel::result::Error;
use tokio::sync::oneshot;

use super::Connection;
use super::pool::{LONGEST_WAIT, unavailable};
use crate::metrics::METRICS;

type Job = Box<dyn FnOnce(&mut Option<Connection>, &str) + Send>;

/// The thread ends when the last clone is dropped.
#[derive(Clone)]
pub struct Writer(mpsc::Sender<Job>);

impl Writer {
    pub fn start(path: String) -> std::io::Result<Self> {
        let (queue, jobs) = mpsc::channel::<Job>();
        std::thread::Builder::new().name("sqlite-writer".into()).spawn(move || {
            let mut slot = None;
            for job in jobs {
                job(&mut slot, &path);
            }
        })?;
        Ok(Self(queue))
    }

    pub async fn run<T: Send + 'static, E: From<Error> + Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E> {
        let (asked, span) = (Instant::now(), tracing::Span::current());
        let (done, mut result) = oneshot::channel();
        // Whoever sets this first decides: the thread to run the work, or the caller to give up.
        let decided = Arc::new(AtomicBool::new(false));
        let given_up = decided.clone();
        let job = move |slot: &mut Option<Connection>, path: &str| {
            METRICS.pool_wait_seconds.observe(asked.elapsed().as_secs_f64());
            if !done.is_closed() && !given_up.swap(true, SeqCst) {
                let work = AssertUnwindSafe(|| span.in_scope(|| with_connection(slot, path, work)));
                let _ = done.send(catch_unwind(work));
            }
        };
        self.0.send(Box::new(job)).map_err(|error| unavailable(&error))?;

        let result = match tokio::time::timeout(LONGEST_WAIT, &mut result).await {
            Ok(result) => result,
            Err(_) if decided.swap(true, SeqCst) => result.await,
            Err(_) => return Err(unavailable(&"the writer is busy").into()),
        };
        result.map_err(|error| unavailable(&error))?.unwrap_or_else(|panic| resume_unwind(panic))
    }
}

/// Out of its slot, the connection is closed by a panic, and its lock goes with it.
fn with_connection<T, E: From<Error>>(
    slot: &mut Option<Connection>,
    path: &str,
    work: impl FnOnce(&mut Connection) -> Result<T, E>,
) -> Result<T, E> {
    let conn = slot.take().map_or_else(|| Connection::open(path), Ok);
    let mut conn = conn.map_err(|error| unavailable(&error))?;
    let result = work(&mut conn);
    *slot = (result.is_ok() || conn.is_reusable()).then_some(conn);
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[actix_web::test]
    async fn work_that_waits_too_long_never_runs_and_work_that_has_begun_ends() {
        let folder = tempfile::tempdir().unwrap();
        let writer = Writer::start(folder.path().join("db").display().to_string()).unwrap();
        let ((open, gate), (note, ran)) = (mpsc::channel(), mpsc::channel());
        let slow = writer.run(move |_| Ok::<_, Error>(gate.recv().is_ok()));
        let late = async {
            let result = writer.run(move |_| Ok::<_, Error>(note.send(()))).await;
            open.send(()).unwrap();
            result
        };
        let (slow, late) = tokio::join!(biased; slow, late);
        assert_eq!(slow, Ok(true));
        assert!(matches!(late, Err(Error::DatabaseError(..))));
        assert!(ran.recv().is_err());
    }
}
