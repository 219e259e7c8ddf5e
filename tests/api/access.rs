//! Who may see and do what. The routes come from `/openapi.json`, so a new one is walked too.

use crate::collecting::{press, return_url};
use crate::support::*;

/// One of everything in an account, and a valid request for each route.
struct Belongings {
    s: Scenario,
    ids: Vec<(&'static str, String)>,
}

impl Belongings {
    fn new(s: Scenario) -> Self {
        let made = |request: Request| id(&request.gets(201).json);
        let payment = s.pay(1000).gets(201).json;
        let leak = json!({ "lease_id": s.lease_id, "description": "Leak" });
        let autopay = json!({ "payment_method": VISA, "max_amount": 1000 });
        s.tenant.with_json("PUT", &s.path("/autopay"), autopay).gets(200);
        let parking = json!({ "amount": 100, "description": "x", "starts_on": "2027-01-01" });
        let address = json!({ "url": "http://127.0.0.1:1/" });
        let setup = json!({ "return_url": return_url(&s) });
        let setup = s.tenant.post("/api/payment-method-setups", setup).gets(201);
        press(&setup["url"], VISA);
        let ids = vec![
            ("payment-method-setups", id(&setup.json)),
            ("payment-methods", id(&s.tenant.list("/api/payment-methods")[0])),
            ("webhook-endpoints", made(s.manager.post("/api/webhook-endpoints", address))),
            ("recurring-charges", made(s.manager.post(&s.path("/recurring-charges"), parking))),
            ("autopays", s.tenant_ids[1].clone()),
            ("leases", s.lease_id.clone()),
            ("users", s.tenant_ids[0].clone()),
            ("payments", id(&payment)),
            ("refunds", made(s.refund(&payment, json!({ "amount": 100 })))),
            ("entries", id(&s.manager.list(&s.path("/entries"))[0])),
            ("maintenance-requests", made(s.tenant.post("/api/maintenance-requests", leak))),
            (
                "tokens",
                made(s.manager.request("POST", &format!("/api/users/{}/tokens", s.tenant_ids[0]))),
            ),
        ];
        Self { s, ids }
    }

    fn request(&self, who: &Client, method: &str, route: &str) -> Request {
        let path = self.ids.iter().fold(route.to_owned(), |path, (kind, id)| {
            let own = format!("/{kind}/{id}");
            let names = ["id", "entry_id", "charge_id", "tenant_id"];
            names.iter().fold(path, |path, name| path.replace(&format!("/{kind}/{{{name}}}"), &own))
        });
        let body = match route.rsplit('/').next().unwrap() {
            _ if matches!(method, "GET" | "DELETE") => return who.request(method, &path),
            _ if method == "PATCH" && route == "/api/leases/{id}" => json!({ "unit": "x" }),
            "{charge_id}" => json!({ "ends_on": "2030-01-01" }),
            "recurring-charges" => {
                json!({ "amount": 1, "description": "x", "starts_on": "2027-01-01" })
            }
            "refunds" => json!({ "amount": 100 }),
            "offline-refunds" => json!({ "amount": 100, "method": "cash", "reference": "x" }),
            "payments" => self.s.payment(1000, VISA),
            "leases" => self.s.terms(json!({})),
            "charges" | "credits" => json!({ "amount": 100, "description": "x" }),
            "offline-payments" => {
                json!({ "amount": 100, "method": "cash", "reference": "x", "received_on": "2027-01-01" })
            }
            "rent-changes" => json!({ "rent": 100, "effective_on": "2030-01-01" }),
            "move-out" => json!({ "ends_on": "2031-01-01" }),
            "autopay" => json!({ "payment_method": VISA, "max_amount": 100 }),
            "maintenance-requests" => json!({ "lease_id": self.s.lease_id, "description": "x" }),
            "payment-method-setups" => json!({ "return_url": return_url(&self.s) }),
            "webhook-endpoints" => json!({ "url": "http://127.0.0.1:1/" }),
            "resolution" => json!({ "outcome": "failed" }),
            "tenants" | "managers" | "{id}" => json!({ "name": "x" }),
            _ => json!({}),
        };
        who.with_json(method, &path, body)
    }

    fn everything(&self) -> Value {
        let lists =
            ["leases", "payments", "refunds", "tenants", "managers", "maintenance-requests"];
        let lists = lists.map(|list| self.s.manager.list(&format!("/api/{list}")));
        let tokens = self.s.manager.list(&format!("/api/users/{}/tokens", self.s.tenant_ids[0]));
        let recurring = self.s.manager.list(&self.s.path("/recurring-charges"));
        json!([
            lists,
            tokens,
            recurring,
            self.s.ledger(),
            self.s.tenant.read(&self.s.path("/autopay"))
        ])
    }
}

fn routes(world: &World) -> Vec<(String, String)> {
    let paths = world.api.read("/openapi.json")["paths"].clone();
    let paths = paths.as_object().unwrap().iter().filter(|(path, _)| path.starts_with("/api/"));
    let each = paths.flat_map(|(path, methods)| {
        methods.as_object().unwrap().keys().map(move |method| (method.to_uppercase(), path.clone()))
    });
    each.collect()
}

#[test]
fn strangers_get_nothing_from_any_route() {
    let world = World::new();
    let (ours, other) = (Belongings::new(world.scenario()), world.scenario());
    let neighbour =
        id(&ours.s.manager.post("/api/tenants", json!({ "name": "Next door" })).gets(201).json);
    let token = ours.s.manager.request("POST", &format!("/api/users/{neighbour}/tokens")).gets(201);
    let neighbour = world.api.with_token(token["token"].as_str().unwrap());
    // A tenant's first setup gives them a customer at the gateway, which is their own business.
    ours.request(&neighbour, "POST", "/api/payment-method-setups").gets(201);
    let (routes, before) = (routes(&world), ours.everything());
    assert!(routes.len() > 30);

    for (method, route) in &routes {
        ours.request(&world.api, method, route).gets_problem(401, "unauthorized");
        ours.request(&world.api.with_token("guess"), method, route)
            .gets_problem(401, "unauthorized");
        for stranger in [&neighbour, &other.tenant, &other.manager] {
            let reply = ours.request(stranger, method, route).send();
            // A route with no id in its path works on the caller's own account.
            assert!(reply.status == 404 || !route.contains('{'), "{method} {route}: {reply:?}");
            assert!(
                ours.ids.iter().all(|(_, id)| !reply.text.contains(id)),
                "{method} {route}: {reply:?}"
            );
        }
    }
    assert_eq!(ours.everything(), before);

    // The same requests do reach their handlers, when the owners send them.
    for (method, route) in routes.iter().rev() {
        let statuses = [&ours.s.manager, &ours.s.tenant]
            .map(|who| ours.request(who, method, route).send().status);
        let refused_on_its_merits =
            ["/resolution", "/return", "/void", "/cancel"].iter().any(|end| route.ends_with(end));
        let reached = |status: &u16| *status < 300 || (refused_on_its_merits && *status == 422);
        assert!(statuses.iter().any(reached), "{method} {route}: {statuses:?}");
    }
}

#[test]
fn a_tenant_cannot_act_as_the_manager_of_their_own_lease() {
    let world = World::new();
    let ours = Belongings::new(world.scenario());
    let tenants_own = [
        "/api/payments",
        "/api/payments/{id}/cancel",
        "/api/maintenance-requests",
        "/api/leases/{id}/autopay",
    ];
    for (method, route) in routes(&world) {
        let for_managers = [
            "tenants",
            "managers",
            "users",
            "tokens",
            "overdue",
            "autopays",
            "reports",
            "/api/entries",
            "events",
            "webhook",
        ]
        .iter()
        .any(|word| route.contains(word));
        let is_their_own =
            tenants_own.contains(&route.as_str()) || route.contains("payment-method");
        if (method != "GET" || for_managers) && !is_their_own {
            ours.request(&ours.s.tenant, &method, &route).gets_problem(404, "not_found");
        }
    }
}

#[test]
fn a_token_is_stored_nowhere_and_can_be_revoked() {
    let world = World::new();
    let s = world.scenario();
    let issue =
        s.manager.request("POST", &format!("/api/users/{}/tokens", s.tenant_ids[0])).key("k");
    let issued = issue.gets(201);
    let secret = issued["token"].as_str().unwrap();
    assert_ne!(issue.gets(201)["token"], secret);
    assert_eq!(world.db.count("idempotency_keys"), 0);
    assert_eq!(world.db.count("tokens WHERE length(hash) <> 32"), 0);

    let lease = world.api.with_token(secret).request("GET", &s.path(""));
    lease.gets(200);
    s.manager.request("DELETE", issued.location()).gets(204);
    lease.gets_problem(401, "unauthorized");
    assert!(!world.process.log().contains(secret));
}
