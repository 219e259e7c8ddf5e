//! What a sandbox adds to the OpenAPI document, so that a generated client can be tested with it.

use serde_json::{Value, json};

use rentonce_check::failure::CODE;

/// Any route that takes a token can be failed by a fault, with any status and either body.
pub fn describe_faults(document: &mut Value) {
    let schema = json!({ "allOf": [
        { "$ref": "#/components/schemas/Problem" },
        { "properties": { "code": { "enum": [] } } },
    ] });
    let problems = &mut document["components"]["responses"];
    problems["fault"] = json!({
        "description": "Any other status that a fault names",
        "content": { "application/problem+json": { "schema": schema } },
    });
    problems.as_object_mut().into_iter().flat_map(|all| all.values_mut()).for_each(allow_fault);

    for (path, item) in document["paths"].as_object_mut().into_iter().flatten() {
        for operation in item.as_object_mut().into_iter().flat_map(|item| item.values_mut()) {
            if path.starts_with("/sandbox/") {
                operation["tags"] = json!(["sandbox"]);
            } else if operation.get("security").is_some() {
                operation["responses"]["default"] =
                    json!({ "$ref": "#/components/responses/fault" });
            }
        }
    }
}

fn allow_fault(response: &mut Value) {
    let codes = "/content/application~1problem+json/schema/allOf/1/properties/code/enum";
    if let Some(Value::Array(codes)) = response.pointer_mut(codes) {
        codes.push(CODE.into());
        response["content"]["text/html"] = json!({ "schema": { "type": "string" } });
    }
}

/// The `content` of an answer that is a JSON object, with all of these members.
pub(super) fn object(properties: &Value) -> Value {
    json!({ "application/json": { "schema": schema_of(properties) } })
}

fn schema_of(properties: &Value) -> Value {
    let required: Vec<_> = properties.as_object().into_iter().flat_map(|it| it.keys()).collect();
    json!({ "type": "object", "required": required, "properties": properties })
}

/// The `content` of an answer that holds one number.
pub(super) fn count(name: &str) -> Value {
    object(&json!({ name: { "type": "integer" } }))
}

pub(super) fn scenario() -> Value {
    let (id, text) = (json!({ "type": "string", "format": "uuid" }), json!({ "type": "string" }));
    let person = schema_of(&json!({ "id": id, "name": text, "token": text }));
    object(&json!({
        "id": id,
        "manager": person,
        "tenants": { "type": "array", "items": person },
        "lease": { "$ref": "#/components/schemas/Lease" },
    }))
}
