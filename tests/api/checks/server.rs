//! `check server`, on the service and on servers that are wrong on purpose.

use std::net::TcpStream;
use std::process::Command;

use tempfile::TempDir;

use super::toy_server::{self, Quirk, Style};
use super::{cannot_run, cases, findings, free_address};
use crate::support::*;

const DEMO: &str = "00000000-0000-4000-8000-000000000000";
const DEMO_LEASE: &str = "00000000-0000-4000-8000-000000000001";

fn check_route(url: &str, path: &str, counting: bool) -> Command {
    let mut check = rentonce(&["check", "server", &format!("{url}{path}"), "--format=json"]);
    check.args(["--header=Authorization: ann-hunter2", "--patience=2s"]);
    check.args(
        counting
            .then(|| [format!("--count-url={url}/count"), "--count-pointer=/orders".into()])
            .into_iter()
            .flatten(),
    );
    check
}

fn check_toy(quirk: Quirk, counting: bool) -> Command {
    let [url, replica] = toy_server::start(Style::Usual, quirk);
    let mut check = check_route(&url, "/orders", counting);
    check.args([
        "--other-body=[]",
        "--other-user=authorization:bob-1",
        "--same-user=Authorization: ann-2",
    ]);
    check.args([format!("--other-url={url}/gifts"), format!("--replica={replica}/orders")]);
    check
}

#[test]
fn the_service_passes_every_case_and_is_stopped_afterwards() {
    let (address, data, db) = (free_address(), TempDir::new().unwrap(), Db::new());
    let body = |amount| json!({ "lease_id": DEMO_LEASE, "amount": amount, "payment_method": VISA, "prepay": true });
    let mut check = rentonce(&["check", "server", &format!("http://{address}/api/payments")]);
    check.args(["--body", &body(100).to_string(), "--other-body", &body(101).to_string()]);
    check.arg(format!("--count-url=http://{address}/sandbox/scenarios/{DEMO}/count"));
    check.arg("--header=Authorization: Bearer demo-tenant");
    check.arg("--other-user=Authorization: Bearer demo-roommate");
    check.args(["--", env!("CARGO_BIN_EXE_rentonce"), "sandbox", "--claim-timeout=1s"]);
    check.args(["--listen", &address, "--data-dir"]).arg(data.path()).env("DATABASE_URL", &db.url);
    let ran = run(&mut check);
    assert!(ran.stdout.ends_with("\n9 passed, 0 failed, 5 skipped\n"), "{ran:#?}");
    assert!(ran.code == 0 && !ran.stdout.contains("never got"), "{ran:#?}");
    assert!(TcpStream::connect(address).is_err());
}

#[test]
fn each_wrong_server_fails_for_its_own_cause_only() {
    // The finding with a count, and the one that comparing answers gives.
    for (quirk, case, codes) in [
        (Quirk::IgnoresKeys, "replay", ["ran_twice", "replay_differs"]),
        (Quirk::ForgetsLocation, "replay", ["replay_differs"; 2]),
        (Quirk::ChecksThenInserts, "many_at_once", ["ran_twice", "replay_differs"]),
        (Quirk::KeysOnHost, "replica", ["ran_twice", "replay_differs"]),
        (Quirk::IgnoresBody, "other_body", ["other_body_replayed"; 2]),
        (Quirk::KeysOnBodyToo, "other_body", ["other_body_ran"; 2]),
        (Quirk::IgnoresPath, "other_url", ["other_url_replayed"; 2]),
        (Quirk::SharesKeys, "other_user", ["answer_leaked"; 2]),
        (Quirk::KeysOnToken, "same_user", ["ran_twice", "replay_differs"]),
        (Quirk::ReplaysToAnyone, "no_credential", ["answer_leaked"; 2]),
        (Quirk::CutsLongKeys, "malformed_keys", ["keys_collide"; 2]),
        (Quirk::IgnoresOddKeys, "malformed_keys", ["ran_twice", "replay_differs"]),
    ] {
        for (counting, code) in [true, false].into_iter().zip(codes) {
            let found = findings(&mut check_toy(quirk, counting));
            assert_eq!(found, (1, vec![format!("{case} {code}")]), "{quirk:?}");
        }
    }
    assert_eq!(findings(&mut check_toy(Quirk::StoresHalfABody, true)).1, ["cut_off key_spoiled"]);
    let locked = findings(&mut check_toy(Quirk::LeavesKeyLocked, true));
    assert_eq!(locked.1, ["many_at_once effect_without_answer"]);
}

#[test]
fn each_house_style_passes_when_it_is_safe_and_fails_when_it_is_not() {
    for (style, path, flags) in [
        (Style::OwnHeader, "/orders", &["--key-header=X-Request-Id"][..]),
        (Style::KeyInBody, "/orders", &[r#"--body={"token": "{{key}}"}"#]),
        (Style::KeyInUrl, "/orders/{{key}}", &["--method=put"]),
        (Style::UniqueOrderNumber, "/orders", &[r#"--body={"number": {{unique}}}"#]),
        (Style::RequestId, "/orders", &["--ignore=/request_id"]),
        (Style::ReplaysAs200, "/orders", &[]),
        (Style::Redirects, "/orders", &[]),
        (Style::ConstantAnswer, "/orders", &[]),
    ] {
        let found = [Quirk::Waits, Quirk::ChecksThenInserts].map(|quirk| {
            findings(check_route(&toy_server::start(style, quirk)[0], path, true).args(flags))
        });
        assert_eq!(found, [(0, vec![]), (1, vec!["many_at_once ran_twice".into()])], "{style:?}");
    }
}

#[test]
fn it_names_the_flag_that_a_house_style_needs() {
    let check = |style, quirk, counting| {
        check_route(&toy_server::start(style, quirk)[0], "/orders", counting)
    };
    let ran = run(&mut check(Style::RequestId, Quirk::Waits, true));
    assert!(ran.code == 1 && ran.stdout.contains("add --ignore /request_id"), "{ran:#?}");
    cannot_run(&mut check(Style::UniqueOrderNumber, Quirk::Waits, true), "{{unique}}");
    cannot_run(&mut check(Style::ConstantAnswer, Quirk::IgnoresKeys, false), "--count-url");
}

#[test]
fn where_services_fairly_differ_it_only_adds_a_note() {
    for (quirk, note) in [(Quirk::Waits, "No copy got a 409"), (Quirk::Strict, "request got 409")] {
        let (code, cases) = cases(&mut check_toy(quirk, true));
        let notes = column(&cases.into(), "notes").to_string();
        assert!(code == 0 && notes.contains(note), "{quirk:?}: {notes}");
    }
}

#[test]
fn it_says_what_it_skipped_for_want_of_a_flag() {
    let url = format!("{}/orders", toy_server::start(Style::Usual, Quirk::Waits)[0]);
    let ran = run(&mut rentonce(&[
        "check",
        "server",
        &url,
        "--format=junit",
        "--header=Authorization: a-1",
    ]));
    assert_eq!(ran.code, 0);
    assert!(ran.stdout.contains(r#"tests="14" failures="0" skipped="10""#), "{}", ran.stdout);
    for flag in ["--other-body", "--other-user", "--count-url", "after --", "--via", "--replica"] {
        assert!(ran.stdout.contains(flag), "{flag}: {}", ran.stdout);
    }
}

#[test]
fn a_password_is_hidden_even_when_the_service_has_decoded_it() {
    let url = format!("http://{}/", free_address());
    let mut check = rentonce(&[
        "check",
        "server",
        &url,
        "--",
        "sh",
        "-c",
        "(echo hunter2@pw; echo '  at main') >&2",
    ]);
    cannot_run(check.env("SHOP_URL", "postgres://me:hunter2%40pw@127.0.0.1:1/shop"), "***");
}

#[test]
fn one_case_can_be_run_alone() {
    let (code, cases) = cases(check_toy(Quirk::SharesKeys, true).arg("--case=replay"));
    assert_eq!((code, column(&cases.into(), "name")), (0, json!(["replay"])));
}

#[test]
fn a_check_that_cannot_run_says_why_and_exits_with_2() {
    let [toy, _] = toy_server::start(Style::Usual, Quirk::Waits);
    let (orders, closed) = (format!("{toy}/orders"), format!("http://{}", free_address()));
    let check = |url: &str, flags: &[&str]| {
        rentonce(
            &[&["check", "server", url, "--header=Authorization: ann-hunter2"], flags].concat(),
        )
    };
    cannot_run(&mut check(&closed, &[]), "gave no answer");
    cannot_run(&mut check(&closed, &["--", "/no/such/program"]), "cannot run");
    cannot_run(&mut check(&closed, &["--", env!("CARGO_BIN_EXE_rentonce"), "x"]), "See --help");
    cannot_run(&mut check(&orders, &["--", "unused"]), "listening at the URL already");
    cannot_run(&mut check(&toy, &[]), "got 404");
    cannot_run(&mut check(&orders, &["--count-url", &orders]), "a bare integer");
    cannot_run(&mut check(&orders, &["--count-command", "echo ann-hunter2"]), "but was: ***");
    cannot_run(&mut check(&orders, &["--count-command", "echo 7"]), "raised the count by 0");
    cannot_run(&mut check(&orders, &["--header", "Bearer hunter2"]), "'Name: value'");
    cannot_run(&mut check(&orders, &["--other-body", "{ }"]), "must differ");
    cannot_run(&mut check(&closed, &["--via=DATABASE_URL", "--", "unused"]), "--count-command");
}
