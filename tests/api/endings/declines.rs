//! Which of the gateway's codes stop autopay, and which a payer may see.

use super::{has_autopay, save, set_autopay};
use crate::reconcile::steps::*;
use crate::support::*;

const STOPPING: [&str; 21] = [
    "authorization_revoked",
    "revocation_of_authorization",
    "revocation_of_all_authorizations",
    "stop_payment_order",
    "debit_not_authorized",
    "debit_disputed",
    "mandate_required",
    "payment_intent_mandate_invalid",
    "account_closed",
    "account_frozen",
    "bank_account_restricted",
    "bank_account_unusable",
    "branch_does_not_exist",
    "invalid_account",
    "invalid_account_number",
    "no_account",
    "payment_method_bank_account_blocked",
    "pickup_card",
    "recipient_deceased",
    "lost_card",
    "stolen_card",
];
const HARMLESS: [&str; 6] = [
    "fraudulent",
    "merchant_blacklist",
    "insufficient_funds",
    "expired_card",
    "do_not_honor",
    "a_new_code",
];
const SECRET: [&str; 4] = ["fraudulent", "merchant_blacklist", "lost_card", "stolen_card"];

#[test]
fn each_decline_code_stops_autopay_or_not_and_is_shown_or_not() {
    let (world, relay) = World::relayed(NO_WORKER);
    for code in STOPPING.into_iter().chain(HARMLESS) {
        let s = world.scenario();
        turn_on_autopay(&s, RENT);
        let error = json!({ "code": "card_declined", "decline_code": code });
        relay.answer(DEBIT, vec![Canned::error(402, &error)]);
        let shown = json!(if SECRET.contains(&code) { "generic_decline" } else { code });
        assert_eq!(s.pay(RENT).gets(402)["decline_code"], shown);
        assert_eq!(s.tenant.list("/api/payments")[0]["decline_code"], shown);
        assert_eq!(s.payments()[0]["decline_code"], code, "the manager sees the true code");
        assert_eq!(has_autopay(&s), HARMLESS.contains(&code), "{code}");
    }
}

#[test]
fn each_reason_for_a_return_stops_autopay_or_not() {
    let world = World::new();
    for (reason, stops) in [
        ("debit_not_authorized", true),
        ("fraudulent", true),
        ("unrecognized", true),
        ("subscription_canceled", true),
        ("incorrect_account_details", true),
        ("insufficient_funds", false),
        ("duplicate", false),
    ] {
        let s = world.scenario();
        turn_on_autopay(&s, RENT);
        s.pay(RENT).gets(201);
        dispute(&world, &intent(&s), json!({ "status": "lost", "reason": reason }));
        assert_eq!((s.sums(), has_autopay(&s)), ((RENT, 0), !stops), "{reason}");
    }
}

#[test]
fn a_debit_that_staff_cancel_stops_nothing() {
    let world = World::new();
    for reason in [json!("abandoned"), json!("fraudulent"), Value::Null] {
        let (s, method) = (world.scenario(), "pm_usBankAccount_success");
        set_autopay(&s, method).gets(200);
        s.pay_by(method, RENT).gets(202);
        let cancel = json!({ "payment_intent": intent(&s), "status": "canceled", "code": reason });
        world.gateway.post("/fake/settlements", cancel).gets(200);
        world.settle();
        assert_eq!((&s.payments()[0]["decline_code"], has_autopay(&s)), (&json!("canceled"), true));
        assert_texted(&s, "was cancelled, and no money moved");
    }
}

#[test]
fn a_method_that_has_ended_is_refused_on_every_lease_until_it_is_saved_again() {
    let (world, relay) = World::relayed(&[]);
    let s = world.scenario();
    let other = s.with_lease(json!({ "starts_on": "2027-02-01" }));
    let card = save(&s, "pm_card_visa_chargeDeclinedRevoked");
    set_autopay(&other, &card).gets(200);
    s.pay_by(&card, RENT).gets(402);
    let bank = save(&s, "pm_usBankAccount_success");
    world.gateway.post("/fake/revocations", json!({ "payment_method": bank })).gets(200);
    for method in [card, bank] {
        assert!(set_autopay(&s, &method).gets(422).text.contains("can no longer be debited"));
    }
    world.go_to("2027-02-01T12:00:00Z");
    assert_eq!((other.payments(), has_autopay(&other)), (json!([]), false));
    assert_texted(&s, "Autopay for Flat 3A has stopped");

    let again = save(&s, "pm_usBankAccount_success");
    set_autopay(&s, &again).gets(200);
    relay.script(|call, forward| {
        let mut method = call.is("GET /v1/payment_methods/").then(forward)?;
        method.json["us_bank_account"]["status_details"] =
            json!({ "blocked": { "network_code": "R02" } });
        Some(method)
    });
    set_autopay(&s, &again).gets_problem(422, "invalid_field");
}
