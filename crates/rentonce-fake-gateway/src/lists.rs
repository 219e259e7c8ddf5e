//! Pages of a list, newest first.
//!
//! The order is that of the rows and not of their times, because the fake's clock can be set back.

use std::ops::RangeInclusive;

use diesel::dsl::sql;
use diesel::prelude::*;
use diesel::sql_types::Text;
use serde_json::{Value, json};

use super::form::Form;
use super::reply::Reply;
use super::store::{self, METHOD, objects};
use crate::db::Connection;

/// What a list's route covers, before the request narrows it.
pub struct Listing {
    pub url: String,
    /// A cursor must name an object whose kind starts with this.
    pub family: &'static str,
    pub kinds: Vec<String>,
    /// Anything created before this is forgotten, as a row and as a cursor.
    pub oldest: i64,
    /// The parameters that this list takes, beside those that all lists take.
    pub filters: &'static [&'static str],
}

impl Listing {
    pub fn of(kind: &'static str, filters: &'static [&'static str]) -> Self {
        let (url, kinds) = (format!("/v1/{}s", kind.replace('.', "/")), vec![kind.to_owned()]);
        Self { url, family: kind, kinds, oldest: i64::MIN, filters }
    }
}

/// The rows that one request asks for.
struct Wanted<'a> {
    query: &'a Form,
    created: RangeInclusive<i64>,
    /// The `seq` of the row that the page starts next to.
    cursor: i64,
    towards_newer: bool,
    /// One more than the page's size, to learn whether there are more.
    count: i64,
}

pub fn page(conn: &mut Connection, listing: &Listing, query: &Form) -> Result<Reply, Reply> {
    let for_all = ["created", "limit", "starting_after", "ending_before"];
    query.only(&[listing.filters, &for_all].concat())?;
    let limit = query.number("limit")?.unwrap_or(10);
    let Ok(size @ 1..=100) = usize::try_from(limit) else {
        return Err(Reply::invalid("parameter_invalid_integer", "limit", "must be from 1 to 100"));
    };
    let older_than = cursor(conn, listing, query, "starting_after")?;
    let newer_than = cursor(conn, listing, query, "ending_before")?;
    if older_than.and(newer_than).is_some() {
        let why = "cannot go with starting_after";
        return Err(Reply::invalid("parameters_exclusive", "ending_before", why));
    }
    let wanted = Wanted {
        query,
        created: created(query, listing.oldest)?,
        cursor: older_than.or(newer_than).unwrap_or(i64::MAX),
        towards_newer: newer_than.is_some(),
        count: limit + 1,
    };

    // A row that is written between two of these queries must not show without those before it.
    let newest = objects::table.select(diesel::dsl::max(objects::seq));
    let newest = newest.first::<Option<i64>>(conn)?.unwrap_or_default();
    let mut found = Vec::new();
    for kind in &listing.kinds {
        found.extend(wanted.nearest(conn, kind, newest)?);
    }
    found.sort_by_key(|seq| seq.abs_diff(wanted.cursor));
    let has_more = found.len() > size;
    found.truncate(size);

    let rows = objects::table.filter(objects::seq.eq_any(found)).order(objects::seq.desc());
    // The rows are JSON already, and a sweep reads a great many, so they are not parsed again.
    let (data, url) =
        (rows.select(objects::json).load::<String>(conn)?.join(","), json!(listing.url));
    let body = format!(r#"{{"data":[{data}],"has_more":{has_more},"object":"list","url":{url}}}"#);
    Ok(Reply { body, ..Reply::ok(&Value::Null) })
}

fn cursor(
    conn: &mut Connection,
    listing: &Listing,
    query: &Form,
    name: &str,
) -> Result<Option<i64>, Reply> {
    let Some(id) = query.get(name) else { return Ok(None) };
    let row = objects::table.filter(objects::id.eq(id).and(objects::created.ge(listing.oldest)));
    match row.select((objects::seq, objects::kind)).first::<(i64, String)>(conn).optional()? {
        Some((seq, kind)) if kind.starts_with(listing.family) => Ok(Some(seq)),
        _ => Err(Reply::unknown(name)),
    }
}

fn created(query: &Form, oldest: i64) -> Result<RangeInclusive<i64>, Reply> {
    let is_known = |name| ["gt", "gte", "lt", "lte"].contains(&name);
    if !query.members("created").all(|(name, _)| is_known(name)) {
        return Err(Reply::invalid("parameter_unknown", "created", "takes gt, gte, lt and lte"));
    }
    let exactly = query.number("created")?;
    let after = query.number("created[gt]")?.map(|time| time.saturating_add(1));
    let before = query.number("created[lt]")?.map(|time| time.saturating_sub(1));
    let from = [exactly, after, query.number("created[gte]")?].into_iter().flatten();
    let to = [exactly, before, query.number("created[lte]")?].into_iter().flatten();
    Ok(from.fold(oldest, i64::max)..=to.fold(i64::MAX, i64::min))
}

impl Wanted<'_> {
    /// The `seq` of the wanted rows of one kind that are nearest to the cursor.
    fn nearest(&self, conn: &mut Connection, kind: &str, newest: i64) -> QueryResult<Vec<i64>> {
        let (first, last) = if self.towards_newer {
            (self.cursor + 1, newest)
        } else {
            (0, newest.min(self.cursor - 1))
        };
        // Usually the rows next to the cursor are all inside the range of times.
        let next = self.rows(kind).filter(objects::seq.between(first, last));
        let next = if self.towards_newer {
            next.order(objects::seq)
        } else {
            next.order(objects::seq.desc())
        };
        let next = next.select((objects::seq, objects::created)).load::<(i64, i64)>(conn)?;
        if next.iter().all(|(_, created)| self.created.contains(created)) {
            return Ok(next.into_iter().map(|(seq, _)| seq).collect());
        }

        // At an edge of that range, search inside it. The sum makes SQLite take the index on
        // times, where it would otherwise walk through every row that is outside the range.
        let seq = objects::seq + 0;
        let inside = objects::created.between(*self.created.start(), *self.created.end());
        let rows = self.rows(kind).filter(inside.and(seq.between(first, last)));
        let rows = if self.towards_newer { rows.order(seq) } else { rows.order(seq.desc()) };
        rows.select(objects::seq).load(conn)
    }

    fn rows<'a>(&'a self, kind: &'a str) -> objects::BoxedQuery<'a, diesel::sqlite::Sqlite> {
        let mut rows = objects::table.filter(objects::kind.eq(kind)).limit(self.count).into_boxed();
        if let Some(customer) = self.query.get("customer") {
            rows = rows.filter(objects::customer.eq(customer));
        }
        if let Some(intent) = self.query.get("payment_intent") {
            rows = rows.filter(objects::intent.eq(intent));
        }
        if let Some(charge) = self.query.get("charge") {
            rows = rows.filter(objects::intent.eq(store::with_prefix("pi", charge)));
        }
        if let (METHOD, Some(wanted)) = (kind, self.query.get("type")) {
            rows = rows.filter(sql::<Text>("json_extract(json, '$.type')").eq(wanted));
        }
        rows
    }
}
