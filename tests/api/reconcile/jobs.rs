//! Jobs go on beside bad rows and a busy database.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use diesel::connection::SimpleConnection;

use super::steps::*;
use crate::support::*;

/// One more than a job loads at a time.
const MANY: usize = 201;

/// Leaves a payment and a refund that the worker has yet to send.
fn leave_unsent(s: &Scenario, relay: &Relay) {
    let paid = s.pay(1000).gets(201).json;
    relay.fail("POST /v1", 429);
    s.pay(2000).gets(202);
    s.refund(&paid, json!({})).gets(202);
    relay.mend();
}

#[test]
fn one_accounts_bad_rows_hold_up_no_job_for_another() {
    let (world, relay) = World::relayed(&["--worker-interval=1h", "--log-level=error"]);
    world.switch_webhooks(false);
    world.settle();
    let (bad, good) = (with_late_fee(&world, "2027-01-01"), with_late_fee(&world, "2027-01-01"));
    for _ in 0..MANY {
        turn_on_autopay(&bad.with_lease(json!({ "unit": "bad", "starts_on": "2027-02-01" })), RENT);
    }
    // Its midnight comes after that of the bad leases.
    let terms = json!({ "starts_on": "2027-02-01", "time_zone": "America/New_York" });
    let autopay = world.scenario().with_lease(terms);
    turn_on_autopay(&autopay, RENT);
    leave_unsent(&bad, &relay);
    leave_unsent(&good, &relay);
    // The sweep meets news of a refund whose row it cannot read.
    bad.refund(&bad.pay(3000).gets(201).json, json!({})).gets(201);

    let bad_leases = "leases SET currency = 'damaged' WHERE account_id IN \
        (SELECT account_id FROM leases WHERE unit = 'bad')";
    let bad_refund = "refunds SET created_at = 'infinity' WHERE amount = 3000";
    world.db.execute(&format!("UPDATE {bad_leases}; UPDATE {bad_refund}")).unwrap();
    let bad_account = bad.id.clone();
    relay.script(move |call, _| {
        (call.headers.get("rentonce-account") == Some(&bad_account)).then(|| Canned::failure(500))
    });
    world.failures_on_going_to(&world.in_hours(1));
    assert!(world.failures_on_going_to("2027-02-01T12:00:00Z") > 2 * MANY as u64);

    assert_eq!((good.debits(), good.moved("refunds")), (vec![1000, 2000], vec![1000]));
    assert_eq!((late_fees(&good), texts(&good).len()), (1, 4));
    assert_eq!((autopay.debits(), autopay.sums()), (vec![RENT], (0, 0)));

    let mend = "DELETE FROM autopays; UPDATE leases SET currency = 'usd'; \
        UPDATE refunds SET created_at = (SELECT created_at FROM payments WHERE id = payment_id)";
    world.db.execute(mend).unwrap();
    relay.mend();
    world.settle();
}

#[test]
fn an_autopay_that_the_gateway_refuses_fails_and_is_texted_even_when_it_is_late() {
    let (world, relay) = World::relayed(NO_WORKER);
    let s = with_late_fee(&world, "2027-02-01");
    turn_on_autopay(&s, RENT);
    let gone = json!({ "code": "resource_missing", "param": "customer" });
    relay.answer(DEBIT, vec![Canned::error(400, &gone)]);
    world.go_to("2027-02-01T01:30:00Z");
    world.pass_hours(1);
    assert_eq!((column(&s.payments(), "status"), s.sums()), (json!(["failed"]), (RENT, 0)));
    assert_texted(&s, "was declined");
}

#[test]
fn autopay_makes_as_many_calls_at_once_as_the_worker_is_wide() {
    const WIDTH: usize = 6;
    let (world, relay) = World::relayed(&["--worker-interval=1h", "--worker-width=6"]);
    let s = world.scenario();
    for _ in 0..2 * WIDTH {
        turn_on_autopay(&s.with_lease(json!({ "starts_on": "2027-02-01" })), RENT);
    }
    let (open, most_open) = (AtomicUsize::new(0), Arc::new(AtomicUsize::new(0)));
    let most = most_open.clone();
    relay.script(move |call, forward| {
        call.is(DEBIT).then(|| {
            most.fetch_max(open.fetch_add(1, SeqCst) + 1, SeqCst);
            until("that many calls are open", || most.load(SeqCst) >= WIDTH);
            let answer = forward();
            open.fetch_sub(1, SeqCst);
            answer
        })
    });
    world.go_to("2027-02-01T12:00:00Z");
    assert_eq!((most_open.load(SeqCst), s.debits()), (WIDTH, vec![RENT; 2 * WIDTH]));
}

#[test]
fn a_process_starts_while_another_holds_sqlites_write_lock() {
    let mut world = World::open(Db::sqlite(), tempfile::TempDir::new().unwrap(), NO_WORKER);
    let s = world.scenario();
    let mut busy = world.db.connect();
    busy.batch_execute("BEGIN IMMEDIATE").unwrap();
    world.restart();
    assert_eq!(s.sums(), (RENT, 0));
    assert_eq!(unplaced(&world), json!([]));
    assert_eq!(world.audit().code, 0);
}
