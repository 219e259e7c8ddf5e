//! The database stops, or comes back from an old backup.

use std::process::Command;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use crate::support::*;

fn pg_ctl(action: &str) {
    let command = format!("{} {action}", std::env::var("TEST_PG_CTL").unwrap());
    let ran = run(Command::new("sh").args(["-c", &command]));
    assert_eq!(ran.code, 0, "{ran:?}");
}

#[test]
#[ignore = "stops the PostgreSQL that TEST_PG_CTL controls, so it must run alone"]
fn the_service_rides_out_a_database_that_stops_under_load() {
    let world = World::hasty();
    let s = world.scenario();
    let (paid, done) = (AtomicUsize::new(0), AtomicBool::new(false));
    let keep_paying = |client: usize| {
        for round in (0..300).take_while(|_| !done.load(SeqCst)) {
            let pay = s.pay(50).key(&format!("{client}-{round}"));
            let answer = eventually("the payment is taken", || {
                let answer = pay.send();
                let waits =
                    matches!(answer.status, 409 | 503) && answer.header("retry-after").is_some();
                (!waits).then_some(answer)
            });
            assert_eq!(answer.status, 201, "{answer:?}");
            paid.fetch_add(1, SeqCst);
        }
    };
    std::thread::scope(|scope| {
        (0..3).for_each(|client| drop(scope.spawn(move || keep_paying(client))));
        until("there is load", || paid.load(SeqCst) > 20);
        pg_ctl("stop --mode immediate");
        s.pay(777).key("while down").gets_problem(503, "unavailable");
        world.api.request("GET", "/readyz").gets(503);
        world.api.request("GET", "/healthz").gets(200);

        let before = paid.load(SeqCst);
        pg_ctl("start");
        until("it has recovered", || paid.load(SeqCst) > before + 20);
        done.store(true, SeqCst);
    });
    assert_eq!(s.debits(), vec![50; paid.load(SeqCst)]);
}

/// Does something, and then puts the database back as it was before.
fn restore_after<T>(world: &mut World, something: impl FnOnce(&World) -> T) -> T {
    world.process.kill();
    let backup = world.db.copy();
    world.restart();
    let result = something(world);
    world.process.kill();
    world.db = backup;
    world.restart();
    result
}

#[test]
fn after_a_restore_the_audit_names_the_lost_debit_and_a_retry_does_not_repeat_it() {
    let mut world = World::new();
    let s = world.scenario();
    let paid = restore_after(&mut world, |_| s.pay(HALF).key("k").gets(201));
    let audit = world.audit();
    let debit = id(&s.journal()["debits"][0]);
    assert_eq!(audit.code, 1);
    assert!(
        audit.stdout.contains(&format!("debit {debit} of 75000 usd has no record")),
        "{audit:?}"
    );

    world.pass_hours(20);
    assert_eq!(s.pay(HALF).key("k").gets(201)["id"], paid["id"]);
    assert_eq!((s.debits(), s.sums()), (vec![HALF], (HALF, 0)));
}

#[test]
fn after_a_restore_another_amount_under_the_key_is_flagged_and_not_settled() {
    let mut world = World::new();
    let s = world.scenario();
    restore_after(&mut world, |_| s.pay(HALF).key("k").gets(201));
    assert_eq!(s.pay(RENT).key("k").gets(202)["needs_review"], true);
    assert_eq!((s.debits(), s.sums()), (vec![HALF], (RENT, RENT)));
    world.expects_differences = true;
}

#[test]
fn after_a_restore_autopay_finds_its_debit_though_the_gateway_has_forgotten_the_key() {
    let mut world = World::new();
    let s = world.scenario();
    let autopay = json!({ "payment_method": VISA, "max_amount": HALF });
    s.tenant.with_json("PUT", &s.path("/autopay"), autopay).gets(200);
    restore_after(&mut world, |world| {
        world.go_to("2027-02-01T00:10:00Z");
        world.pass_hours(30);
    });
    world.go_to("2027-02-04T00:00:00Z");
    assert_eq!((s.debits(), s.sums()), (vec![HALF], (2 * RENT - HALF, 0)));
}
