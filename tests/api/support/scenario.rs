//! One account with two roommates and a lease, as its clients see it.

use super::{Client, Request, Value, json, until};

pub const RENT: i64 = 150_000;
pub const HALF: i64 = RENT / 2;
pub const VISA: &str = "pm_card_visa";

#[derive(Clone)]
pub struct Scenario {
    pub id: String,
    pub lease_id: String,
    pub manager: Client,
    pub tenant: Client,
    pub roommate: Client,
    pub tenant_ids: [String; 2],
}

#[track_caller]
pub fn id(object: &Value) -> String {
    object["id"].as_str().unwrap().to_owned()
}

/// One member of each row, as a JSON array.
#[track_caller]
pub fn column(rows: &Value, name: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[name].clone()).collect()
}

impl Scenario {
    pub fn new(api: &Client) -> Self {
        let made = api.request("POST", "/sandbox/scenarios").gets(201).json;
        let client = |person: &Value| api.with_token(person["token"].as_str().unwrap());
        Self {
            id: id(&made),
            lease_id: id(&made["lease"]),
            manager: client(&made["manager"]),
            tenant: client(&made["tenants"][0]),
            roommate: client(&made["tenants"][1]),
            tenant_ids: [0, 1].map(|index| id(&made["tenants"][index])),
        }
    }

    /// The terms of a lease for the same roommates, with `changes` laid over the usual ones.
    #[expect(clippy::needless_pass_by_value, reason = "every caller writes them in place")]
    pub fn terms(&self, changes: Value) -> Value {
        let mut terms = json!({
            "unit": "Flat 3A", "tenant_ids": self.tenant_ids, "rent": RENT, "currency": "usd",
            "due_day": 1, "time_zone": "UTC", "starts_on": "2027-01-01",
        });
        for (name, value) in changes.as_object().unwrap() {
            terms[name] = value.clone();
        }
        terms
    }

    /// The same people, on a new lease.
    #[track_caller]
    pub fn with_lease(&self, changes: Value) -> Self {
        let lease = self.manager.post("/api/leases", self.terms(changes)).gets(201);
        Self { lease_id: id(&lease.json), ..self.clone() }
    }

    /// A path under the lease.
    pub fn path(&self, rest: &str) -> String {
        format!("/api/leases/{}{rest}", self.lease_id)
    }

    pub fn payment(&self, amount: i64, method: &str) -> Value {
        json!({ "lease_id": self.lease_id, "amount": amount, "payment_method": method })
    }

    pub fn pay(&self, amount: i64) -> Request {
        self.pay_by(VISA, amount)
    }

    pub fn pay_by(&self, method: &str, amount: i64) -> Request {
        self.tenant.post("/api/payments", self.payment(amount, method))
    }

    pub fn refund(&self, payment: &Value, body: Value) -> Request {
        self.manager.post(&format!("/api/payments/{}/refunds", id(payment)), body)
    }

    /// The lease's balance and pending sum.
    #[track_caller]
    pub fn sums(&self) -> (i64, i64) {
        let lease = self.manager.read(&self.path(""));
        (lease["balance"].as_i64().unwrap(), lease["pending"].as_i64().unwrap())
    }

    /// Each entry as `kind amount`.
    pub fn ledger(&self) -> Vec<String> {
        let entries = self.manager.list(&self.path("/entries"));
        entries
            .iter()
            .map(|one| format!("{} {}", one["kind"].as_str().unwrap(), one["amount"]))
            .collect()
    }

    pub fn payments(&self) -> Value {
        self.manager.list(&format!("/api/payments?lease_id={}", self.lease_id)).into()
    }

    pub fn queue(&self, faults: Value) -> Request {
        let script = [("faults", faults)].into_iter().collect();
        self.manager.post(&format!("/sandbox/scenarios/{}/faults", self.id), script)
    }

    #[track_caller]
    pub fn fault(&self, fault: Value) {
        self.queue(vec![fault].into()).gets(200);
    }

    /// For a test of what a request or the worker finds out with no help.
    #[track_caller]
    pub fn lose_webhooks(&self) {
        self.fault(json!({ "at": "webhook", "do": "drop", "times": 1000 }));
    }

    /// Sends a request, and returns once it has been stopped at a step.
    #[track_caller]
    pub fn hold(
        &self,
        step: &str,
        request: &Request,
    ) -> std::thread::JoinHandle<Option<super::Reply>> {
        self.fault(json!({ "at": step, "do": "hold" }));
        let running = request.in_background();
        until("the request is held", || self.journal()["held"] == 1);
        running
    }

    #[track_caller]
    pub fn release(&self) {
        self.manager.request("POST", &format!("/sandbox/scenarios/{}/release", self.id)).gets(200);
    }

    #[track_caller]
    pub fn journal(&self) -> Value {
        self.manager.read(&format!("/sandbox/scenarios/{}/journal", self.id))
    }

    /// The amounts that the gateway has debited or refunded.
    #[track_caller]
    pub fn moved(&self, list: &str) -> Vec<i64> {
        serde_json::from_value(column(&self.journal()[list], "amount")).unwrap()
    }

    #[track_caller]
    pub fn debits(&self) -> Vec<i64> {
        self.moved("debits")
    }
}
