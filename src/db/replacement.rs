//! Noticing that the database has been replaced under a running server.

use std::time::{Duration, Instant};

use diesel::dsl::sql;
use diesel::prelude::*;
use diesel::sql_types::Text;

use super::connection::Connection;
use super::database::Database;

/// These change with a restart of the server and with any kind of restore, even one that breaks no
/// connection, and when a copy is given its own id.
const POSTGRES_EPOCH: &str =
    "concat_ws(' ', pg_postmaster_start_time(), pg_relation_filenode('facts'),
    (SELECT oid FROM pg_database WHERE datname = current_database()),
    (SELECT value FROM facts WHERE name = 'database_id'))";
const SQLITE_EPOCH: &str = "concat_ws(' ', (SELECT schema_version FROM pragma_schema_version),
    (SELECT value FROM facts WHERE name = 'database_id'))";

/// No restore takes less than this, so a busy server need not look again sooner.
const BETWEEN_CHECKS: Duration = Duration::from_millis(100);

impl Database {
    /// Counts a lost connection if the database may have been replaced since the last look. A quiet
    /// server would not notice otherwise: its next connection is new, and works.
    pub(crate) async fn notice_replacement(&self) -> QueryResult<()> {
        if self.last_epoch().as_ref().is_some_and(|(at, _)| at.elapsed() < BETWEEN_CHECKS) {
            return Ok(());
        }
        let asked = Instant::now();
        let epoch = self.read(|conn| {
            let epoch =
                if let Connection::Postgres(_) = conn { POSTGRES_EPOCH } else { SQLITE_EPOCH };
            diesel::select(sql::<Text>(epoch)).get_result::<String>(conn)
        });
        let epoch = epoch.await?;
        let mut last = self.last_epoch();
        if last.as_ref().is_some_and(|(_, before)| *before != epoch) {
            self.count_lost_connection();
        }
        *last = Some((asked, epoch));
        Ok(())
    }
}
