//! SQLite's one writer: a thread, its connection, and the queue before them.
//!
//! Most of a small write's cost is its commit. So the writer runs the jobs that are waiting in one
//! transaction, and tells their callers after its commit. Nothing waits for such a group to fill:
//! with no queue, a group has one job.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use diesel::QueryResult;
use diesel::result::Error;
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use super::connection::Connection;
use super::errors::unavailable;
use super::pool::LONGEST_WAIT;
use crate::metrics::METRICS;

/// A group takes no more jobs after this long, so that its first is not kept waiting.
const LONGEST_GROUP: Duration = Duration::from_millis(10);

/// The thread ends when the last clone is dropped.
#[derive(Clone)]
pub struct Writer(mpsc::Sender<Queued>);

struct Job {
    /// It returns whether it succeeded.
    work: Box<dyn FnOnce(&mut Connection) -> bool + Send>,
    /// Tells the caller that its work's result stands, or else gives it the error or the panic.
    done: oneshot::Sender<std::thread::Result<QueryResult<()>>>,
}

struct Queued {
    job: Job,
    since: Instant,
    /// Whoever sets this first decides: the writer to run the job, or the caller to give up.
    decided: Arc<AtomicBool>,
}

impl Queued {
    fn take(self) -> Option<Job> {
        METRICS.pool_wait_seconds.observe(self.since.elapsed().as_secs_f64());
        (!self.job.done.is_closed() && !self.decided.swap(true, SeqCst)).then_some(self.job)
    }
}

impl Writer {
    pub fn start(url: &str) -> std::io::Result<Self> {
        let ((sender, queue), url) = (mpsc::channel::<Queued>(), url.to_owned());
        std::thread::Builder::new().name("sqlite writer".into()).spawn(move || {
            let mut idle = None;
            for first in queue.iter().filter_map(Queued::take) {
                let opened = Instant::now();
                let next = || (opened.elapsed() < LONGEST_GROUP).then(|| queue.try_recv().ok())?;
                let waiting = std::iter::from_fn(next).filter_map(Queued::take);
                run_group(&url, &mut idle, first, waiting);
            }
        })?;
        Ok(Self(sender))
    }

    pub async fn run<T: Send + 'static, E: From<Error> + Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E> {
        let (span, runtime) = (tracing::Span::current(), Handle::current());
        let ((keep, mut kept), (done, mut end)) = (oneshot::channel(), oneshot::channel());
        let work = Box::new(move |conn: &mut Connection| {
            let _context = (runtime.enter(), span.enter());
            let result = work(conn);
            let succeeded = result.is_ok();
            drop(keep.send(result));
            succeeded
        });
        let (job, decided) = (Job { work, done }, Arc::<AtomicBool>::default());
        let queued = Queued { job, since: Instant::now(), decided: decided.clone() };
        self.0.send(queued).map_err(|error| unavailable(&error))?;

        let end = match tokio::time::timeout(LONGEST_WAIT, &mut end).await {
            Ok(end) => end,
            Err(_) if decided.swap(true, SeqCst) => end.await,
            Err(_) => return Err(unavailable(&"the writer is busy").into()),
        };
        end.map_err(|error| unavailable(&error))?.unwrap_or_else(|panic| resume_unwind(panic))?;
        kept.try_recv().map_err(|error| unavailable(&error))?
    }
}

/// Runs `first` and the jobs that are `waiting` in one transaction.
fn run_group(
    url: &str,
    idle: &mut Option<Connection>,
    first: Job,
    mut waiting: impl Iterator<Item = Job>,
) {
    let (Job { work, mut done }, mut earlier) = (first, Vec::new());
    let mut end = catch_unwind(AssertUnwindSafe(|| {
        // While it is out of `idle`, a panic closes the connection, and its lock goes with it.
        let mut conn = idle.take().map_or_else(|| connect(url), Ok)?;
        let succeeded = conn.write(|conn| {
            let mut succeeded = work(conn);
            // A failure such as a full disk can end the transaction, so nothing runs after one.
            while succeeded && let Some(job) = waiting.next() {
                earlier.push(std::mem::replace(&mut done, job.done));
                succeeded = (job.work)(conn);
            }
            Ok::<_, Error>(succeeded)
        });
        *idle = (succeeded == Ok(true) || conn.is_reusable()).then_some(conn);
        succeeded.map(drop)
    }));

    // An error of the whole group is no one job's fault, so each is told to try again.
    let cause = match &end {
        Ok(Ok(())) => None,
        Ok(Err(error)) => Some(error.to_string()),
        Err(_) => Some("other work in its commit panicked".to_owned()),
    };
    let shared = || Ok(cause.as_ref().map_or(Ok(()), |cause| Err(unavailable(cause))));
    if !earlier.is_empty() && end.is_ok() {
        end = shared();
    }
    for caller in earlier {
        drop(caller.send(shared()));
    }
    drop(done.send(end));
}

fn connect(url: &str) -> QueryResult<Connection> {
    let mut conn = Connection::open(url).map_err(|error| unavailable(&error))?;
    conn.make_room_for_groups().map(|()| conn)
}

#[cfg(test)]
mod tests {
    use diesel::Connection as _;
    use diesel::RunQueryDsl;
    use diesel::connection::SimpleConnection;
    use diesel::dsl::sql;
    use diesel::sql_types::Text;

    use super::*;

    const TABLE: &str = "CREATE TABLE rows (
        id INTEGER PRIMARY KEY, parent REFERENCES rows (id) DEFERRABLE INITIALLY DEFERRED)";
    const FIRST: &str = "INSERT INTO rows VALUES (1, NULL)";
    const LAST: &str = "INSERT INTO rows VALUES (3, NULL)";

    /// Offers the statements as one group. Returns what each caller is told, and the rows kept.
    fn group(statements: [&'static str; 3]) -> ([&'static str; 3], String) {
        let folder = tempfile::tempdir().unwrap();
        let url = folder.path().join("db").to_string_lossy().into_owned();
        let mut reader = Connection::open(&url).unwrap();
        reader.batch_execute(TABLE).unwrap();
        let mut jobs = Vec::new();
        let ends = statements.map(|statement| {
            let (done, end) = oneshot::channel();
            let work = move |conn: &mut Connection| {
                assert_ne!(statement, "panic");
                conn.transaction(|conn| conn.batch_execute(statement)).is_ok()
            };
            jobs.push(Job { work: Box::new(work), done });
            end
        });
        run_group(&url, &mut None, jobs.remove(0), jobs.into_iter());
        let told = ends.map(|mut end| match end.try_recv() {
            Ok(Ok(Ok(()))) => "stands",
            Ok(Ok(Err(error))) if crate::db::is_away_or_busy(&error) => "try again",
            Ok(Ok(Err(_))) => "another's error",
            Ok(Err(_)) => "panicked",
            Err(_) => "not taken",
        });
        let kept = sql::<Text>("(SELECT COALESCE(group_concat(id), '') FROM rows)");
        (told, diesel::select(kept).get_result(&mut reader).unwrap())
    }

    #[test]
    fn a_group_commits_together() {
        let second = "INSERT INTO rows VALUES (2, 1)";
        assert_eq!(group([FIRST, second, LAST]), (["stands"; 3], "1,2,3".into()));
    }

    #[test]
    fn a_job_that_fails_loses_only_its_own_writes() {
        let second = "INSERT INTO rows VALUES (2, NULL); INSERT INTO rows VALUES (1, NULL)";
        assert_eq!(group([FIRST, second, LAST]), (["stands", "stands", "not taken"], "1".into()));
    }

    #[test]
    fn nobody_hears_of_success_from_a_group_that_did_not_commit() {
        for (second, told) in [
            ("INSERT INTO rows VALUES (2, 99)", ["try again"; 3]),
            (
                "INSERT OR ROLLBACK INTO rows VALUES (1, NULL)",
                ["try again", "try again", "not taken"],
            ),
            ("panic", ["try again", "panicked", "not taken"]),
        ] {
            assert_eq!(group([FIRST, second, LAST]), (told, String::new()), "{second}");
        }
    }

    #[actix_web::test]
    async fn work_that_waits_too_long_never_runs_and_work_that_has_begun_ends() {
        let folder = tempfile::tempdir().unwrap();
        let writer = Writer::start(&folder.path().join("db").to_string_lossy()).unwrap();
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
