//! `/docs`: Swagger UI, in a page of our own that fits a phone and follows the colour scheme.

use std::cell::LazyCell;
use std::io::{self, Cursor};
use std::rc::Rc;
use std::sync::LazyLock;

use actix_web::HttpResponse;
use actix_web::http::header::CACHE_CONTROL;
use actix_web::web::{self, Bytes, ServiceConfig};
use serde_json::Value;
use utoipa_swagger_ui_vendored::SWAGGER_UI_VENDORED;
use zip::ZipArchive;

use super::problem::Problem;

const CSS: &str = "text/css; charset=utf-8";
const SCRIPT: &str = "text/javascript; charset=utf-8";

type Content = LazyLock<io::Result<Bytes>>;

/// Each file's name, media type and content, which is made when it is first asked for.
static FILES: [(&str, &str, Content); 6] = [
    ("", "text/html; charset=utf-8", Content::new(|| Ok(include_str!("docs/index.html").into()))),
    ("page.css", CSS, Content::new(|| Ok(include_str!("docs/page.css").into()))),
    ("page.js", SCRIPT, Content::new(|| Ok(include_str!("docs/page.js").into()))),
    ("swagger-ui.css", CSS, Content::new(|| unpack("swagger-ui.css"))),
    ("swagger-ui-bundle.js", SCRIPT, Content::new(|| unpack("swagger-ui-bundle.js"))),
    ("favicon-32x32.png", "image/png", Content::new(|| unpack("favicon-32x32.png"))),
];

pub fn configure(config: &mut ServiceConfig) {
    config.service(web::redirect("/docs", "/docs/"));
    for (name, media_type, content) in &FILES {
        config.service(web::resource(format!("/docs/{name}")).get(move || async move {
            let content = content.as_ref().map_err(Problem::internal)?;
            let mut answer = HttpResponse::Ok();
            answer.content_type(*media_type).insert_header((CACHE_CONTROL, "no-cache"));
            Ok::<_, Problem>(answer.body(content.clone()))
        }));
    }
}

fn unpack(name: &str) -> io::Result<Bytes> {
    let (mut release, mut content) =
        (ZipArchive::new(Cursor::new(SWAGGER_UI_VENDORED))?, Vec::new());
    io::copy(&mut release.by_name(&format!("swagger-ui-5.32.6/dist/{name}"))?, &mut content)?;
    Ok(content.into())
}

/// Serves an OpenAPI document, which is made when it is first asked for.
pub fn publish(config: &mut ServiceConfig, document: fn() -> Value) {
    let text = Rc::new(LazyCell::new(move || Bytes::from(document().to_string())));
    config.service(web::resource("/openapi.json").get(move || std::future::ready(json(&text))));
}

pub fn json(text: &Bytes) -> HttpResponse {
    HttpResponse::Ok().content_type("application/json").body(text.clone())
}
