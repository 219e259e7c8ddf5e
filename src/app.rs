//! Wiring: the routes, and the layers around each. Building the app is apart from running it.

use std::any::Any;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use actix_cors::Cors;
use actix_web::body::BoxBody;
use actix_web::dev::{Extensions, ServiceFactory, ServiceRequest, ServiceResponse};
use actix_web::http::Method;
use actix_web::http::header::{AUTHORIZATION, CONTENT_DISPOSITION, CONTENT_TYPE, LOCATION};
use actix_web::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use actix_web::middleware::{Compat, Next, from_fn};
use actix_web::web::{self, Data, ServiceConfig};
use actix_web::{App, Error, Route};
use futures_util::future::LocalBoxFuture;
use rentonce_idempotency::{DieselStore, Idempotency, KeyPolicy, REPLAYED};

use crate::api::{self, auth};
use crate::db::KeyStore;
use crate::http::limits::{Admission, RateLimit, admit};
use crate::http::watch::{REQUEST_ID, count_outcome, only_problems, watch};
use crate::http::{Access, Endpoint, Keys, Problem};
use crate::http::{docs, intake, openapi, outflow};
use crate::workflows::context::Context;

/// What the server's threads share.
#[derive(Clone)]
pub struct Service {
    pub cx: Data<Context>,
    /// The same for `GET` handlers, whose reads leave half of the connections for payments.
    pub cx_for_reading: Data<Context>,
    pub idempotency: Idempotency<KeyStore>,
    /// The same, but it may require a key.
    pub idempotency_for_posts: Idempotency<KeyStore>,
    pub rate_limit: Data<RateLimit>,
    pub admission: Data<Admission>,
    pub cors_origins: Vec<String>,
    pub addon: Arc<dyn Addon>,
}

/// The middleware, as this service sets it up.
pub fn idempotency(cx: &Context, policy: KeyPolicy, retention: Duration) -> Idempotency<KeyStore> {
    let clock = cx.clock.clone();
    Idempotency::builder(DieselStore::from_pool(cx.db.clone()), auth::find_user)
        .key_policy(policy)
        .claim_timeout(cx.claim_timeout)
        .retention(retention)
        .clock(move || clock.now().utc().into())
        .on_refusal(Problem::from)
        // Every handler writes through `Attempt`, or is safe to run again.
        .rerun_failed_handlers(true)
        // The worker prunes, by the same clock as its other jobs.
        .prune_by_itself(false)
        // Each of our connections has these limits already.
        .transaction_timeout(None)
        .build()
}

/// The places at which code from outside the service, which is a sandbox, can add to it.
pub trait Addon: Send + Sync {
    fn endpoints(&self) -> Vec<Endpoint> {
        api::endpoints()
    }

    /// Mounts `/openapi.json`, and any page that is not an endpoint.
    fn configure(&self, config: &mut ServiceConfig) {
        docs::publish(config, || openapi::document(&api::endpoints()));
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

        let addon = self.addon.clone();
        let around = move |request, next| {
            let addon = addon.clone();
            async move { addon.around(request, next).await }
        };
        App::new()
            .app_data(self.cx.clone())
            .app_data(self.admission.clone())
            .app_data(self.rate_limit.clone())
            .service(resources.into_values().collect::<Vec<_>>())
            .service(web::resource("/docs/errors").get(api::error_codes::page))
            .configure(docs::configure)
            .configure(|config| self.addon.configure(config))
            .wrap(from_fn(admit))
            .wrap(Compat::new(self.cors()))
            .wrap(from_fn(only_problems))
            .wrap(from_fn(around))
            .wrap(from_fn(watch))
            .wrap(from_fn(intake::hold))
    }

    /// Wraps a route from the inside out. A request meets authentication, has its body read, and then
    /// meets the rate limit and the claim. So a key belongs to a known user, and a flood writes nothing.
    fn guard(&self, endpoint: Endpoint) -> Route {
        let Endpoint { mut route, access, keys, outside_keys, method, .. } = endpoint;
        if access == Access::Anyone {
            return route.wrap(from_fn(intake::take_in));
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
        route = route.wrap(from_fn(auth::limit_rate));
        if keyed || method == Method::GET {
            route = self.addon.outside_claim(route);
        }
        let cx = self.cx.clone();
        let sign_in = move |request, next| auth::sign_in(cx.clone(), access, request, next);
        let route = outside_keys(route).wrap(from_fn(intake::take_in)).wrap(from_fn(sign_in));
        if method == Method::GET { self.for_reading(route) } else { route }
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
