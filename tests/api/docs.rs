//! The examples of the sandbox's OpenAPI document, sent as Swagger UI would send them.

use crate::support::*;

const DEMO_LEASE: &str = "/api/leases/00000000-0000-4000-8000-000000000001";
const NO_EXAMPLE: &str = "Open `/docs` for its example";

struct Operation {
    method: String,
    path: String,
    json: Value,
}

fn open_docs(world: &World) -> Value {
    world.api.request("POST", "/sandbox/examples").gets(200).json
}

/// In the order in which the page shows them.
fn operations(document: &Value) -> Vec<Operation> {
    let mut all = Vec::new();
    for (path, item) in document["paths"].as_object().unwrap() {
        for (method, json) in item.as_object().unwrap() {
            let (method, path, json) = (method.to_uppercase(), path.clone(), json.clone());
            all.push(Operation { method, path, json });
        }
    }
    all.sort_by_key(|operation| operation.json["x-order"].as_u64().unwrap());
    all
}

impl Operation {
    fn has_example(&self) -> bool {
        !self.json["description"].as_str().unwrap().contains(NO_EXAMPLE)
    }

    fn example(&self, world: &World) -> Request {
        let (mut path, mut key, mut signature) = (self.path.clone(), None, None);
        for parameter in self.json["parameters"].as_array().unwrap() {
            let (name, example) = (parameter["name"].as_str().unwrap(), &parameter["example"]);
            match parameter["in"].as_str().unwrap() {
                "path" => path = path.replace(&format!("{{{name}}}"), example.as_str().unwrap()),
                "header" if name == "Stripe-Signature" => signature = example.as_str(),
                "header" => key = example.as_str(),
                _ => assert_ne!(parameter["required"], true, "{path} needs {name}"),
            }
        }
        let for_tenants = self.json["description"].as_str().unwrap().starts_with("For tenants");
        let who = world.api.with_token(if for_tenants { "demo-tenant" } else { "demo-manager" });
        let request = match self.json.pointer("/requestBody/content/application~1json") {
            Some(media) => who.with_json(&self.method, &path, media["example"].clone()),
            None => who.request(&self.method, &path),
        };
        if let Some(signature) = signature {
            let event = self.json["requestBody"]["content"]["text/plain"]["example"].as_str();
            return request
                .header("stripe-signature", signature)
                .body("text/plain", event.unwrap());
        }
        key.into_iter().fold(request, Request::key)
    }
}

/// Returns the operations that say that they have none.
fn send_every_example(world: &World, document: &Value) -> Vec<String> {
    let (mut without, mut failures) = (Vec::new(), Vec::new());
    for operation in operations(document) {
        let name = format!("{} {}", operation.method, operation.path);
        if !operation.has_example() {
            without.push(name);
        } else if let reply @ Reply { status: 300.., .. } = operation.example(world).send() {
            failures.push(format!("{name}: {}", reply.text));
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
    without
}

#[test]
fn every_example_works_each_time_that_the_docs_open() {
    // Autopay debits at once on the first of a month, and the clock's example moves on by a day.
    let mut world = World::with(&["--now=2027-01-30T23:00:00Z", "--rate-limit=0"]);
    for _ in 0..3 {
        assert_eq!(send_every_example(&world, &open_docs(&world)), [""; 0]);
        // This sends the webhooks while the sandbox still has the address that they name.
        world.settle();
        world.restart();
    }
}

#[test]
fn the_published_document_has_examples_that_need_no_samples() {
    let world = World::with(&["--rate-limit=0"]);
    let document = world.api.read("/openapi.json");
    assert_eq!(world.api.with_token("demo-manager").list("/api/leases").len(), 1);
    assert!(document["info"]["description"].as_str().unwrap().contains("`demo-tenant`"));
    let without = send_every_example(&world, &document);
    assert!(!without.contains(&"POST /api/payments".to_owned()));
}

#[test]
fn the_first_example_pays_once_under_a_key_and_spares_the_demo_lease() {
    let world = World::with(&["--rate-limit=0", "--require-key"]);
    let (manager, tenant) =
        (world.api.with_token("demo-manager"), world.api.with_token("demo-tenant"));
    let before = manager.read(DEMO_LEASE);
    let first = operations(&open_docs(&world)).remove(0);
    assert_eq!((&*first.method, &*first.path), ("POST", "/api/payments"));
    let body = &first.json["requestBody"]["content"]["application/json"]["example"];
    assert_eq!(body.get("prepay"), None);
    assert!(!first.example(&world).gets(201).is_replay());
    assert!(first.example(&world).gets(201).is_replay());

    let count = || ["/api/leases", "/api/payments"].map(|path| manager.list(path).len());
    let records = count();
    open_docs(&world);
    assert_eq!(count(), records, "opening the docs again makes nothing");
    assert_eq!(manager.read(DEMO_LEASE), before);
    let rent = json!({ "lease_id": before["id"], "amount": HALF, "payment_method": VISA });
    tenant.post("/api/payments", rent).key("my-first-rent").gets(201);
}

#[test]
fn an_example_names_only_the_sandboxs_own_address() {
    let world = World::with(&["--rate-limit=0"]);
    for (method, path) in [("GET", "/openapi.json"), ("POST", "/sandbox/examples")] {
        let request = world.api.request(method, path).header("host", "127.0.0.1:1");
        let document = request.gets(200).json;
        let media = "/paths/~1api~1webhook-endpoints/post/requestBody/content/application~1json";
        let example = &document.pointer(media).unwrap()["example"];
        assert_eq!(example["url"], world.api.url() + "/sandbox/gone");
    }
    world.api.request("POST", "/sandbox/gone").gets(410);
}
