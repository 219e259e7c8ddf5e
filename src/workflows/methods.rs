//! A tenant's saved payment methods. The gateway keeps them under the tenant's customer, so we
//! store only that customer's id, and never see a number.

use uuid::Uuid;

use super::context::Context;
use super::error::{Error, Result};
use super::{autopay, autopay_stop, reconcile};
use crate::db::Connection;
use crate::gateway::{Metadata, NewSession, PaymentMethod, Session};
use crate::models::lease;
use crate::models::user::{self, User};
use crate::rules::money::Currency;

/// Opens the gateway's page for saving a method, once for each `setup_id`.
pub async fn open_session(
    cx: &Context,
    tenant: &User,
    setup_id: Uuid,
    return_url: &str,
) -> Result<Session> {
    let (id, now, key) = (tenant.id, cx.clock.now(), format!("setup-{setup_id}"));
    let currency = cx.db.read(move |conn| lease::currency_to_pay(conn, id, now)).await?;
    let gateway = cx.gateway_for(id)?;
    let open = async |customer: &str| {
        let new = NewSession { customer, return_url, currency: currency.map(Currency::as_str) };
        gateway.create_session(&key, &new, metadata(cx, tenant)).await
    };
    let customer = customer(cx, tenant).await?;
    let opened = match open(&customer).await {
        // Someone has deleted the customer at the gateway, and its methods with it.
        Err(error) if error.is_missing_object() && error.param() == Some("customer") => {
            open(&new_customer(cx, tenant, Some(customer)).await?).await
        }
        result => result,
    };
    opened.map_err(|error| match error.param() {
        Some("success_url" | "cancel_url") => {
            Error::invalid_field("return_url", "the gateway refuses it")
        }
        _ => error.into(),
    })
}

/// The tenant's customer, which is created once however often this is tried.
///
/// It is made as a payment is. The key stops a second one for a day, and a sweep that comes first
/// finds one that is older, if a crash or a restore has lost its id.
async fn customer(cx: &Context, tenant: &User) -> Result<String> {
    if let Some(customer) = &tenant.gateway_customer {
        return Ok(customer.clone());
    }
    let (id, behind) = (tenant.id, || Error::BooksBehind("a customer may exist already".into()));
    reconcile::sweep_briefly(cx).await.ok_or_else(behind)?;
    match cx.db.read(move |conn| user::customer_of(conn, id)).await? {
        Some(customer) => Ok(customer),
        None => new_customer(cx, tenant, None).await,
    }
}

async fn new_customer(cx: &Context, tenant: &User, in_place_of: Option<String>) -> Result<String> {
    let id = tenant.id;
    let key = format!("customer-{id}-{:.100}", in_place_of.as_deref().unwrap_or("1"));
    let created = cx.gateway.create_customer(&key, metadata(cx, tenant)).await?;
    let keep = move |conn: &mut Connection| {
        user::keep_customer(conn, id, &created.id, in_place_of.as_deref())
    };
    cx.db.write(keep).await?.ok_or(Error::NotFound("user"))
}

fn metadata(cx: &Context, tenant: &User) -> Metadata {
    Metadata::default()
        .with(Metadata::DATABASE_ID, Some(cx.identity().database_id))
        .with(Metadata::ACCOUNT_ID, Some(tenant.account_id))
        .with(Metadata::PAYER_ID, Some(tenant.id))
}

fn is_saved_by(method: &PaymentMethod, tenant: &User) -> bool {
    method.customer.is_some() && method.customer == tenant.gateway_customer
}

/// Removes one of the tenant's own methods for good.
pub async fn remove(cx: &Context, tenant: &User, id: &str) -> Result<()> {
    let method =
        cx.gateway_for(tenant.id)?.method(id).await?.filter(|method| is_saved_by(method, tenant));
    let method = method.ok_or(Error::NotFound("payment method"))?;
    // Autopay stops first. If the rest then fails, nothing is debited that the tenant did not want.
    reconcile::stop_autopays_using(cx, method.id.clone(), autopay_stop::METHOD_REMOVED).await?;
    Ok(cx.gateway.detach(&method.id).await?)
}

/// Refuses a method that autopay could not debit. If the gateway cannot be asked, it passes.
pub async fn check_usable(cx: &Context, tenant: &User, id: &str) -> Result<()> {
    // The gateway's test methods, such as `pm_card_visa`, are everyone's. A real id has one `_`.
    let is_for_tests =
        |method: &PaymentMethod| method.customer.is_none() && id.matches('_').count() > 1;
    match cx.gateway_for(tenant.id)?.method(id).await {
        Ok(Some(method)) if is_saved_by(&method, tenant) && method.is_blocked() => {
            Err(Error::invalid_field("payment_method", autopay::METHOD_HAS_ENDED))
        }
        Ok(Some(method)) if is_saved_by(&method, tenant) || is_for_tests(&method) => Ok(()),
        Ok(_) => {
            Err(Error::invalid_field("payment_method", "is not one of your saved payment methods"))
        }
        Err(error) => {
            tracing::warn!(%error, "an autopay's method could not be checked");
            Ok(())
        }
    }
}
