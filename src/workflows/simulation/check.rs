//! What must hold of every lease. It works from the script and plain sums, and uses none of `rules`.

use chrono::{Datelike, NaiveDate};

use super::drive::Lived;
use super::script::{Habit, Script, Step};

/// Each tenant's part is rounded on its own.
const ROUNDING: i64 = 3;

/// What a whole month's `amount` comes to from `due_on` to the end of that month.
fn prorated(amount: i64, due_on: NaiveDate) -> i64 {
    let days = i64::from(due_on.num_days_in_month());
    amount * (days - i64::from(due_on.day0())) / days
}

fn monthly_part(script: &Script, tenant: usize) -> i64 {
    let shares =
        script.habits.iter().map(|it| if let Habit::Share(share) = it { *share } else { 0 });
    let sharing_the_rest: i64 =
        script.habits.iter().map(|it| i64::from(*it == Habit::TheRest)).sum();
    match script.habits[tenant] {
        Habit::ByHand => 0,
        Habit::Share(share) => share,
        Habit::TheRest => (script.rent - shares.sum::<i64>()) / sharing_the_rest,
    }
}

pub fn autopay_takes_only_its_part(script: &Script, lived: &Lived) {
    for &(tenant, due_on, _) in &lived.debits {
        let sum = |rows: &[(usize, NaiveDate, i64)], who: Option<usize>| -> i64 {
            let its =
                rows.iter().filter(|row| row.1 == due_on && who.is_none_or(|who| who == row.0));
            its.map(|row| row.2).sum()
        };
        let paid = |who| sum(&lived.debits, who) + sum(&lived.cheques_for_rent, who);
        let part = prorated(monthly_part(script, tenant), due_on);
        assert!(
            paid(Some(tenant)) <= part + ROUNDING,
            "beyond a part on {due_on}: {script:?} {lived:?}"
        );
        let rent = prorated(script.rent, due_on);
        assert!(paid(None) <= rent, "collected twice on {due_on}: {script:?} {lived:?}");
    }
}

pub fn working_autopay_keeps_no_fee(script: &Script, lived: &Lived) {
    assert!(!script.autopay_works() || lived.fees == 0, "a fee was kept: {script:?} {lived:?}");
}

pub fn open_items_add_up(script: &Script, lived: &Lived) {
    for (balance, open) in &lived.standings {
        let adds_up = open.iter().sum::<i64>() == *balance.max(&0) && open.iter().all(|it| *it > 0);
        assert!(adds_up, "{open:?} is open of {balance}: {script:?}");
    }
}

pub fn no_fee_is_added(script: &Script, lived: &Lived, keener: &Lived) {
    let taken = |life: &Lived, due_on| -> i64 {
        life.debits.iter().filter(|it| it.1 == due_on).map(|it| it.2).sum()
    };
    // Autopay takes less from whoever has paid ahead. Then the twin has not paid more after all, and
    // a roommate who pays by hand is short sooner.
    let paid_less = lived.debits.iter().any(|it| taken(keener, it.1) < taken(lived, it.1));
    let twin = script.paying_earlier_or_more().unwrap();
    let is_excused = script.habits.contains(&Habit::ByHand)
        && (paid_less || frees_money_for_other_debts(script, &twin));
    assert!(
        is_excused || keener.fees <= lived.fees,
        "paying more added a fee: {twin:?} {keener:?} {lived:?}"
    );
}

/// A cheque that is sent ahead rightly pays a deposit that is open. And a cheque that it overtakes
/// may find no rent open, and rightly pay a charge.
fn frees_money_for_other_debts(script: &Script, twin: &Script) -> bool {
    let Some((was, is)) = script.steps.iter().zip(&twin.steps).find(|(was, is)| was != is) else {
        return false;
    };
    twin.steps.iter().any(|(on, step)| match step {
        Step::Charge { is_deposit: true, .. } => *on <= is.0,
        Step::Cheque { prepay: false, .. } => (is.0..=was.0).contains(on),
        _ => false,
    })
}
