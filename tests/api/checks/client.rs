//! The contract of `check client`, with shell scripts that send nothing.

use std::process::Command;

use tempfile::TempDir;

use super::toy_server::{self, Quirk, Style};
use super::{cannot_run, findings};
use crate::support::*;

fn check(flags: &[&str], script: &str) -> Command {
    rentonce(&[&["check", "client", "--format=json"], flags, &["--", "sh", "-c", script]].concat())
}

#[test]
fn a_client_that_only_talks_fails_every_case() {
    let (code, found) = findings(&mut check(&[], "echo Paying; printf 'paid\\r\\n\\n'"));
    assert_eq!((code, found.len()), (1, 17), "{found:?}");
    assert!(found.iter().all(|finding| finding.ends_with(" never_sent")), "{found:?}");
}

#[test]
fn a_last_line_that_is_no_outcome_fails_and_so_does_a_run_that_never_ends() {
    let found =
        |flags, script| findings(check(flags, script).env("DATABASE_URL", "mysql://mine")).1;
    assert_eq!(found(&["--case=clean"], "echo paid; echo Done"), ["clean bad_last_line"]);
    assert_eq!(found(&["--case=clean", "--patience=200ms"], "sleep 600"), ["clean never_finished"]);
    let lingers = found(&["--case=clean", "--patience=3s"], "echo paid; sleep 600");
    assert_eq!(lingers, ["clean never_sent"], "its last line is judged");
}

#[test]
fn after_unknown_the_same_intent_is_run_three_more_times_in_the_same_folder() {
    let folder = TempDir::new().unwrap();
    let script = r#"echo >>"$RENTONCE_STATE_DIR/$RENTONCE_INTENT"
        echo $(wc -l <"$RENTONCE_STATE_DIR/$RENTONCE_INTENT") >>runs; echo unknown"#;
    let (_, found) = findings(check(&["--case=clean"], script).current_dir(&folder));
    assert_eq!(found, ["clean still_unknown"]);
    assert_eq!(std::fs::read_to_string(folder.path().join("runs")).unwrap(), "1\n2\n3\n4\n");
}

#[test]
fn a_client_check_that_cannot_run_exits_with_2() {
    cannot_run(&mut rentonce(&["check", "client", "--", "/no/such/program"]), "cannot run");
    cannot_run(&mut rentonce(&["check", "client"]), "<COMMAND>");
    cannot_run(&mut check(&["--case=lunch"], "true"), "answer_lost");
}

#[test]
#[ignore = "needs curl"]
fn a_client_of_any_api_is_graded_through_the_proxy() {
    let grade = |key: &str| {
        let [url, _] = toy_server::start(Style::OwnHeader, Quirk::Waits);
        let (upstream, count) = (format!("--upstream={url}"), format!("--count-url={url}/count"));
        let flags = [&*upstream, &count, "--count-pointer=/orders", "--key-header=x-request-id"];
        let script = format!(
            r#"curl -sf --noproxy '*' "$RENTONCE_URL/orders" -H 'Authorization: ann-1' -d '{{}}' \
                -H "x-request-id: {key}" -o /dev/null && echo done || echo unknown"#
        );
        findings(&mut check(&[&flags[..], &["--case=answer_lost"]].concat(), &script)).1
    };
    assert_eq!(grade("$RENTONCE_INTENT"), [""; 0]);
    assert_eq!(grade("$$"), ["answer_lost paid_twice", "answer_lost key_changed_on_retry"]);
}
