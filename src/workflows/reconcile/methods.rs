//! Following the gateway's news of customers and their saved methods.

use crate::db::{Connection, UserId};
use crate::gateway::{Event, Metadata, MethodHint};
use crate::models::lease::with_lock;
use crate::models::{autopay, ended_method, gateway_event, user};
use crate::rules::declines::NO_MANDATE;
use crate::workflows::autopay_stop::{self, METHOD_REMOVED};
use crate::workflows::context::Context;
use crate::workflows::error::{Error, Result};

/// Follows each event that is about a customer or a method, once. One that fails holds up no other.
pub async fn follow_method_events(cx: &Context, events: &[Event]) -> Result<()> {
    for (event, hint) in events.iter().filter_map(|event| Some((event, event.method_hint()?))) {
        match follow(cx, event.id.clone(), hint).await {
            // A key may lack the right to read these, and that must not stop the sweep of money.
            Err(error)
                if error.is_about_one_item()
                    || matches!(&error, Error::Gateway(error) if matches!(error.status(), Some(403 | 404))) =>
            {
                tracing::error!(event = event.id, %error, "news of a payment method was skipped");
            }
            result => result?,
        }
    }
    Ok(())
}

async fn follow(cx: &Context, event_id: String, hint: MethodHint) -> Result<()> {
    let is_ours = |metadata: &Metadata| {
        metadata.get(Metadata::DATABASE_ID) == Some(cx.identity().database_id)
    };
    let id = event_id.clone();
    if matches!(&hint, MethodHint::CustomerCreated(_, metadata) if !is_ours(metadata))
        || !cx.db.read(move |conn| gateway_event::applied(conn, &[&id])).await?.is_empty()
    {
        return Ok(());
    }
    match hint {
        MethodHint::CustomerCreated(id, _) => {
            let customer = cx.paced_gateway.customer(&id).await?;
            if let Some(tenant) =
                customer.metadata.get(Metadata::PAYER_ID).filter(|_| is_ours(&customer.metadata))
            {
                cx.db
                    .write(move |conn| user::keep_customer(conn, UserId(tenant), &id, None))
                    .await?;
            }
        }
        MethodHint::MethodDetached(id) => {
            if owner_of(cx, &id).await?.is_none() {
                stop_autopays_using(cx, id, METHOD_REMOVED).await?;
            }
        }
        MethodHint::MandateChanged(id) => {
            let mandate = cx.paced_gateway.mandate(&id).await?;
            if mandate.status == "inactive" {
                // Removing a bank account ends its mandate too, and that news can come first.
                let owner = owner_of(cx, &mandate.payment_method).await?;
                let why = if owner.is_none() { METHOD_REMOVED } else { NO_MANDATE };
                let method = mandate.payment_method.clone();
                cx.db.write(move |conn| ended_method::add(conn, owner.as_deref(), &method)).await?;
                stop_autopays_using(cx, mandate.payment_method, why).await?;
            }
        }
    }
    let now = cx.clock.now();
    Ok(cx.db.write(move |conn| gateway_event::record(conn, &event_id, now)).await.map(drop)?)
}

/// The method's customer. One that has been removed has none.
async fn owner_of(cx: &Context, method_id: &str) -> Result<Option<String>> {
    Ok(cx.paced_gateway.method(method_id).await?.and_then(|method| method.customer))
}

/// Stops each autopay that uses the method, and tells its tenant why.
pub async fn stop_autopays_using(cx: &Context, method: String, why: &'static str) -> Result<()> {
    let wanted = method.clone();
    for (lease_id, tenant) in cx.db.read(move |conn| autopay::using(conn, &wanted)).await? {
        let (method, now) = (method.clone(), cx.clock.now());
        let stop = move |conn: &mut Connection| {
            with_lock(conn, lease_id, now, |lease| {
                autopay_stop::stop(lease, tenant, Some(&method), &method, why)
            })
        };
        cx.db.write(stop).await?;
    }
    Ok(())
}
