//! Refusing, at the start, a PostgreSQL on which the guarantees would not hold.

use diesel::connection::SimpleConnection;
use diesel::dsl::sql;
use diesel::prelude::*;
use diesel::sql_types::{Integer, Text};

use super::connection::connect_to_postgres;
use super::errors::Cause;

pub(super) fn check(url: &str) -> Result<(), Cause> {
    let mut conn = connect_to_postgres(url)?;
    if shares_sessions(&mut conn, &mut connect_to_postgres(url)?)? {
        return Err("it is behind a pooler in transaction mode, such as PgBouncer, where a \
            session's timeouts and prepared statements do not hold. Use the pooler's session \
            mode, or the server's own port"
            .into());
    }
    let encoding: String =
        diesel::select(sql::<Text>("current_setting('server_encoding')")).get_result(&mut conn)?;
    if encoding != "UTF8" {
        return Err(format!(
            "its encoding is {encoding}, which cannot hold every name. Use a database that was \
             created with ENCODING 'UTF8'"
        )
        .into());
    }
    Ok(())
}

/// Such a pooler lends a server process for one transaction. So either the second connection gets
/// the process that the first had, or the first gets another the next time.
fn shares_sessions(first: &mut PgConnection, second: &mut PgConnection) -> QueryResult<bool> {
    let begin = |conn: &mut PgConnection| {
        conn.batch_execute("BEGIN")?;
        diesel::select(sql::<Integer>("pg_backend_pid()")).get_result::<i32>(conn)
    };
    let process_of = |conn: &mut PgConnection| {
        let process = begin(conn)?;
        conn.batch_execute("COMMIT").map(|()| process)
    };
    let own = process_of(first)?;
    for _ in 0..3 {
        let is_shared = begin(second)? == own || process_of(first)? != own;
        second.batch_execute("COMMIT")?;
        if is_shared {
            return Ok(true);
        }
    }
    Ok(false)
}
