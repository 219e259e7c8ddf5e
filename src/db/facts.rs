//! Named facts about a database, such as whether it is a sandbox's.

use diesel::prelude::*;
use diesel::result::Error;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::connection::{Connection, insert_if_absent};
use super::schema::facts;

pub fn get(conn: &mut Connection, name: &str) -> QueryResult<Option<String>> {
    facts::table.find(name).select(facts::value).first(conn).optional()
}

/// Records a fact unless there is one of that name, and says whether it did.
pub fn add(conn: &mut Connection, name: &str, value: &str) -> QueryResult<bool> {
    insert_if_absent!(conn, facts::table, (facts::name.eq(name), facts::value.eq(value)))
}

/// Sets a fact. Setting the value that it has writes nothing.
pub fn set(conn: &mut Connection, name: &str, value: &str) -> QueryResult<()> {
    add(conn, name, value)?;
    let fact = facts::table.find(name).filter(facts::value.ne(value));
    diesel::update(fact).set(facts::value.eq(value)).execute(conn).map(drop)
}

pub fn remove(conn: &mut Connection, name: &str) -> QueryResult<()> {
    diesel::delete(facts::table.find(name)).execute(conn).map(drop)
}

/// Reads a fact that is JSON. One that is missing reads as the default.
pub fn read<T: DeserializeOwned + Default>(conn: &mut Connection, name: &str) -> QueryResult<T> {
    let parsed = get(conn, name)?.map(|json| serde_json::from_str(&json)).transpose();
    Ok(parsed.map_err(|error| Error::DeserializationError(error.into()))?.unwrap_or_default())
}

/// Changes such a fact, and keeps other writers from it until the transaction ends.
pub fn change<T: Serialize + DeserializeOwned + Default, R>(
    conn: &mut Connection,
    name: &str,
    work: impl FnOnce(&mut T) -> R,
) -> QueryResult<R> {
    add(conn, name, &json!(T::default()).to_string())?;
    diesel::update(facts::table.find(name)).set(facts::value.eq(facts::value)).execute(conn)?;
    let mut value = read(conn, name)?;
    let result = work(&mut value);
    set(conn, name, &json!(value).to_string()).map(|()| result)
}
