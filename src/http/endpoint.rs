//! One declaration for each route. The wiring builds both the Actix route and the OpenAPI
//! operation from it, so a route cannot be served and left undescribed or unguarded.

use actix_web::http::Method;
use actix_web::{FromRequest, Handler, Responder, Route, web};
use serde_json::{Map, Value, json};
use utoipa::openapi::path::ParameterIn;
use utoipa::openapi::{RefOr, Schema};
use utoipa::{IntoParams, ToSchema};

/// Who may call a route.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Anyone,
    Manager,
    Tenant,
    Both,
}

/// What a route does about `Idempotency-Key`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keys {
    Ignored,
    Honoured,
    /// Honoured, and a must under `--require-key`.
    Expected,
}

pub struct Endpoint {
    pub method: Method,
    pub path: &'static str,
    pub route: Route,
    pub access: Access,
    pub keys: Keys,
    /// A layer around the middleware, for what must be added to an answer and never stored.
    pub outside_keys: fn(Route) -> Route,
    pub(super) description: Description,
}

/// The parts of the OpenAPI operation that only the route's author knows.
#[derive(Default)]
pub(super) struct Description {
    pub summary: &'static str,
    pub body: Option<Value>,
    pub body_is_optional: bool,
    pub query: Vec<Value>,
    pub answers: Map<String, Value>,
    pub refusals: Vec<(u16, &'static str)>,
    pub schemas: Vec<(String, RefOr<Schema>)>,
}

impl Endpoint {
    /// A route. A signed-in `POST` expects a key and a `PATCH` honours one, unless [`Self::keys`]
    /// says otherwise.
    pub fn new<F, Args>(method: Method, path: &'static str, access: Access, handler: F) -> Self
    where
        F: Handler<Args, Output: Responder + 'static>,
        Args: FromRequest + 'static,
    {
        let keys = match method {
            _ if access == Access::Anyone => Keys::Ignored,
            Method::POST => Keys::Expected,
            Method::PATCH => Keys::Honoured,
            _ => Keys::Ignored,
        };
        let route = web::method(method.clone()).to(handler);
        Self {
            method,
            path,
            route,
            access,
            keys,
            outside_keys: |route| route,
            description: Description::default(),
        }
    }

    pub fn keys(mut self, keys: Keys) -> Self {
        self.keys = keys;
        self
    }

    pub fn outside_keys(mut self, layer: fn(Route) -> Route) -> Self {
        self.outside_keys = layer;
        self
    }

    pub fn summary(mut self, summary: &'static str) -> Self {
        self.description.summary = summary;
        self
    }

    pub fn body<T: ToSchema>(mut self) -> Self {
        self.description.body = Some(self.schema::<T>());
        self
    }

    pub fn optional_body<T: ToSchema>(mut self) -> Self {
        self.description.body_is_optional = true;
        self.body::<T>()
    }

    pub fn query<T: IntoParams>(mut self) -> Self {
        let parameters = T::into_params(|| Some(ParameterIn::Query));
        self.description.query = parameters.iter().map(|parameter| json!(parameter)).collect();
        self
    }

    /// A successful answer with a JSON body.
    pub fn answers<T: ToSchema>(mut self, status: u16) -> Self {
        let content = json!({ "application/json": { "schema": self.schema::<T>() } });
        self.answers_with(status, content)
    }

    /// A 200 with a [`Page`](super::Page) of these.
    pub fn lists<T: ToSchema>(mut self) -> Self {
        let about_cursor = "Send it as `cursor` to get the next page. Null on the last page.";
        let properties = json!({
            "data": { "type": "array", "items": self.schema::<T>() },
            "next_cursor": { "type": ["string", "null"], "description": about_cursor },
        });
        let page = json!({ "type": "object", "required": ["data", "next_cursor"], "properties": properties });
        self.answers_with(200, json!({ "application/json": { "schema": page } }))
    }

    /// A successful answer with any OpenAPI `content`, which may be `{}`.
    pub fn answers_with(mut self, status: u16, content: Value) -> Self {
        self.description.answers.insert(status.to_string(), content);
        self
    }

    /// A problem that is particular to this route.
    pub fn refuses(mut self, status: u16, code: &'static str) -> Self {
        self.description.refusals.push((status, code));
        self
    }

    fn schema<T: ToSchema>(&mut self) -> Value {
        T::schemas(&mut self.description.schemas);
        self.description.schemas.push((T::name().into(), T::schema()));
        json!({ "$ref": format!("#/components/schemas/{}", T::name()) })
    }
}
