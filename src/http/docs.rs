//! `/docs`: Swagger UI, in a page of our own that fits a phone and follows the colour scheme.

use std::cell::LazyCell;
use std::rc::Rc;

use actix_web::HttpResponse;
use actix_web::http::header::CACHE_CONTROL;
use actix_web::web::{self, Bytes, ServiceConfig};
use serde_json::Value;
use utoipa_swagger_ui::{Config, SwaggerUi};

/// Each file's path, media type and text.
const FILES: [(&str, &str, &str); 3] = [
    ("/docs/", "text/html; charset=utf-8", include_str!("docs/index.html")),
    ("/docs/page.css", "text/css; charset=utf-8", include_str!("docs/page.css")),
    ("/docs/page.js", "text/javascript; charset=utf-8", include_str!("docs/page.js")),
];

/// This takes every path under `/docs`, so any other page there must be registered first.
pub fn configure(config: &mut ServiceConfig) {
    for (path, media_type, text) in FILES {
        config.service(web::resource(path).get(move || async move {
            HttpResponse::Ok()
                .content_type(media_type)
                .insert_header((CACHE_CONTROL, "no-cache"))
                .body(text)
        }));
    }
    let settings = Config::from("/openapi.json").validator_url("none");
    config.service(web::redirect("/docs", "/docs/"));
    config.service(SwaggerUi::new("/docs/{_:.*}").config(settings));
}

/// Serves an OpenAPI document, which is made when it is first asked for.
pub fn publish(config: &mut ServiceConfig, document: fn() -> Value) {
    let text = Rc::new(LazyCell::new(move || Bytes::from(document().to_string())));
    config.service(web::resource("/openapi.json").get(move || std::future::ready(json(&text))));
}

pub fn json(text: &Bytes) -> HttpResponse {
    HttpResponse::Ok().content_type("application/json").body(text.clone())
}
