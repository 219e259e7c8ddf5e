//! Saved payment methods that autopay may no longer debit. Saving the same card or account again
//! gives it a new id, and with that a new permission.
//!
//! A method with no customer is one of the gateway's test methods, which everyone shares.

use diesel::dsl::exists;
use diesel::prelude::*;

use crate::db::schema::ended_methods::{gateway_customer, payment_method, table};
use crate::db::{Connection, insert_if_absent};

pub fn add(conn: &mut Connection, customer: Option<&str>, method: &str) -> QueryResult<()> {
    let Some(customer) = customer else { return Ok(()) };
    insert_if_absent!(conn, table, (gateway_customer.eq(customer), payment_method.eq(method)))
        .map(drop)
}

pub fn has(conn: &mut Connection, customer: Option<&str>, method: &str) -> QueryResult<bool> {
    let Some(customer) = customer else { return Ok(false) };
    diesel::select(exists(table.find((customer, method)))).get_result(conn)
}
