//! Wiring: the routes, and the layers around each. Building the app is apart from running it.

use std::any::Any;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use actix_cors::Cors;
use actix_web::body::BoxBody;
use actix_web::dev::{Extensions, ServiceFactory, ServiceRequest, ServiceResponse};
use actix_web::http::Method;
use actix_web::http::header::{AUTHORIZATION, CONTENT_DISPOSITION, CONTENT_TYPE, LOCATION};
use actix_web::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use actix_web::middleware::{Compat, Next, from_fn};
use actix_web::web::{self, Data, ServiceConfig};
use actix_web::{App, Error, HttpMessage, HttpResponse, Route};
use futures_util::future::LocalBoxFuture;
use serde_json::json;

use crate::api::{self, auth::Caller};
use crate::clock::Moment;
use crate::db::{KeyStore, facts};
use crate::http::limits::{Admission, RateLimit};
use crate::http::watch::{REQUEST_ID, only_problems, watch};
use crate::http::{Access, Endpoint, Keys, Problem, ok};
use crate::http::{docs, intake, openapi, outflow, upgrade};
use crate::metrics::METRICS;
use crate::models::{pause, payment};
use crate::rules::status::PaymentStatus;
use crate::workflows::context::Context;
use rentonce_idempotency::Answer;
use rentonce_idempotency::{Idempotency, Outcome, REPLAYED};

/// What the server's threads share.
#[derive(Clone)]
pub struct Service {
    pub cx: Data<Context>,
    /// The same for `GET` handlers, whose reads leave half of the connections for payments.
    pub cx_for_reading: Data<Context>,
    pub idempotency: Idempotency<KeyStore>,
    /// The same, but it may require a key.
    pub idempotency_for_posts: Idempotency<KeyStore>,
    pub rate_limit: Arc<RateLimit>,
    pub admission: Admission,
    pub cors_origins: Vec<String>,
    pub addon: Arc<dyn Addon>,
}

/// The places at which code from outside the service, which is a sandbox, can add to it.
pub trait Addon: Send + Sync {
    fn endpoints(&self) -> Vec<Endpoint> {
        endpoints()
    }

    /// Mounts `/openapi.json`, and any page that is not an endpoint.
    fn configure(&self, config: &mut ServiceConfig) {
        docs::publish(config, || openapi::document(&endpoints()));
    }

    fn inside_claim(&self, route: Route) -> Route {
        route
    }

    fn outside_claim(&self, route: Route) -> Route {
        route
    }

    fn around(&self, request: ServiceRequest, next: Next<BoxBody>) -> Reply<'_> {
        Box::pin(async move { next.call(request).await })
    }

    fn widen_cors(&self, cors: Cors) -> Cors {
        cors
    }

    fn on_connect(&self, _connection: &dyn Any, _data: &mut Extensions) {}
}

pub type Reply<'a> = LocalBoxFuture<'a, Result<ServiceResponse, Error>>;

pub struct NoAddon;

impl Addon for NoAddon {}

pub fn endpoints() -> Vec<Endpoint> {
    let object = json!({ "application/json": { "schema": { "type": "object" } } });
    let probes = vec![
        Endpoint::new(Method::GET, "/healthz", Access::Anyone, async || {
            ok(&json!({ "status": "ok" }))
        })
        .summary("Whether the process is alive")
        .answers_with(200, object.clone()),
        Endpoint::new(Method::GET, "/readyz", Access::Anyone, ready)
            .summary("Whether it can take a request and write to the database")
            .answers_with(200, object),
    ];
    api::endpoints().into_iter().chain(probes).collect()
}

impl Service {
    pub fn app(
        &self,
    ) -> App<
        impl ServiceFactory<
            ServiceRequest,
            Config = (),
            Response = ServiceResponse,
            Error = Error,
            InitError = (),
        > + use<>,
    > {
        // One resource for each path, so that a wrong method is a 405 and not a 404.
        let mut resources = BTreeMap::new();
        for endpoint in self.addon.endpoints() {
            let (path, route) = (endpoint.path, self.guard(endpoint));
            let resource = resources.remove(path).unwrap_or_else(|| web::resource(path));
            resources.insert(path, resource.route(route));
        }

        let (admission, addon) = (self.admission.clone(), self.addon.clone());
        let around = move |request, next| {
            let addon = addon.clone();
            async move { addon.around(request, next).await }
        };
        App::new()
            .app_data(self.cx.clone())
            .service(resources.into_values().collect::<Vec<_>>())
            .service(web::resource("/docs/errors").get(api::error_codes::page))
            .configure(docs::configure)
            .configure(|config| self.addon.configure(config))
            .wrap(from_fn(move |request, next| admission.clone().admit(request, next)))
            .wrap(Compat::new(self.cors()))
            .wrap(from_fn(only_problems))
            .wrap(from_fn(around))
            .wrap(from_fn(watch))
            .wrap(from_fn(upgrade::decline))
            .wrap(from_fn(intake::hold))
    }

    /// Wraps a route from the inside out. A request meets authentication, has its body read, and then
    /// meets the rate limit and the claim. So a key belongs to a known user, and a flood writes nothing.
    fn guard(&self, endpoint: Endpoint) -> Route {
        let Endpoint { mut route, access, keys, outside_keys, method, .. } = endpoint;
        if access == Access::Anyone {
            return self.after_reading_the_body(route);
        }
        let keyed = keys != Keys::Ignored;
        if keyed {
            let is_expected = keys == Keys::Expected;
            let once = if is_expected { &self.idempotency_for_posts } else { &self.idempotency };
            route = (self.addon.inside_claim(route))
                // A refusal takes its final form before it is stored.
                .wrap(from_fn(only_problems))
                .wrap(once.clone())
                .wrap(from_fn(count_outcome));
        }
        let rate_limit = self.rate_limit.clone();
        route = route.wrap(from_fn(
            move |caller: Caller, request: ServiceRequest, next: Next<BoxBody>| {
                let allowed = rate_limit.check(caller.id);
                async move {
                    match allowed {
                        Ok(open) => {
                            request.extensions_mut().insert(open);
                            next.call(request).await
                        }
                        Err(refusal) => Ok(request.error_response(refusal)),
                    }
                }
            },
        ));
        if keyed || method == Method::GET {
            route = self.addon.outside_claim(route);
        }
        let cx = self.cx.clone();
        let route = self.after_reading_the_body(outside_keys(route));
        let route =
            route.wrap(from_fn(move |request, next| sign_in(cx.clone(), access, request, next)));
        if method == Method::GET { self.for_reading(route) } else { route }
    }

    fn after_reading_the_body(&self, route: Route) -> Route {
        let admission = self.admission.clone();
        route.wrap(from_fn(move |mut request: ServiceRequest, next: Next<BoxBody>| {
            let admission = admission.clone();
            async move {
                match intake::take_in(&mut request, &admission).await {
                    Ok(()) => next.call(request).await,
                    Err(refusal) => Ok(request.error_response(refusal)),
                }
            }
        }))
    }

    /// It must be the outermost layer: Actix cannot add data to a request that has been cloned.
    fn for_reading(&self, route: Route) -> Route {
        let mut data = Extensions::new();
        data.insert(self.cx_for_reading.clone());
        let data = Rc::new(data);
        route.wrap(from_fn(move |mut request: ServiceRequest, next: Next<BoxBody>| {
            request.add_data_container(data.clone());
            outflow::bound(request, next)
        }))
    }

    fn cors(&self) -> Cors {
        let origins = self.cors_origins.clone();
        let cors = Cors::default()
            .allowed_origin_fn(move |origin, _| origins.iter().any(|allowed| origin == allowed))
            .allowed_methods(["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"])
            .allowed_headers([AUTHORIZATION, CONTENT_TYPE, rentonce_idempotency::HEADER])
            .expose_headers([
                REPLAYED,
                RETRY_AFTER,
                LOCATION,
                REQUEST_ID,
                CONTENT_DISPOSITION,
                WWW_AUTHENTICATE,
            ])
            .max_age(3600);
        self.addon.widen_cors(cors)
    }
}

async fn count_outcome(
    request: ServiceRequest,
    next: Next<BoxBody>,
) -> Result<ServiceResponse, Error> {
    let response = next.call(request).await?;
    METRICS.idempotency.get_or_create(&[("outcome", Outcome::of(&response).as_str())]).inc();
    Ok(response)
}

async fn sign_in(
    cx: Data<Context>,
    access: Access,
    request: ServiceRequest,
    next: Next<BoxBody>,
) -> Result<ServiceResponse, Error> {
    let user = match api::auth::authenticate(&cx, request.headers(), access).await {
        Ok(user) => user,
        Err(refusal) => return Ok(request.error_response(refusal)),
    };
    request.extensions_mut().insert(user);
    // As a response, an error from further in gets its CORS headers and its log line.
    let original = request.request().clone();
    Ok(next.call(request).await.unwrap_or_else(|error| ServiceResponse::from_err(error, original)))
}

/// The gateway is not asked. While it is down, payments are still taken, and answered with 202.
async fn ready(cx: Data<Context>) -> Result<Answer, Problem> {
    // Only a write shows a full disk. The value changes once a second, which limits the writing.
    let second = Moment::real().unix().to_string();
    cx.db.execute(move |conn| facts::set(conn, "ready_at", &second)).await?;
    Ok(ok(&json!({ "status": "ready" })))
}

/// `GET /metrics`, on a listener of its own. It answers with the database down too.
pub async fn metrics(cx: Data<Context>) -> Result<HttpResponse, Problem> {
    if let Ok(oldest) = cx.db.read(|conn| payment::oldest(conn, PaymentStatus::Pending)).await {
        let age = oldest.map_or(0, |made| cx.clock.now().unix() - made.unix());
        METRICS.oldest_unresolved_seconds.set(age);
    }
    if let Ok(pause) = cx.db.read(pause::current).await {
        METRICS.paused.set(pause.is_some().into());
    }
    let text = METRICS.text().map_err(Problem::internal)?;
    Ok(HttpResponse::Ok()
        .content_type("application/openmetrics-text; version=1.0.0; charset=utf-8")
        .body(text))
}
