//! What pauses the books, what does not, and what a pause holds back.

use tempfile::TempDir;

use super::follow_the_manual;
use crate::collecting::receiver::Receiver;
use crate::reconcile::steps::*;
use crate::support::*;

fn enter_cheque(s: &Scenario) {
    let cheque = json!({ "amount": RENT, "method": "cheque", "reference": "7", "received_on": "2027-01-31", "prepay": true });
    s.manager.post(&s.path("/offline-payments"), cheque).gets(201);
}

#[test]
fn after_a_restore_by_the_manual_nothing_is_debited_charged_or_sent_until_resume() {
    let (mut world, folder) = (World::at("2027-01-31T12:00:00Z"), TempDir::new().unwrap());
    let all = [(); 4].map(|()| with_late_fee(&world, "2027-02-01"));
    let [cancelled, by_cheque, by_card, untouched] = &all;
    for s in &all {
        turn_on_autopay(s, RENT);
    }
    let receiver = Receiver::answering("200 OK");
    receiver.subscribe(by_card);
    follow_the_manual(&world, "Back up", folder.path());

    cancelled.tenant.request("DELETE", &cancelled.path("/autopay")).gets(204);
    enter_cheque(by_cheque);
    let mut early = by_card.payment(RENT, VISA);
    early["prepay"] = true.into();
    by_card.tenant.post("/api/payments", early).gets(201);
    world.settle();
    let done = || all.each_ref().map(|s| (s.debits(), late_fees(s), texts(s)));
    let (before, delivered) = (done(), receiver.deliveries().len());

    world.process.kill();
    follow_the_manual(&world, "Restore", folder.path());
    world.restart();
    world.go_to("2027-02-10T12:00:00Z");
    assert_eq!((done(), receiver.deliveries().len()), (before.clone(), delivered));
    assert_eq!(by_card.sums(), (0, 0), "the sweep goes on");
    assert_eq!(world.audit().code, 1);
    until("the log says so", || world.process.log().contains("`rentonce resume`"));

    cancelled.tenant.request("DELETE", &cancelled.path("/autopay")).gets(204);
    enter_cheque(by_cheque);
    let said = world.operate(&["resume"]);
    assert!(said.contains(&untouched.lease_id) && !said.contains(&cancelled.lease_id), "{said}");
    world.pass_hours(1);
    assert_eq!(all.each_ref().map(Scenario::debits), [vec![], vec![], vec![RENT], vec![RENT]]);
    assert_eq!(texts(by_card), before[2].2, "its receipt is not sent again");
    assert_texted(untouched, "was received");
    assert!(receiver.deliveries().len() > delivered);

    // The first to the tenth were paused, so the due date and five days of grace count from the 11th.
    world.go_to("2027-02-16T23:00:00Z");
    assert_eq!(all.each_ref().map(late_fees), [0; 4]);
    world.go_to("2027-02-17T01:00:00Z");
    assert_eq!(all.each_ref().map(late_fees), [1, 0, 0, 0]);
}

#[test]
fn a_restart_a_crash_a_replica_and_a_refund_in_the_dashboard_pause_nothing() {
    let mut world = World::new();
    let s = world.scenario();
    s.pay(HALF).gets(201);
    world.restart();
    let _replica = world.replica();
    refund_at_gateway(&world, &intent(&s), 100);
    world.process.signal("TERM");
    world.process.wait();
    world.restart_gateway();
    world.pass_hours(1);
    assert!(!world.is_paused());
    assert_eq!(world.operate(&["resume"]), "the books are not paused\n");
    assert_eq!(run(&mut world.command(&["resume", "--as-copy"])).code, 2);
}

#[test]
fn a_pause_serves_people_and_holds_back_a_payment_that_waits() {
    let (mut world, relay) =
        World::relayed(&["--worker-interval=1h", "--metrics-listen=127.0.0.1:0"]);
    let (waiting, present) = (world.scenario(), world.scenario());
    world.settle();
    relay.fail(DEBIT, 429);
    waiting.pay(RENT).gets(202);
    relay.mend();
    present.pay(100).gets(201);

    world.operate(&["pause"]);
    present.pay(HALF).gets(201);
    world.pass_hours(1);
    assert_eq!((waiting.debits(), texts(&present)), (vec![], vec![]));
    let metrics = Client::new(&world.process.line_after("metrics at ")).request("GET", "");
    assert!(metrics.gets(200).text.contains("rentonce_paused 1"));
    assert_eq!(run(&mut world.command(&["jobs", "run"])).code, 1);

    world.operate(&["resume"]);
    world.pass_hours(1);
    assert_eq!(waiting.debits(), [RENT]);
    assert_eq!(
        texts(&present),
        ["Your payment of 750.00 USD for Flat 2B was received. Thank you."]
    );
    assert!(metrics.gets(200).text.contains("rentonce_paused 0"));
}

#[test]
fn a_debit_or_a_refund_that_the_books_have_lost_pauses_them() {
    for loses_a_refund in [false, true] {
        let mut world = World::new();
        let s = world.scenario();
        let paid = s.pay(100).gets(201).json;
        world.process.kill();
        // With no place on record, only the gateway can show that this is a backup.
        let backup = world.db.copy();
        backup.execute("DELETE FROM facts WHERE name = 'place'").unwrap();
        world.restart();
        if loses_a_refund { s.refund(&paid, json!({})) } else { s.pay(HALF) }.gets(201);
        world.db = backup;
        world.restart();
        world.settle();
        assert!(world.is_paused());
        world.operate(&["resume"]);
    }
}

#[test]
fn books_that_go_back_under_a_running_server_are_paused() {
    let world = World::new();
    world.settle();
    world.db.execute("UPDATE facts SET value = '0' WHERE name = 'sweeps'").unwrap();
    world.settle();
    assert!(world.is_paused());
    world.operate(&["resume"]);
}

#[test]
fn a_copy_is_paused_and_as_a_copy_can_reach_nobody() {
    let mut world = World::at("2027-01-31T12:00:00Z");
    let (s, receiver) = (with_late_fee(&world, "2027-02-01"), Receiver::answering("200 OK"));
    charge(&s, 9000);
    let paid = s.pay(1000).gets(201).json;
    turn_on_autopay(&s, RENT);
    world.settle();
    receiver.subscribe(&s);
    let told = texts(&s);
    world.process.kill();
    let copy = world.db.copy();
    let original = std::mem::replace(&mut world.db, copy);

    world.restart();
    world.go_to("2027-02-01T12:00:00Z");
    assert!(world.is_paused());
    world.operate(&["resume", "--as-copy"]);
    s.pay(2000).gets(201);
    s.refund(&paid, json!({})).gets_problem(422, "amount_exceeds_refundable");
    world.pass_hours(1);
    assert_eq!((s.debits(), texts(&s), receiver.deliveries().len()), (vec![1000, 2000], told, 0));
    assert_eq!(world.audit().code, 0);
    let live = ["jobs", "run", "--gateway-url=https://127.0.0.1:1", "--gateway-key=sk_live_1"];
    assert_eq!(run(&mut world.command(&live)).code, 2);

    world.db = original;
    world.restart();
    world.settle();
    assert_eq!((column(&s.payments(), "amount"), world.is_paused()), (json!([1000]), false));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_restore_that_breaks_no_connection_is_noticed_before_the_next_debit() {
    let (world, folder) = (World::with(NO_WORKER), TempDir::new().unwrap());
    let s = world.scenario();
    world.switch_webhooks(false);
    world.settle();
    follow_the_manual(&world, "Back up", folder.path());
    s.pay(RENT).gets(201);
    let mut restore = std::process::Command::new("pg_restore");
    restore.args(["--clean", "--single-transaction", "--dbname", &world.db.url, "backup.dump"]);
    assert_eq!(run(restore.current_dir(&folder)).code, 0);

    let second = s.roommate.post("/api/payments", s.payment(RENT, VISA)).key("k").persist();
    assert_eq!((&second["code"], s.debits()), (&json!("amount_exceeds_payable"), vec![RENT]));
    assert!(world.is_paused());
    world.operate(&["resume"]);
}
