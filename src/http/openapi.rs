//! The OpenAPI document, built from the endpoints.

use std::collections::BTreeMap;

use actix_web::http::{Method, StatusCode};
use serde_json::{Map, Value, json};
use utoipa::PartialSchema;

use super::endpoint::{Access, Endpoint, Keys};
use super::page::{Order, PageSize};
use super::problem::Problem;

const ABOUT: &str = "A rent-payment API in which no retry, race or crash charges anyone twice. \
    Make one `Idempotency-Key` for each intent, and send it again on every retry. \
    Outside the sandbox, a `POST` that takes a key is refused without one. \
    Money is an integer in minor units.";

pub fn document(endpoints: &[Endpoint]) -> Value {
    let (mut paths, mut problems) = (json!({}), Map::new());
    let mut schemas = json!({ "Problem": problem_schema(), "PageSize": PageSize::schema() });
    schemas["Order"] = json!(Order::schema());
    for endpoint in endpoints {
        paths[endpoint.path][endpoint.method.as_str().to_lowercase()] =
            operation(endpoint, &mut problems);
        for (name, schema) in &endpoint.description.schemas {
            schemas[name] = json!(schema);
        }
    }
    json!({
        "openapi": "3.1.0",
        "info": { "title": "Rentonce", "version": env!("CARGO_PKG_VERSION"), "description": ABOUT },
        "paths": paths,
        "components": {
            "responses": problems,
            "schemas": schemas,
            "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } },
        },
    })
}

fn operation(endpoint: &Endpoint, problems: &mut Map<String, Value>) -> Value {
    let who = match endpoint.access {
        Access::Anyone => "Needs no token.",
        Access::Manager => "For managers.",
        Access::Tenant => "For tenants.",
        Access::Both => "For managers and tenants.",
    };
    let group = endpoint.path.strip_prefix("/api/").and_then(|path| path.split('/').next());
    let words = endpoint.path.trim_start_matches("/api").split(|c: char| !c.is_alphanumeric());
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    let mut operation = json!({
        "operationId": format!("{}_{}", endpoint.method.as_str().to_lowercase(), words.join("_")),
        "summary": endpoint.description.summary,
        "description": who,
        "tags": [group.unwrap_or("service")],
        "parameters": parameters(endpoint),
        "responses": responses(endpoint, problems),
    });
    if endpoint.access != Access::Anyone {
        operation["security"] = json!([{ "token": [] }]);
    }
    if let Some(schema) = &endpoint.description.body {
        let mut content = json!({ "application/json": { "schema": schema } });
        if endpoint.method == Method::PATCH {
            content["application/merge-patch+json"] = json!({ "schema": schema });
        }
        let required = !endpoint.description.body_is_optional;
        operation["requestBody"] = json!({ "required": required, "content": content });
    }
    operation
}

fn parameters(endpoint: &Endpoint) -> Vec<Value> {
    let ids = endpoint.path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
    let uuid = json!({ "type": "string", "format": "uuid" });
    // A payment method's id is the gateway's.
    let is_ours = !endpoint.path.starts_with("/api/payment-methods/");
    let id = if is_ours { uuid } else { json!({ "type": "string" }) };
    let ids = ids.map(|name| json!({ "name": name, "in": "path", "required": true, "schema": id }));
    let key = (endpoint.keys != Keys::Ignored).then(|| {
        json!({
            "name": "Idempotency-Key",
            "in": "header",
            "description": "One for each intent, such as a UUID. Bare or in double quotes.",
            "schema": { "type": "string", "minLength": 1, "maxLength": 255, "pattern": "^[ -~]+$" },
        })
    });
    ids.chain(endpoint.description.query.iter().cloned()).chain(key).collect()
}

/// Most routes have the same problems, so each is put in `problems` once, and referred to.
fn responses(endpoint: &Endpoint, problems: &mut Map<String, Value>) -> Map<String, Value> {
    let mut responses = Map::new();
    for (status, content) in &endpoint.description.answers {
        let reason = status.parse().ok().and_then(|status: StatusCode| status.canonical_reason());
        let headers = headers(endpoint, status);
        let response = json!({ "description": reason, "content": content, "headers": headers });
        responses.insert(status.clone(), response);
    }
    for (status, codes) in refusals(endpoint) {
        let schema = json!({ "allOf": [
            { "$ref": "#/components/schemas/Problem" },
            { "properties": { "code": { "enum": codes } } },
        ] });
        let headers = headers(endpoint, &status.to_string());
        let ending = if headers.contains_key("Idempotent-Replayed") { "-replayable" } else { "" };
        let name = format!("{status}.{}{ending}", codes.join("."));
        let response = json!({
            "description": format!("`{}`", codes.join("`, `")),
            "content": { Problem::MEDIA_TYPE: { "schema": schema } },
            "headers": headers,
        });
        responses.insert(
            status.to_string(),
            json!({ "$ref": format!("#/components/responses/{name}") }),
        );
        problems.insert(name, response);
    }
    responses
}

fn headers(endpoint: &Endpoint, status: &str) -> Map<String, Value> {
    let retryable = matches!(status, "409" | "429" | "503");
    let replayable = endpoint.keys != Keys::Ignored && !retryable && status < "500";
    let headers = [
        (matches!(status, "201" | "202"), "Location", "Where to read what was made."),
        (retryable, "Retry-After", "Seconds to wait before a retry with the same key."),
        (replayable, "Idempotent-Replayed", "`true` on the answer to an earlier request."),
    ];
    let header = |about| json!({ "description": about, "schema": { "type": "string" } });
    let wanted = headers.into_iter().filter(|(wanted, ..)| *wanted);
    wanted.map(|(_, name, about)| (name.to_owned(), header(about))).collect()
}

/// The route's own problems, and those that follow from its guards and its input.
fn refusals(endpoint: &Endpoint) -> BTreeMap<u16, Vec<&'static str>> {
    let signed_in = endpoint.access != Access::Anyone;
    let keyed = endpoint.keys != Keys::Ignored;
    let has_body = endpoint.description.body.is_some();
    let shared = [
        (keyed, 400, "idempotency_key_invalid"),
        (endpoint.keys == Keys::Expected, 400, "idempotency_key_missing"),
        (has_body || keyed, 400, "malformed_request"),
        (signed_in, 401, "unauthorized"),
        (signed_in, 404, "not_found"),
        (has_body || keyed, 408, "request_timeout"),
        (keyed, 409, "idempotency_key_in_use"),
        (has_body || keyed, 413, "body_too_large"),
        (has_body || keyed, 415, "unsupported_media_type"),
        (keyed, 422, "idempotency_key_reused"),
        (has_body || !endpoint.description.query.is_empty(), 422, "invalid_field"),
        (signed_in, 429, "rate_limited"),
        (true, 500, "internal_error"),
        (true, 503, "unavailable"),
    ];
    let shared = shared.into_iter().filter(|row| row.0).map(|(_, status, code)| (status, code));
    let mut by_status = BTreeMap::<u16, Vec<&str>>::new();
    for (status, code) in shared.chain(endpoint.description.refusals.iter().copied()) {
        by_status.entry(status).or_default().push(code);
    }
    by_status
}

fn problem_schema() -> Value {
    json!({
        "type": "object",
        "required": ["status", "code", "title", "detail"],
        "properties": {
            "status": { "type": "integer" },
            "code": { "type": "string", "description": "Stable, for programs." },
            "type": { "type": "string", "description": "A link to the code's explanation." },
            "title": { "type": "string" },
            "detail": { "type": "string", "description": "For people. It may change." },
            "field": { "type": "string", "description": "On `invalid_field`." },
            "payment_id": { "type": "string", "description": "On `payment_declined`." },
            "decline_code": { "type": "string", "description": "On `payment_declined`." },
            "payable": { "type": "integer", "description": "On `amount_exceeds_payable`." },
            "refundable": { "type": "integer", "description": "On `amount_exceeds_refundable`." },
            "refund_id": { "type": "string", "description": "On `refund_failed`." },
            "failure_code": { "type": "string", "description": "On `refund_failed`." },
        },
    })
}
