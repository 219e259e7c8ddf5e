//! Telling whether the books are where they last ran, or are a copy or a restored backup.

use diesel::dsl::sql;
use diesel::prelude::*;
use diesel::sql_types::Text;

use super::connection::Connection;
use super::database::Database;
use super::facts;

const FACT: &str = "place";

/// A restart, a standby and another name for the server keep all three. A dump that is restored
/// gets new tables, and a database that is made from another gets a new number.
const POSTGRES_PLACE: &str = "concat_ws(' ', (SELECT system_identifier FROM pg_control_system()),
    (SELECT oid FROM pg_database WHERE datname = current_database()), 'facts'::regclass::oid)";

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
}
