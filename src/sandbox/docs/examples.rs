//! An example request for each operation. A body holds the fields that its schema requires.
//! In the tables, `$name` stands for one of the [`Values`].

use std::collections::BTreeMap;

use chrono::{DateTime, Datelike, Days, SecondsFormat, Utc};
use serde_json::{Map, Value, json};

use crate::sandbox::scenario::{DEMO, DEMO_TOKENS};

/// The sandbox's own receiver of webhooks. Its 410 disables an endpoint at the first delivery.
pub const GONE: &str = "/sandbox/gone";

/// The value of a path's parameter, by the part of the path that comes before it.
const IDS: &[(&str, &str)] = &[
    ("autopays", "$roommate"),
    ("entries", "$entry"),
    ("leases", "$lease"),
    ("maintenance-requests", "$repair"),
    ("payment-method-setups", "$setup"),
    ("payment-methods", "$saved_card"),
    ("payments", "$payment"),
    ("recurring-charges", "$recurring_charge"),
    ("refunds", "$refund"),
    ("scenarios", "$scenario"),
    ("tokens", "$token"),
    ("users", "$user"),
    ("webhook-endpoints", "$endpoint"),
];

/// The paths whose `{id}` is another record than [`IDS`] gives.
const OTHER_IDS: &[(&str, &str)] = &[
    ("/api/leases/{id}/void", "$spare_lease"),
    ("/api/payments/{id}/return", "$cheque"),
    ("/api/payments/{id}/cancel", "$waiting_payment"),
    ("/api/payments/{id}/resolution", "$flagged_payment"),
    ("/api/refunds/{id}/resolution", "$flagged_refund"),
];

/// A required field's value, where its schema's own example would not do.
fn field(name: &str) -> Option<Value> {
    Some(match name {
        "amount" | "max_amount" => json!(1000),
        "due_day" => json!(1),
        "effective_on" => json!("$next_quarter"),
        "ends_on" => json!("$next_year"),
        "faults" => json!([{ "at": "committed", "do": "delay", "ms": 2000 }]),
        "lease_id" => json!("$lease"),
        "name" => json!("Sample user"),
        "outcome" => json!("failed"),
        "received_on" | "starts_on" => json!("$this_month"),
        "reference" => json!("1042"),
        "rent" => json!(150_000),
        "return_url" => json!("$docs_url"),
        "tenant_ids" => json!(["$tenant", "$roommate"]),
        "time_zone" => json!("UTC"),
        "to" => json!("$tomorrow"),
        "unit" => json!("Flat 3A"),
        "url" => json!("$gone_url"),
        _ => return None,
    })
}

/// The fields that an operation's example has besides, or in place of, those of [`field`].
fn more_fields(method: &str, path: &str) -> Value {
    match (method, path.trim_start_matches("/api/")) {
        ("patch", "leases/{id}") => json!({ "late_fee": { "grace_days": 5, "flat": 5000 } }),
        ("patch", "users/{id}") => json!({ "phone": "+12025550143" }),
        ("patch", "leases/{id}/recurring-charges/{charge_id}") => {
            json!({ "ends_on": "$next_quarter" })
        }
        (_, "leases/{id}/recurring-charges") => json!({ "description": "Parking" }),
        (_, "leases/{id}/rent-changes") => json!({ "rent": 155_000 }),
        (_, "maintenance-requests") => json!({ "description": "The kitchen tap drips" }),
        (_, "payments/{id}/refunds" | "payments/{id}/offline-refunds") => json!({ "amount": 100 }),
        _ => json!({}),
    }
}

/// What the examples refer to: ids, dates and addresses.
pub struct Values(BTreeMap<String, String>);

impl Values {
    /// Each example's `Idempotency-Key` starts with `key`.
    pub fn new(own_url: &str, key: &str) -> Self {
        let mut values = Self(BTreeMap::new());
        values.set("key", &key);
        values.set("scenario", &DEMO);
        values.set("docs_url", &format!("{own_url}/docs/"));
        values.set("gone_url", &format!("{own_url}{GONE}"));
        values
    }

    pub fn set(&mut self, name: &str, value: &impl ToString) {
        self.0.insert(name.into(), value.to_string());
    }

    pub fn set_dates(&mut self, now: DateTime<Utc>) {
        let today = now.date_naive();
        self.set("this_month", &(today - Days::new(today.day0().into())));
        self.set("next_quarter", &(today + Days::new(91)));
        self.set("next_year", &(today + Days::new(365)));
        self.set("tomorrow", &(now + Days::new(1)).to_rfc3339_opts(SecondsFormat::Secs, true));
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name.trim_start_matches('$')).map(String::as_str)
    }

    /// Replaces each `$name`. It gives `None` if one has no value.
    fn fill(&self, template: &Value) -> Option<Value> {
        match template {
            Value::String(name) if name.starts_with('$') => self.get(name).map(Value::from),
            Value::Array(items) => items.iter().map(|item| self.fill(item)).collect(),
            Value::Object(fields) => {
                let filled = fields.iter().map(|(name, it)| Some((name.clone(), self.fill(it)?)));
                filled.collect::<Option<Map<_, _>>>().map(Value::Object)
            }
            other => Some(other.clone()),
        }
    }
}

pub struct Example {
    /// The path's parameters, by name.
    pub ids: BTreeMap<String, String>,
    pub body: Option<Value>,
}

impl Example {
    /// `None` if the example needs a value that is missing.
    pub fn of(document: &Value, method: &str, path: &str, values: &Values) -> Option<Self> {
        let mut ids = BTreeMap::new();
        for (before, part) in path.split('/').zip(path.split('/').skip(1)) {
            let Some(name) = part.strip_prefix('{') else { continue };
            let (_, id) = OTHER_IDS.iter().chain(IDS).find(|it| [path, before].contains(&it.0))?;
            ids.insert(name.trim_end_matches('}').into(), values.get(id)?.into());
        }

        let content = &document["paths"][path][method]["requestBody"]["content"];
        let Some(schema) = content["application/json"].get("schema") else {
            return Some(Self { ids, body: None });
        };
        let mut body = simplest(document, schema);
        body.as_object_mut()?.append(more_fields(method, path).as_object_mut()?);
        Some(Self { ids, body: Some(values.fill(&body)?) })
    }
}

fn simplest(document: &Value, schema: &Value) -> Value {
    let pointer = schema["$ref"].as_str().map(|it| it.trim_start_matches('#'));
    let schema = pointer.and_then(|it| document.pointer(it)).unwrap_or(schema);
    if let Some(given) = schema.get("example").or(schema["enum"].get(0)) {
        return given.clone();
    }
    let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let value_of =
        |name| field(name).unwrap_or_else(|| simplest(document, &schema["properties"][name]));
    required.map(|name| (name, value_of(name))).collect()
}

/// The demo token that an operation's example is sent with, if it needs one.
pub fn token_for(operation: &Value) -> Option<&'static str> {
    let [manager, tenant, _] = DEMO_TOKENS;
    let is_for_managers = operation["description"].as_str()?.starts_with("For managers");
    operation.get("security").map(|_| if is_for_managers { manager } else { tenant })
}

/// Each operation of a document, with its method and path.
pub fn operations(document: &mut Value) -> impl Iterator<Item = (&str, &str, &mut Value)> {
    document["paths"].as_object_mut().into_iter().flatten().flat_map(|(path, item)| {
        let methods = item.as_object_mut().into_iter().flatten();
        methods.map(move |(method, operation)| (method.as_str(), path.as_str(), operation))
    })
}
