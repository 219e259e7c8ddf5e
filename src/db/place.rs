//! Telling whether the books are where they last ran, or are a copy or a restored backup.

use std::time::{Duration, Instant};

use diesel::dsl::sql;
use diesel::prelude::*;
use diesel::sql_types::Text;

use super::connection::Connection;
use super::database::Database;
use super::errors::unavailable;
use super::facts;

const FACT: &str = "place";

/// A restart, a standby and another name for the server keep all three. A dump that is restored
/// gets new tables, and a database that is made from another gets a new number.
const POSTGRES_PLACE: &str = "concat_ws(' ', (SELECT system_identifier FROM pg_control_system()),
    (SELECT oid FROM pg_database WHERE datname = current_database()), 'facts'::regclass::oid)";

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

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Whereabouts {
    /// They are new, or of a release that kept no place.
    Unrecorded,
    Here,
    Moved,
}

fn text(conn: &mut Connection, expression: &'static str) -> QueryResult<String> {
    diesel::select(sql::<Text>(expression)).get_result(conn)
}

fn place(conn: &mut Connection) -> QueryResult<String> {
    if matches!(conn, Connection::Postgres(_)) {
        return text(conn, POSTGRES_PLACE);
    }
    // A copy on another host can have the same path, but it was made at another time.
    let path = text(conn, "(SELECT file FROM pragma_database_list WHERE name = 'main')")?;
    let made = std::fs::metadata(&path).and_then(|file| file.created());
    let made = made.ok().and_then(|made| made.duration_since(std::time::UNIX_EPOCH).ok());
    Ok(format!("{path} {}", made.unwrap_or_default().as_nanos()))
}

/// Makes the books count as moved, wherever they are.
pub(super) fn forget(conn: &mut Connection) -> QueryResult<()> {
    facts::set(conn, FACT, "a backup")
}

impl Database {
    pub(crate) fn whereabouts(&self, conn: &mut Connection) -> QueryResult<Whereabouts> {
        if self.file.as_ref().map_or(Ok(false), |file| file.is_an_older_copy(conn))? {
            return Ok(Whereabouts::Moved);
        }
        Ok(match facts::get(conn, FACT)? {
            None => Whereabouts::Unrecorded,
            Some(recorded) if recorded == place(conn)? => Whereabouts::Here,
            Some(_) => Whereabouts::Moved,
        })
    }

    /// Records that the books run here. Call it in a transaction.
    pub(crate) fn record_place(&self, conn: &mut Connection) -> QueryResult<()> {
        if let Some(file) = &self.file {
            file.raise_generation(conn)?;
        }
        let here = place(conn)?;
        facts::set(conn, FACT, &here)
    }

    /// Makes a SQLite file hold all of the books by itself, so that a plain copy of it does too.
    pub(crate) async fn checkpoint(&self) -> QueryResult<()> {
        let Some(file) = self.file.clone().filter(|file| file.has_log()) else { return Ok(()) };
        let same_file = file.clone();
        let raise = self.write(move |conn| {
            // The new generation would hide that it is one.
            if same_file.is_an_older_copy(conn)? {
                forget(conn)?;
            }
            same_file.raise_generation(conn)
        });
        let generation = raise.await?;
        let copying = tokio::task::spawn_blocking(move || file.checkpoint(generation));
        copying.await.map_err(|error| unavailable(&error))?
    }

    /// Another checkpoint may be in the way, or may be cut off before it has noted its generation.
    /// So this one tries for some seconds, and then notes the generation itself.
    pub(crate) async fn last_checkpoint(&self) -> QueryResult<()> {
        let Some(file) = self.file.clone() else { return Ok(()) };
        for _ in 0..20 {
            self.checkpoint().await?;
            // Writes take turns, so this one waits for any that the worker left behind.
            self.write(|_| QueryResult::Ok(())).await?;
            if !file.has_log() {
                return self.read(move |conn| file.catch_up_note(conn)).await;
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        // Another process is using the file, and will make its own.
        Ok(())
    }

    /// Counts a lost connection if the database may have been replaced since the last look. A quiet
    /// server would not notice otherwise: its next connection is new, and works.
    pub(crate) async fn notice_replacement(&self) -> QueryResult<()> {
        if self.last_epoch().as_ref().is_some_and(|(at, _)| at.elapsed() < BETWEEN_CHECKS) {
            return Ok(());
        }
        let asked = Instant::now();
        let epoch = self.read(|conn| match conn {
            Connection::Postgres(_) => text(conn, POSTGRES_EPOCH),
            Connection::Sqlite(_) => text(conn, SQLITE_EPOCH),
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
