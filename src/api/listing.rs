//! What the queries of all lists share.

use diesel::dsl::sql;
use diesel::expression::SqlLiteral;
use diesel::sql_types::Bool;

use crate::http::{Date, Order, PageSize, Problem};

/// Limits boxed `$rows` to the page that follows `$cursor` in the order of `$column`. `$query` has
/// the request's `order` and `limit`.
macro_rules! page_by {
    ($rows:expr, $column:expr, $cursor:expr, $query:expr) => {{
        let rows = $rows.limit($query.limit.and_one());
        match ($query.order == Some($crate::http::Order::Newest), $cursor) {
            (false, None) => rows.order($column.asc()),
            (false, Some(cursor)) => rows.filter($column.gt(cursor)).order($column.asc()),
            (true, None) => rows.order($column.desc()),
            (true, Some(cursor)) => rows.filter($column.lt(cursor)).order($column.desc()),
        }
    }};
}
pub(super) use page_by;

/// The same in the order of creation, for a `$table` whose ids are derived from keys. The cursor is
/// the id of one of the `$caller`'s account's rows.
macro_rules! page_by_age {
    ($conn:expr, $caller:expr, $rows:expr, $table:ident, $cursor:expr, $query:expr) => {{
        let (at, id, mut rows) =
            ($table::created_at, $table::id, $rows.limit($query.limit.and_one()));
        let newest_first = $query.order == Some($crate::http::Order::Newest);
        if let Some(cursor) = $cursor {
            let last = $table::table.find(cursor).filter($table::account_id.eq($caller.account_id));
            let made: $crate::clock::Moment = (last.select(at).first($conn).optional()?)
                .ok_or_else(|| Problem::invalid_field("cursor", "is not from this list"))?;
            rows = if newest_first {
                rows.filter(at.le(made)).filter(at.lt(made).or(id.lt(cursor)))
            } else {
                rows.filter(at.ge(made)).filter(at.gt(made).or(id.gt(cursor)))
            };
        }
        if newest_first { rows.order((at.desc(), id.desc())) } else { rows.order((at, id)) }
    }};
}
pub(super) use page_by_age;

/// Adds `more` to the rows `found` for a page, and keeps those that come first by `place`.
///
/// A database reads one lease's rows in their index's order, but for several leases at once it
/// sorts all their rows. So a tenant's list reads a page from each lease, and merges them here.
pub fn merge<T, P: Ord>(
    found: &mut Vec<T>,
    more: Vec<T>,
    (order, limit): (Option<Order>, PageSize),
    place: fn(&T) -> P,
) {
    found.extend(more);
    found.sort_by_key(place);
    if order == Some(Order::Newest) {
        found.reverse();
    }
    found.truncate(limit.rows() + 1);
}

/// The condition of a partial index. A database uses such an index only if the query has the
/// condition in the same words, with no bound value.
pub fn in_index(condition: &'static str) -> SqlLiteral<Bool> {
    sql(condition)
}

/// Refuses a range of days that ends before it starts. Each day comes with its field's name.
pub fn check_range(
    (first_name, first): (&str, Option<Date>),
    (last_name, last): (&str, Option<Date>),
) -> Result<(), Problem> {
    if first.zip(last).is_some_and(|(first, last)| last.0 < first.0) {
        return Err(Problem::invalid_field(last_name, format!("must not be before {first_name}")));
    }
    Ok(())
}
