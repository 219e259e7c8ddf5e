//! A setup offers what can be debited again, and never answers "retry" for ever.

use super::{SESSIONS, SETUPS, open_setup, save};
use crate::support::*;

#[test]
fn a_customer_that_was_deleted_is_replaced_and_a_refused_address_is_the_payers_to_mend() {
    let world = World::new();
    let s = world.scenario();
    let customer =
        || s.manager.read(&format!("/api/users/{}", s.tenant_ids[0]))["gateway_customer"].clone();
    let mut seen = Vec::new();
    for _ in 0..3 {
        let card = save(&s, VISA);
        s.pay_by(&card, 1000).gets(201);
        assert!(!seen.contains(&customer()));
        seen.push(customer());
        world
            .gateway
            .request("DELETE", &format!("/v1/customers/{}", customer().as_str().unwrap()))
            .gets(200);
        assert_eq!(s.tenant.list("/api/payment-methods").len(), 0);
    }
    let refused = s.tenant.post(SETUPS, json!({ "return_url": "https://app.example/a|b" }));
    assert_eq!(refused.gets_problem(422, "invalid_field")["field"], "return_url");
}

#[test]
fn a_setup_offers_cards_and_the_bank_debits_of_a_lease_that_is_still_to_be_paid() {
    let (world, relay) = World::relayed(&[]);
    let s = world.scenario();
    let offered = || {
        open_setup(&s).gets(201);
        let sent = relay.calls(SESSIONS).pop().unwrap().body;
        let form = form_urlencoded::parse(sent.as_bytes());
        let about_types = form.filter(|(name, _)| name.contains("payment_method"));
        about_types.map(|(_, value)| value).collect::<Vec<_>>().join(" ")
    };
    let void = s.with_lease(json!({ "currency": "cad" }));
    s.manager.request("POST", &void.path("/void")).gets(200);
    s.with_lease(json!({ "currency": "gbp", "ends_on": "2027-01-05" }));
    assert_eq!(offered(), "card us_bank_account instant");
    s.with_lease(json!({ "currency": "eur" }));
    assert_eq!(offered(), "card sepa_debit");
}
