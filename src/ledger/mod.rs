//! Each lease's append-only list of entries. A correction is a new entry.

mod entry;
mod routes;
mod statement;

pub use entry::{Entry, EntryKind, NewEntry, entries_of, post};
pub use routes::endpoints;
