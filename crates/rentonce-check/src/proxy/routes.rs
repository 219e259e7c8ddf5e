//! The proxy's server: its own routes under `/_rentonce`, and all others.

use std::net::TcpListener;
use std::time::Duration;

use actix_web::dev::Server;
use actix_web::http::StatusCode;
use actix_web::http::header::{self, HeaderValue, ORIGIN, UPGRADE};
use actix_web::middleware::from_fn;
use actix_web::web::{self, Data, Payload};
use actix_web::{App, Error, HttpRequest, HttpResponse, HttpServer};
use serde_json::json;

use super::state::Proxy;
use super::upstream::MAX_BODY_BYTES;
use crate::failure::{html_pages, mark_of};
use crate::fault::{Fault, Faults, Flaw, Step};
use crate::input::{Json, read_body};
use crate::journal::Journal;
use crate::problem::Problem;
use crate::report::Report;
use crate::script::{Script, release_once_held};
use crate::serving::close_after_upgrade_offer;
use crate::{exchange, socket};

/// Returns the server, which runs once it is awaited or spawned.
pub fn serve(listener: TcpListener, proxy: Proxy) -> std::io::Result<Server> {
    let proxy = Data::new(proxy);
    let app = move || {
        let unknown = async || Err::<HttpResponse, _>(Problem::not_found("route of the proxy"));
        let controls = web::scope("/_rentonce")
            .service(web::resource("/faults").post(queue_faults).delete(clear_faults))
            .service(web::resource("/release").post(release))
            .service(web::resource("/journal").get(journal).delete(start_afresh))
            .default_service(web::to(unknown));
        App::new()
            .app_data(proxy.clone())
            .service(controls)
            .default_service(web::to(pass_on))
            .wrap(from_fn(html_pages))
            .wrap(from_fn(close_after_upgrade_offer))
    };
    let server = HttpServer::new(app).workers(1).keep_alive(Duration::from_secs(75));
    Ok(server.on_connect(socket::keep).tcp_nodelay(true).disable_signals().listen(listener)?.run())
}

async fn pass_on(
    proxy: Data<Proxy>,
    request: HttpRequest,
    body: Payload,
) -> Result<HttpResponse, Error> {
    let upgrade = request.headers().get(UPGRADE);
    if upgrade.is_some_and(|to| to.as_bytes().eq_ignore_ascii_case(b"websocket")) {
        let detail = "The proxy does not carry WebSockets. Open this one on the upstream itself.";
        return Err(Problem::new(StatusCode::NOT_IMPLEMENTED, "not_implemented", detail).into());
    }
    let body = read_body(body.into_inner(), MAX_BODY_BYTES).await?;
    let entry = proxy.entry_for(&request, &body);
    let (stage, http, first_state) = (proxy.clone(), request.clone(), entry.clone());
    let origin = request.headers().get(ORIGIN).cloned();
    let upstream = async move { Ok(proxy.ask_upstream(&entry, &request, body).await) };
    let mut response = exchange::play(stage, http, first_state, upstream).await?;
    // Without these, a browser would hide a fault's answer from the page that is being tested.
    if let (Some(origin), Some(_)) = (origin, mark_of(&response)) {
        let headers = response.headers_mut();
        headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
        headers.insert(header::ACCESS_CONTROL_ALLOW_CREDENTIALS, HeaderValue::from_static("true"));
        headers.insert(header::ACCESS_CONTROL_EXPOSE_HEADERS, header::RETRY_AFTER.into());
    }
    Ok(response)
}

fn flaw_in_proxy(fault: &Fault) -> Option<Flaw> {
    let is_seen_here = matches!(fault.at, Step::Arrived | Step::Committed);
    (!is_seen_here).then_some(("at", "the proxy has only the steps arrived and committed"))
}

async fn queue_faults(
    proxy: Data<Proxy>,
    Json(Faults { faults }): Json<Faults>,
) -> Result<HttpResponse, Problem> {
    Fault::check_all(&faults, flaw_in_proxy)?;
    if !proxy.script().extend(&faults) {
        return Err(Script::too_many());
    }
    Ok(HttpResponse::Ok().json(json!({ "queued": faults.len() })))
}

async fn clear_faults(proxy: Data<Proxy>) -> Result<HttpResponse, Problem> {
    Ok(HttpResponse::Ok().json(json!({ "cleared": proxy.script().clear() })))
}

async fn release(proxy: Data<Proxy>) -> Result<HttpResponse, Problem> {
    let release = async || Ok::<_, Problem>(proxy.script().release());
    let released = release_once_held(release, || proxy.journal().is_running()).await?;
    Ok(HttpResponse::Ok().json(json!({ "released": released })))
}

async fn journal(proxy: Data<Proxy>) -> Result<HttpResponse, Problem> {
    let journal = proxy.journal().clone();
    let script = proxy.script().report();
    Ok(HttpResponse::Ok().json(Report::new(journal, script)))
}

async fn start_afresh(proxy: Data<Proxy>) -> HttpResponse {
    (*proxy.journal(), *proxy.script()) = (Journal::default(), Script::default());
    HttpResponse::NoContent().finish()
}
