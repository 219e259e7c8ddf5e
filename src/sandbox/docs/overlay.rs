//! Laying the examples, and the words that go with them, over an OpenAPI document.

use serde_json::{Value, json};

use super::examples::{Example, Values, operations, token_for};
use crate::sandbox::scenario::DEMO_TOKENS;

const TOKENS: &str = "This is a sandbox, and no real money moves. Its demo tokens are \
    `demo-manager`, `demo-tenant` and `demo-roommate`.";

const SIGNED_IN: &str = "**You are signed in already** as the manager and the tenant, so open an \
    operation and press Execute. The examples use a sample lease, Flat 3A. A second Execute \
    replays a payment, and reloading this page gives it a new key. \
    See also the [playground](/).";

const NO_SAMPLE: &str = "**Open `/docs` for its example.** That page makes the sample record that \
    the example needs, if the fake gateway is running.";

/// An event of a type that the service ignores. It is shown as text, so that the page sends the
/// very bytes that were signed.
pub const EVENT: &str = r#"{"id": "evt_example", "type": "balance.available"}"#;
const WEBHOOK: &str = "/webhooks/gateway";

pub fn with_examples(bare: &Value, values: &Values) -> Value {
    let mut document = bare.clone();
    add_paragraph(&mut document["info"], TOKENS);
    for (method, path, operation) in operations(&mut document) {
        match (path, values.get("signature"), Example::of(bare, method, path, values)) {
            (WEBHOOK, Some(signature), _) => show_event(operation, signature),
            (WEBHOOK, None, _) | (_, _, None) => add_paragraph(operation, NO_SAMPLE),
            (_, _, Some(example)) => show(operation, &example, values),
        }
    }
    document
}

fn show_event(operation: &mut Value, signature: &str) {
    add_paragraph(operation, "The example's signature lasts five minutes. Reload for a new one.");
    let text = json!({ "type": "string" });
    operation["parameters"] = json!([
        { "name": "Stripe-Signature", "in": "header", "schema": text, "example": signature }
    ]);
    operation["requestBody"] =
        json!({ "content": { "text/plain": { "schema": text, "example": EVENT } } });
}

fn show(operation: &mut Value, example: &Example, values: &Values) {
    // Only the operations that move money can insist on a key. The others' examples have none,
    // so that a reader can change the body and send it again.
    let moves_money = operation["responses"]["400"].to_string().contains("idempotency_key_missing");
    let key = values.get("key").filter(|_| moves_money);
    let key = key.map(|start| format!("{start}-{}", operation["x-order"]));
    for parameter in operation["parameters"].as_array_mut().into_iter().flatten() {
        let value = match parameter["name"].as_str() {
            Some("Idempotency-Key") => key.as_ref(),
            name => name.and_then(|name| example.ids.get(name)),
        };
        if let Some(value) = value {
            parameter["example"] = json!(value);
        }
    }
    if let Some(body) = &example.body {
        let content = operation["requestBody"]["content"].as_object_mut().into_iter().flatten();
        content.for_each(|(_, media)| media["example"] = body.clone());
    }
}

/// Swagger UI keeps one token for each security scheme. With a scheme for each role, the page can
/// be signed in as both at once.
pub fn sign_in(document: &mut Value) {
    add_paragraph(&mut document["info"], SIGNED_IN);
    let schemes = DEMO_TOKENS[..2].iter().map(|&token| {
        let about = format!("`{token}`, or any other token of that role.");
        let scheme =
            json!({ "type": "http", "scheme": "bearer", "description": about, "x-token": token });
        (role_of(token), scheme)
    });
    document["components"]["securitySchemes"] = schemes.collect();
    for (_, _, operation) in operations(document) {
        if let Some(token) = token_for(operation) {
            operation["security"] = json!([{ role_of(token): [] }]);
        }
    }
}

fn role_of(token: &str) -> &str {
    token.trim_start_matches("demo-")
}

fn add_paragraph(described: &mut Value, words: &str) {
    let before = described["description"].as_str().unwrap_or_default();
    described["description"] = format!("{before}\n\n{words}").into();
}
