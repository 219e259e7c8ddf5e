//! An `UPDATE` that is prepared once for each connection.
//!
//! Diesel's own is parsed and planned on every run, which on PostgreSQL is also one more round
//! trip. So the statements on a payment's path use this one.

use diesel::backend::Backend;
use diesel::pg::Pg;
use diesel::query_builder::{AsChangeset, AstPass, QueryFragment, QueryId};
use diesel::sql_types::BoolOrNullableBool;
use diesel::sqlite::Sqlite;
use diesel::{AppearsOnTable, Connection as _, QueryResult, Table};

use super::connection::{Connection, on_backend};

pub struct Update<T, Filter, Changes> {
    table: T,
    filter: Filter,
    changes: Changes,
}

pub fn update<T: Table, Filter, Changes>(
    table: T,
    filter: Filter,
    changes: Changes,
) -> Update<T, Filter, Changes::Changeset>
where
    Filter: AppearsOnTable<T, SqlType: BoolOrNullableBool>,
    Changes: AsChangeset<Target = T>,
{
    Update { table, filter, changes: changes.as_changeset() }
}

impl<B: Backend, T, Filter, Changes> QueryFragment<B> for Update<T, Filter, Changes>
where
    T: QueryFragment<B>,
    Filter: QueryFragment<B>,
    Changes: QueryFragment<B>,
{
    fn walk_ast<'b>(&'b self, mut out: AstPass<'_, 'b, B>) -> QueryResult<()> {
        out.push_sql("UPDATE ");
        self.table.walk_ast(out.reborrow())?;
        out.push_sql(" SET ");
        self.changes.walk_ast(out.reborrow())?;
        out.push_sql(" WHERE ");
        self.filter.walk_ast(out)
    }
}

/// With no static id, Diesel finds the prepared statement by its text.
impl<T, Filter, Changes> QueryId for Update<T, Filter, Changes> {
    type QueryId = ();
    const HAS_STATIC_QUERY_ID: bool = false;
}

impl<T, Filter, Changes> Update<T, Filter, Changes>
where
    Self: QueryFragment<Pg> + QueryFragment<Sqlite>,
{
    pub fn execute(self, conn: &mut Connection) -> QueryResult<usize> {
        on_backend!(conn, |conn| conn.execute_returning_count(&self))
    }
}
