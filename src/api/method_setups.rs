//! Sending a tenant to the gateway's page, where they save a card or a bank account.

use actix_web::Responder;
use actix_web::http::Method;
use actix_web::web::Data;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::auth::Caller;
use super::links;
use crate::clock::Moment;
use crate::db::Attempt;
use crate::db::{Connection, SetupId, text_enum};
use crate::gateway::{SecretLink, Session};
use crate::http::{Access::Tenant, Endpoint, Json, Path, Problem, ReturnUrl, created, ok};
use crate::models::method_setup::MethodSetup;
use crate::workflows::context::Context;
use crate::workflows::error::Error;
use crate::workflows::methods;
use rentonce_idempotency::Answer;

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        Endpoint::new(Method::POST, "/api/payment-method-setups", Tenant, create)
            .outside_keys(links::with_setup_url)
            .summary("Get a link to the gateway's page for saving a card or a bank account")
            .body::<NewSetup>()
            .answers::<SetupView>(201),
        Endpoint::new(Method::GET, "/api/payment-method-setups/{id}", Tenant, read)
            .summary("Read a setup, to learn which method was saved")
            .answers::<SetupView>(200),
    ]
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewSetup {
    /// Where the tenant comes back to, whether or not they saved a method.
    return_url: ReturnUrl,
}

text_enum! {
    SetupStatus {
        /// The page is waiting for the tenant.
        Open = "open",
        /// The tenant has finished, and the gateway has not.
        Processing = "processing",
        Complete = "complete",
        /// It was not finished within a day.
        Expired = "expired",
    }
}

#[derive(Serialize, ToSchema)]
#[schema(as = PaymentMethodSetup)]
struct SetupView {
    id: SetupId,
    status: SetupStatus,
    /// The gateway's page, while the setup is open. It is for this tenant's eyes alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    url: Option<String>,
    /// The method that was saved, once it is complete.
    payment_method: Option<String>,
    created_at: Moment,
}

impl SetupView {
    fn without_link(setup: &MethodSetup, session: &Session) -> Self {
        let payment_method = session.saved_method().map(String::from);
        let status = match (session.status.as_deref(), &payment_method) {
            (_, Some(_)) => SetupStatus::Complete,
            (Some("open"), _) => SetupStatus::Open,
            (Some("expired"), _) => SetupStatus::Expired,
            _ => SetupStatus::Processing,
        };
        Self { id: setup.id, status, url: None, payment_method, created_at: setup.created_at }
    }
}

async fn create(
    cx: Data<Context>,
    tenant: Caller,
    attempt: Attempt,
    Json(new): Json<NewSetup>,
) -> Result<Answer, Problem> {
    let (id, tenant_id) = (SetupId(attempt.id()), tenant.id);
    let answer = move |setup: &MethodSetup, session: &Session| {
        let location = format!("/api/payment-method-setups/{id}");
        Ok(created(&location, &SetupView::without_link(setup, session)))
    };
    // The key has expired, and is sent again.
    if let Some(setup) = cx.db.read(move |conn| MethodSetup::get(conn, tenant_id, id)).await? {
        attempt.resume_if_same_request(setup.request_hash.as_deref())?;
        return answer(
            &setup,
            &cx.gateway_for(tenant_id)?
                .session(&setup.gateway_session)
                .await
                .map_err(Error::from)?,
        );
    }
    let session = methods::open_session(&cx, &tenant, id.0, &new.return_url.0).await?;
    let setup = MethodSetup {
        id,
        tenant_id,
        gateway_session: session.id.clone(),
        request_hash: attempt.fingerprint().map(Vec::from),
        created_at: cx.clock.now(),
    };
    let work = move |conn: &mut Connection| {
        setup.insert(conn)?;
        answer(&setup, &session)
    };
    attempt.finish(work).await
}

async fn read(
    cx: Data<Context>,
    tenant: Caller,
    Path(id): Path<SetupId>,
) -> Result<impl Responder, Problem> {
    let setup = cx.db.read(move |conn| MethodSetup::get(conn, tenant.id, id)).await?;
    let setup = setup.ok_or_else(|| Problem::not_found("setup"))?;
    let session = cx
        .gateway_for(setup.tenant_id)?
        .session(&setup.gateway_session)
        .await
        .map_err(Error::from)?;
    let view = SetupView::without_link(&setup, &session);
    Ok(links::uncached(ok(&SetupView { url: session.url.map(SecretLink::expose), ..view })))
}
