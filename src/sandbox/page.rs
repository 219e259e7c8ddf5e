//! The playground's web page, embedded in the binary.

use actix_web::HttpResponse;
use actix_web::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY};
use actix_web::web::{self, ServiceConfig};

const HTML: &str = "text/html; charset=utf-8";
const SCRIPT: &str = "text/javascript; charset=utf-8";

/// Each file's path, media type and text.
const FILES: &[(&str, &str, &str)] = &[
    ("/", HTML, include_str!("page/index.html")),
    ("/rentonce.js", SCRIPT, include_str!("../../clients/rentonce.js")),
];

pub fn configure(config: &mut ServiceConfig) {
    for &(path, media_type, text) in FILES {
        config.service(web::resource(path).get(move || async move {
            HttpResponse::Ok()
                .content_type(media_type)
                .insert_header((
                    CONTENT_SECURITY_POLICY,
                    "default-src 'self'; img-src 'self' data:",
                ))
                .insert_header((CACHE_CONTROL, "no-cache"))
                .body(text)
        }));
    }
}
