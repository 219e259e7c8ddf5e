//! Where the sandbox attaches to the service.

use std::any::Any;

use actix_cors::Cors;
use actix_web::Route;
use actix_web::body::BoxBody;
use actix_web::dev::{Extensions, ServiceRequest};
use actix_web::middleware::{Next, from_fn};
use actix_web::web::{Data, ServiceConfig};
use rentonce_check::failure::html_pages;
use rentonce_check::origins::check_origin;
use rentonce_check::socket;

use super::state::Sandbox;
use super::{docs, layers, page, routes};
use crate::app::{Addon, Reply};
use crate::http::{Endpoint, Problem};

pub struct SandboxAddon {
    pub sandbox: Data<Sandbox>,
    /// The origins that may use the sandbox, beside pages on localhost.
    pub cors_origins: Vec<String>,
}

impl Addon for SandboxAddon {
    fn endpoints(&self) -> Vec<Endpoint> {
        routes::endpoints()
    }

    fn configure(&self, config: &mut ServiceConfig) {
        config.app_data(self.sandbox.clone()).configure(page::configure).configure(docs::configure);
    }

    fn inside_claim(&self, route: Route) -> Route {
        route.wrap(from_fn(layers::inside_claim))
    }

    fn outside_claim(&self, route: Route) -> Route {
        route.wrap(from_fn(layers::outside_claim))
    }

    fn around(&self, request: ServiceRequest, next: Next<BoxBody>) -> Reply<'_> {
        Box::pin(async move {
            match check_origin(&request, &self.cors_origins) {
                Ok(()) => html_pages(request, next).await,
                Err(refusal) => Ok(request.error_response(Problem::from(refusal).linked())),
            }
        })
    }

    /// `around` has refused the other origins already.
    fn widen_cors(&self, cors: Cors) -> Cors {
        cors.allowed_origin_fn(|_, _| true).allow_any_header()
    }

    fn on_connect(&self, connection: &dyn Any, data: &mut Extensions) {
        socket::keep(connection, data);
    }
}

impl From<rentonce_check::problem::Problem> for Problem {
    fn from(problem: rentonce_check::problem::Problem) -> Self {
        let ours = Self::new(problem.status, problem.code, problem.detail);
        problem.field.into_iter().fold(ours, |ours, field| ours.with("field", field))
    }
}
