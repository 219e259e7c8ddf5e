//! BROKEN on purpose: two requests with one key both look for it, and both find it free.
//!
//! The same race is then run against a unique index.

use std::error::Error;
use std::sync::Barrier;

use diesel::connection::SimpleConnection;
use diesel::prelude::*;
use schema::{checked_keys, unique_keys};

mod schema {
    diesel::table! { checked_keys (key) { key -> Text } }
    diesel::table! { unique_keys (key) { key -> Text } }
}

const TABLES: &str = "
    CREATE TABLE checked_keys (key TEXT);
    CREATE TABLE unique_keys (key TEXT PRIMARY KEY);";

/// Says whether this request may take the payment.
type Claim = fn(&mut SqliteConnection, &Barrier) -> QueryResult<bool>;

pub(crate) fn check_then_insert(conn: &mut SqliteConnection, both: &Barrier) -> QueryResult<bool> {
    let seen: i64 = checked_keys::table.find("k").count().get_result(conn)?;
    both.wait();
    if seen == 0 {
        diesel::insert_into(checked_keys::table).values(checked_keys::key.eq("k")).execute(conn)?;
    }
    Ok(seen == 0)
}

pub(crate) fn just_insert(conn: &mut SqliteConnection, both: &Barrier) -> QueryResult<bool> {
    both.wait();
    let insert = diesel::insert_into(unique_keys::table).values(unique_keys::key.eq("k"));
    Ok(insert.on_conflict_do_nothing().execute(conn)? == 1)
}

/// Runs two requests at once, and counts those that would pay.
pub(crate) fn race(claim: Claim) -> Result<usize, Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let connect = || -> Result<SqliteConnection, Box<dyn Error>> {
        let mut conn = SqliteConnection::establish(&folder.path().join("db").to_string_lossy())?;
        conn.batch_execute("PRAGMA busy_timeout = 10000")?;
        Ok(conn)
    };
    let (mut first, mut second, both) = (connect()?, connect()?, Barrier::new(2));
    first.batch_execute(TABLES)?;
    std::thread::scope(|scope| {
        let other = scope.spawn(|| claim(&mut second, &both));
        let mine = claim(&mut first, &both)?;
        let theirs = other.join().map_err(|_| "the other request panicked")??;
        Ok(usize::from(mine) + usize::from(theirs))
    })
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("payments with check-then-insert: {}", race(check_then_insert)?);
    println!("payments with a unique index: {}", race(just_insert)?);
    Ok(())
}
