//! A tenant's own saved payment methods.

use actix_web::HttpResponse;
use actix_web::http::Method;
use actix_web::web::{self, Data};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::{IntoParams, ToSchema};

use super::auth::Caller;
use crate::gateway::PaymentMethod;
use crate::http::{Access::Tenant, Endpoint, GatewayId, Page, PageSize, Problem, Query, ok};
use crate::workflows::context::Context;
use crate::workflows::error::Error;
use crate::workflows::methods;
use rentonce_idempotency::Answer;

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        Endpoint::new(Method::GET, "/api/payment-methods", Tenant, list)
            .summary("List your saved payment methods, newest first")
            .query::<MethodPaging>()
            .lists::<MethodView>(),
        Endpoint::new(Method::DELETE, "/api/payment-methods/{id}", Tenant, remove)
            .summary("Remove a saved method for good, and stop any autopay that uses it")
            .answers_with(204, json!({})),
    ]
}

#[derive(Serialize, ToSchema)]
#[schema(as = PaymentMethod)]
struct MethodView {
    /// Send it as `payment_method`.
    id: String,
    /// Such as `card`, `us_bank_account` or `sepa_debit`.
    #[serde(rename = "type")]
    kind: String,
    /// Of a card.
    brand: Option<String>,
    bank_name: Option<String>,
    last4: Option<String>,
    exp_month: Option<u8>,
    exp_year: Option<u16>,
}

impl From<PaymentMethod> for MethodView {
    fn from(method: PaymentMethod) -> Self {
        let details = method.details();
        Self {
            id: method.id,
            kind: method.kind,
            brand: details.brand,
            bank_name: details.bank_name,
            last4: details.last4,
            exp_month: details.exp_month,
            exp_year: details.exp_year,
        }
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
struct MethodPaging {
    #[serde(default)]
    limit: PageSize,
    /// The `next_cursor` of the page before.
    #[param(value_type = Option<String>)]
    cursor: Option<GatewayId>,
}

async fn list(
    cx: Data<Context>,
    tenant: Caller,
    Query(paging): Query<MethodPaging>,
) -> Result<Answer, Problem> {
    let after = paging.cursor.as_ref().map(|cursor| cursor.0.as_str());
    let (data, has_more) = match &tenant.gateway_customer {
        Some(customer) => {
            match cx.gateway_for(tenant.id)?.methods_of(customer, paging.limit.rows(), after).await
            {
                Err(error) if error.is_missing_object() && after.is_some() => {
                    return Err(Problem::invalid_field("cursor", "is not from this list"));
                }
                // A manager gave the tenant a customer that the gateway does not have.
                Err(error) if error.is_missing_object() => (Vec::new(), false),
                page => page.map_err(Error::from)?,
            }
        }
        None => (Vec::new(), false),
    };
    let next_cursor = data.last().filter(|_| has_more).map(|last| last.id.clone());
    Ok(ok(&Page { data, next_cursor }.map(MethodView::from)))
}

async fn remove(
    cx: Data<Context>,
    tenant: Caller,
    id: web::Path<String>,
) -> Result<HttpResponse, Problem> {
    let id =
        GatewayId::try_from(id.into_inner()).map_err(|_| Problem::not_found("payment method"))?;
    methods::remove(&cx, &tenant, &id.0).await?;
    Ok(HttpResponse::NoContent().finish())
}
