//! Every answer from outside has an ending, and one bad thing stops only itself.

mod declines;
mod isolation;
mod never_started;
mod seeded;
mod setups;

use crate::collecting::{press, return_url};
use crate::support::*;

const SETUPS: &str = "/api/payment-method-setups";
const SESSIONS: &str = "POST /v1/checkout/sessions";

fn open_setup(s: &Scenario) -> Request {
    s.tenant.post(SETUPS, json!({ "return_url": return_url(s) }))
}

/// Saves a copy of a test method for the tenant, and returns its id.
fn save(s: &Scenario, test_method: &str) -> String {
    press(&open_setup(s).gets(201)["url"], test_method);
    id(&s.tenant.list("/api/payment-methods")[0])
}

fn set_autopay(s: &Scenario, method: &str) -> Request {
    let autopay = json!({ "payment_method": method, "max_amount": RENT });
    s.tenant.with_json("PUT", &s.path("/autopay"), autopay)
}

fn has_autopay(s: &Scenario) -> bool {
    s.tenant.request("GET", &s.path("/autopay")).send().status == 200
}
