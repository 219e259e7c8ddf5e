//! A tenant's saved payment methods. The gateway keeps them under the tenant's customer, so we
//! store only that customer's id, and never see a number.

use uuid::Uuid;

use super::context::Context;
use super::error::{Error, Result};
use super::{autopay_stop, reconcile};
use crate::gateway::{Metadata, NewSession, PaymentMethod, Session};
use crate::models::lease;
use crate::models::user::{self, User};
use crate::rules::money::Currency;

/// Keys that are tried for one customer. The gateway replays an error for a day, so a key that has
/// met one is given up for the next.
const CUSTOMER_KEYS: u8 = 3;

/// Opens the gateway's page for saving a method, once for each `setup_id`.
pub async fn open_session(
    cx: &Context,
    tenant: &User,
    setup_id: Uuid,
    return_url: &str,
) -> Result<Session> {
    let (customer, id) = (customer(cx, tenant).await?, tenant.id);
    let currency = cx.db.read(move |conn| lease::currency_of_tenant(conn, id)).await?;
    let new =
        NewSession { customer: &customer, return_url, currency: currency.map(Currency::as_str) };
    match cx.gateway.create_session(&format!("setup-{setup_id}"), &new, metadata(cx, tenant)).await
    {
        // Nobody was given the first session's link, so a second session does no harm.
        Err(error) if error.is_replayed() => Ok(cx
            .gateway
            .create_session(&Uuid::new_v4().to_string(), &new, metadata(cx, tenant))
            .await?),
        result => Ok(result?),
    }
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
    if let Some(customer) = cx.db.read(move |conn| user::customer_of(conn, id)).await? {
        return Ok(customer);
    }
    let mut number = 1;
    let created = loop {
        match cx
            .gateway
            .create_customer(&format!("customer-{id}-{number}"), metadata(cx, tenant))
            .await
        {
            Err(error) if error.is_replayed() && number < CUSTOMER_KEYS => number += 1,
            result => break result?,
        }
    };
    let kept = cx.db.write(move |conn| user::keep_customer(conn, id, &created.id)).await?;
    kept.ok_or(Error::NotFound("user"))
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
    let method = cx.gateway.method(id).await?.filter(|method| is_saved_by(method, tenant));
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
    match cx.gateway.method(id).await {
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
