//! A payment that waits for its payer.

use super::{press, return_url, stored_and_logged, texts};
use crate::support::*;

fn pay(s: &Scenario) -> Request {
    let mut payment = s.payment(RENT, "pm_card_authenticationRequired");
    payment["return_url"] = json!(return_url(s));
    s.tenant.post("/api/payments", payment).key("k")
}

fn intent_statuses(world: &World) -> Value {
    column(&world.gateway.read("/v1/payment_intents")["data"], "status")
}

#[test]
fn it_holds_its_amount_and_only_its_payer_sees_the_link() {
    let world = World::new();
    let s = world.scenario();
    let waiting = pay(&s).gets(202);
    let link = waiting["action_url"].as_str().unwrap();
    assert_eq!((&waiting["status"], s.sums()), (&json!("pending"), (RENT, RENT)));
    assert_eq!(waiting.header("cache-control"), Some("no-store"));
    assert_eq!(pay(&s).gets(202).text, waiting.text);
    assert_eq!(s.tenant.read(waiting.location())["action_url"], link);
    s.roommate
        .post("/api/payments", s.payment(RENT, VISA))
        .gets_problem(422, "amount_exceeds_payable");

    let others = [s.roommate.read(waiting.location()), s.manager.read(waiting.location())];
    let shown = json!([others, s.tenant.list("/api/payments"), s.journal()]).to_string();
    assert!(!(shown + &stored_and_logged(&world)).contains(link));

    press(&waiting["action_url"], "complete");
    assert_eq!((s.debits(), s.sums()), (vec![RENT], (0, 0)));
    assert_eq!(pay(&s).gets(202)["action_url"], Value::Null);
}

#[test]
fn the_payer_learns_the_outcome_on_coming_back_even_with_no_webhook() {
    let world = World::with(&["--worker-interval=1h"]);
    for (choice, status, sums) in [("complete", "succeeded", (0, 0)), ("fail", "failed", (RENT, 0))]
    {
        let s = world.scenario();
        s.lose_webhooks();
        let waiting = pay(&s).gets(202);
        press(&waiting["action_url"], choice);
        assert_eq!(
            (&s.tenant.read(waiting.location())["status"], s.sums()),
            (&json!(status), sums)
        );
    }
    // Left as it was, the failed one could have been tried again by whoever has its link.
    assert_eq!(intent_statuses(&world), json!(["canceled", "succeeded"]));
}

#[test]
fn after_30_minutes_it_is_cancelled_and_only_then_failed() {
    let world = World::new();
    let s = world.scenario();
    let waiting = pay(&s).gets(202);
    world.go_to("2027-01-10T12:25:00Z");
    assert!(s.tenant.read(waiting.location())["action_url"].is_string());

    s.fault(json!({ "at": "before_debit", "do": "fail", "status": 503 }));
    world.api.post("/sandbox/clock", json!({ "to": "2027-01-10T12:35:00Z" })).gets(200);
    let is_failed = s.payments()[0]["status"] == "failed";
    assert_eq!(is_failed, intent_statuses(&world) == json!(["canceled"]));

    world.pass_hours(1);
    assert_eq!((intent_statuses(&world), s.sums()), (json!(["canceled"]), (RENT, 0)));
    assert!(texts(&s).to_string().contains("was not confirmed with your bank in time"));
    press(&waiting["action_url"], "complete");
    assert_eq!(s.debits(), [0; 0]);
}

#[test]
fn a_payer_who_finishes_at_the_moment_of_the_cancel_has_paid() {
    let world = World::new();
    let s = world.scenario();
    s.lose_webhooks();
    let waiting = pay(&s).gets(202);
    press(&waiting["action_url"], "complete_at_cancel");
    world.pass_hours(1);
    assert_eq!((s.debits(), s.sums()), (vec![RENT], (0, 0)));
}

#[test]
fn a_cancel_frees_the_rent_at_once_unless_the_challenge_is_passed_at_that_moment() {
    let world = World::new();
    for (passes, canceller) in [(false, "payer"), (false, "manager"), (true, "payer")] {
        let s = world.scenario();
        s.lose_webhooks();
        let waiting = pay(&s).gets(202);
        let path = format!("{}/cancel", waiting.location());
        s.roommate.request("POST", &path).gets(404);
        world.scenario().manager.request("POST", &path).gets(404);
        let cancel =
            if canceller == "payer" { &s.tenant } else { &s.manager }.request("POST", &path);
        if passes {
            press(&waiting["action_url"], "complete_at_cancel");
            cancel.gets_problem(422, "payment_not_cancelable");
            s.pay(RENT).gets_problem(422, "amount_exceeds_payable");
        } else {
            assert_eq!([(); 2].map(|()| cancel.gets(200)["decline_code"].clone()), ["canceled"; 2]);
            s.pay(RENT).gets(201);
            press(&waiting["action_url"], "complete");
        }
        world.settle();
        assert_eq!((s.debits(), s.sums()), (vec![RENT], (0, 0)));
        assert_eq!(texts(&s).to_string().contains("was cancelled"), canceller == "manager");
    }
}

#[test]
fn a_cancel_that_the_gateway_does_not_confirm_frees_nothing() {
    let (world, relay) = World::relayed(&[]);
    let s = world.scenario();
    let waiting = pay(&s).gets(202);
    relay.fail("POST /v1", 503);
    s.tenant.request("POST", &format!("{}/cancel", waiting.location())).gets(503);
    assert_eq!(s.sums(), (RENT, RENT));
}

#[test]
fn a_crash_at_any_step_leaves_one_debit_or_none() {
    for (step, comes_back) in ["before_debit", "after_debit", "committed"]
        .into_iter()
        .flat_map(|step| [(step, true), (step, false)])
    {
        let mut world = World::hasty();
        let s = world.scenario();
        s.lose_webhooks();
        let request = pay(&s);
        let first = s.hold(step, &request);
        world.restart();
        assert!(first.join().unwrap().is_none());
        s.release();
        if comes_back {
            let waiting = request.persist();
            let link = || {
                Some(s.tenant.read(waiting.location())["action_url"].clone())
                    .filter(Value::is_string)
            };
            let link = eventually("the payer has the link", link);
            let page = Client::new(link.as_str().unwrap()).request("POST", "");
            // The page sends the payer back to where the service was before it was killed.
            page.body("application/x-www-form-urlencoded", "choice=complete").try_send();
        }
        until("the gateway has the debit", || intent_statuses(&world) != json!([]));
        world.pass_hours(1);
        let (status, owed) = if comes_back { ("succeeded", 0) } else { ("canceled", RENT) };
        assert_eq!((intent_statuses(&world), s.sums()), (json!([status]), (owed, 0)), "{step}");
    }
}
