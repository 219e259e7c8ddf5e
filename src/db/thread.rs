//! One thread and its connection.
//!
//! SQLite has one writer at a time, and most of a small write's cost is its commit. So that writer
//! runs the jobs that are waiting in one transaction, and tells their callers after its commit.
//! Nothing waits for such a group to fill: with no queue, a group has one job.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

use diesel::QueryResult;
use diesel::result::Error;
use tokio::sync::oneshot;

use super::connection::Connection;
use super::errors::{Cause, unavailable};

/// A connection idle for this long is replaced: a firewall may have dropped it in silence.
const LONGEST_IDLE: Duration = Duration::from_mins(5);

/// It returns whether it succeeded. If not, the connection may be broken.
pub type Work = Box<dyn FnOnce(&mut Connection) -> bool + Send>;

pub struct Job {
    pub work: Work,
    pub done: Done,
}

/// Tells a caller that its work's result stands, or else gives it the error or the panic.
type Done = oneshot::Sender<std::thread::Result<QueryResult<()>>>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Duty {
    /// It runs each job by itself.
    Any,
    SqliteWriter,
}

pub struct PoolThread {
    url: String,
    duty: Duty,
    idle: Option<Idle>,
    /// How often the threads have found a connection broken, or could not make one.
    lost: Arc<AtomicU64>,
}

struct Idle {
    conn: Connection,
    since: Instant,
    lost_before: u64,
}

impl PoolThread {
    pub fn new(url: &str, duty: Duty, lost: Arc<AtomicU64>) -> Self {
        Self { url: url.to_owned(), duty, idle: None, lost }
    }

    /// Runs `first` and, if this is SQLite's writer, the jobs that are `waiting`.
    pub fn run(&mut self, first: Job, mut waiting: impl Iterator<Item = Job>) {
        let (Job { work, mut done }, mut earlier, duty) = (first, Vec::new(), self.duty);
        let work_through = |conn: &mut Connection| {
            if duty == Duty::Any {
                return Ok(work(conn));
            }
            conn.write(|conn| {
                let mut succeeded = work(conn);
                // A failure such as a full disk can end the transaction, so nothing runs after one.
                while succeeded && let Some(job) = waiting.next() {
                    earlier.push(std::mem::replace(&mut done, job.done));
                    succeeded = (job.work)(conn);
                }
                Ok(succeeded)
            })
        };
        let mut end = catch_unwind(AssertUnwindSafe(|| self.with_connection(work_through)));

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

    fn with_connection(
        &mut self,
        work: impl FnOnce(&mut Connection) -> Result<bool, Error>,
    ) -> QueryResult<()> {
        // When one connection breaks the server has probably gone, so the others are replaced too.
        let lost_before = self.lost.load(SeqCst);
        let is_sound =
            |idle: &Idle| idle.lost_before == lost_before && idle.since.elapsed() < LONGEST_IDLE;
        // Out of its place, the connection is closed by a panic, and its locks go with it.
        let mut conn = match self.idle.take().filter(is_sound) {
            Some(idle) => idle.conn,
            None => self.connect().map_err(|error| {
                self.lost.fetch_add(1, SeqCst);
                unavailable(&error)
            })?,
        };
        let succeeded = work(&mut conn);
        if succeeded == Ok(true) || conn.is_reusable() {
            self.idle = Some(Idle { conn, since: Instant::now(), lost_before });
        } else {
            self.lost.fetch_add(1, SeqCst);
        }
        succeeded.map(drop)
    }

    fn connect(&self) -> Result<Connection, Cause> {
        let mut conn = Connection::open(&self.url)?;
        if self.duty == Duty::SqliteWriter {
            conn.make_room_for_groups()?;
        }
        Ok(conn)
    }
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
        PoolThread::new(&url, Duty::SqliteWriter, Arc::default())
            .run(jobs.remove(0), jobs.into_iter());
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
}
