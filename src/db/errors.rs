//! Telling a database that is away or busy from a mistake in our own SQL or data.

use diesel::result::{DatabaseErrorKind as Kind, Error};

/// Why a database could not be opened, copied or replaced.
pub type Cause = Box<dyn std::error::Error + Send + Sync>;

/// The classes of PostgreSQL's error codes that pass by themselves: a lost connection, a read-only
/// or timed-out transaction, a deadlock, a full disk, a lock that timed out, a shutdown, and I/O.
const POSTGRES_CLASSES: [&str; 7] = ["08", "25", "40", "53", "55", "57", "58"];

/// Diesel gives only the message of SQLite's errors.
const SQLITE_WORDS: [&str; 5] = ["is locked", "is full", "I/O error", "unable to open", "readonly"];

pub fn is_away_or_busy(error: &Error) -> bool {
    match error {
        Error::DatabaseError(Kind::UnableToSendCommand | Kind::ClosedConnection, _)
        | Error::RollbackErrorOnCommit { .. }
        | Error::BrokenTransactionManager => true,
        Error::DatabaseError(_, details) => match details.sqlstate() {
            Some(code) => POSTGRES_CLASSES.iter().any(|class| code.to_string().starts_with(class)),
            None => SQLITE_WORDS.iter().any(|words| details.message().contains(words)),
        },
        _ => false,
    }
}

/// An error that means "try again", for a cause that the database did not report itself.
pub(super) fn unavailable(cause: &dyn std::fmt::Display) -> Error {
    Error::DatabaseError(Kind::UnableToSendCommand, Box::new(cause.to_string()))
}
