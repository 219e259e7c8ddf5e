//! Customers, the payment methods that are saved for them, and the mandates of bank accounts.

use diesel::QueryResult;
use serde_json::{Value, json};

use super::form::Form;
use super::lists::{self, Listing};
use super::methods::{self, CARD, TestMethod};
use super::reply::Reply;
use super::store::{self, CUSTOMER, MANDATE, METHOD, text};
use super::tx::Tx;
use crate::db::Connection;

/// `POST /v1/customers`.
pub fn create(tx: &mut Tx<'_>, form: &Form) -> Result<Reply, Reply> {
    let texts = ["description", "email", "name", "phone"];
    form.only(&[&texts[..], &["metadata"]].concat())?;
    let mut customer = json!({ "livemode": false, "metadata": form.metadata("metadata")? });
    for name in texts {
        customer[name] = json!(form.get(name));
    }
    let customer = tx.create(CUSTOMER, &store::new_id("cus"), customer)?;
    tx.save(&customer, None, &["customer.created"])?;
    Ok(Reply::ok(&customer))
}

/// `DELETE /v1/customers/{id}`. Its methods go with it, and only a stub can still be read.
pub fn delete(tx: &mut Tx<'_>, form: &Form, id: &str) -> Result<Reply, Reply> {
    let mut customer = living(tx.conn, id)?.ok_or_else(Reply::missing)?;
    for method in store::under(tx.conn, METHOD, id)? {
        detach(tx, form, text(&method, "id"))?;
    }
    store::set(&mut customer, json!({ "deleted": true, "metadata": {} }));
    tx.save(&customer, None, &["customer.deleted"])?;
    Ok(Reply::ok(&json!({ "id": id, "object": CUSTOMER, "deleted": true })))
}

pub fn living(conn: &mut Connection, id: &str) -> QueryResult<Option<Value>> {
    Ok(store::get(conn, CUSTOMER, id)?.filter(|customer| customer["deleted"] != true))
}

/// Saves a copy of a test method. Returns its id, and its mandate's if it is a bank account.
pub fn save_method(
    tx: &mut Tx<'_>,
    original: &TestMethod,
    customer: Option<&str>,
) -> QueryResult<(String, Option<String>)> {
    let (id, mut method) = (original.new_id(), original.object());
    method["customer"] = json!(customer);
    let method = tx.create(METHOD, &id, method)?;
    if customer.is_some() {
        tx.save(&method, None, &["payment_method.attached"])?;
    }
    if original.kind == CARD {
        return Ok((id, None));
    }
    let mandate = json!({
        "customer_acceptance": { "type": "online", "accepted_at": tx.now }, "livemode": false,
        "payment_method": id, "payment_method_details": { "type": original.kind },
        "status": "active", "type": "multi_use",
    });
    let mandate_id = store::new_id("mandate");
    tx.create(MANDATE, &mandate_id, mandate)?;
    Ok((id, Some(mandate_id)))
}

/// A test method or a saved one. A customer sees only their own, and the test methods.
pub fn fetch_method(conn: &mut Connection, id: &str, owner: Option<&str>) -> Result<Reply, Reply> {
    let saved = store::get(conn, METHOD, id)?;
    let saved = saved.filter(|method| owner.is_none_or(|owner| method["customer"] == owner));
    let method = saved.or_else(|| methods::find(id).map(TestMethod::object));
    method.as_ref().map(Reply::ok).ok_or_else(Reply::missing)
}

/// `GET /v1/customers/{id}/payment_methods`.
pub fn list_methods(conn: &mut Connection, id: &str, query: &Form) -> Result<Reply, Reply> {
    living(conn, id)?.ok_or_else(Reply::missing)?;
    let url = format!("/v1/customers/{id}/payment_methods");
    let listing = Listing { url, ..Listing::of(METHOD, &["customer", "type"]) };
    lists::page(conn, &listing, &query.with("customer", id))
}

/// `POST /v1/payment_methods/{id}/detach`. It is for good, and ends the mandate.
pub fn detach(tx: &mut Tx<'_>, form: &Form, id: &str) -> Result<Reply, Reply> {
    form.only(&[])?;
    let method = store::get(tx.conn, METHOD, id)?;
    let method = method.or_else(|| methods::find(id).map(TestMethod::object));
    let mut method = method.ok_or_else(Reply::missing)?;
    if method["customer"].take().is_null() {
        return Err(Reply::unusable("is not attached to a customer"));
    }
    tx.save(&method, None, &["payment_method.detached"])?;
    end_mandate(tx, id)?;
    Ok(Reply::ok(&method))
}

/// Refuses a debit whose method is unknown, or is saved but cannot be used in this way.
pub fn check_method(conn: &mut Connection, intent: &Value) -> Result<(), Reply> {
    let id = text(intent, "payment_method");
    if methods::find(id).is_some() {
        return Ok(());
    }
    let method = store::get(conn, METHOD, id)?.ok_or_else(|| Reply::unknown("payment_method"))?;
    if method["customer"].is_null() {
        Err(Reply::unusable("is not attached to a customer, and cannot be used"))
    } else if method["customer"] != intent["customer"] {
        Err(Reply::unusable("must be sent with the customer that it is attached to"))
    } else if !methods::takes(text(&method, "type"), text(intent, "currency")) {
        Err(Reply::unusable("cannot be debited in this currency"))
    } else {
        Ok(())
    }
}

/// Only a saved bank account has a mandate. The test methods and cards need none.
pub fn mandate_has_ended(conn: &mut Connection, method: &str) -> QueryResult<bool> {
    Ok(store::under(conn, MANDATE, method)?.iter().any(|mandate| mandate["status"] != "active"))
}

/// Returns the method's mandate, if it has one.
pub fn end_mandate(tx: &mut Tx<'_>, method: &str) -> QueryResult<Option<Value>> {
    let Some(mut mandate) = store::under(tx.conn, MANDATE, method)?.pop() else { return Ok(None) };
    if mandate["status"] == "active" {
        mandate["status"] = json!("inactive");
        tx.save(&mandate, None, &["mandate.updated"])?;
    }
    Ok(Some(mandate))
}
