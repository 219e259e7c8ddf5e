//! The verdict on a case: what the client told its user, against what the money did.

use std::collections::HashSet;

use super::cases::{Plan, Twist};
use super::run::{Ending, Intent};
use super::scenario::{Debit, Try};
use super::timeline::timeline;
use crate::check::report::Case;
use crate::journal::Seen;

pub fn judge(plan: &Plan, intents: &[Intent]) -> Case {
    let mut case = Case::new(plan.name, plan.about);
    let (mut tries_before, mut debits_before, mut is_a_guess) = (0, 0, false);
    for Intent { runs, journal } in intents {
        let (earlier, tries) = journal.requests.split_at(tries_before.min(journal.requests.len()));
        let debits = journal.debits.get(debits_before..).unwrap_or_default();
        (tries_before, debits_before) = (journal.requests.len(), journal.debits.len());

        if debits.len() > 1 {
            let detail = format!("One intent had {} effects.", debits.len());
            case.fail("paid_twice", detail);
        }
        judge_keys(&mut case, earlier, tries);
        if let Some(run) = runs.last() {
            judge_ending(&mut case, plan, &run.ending, (tries, debits));
            is_a_guess |= debits.is_empty()
                && matches!(run.ending.last_line(), Some("not_paid" | "not_done"));
        }
    }

    let journal = intents.last().map(|last| &last.journal);
    for finding in journal.iter().flat_map(|it| it.findings.iter().chain(&it.advice)) {
        match finding.code.as_str() {
            // The journal has to guess which tries are one intent. The check knows.
            // The count has shown whether these did harm.
            "key_changed_on_retry" | "retried_with_no_key" => {}
            // A client can learn that it paid in ways that the journal does not see, such as from
            // the status of an answer that was cut short. Only the API can say that it did not.
            "outcome_never_learned" if !is_a_guess => {}
            // An answer that is sent as the client dies can look as if it had arrived.
            "retried_after_final_answer" if plan.twist == Some(Twist::Kills) => {}
            code => case.fail(code, &finding.detail),
        }
    }
    case.timeline = timeline(intents);
    case
}

fn judge_keys(case: &mut Case, earlier: &[Try], tries: &[Try]) {
    let keys = |tries: &[Try]| -> HashSet<String> {
        tries.iter().filter_map(|it| it.key.clone()).collect()
    };
    if !keys(tries).is_disjoint(&keys(earlier)) {
        let detail = "A second payment was sent under the first one's key, so it only got a replay. \
                      Make a new key for each intent, and do not derive it from the body.";
        case.fail("key_reused_for_new_intent", detail);
    }
    if keys(tries).len() > 1 {
        let was_declined =
            |first: &Try| first.status == Some(402) && first.outcome == Seen::Executed;
        if tries.first().is_some_and(was_declined) {
            let detail = "A declined payment was tried again under a new key. Stop at a 402, and \
                          leave another try to the user.";
            case.fail("retried_after_final_answer", detail);
        } else {
            let detail = "One intent was sent under more than one key. Make the key once, save it \
                          before the first try, and keep it until the outcome is known.";
            case.fail("key_changed_on_retry", detail);
        }
    }
}

fn judge_ending(
    case: &mut Case,
    plan: &Plan,
    ending: &Ending,
    (tries, debits): (&[Try], &[Debit]),
) {
    let (truth, fact) = match debits.first() {
        None => (["not_paid", "not_done"], "it had no effect"),
        Some(debit) if debit.status == "processing" => {
            (["processing"; 2], "the debit is processing")
        }
        Some(_) => (["paid", "done"], "it had its effect"),
    };
    let fix = plan.fix;
    let (code, detail) = match ending {
        Ending::Killed => return,
        Ending::TookTooLong { was_held: true } => (
            "no_timeout",
            "It was still waiting for its first answer. Give each try a timeout, and then retry \
             with the same key. If yours is longer than the check waited, raise --patience."
                .into(),
        ),
        Ending::TookTooLong { was_held: false } => {
            ("never_finished", format!("It was still running when --patience ran out. {fix}."))
        }
        Ending::Said { last_line, last_words } => match last_line.as_str() {
            "unknown" if tries.last().is_some_and(met_a_busy_sandbox) => {
                case.skipped = Some("The machine was too busy to answer the last run.".into());
                return;
            }
            "unknown" => (
                "still_unknown",
                format!("It said unknown on its last run, when the trouble was over. {fix}."),
            ),
            "paid" | "done" | "not_paid" | "not_done" | "processing" if tries.is_empty() => {
                ("never_sent", format!("It said {last_line} without sending its request. {fix}."))
            }
            told if truth.contains(&told) => return,
            "paid" | "done" | "not_paid" | "not_done" | "processing" => {
                ("wrong_outcome", format!("It said {last_line}, but {fact}. {fix}."))
            }
            _ => (
                "bad_last_line",
                format!(
                    "The last line on stdout must be done, not_done or unknown, or in the sandbox paid, \
                     not_paid or processing. \
                     {last_words}"
                ),
            ),
        },
    };
    case.fail(code, detail);
}

/// Whether it got a 503 that no fault had asked for.
fn met_a_busy_sandbox(request: &Try) -> bool {
    request.status == Some(503) && request.outcome != Seen::Failed
}
