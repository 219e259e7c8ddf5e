//! The tutorial's programs: the broken ones have their bug, and the sound ones do not.

#![allow(dead_code, reason = "each example has a `main`")]

#[path = "../../examples/check_then_insert.rs"]
mod check_then_insert;
#[path = "../../examples/key_in_send.rs"]
mod key_in_send;
#[path = "../../examples/retry_client.rs"]
mod retry_client;

use crate::support::*;

#[test]
fn a_key_made_in_send_pays_twice() {
    let world = World::new();
    let s = world.scenario();
    s.fault(json!({ "at": "committed", "do": "drop" }));
    key_in_send::pay(&world.api.url(), s.tenant.token.as_ref().unwrap(), &s.lease_id).unwrap();
    assert_eq!(s.debits(), [HALF, HALF]);
}

#[test]
fn check_then_insert_pays_twice() {
    assert_eq!(check_then_insert::race(check_then_insert::check_then_insert).unwrap(), 2);
    assert_eq!(check_then_insert::race(check_then_insert::just_insert).unwrap(), 1);
}

#[test]
fn the_retry_client_pays_once_through_every_trouble_and_a_restart() {
    let (world, folder) = (World::hasty(), tempfile::tempdir().unwrap());
    let (s, file) = (world.scenario(), folder.path().join("intent"));
    let script = json!([
        { "at": "arrived", "do": "fail", "status": 429 },
        { "at": "before_debit", "do": "fail", "status": 503, "times": 3 },
        { "at": "committed", "do": "truncate" },
        { "at": "arrived", "do": "fail", "status": 401 },
        { "at": "arrived", "do": "fail", "status": 403 },
    ]);
    s.queue(script).gets(200);
    let token = s.tenant.token.as_ref().unwrap();
    let pay = || retry_client::pay(&world.api.url(), token, &s.payment(HALF, VISA), &file);

    assert!(pay().unwrap_err().to_string().contains("401"));
    assert!(pay().unwrap_err().to_string().contains("403"));
    assert_eq!(pay().unwrap()["status"], "succeeded");
    assert_eq!((s.debits(), &s.journal()["findings"]), (vec![HALF], &json!([])));
    assert!(!file.exists());
}
