//! Worked examples. `workflows/simulation` tries the rules on whole leases.

use super::history::DebtKind::{Charge, Deposit, Fee, Rent};
use super::history::{Debt, DebtKind, Event, Money};
use super::pass::allocate;

const fn owe(kind: DebtKind, amount: i64) -> Event {
    Event::Debt(Debt { kind, amount, period: None })
}

fn money(amount: i64, lost: i64, pays_up_to: DebtKind, names: &[usize]) -> Event {
    let names = names.to_vec();
    Event::Money(Money { amount, lost, names, pays_up_to, payer: None, autopay_for: None })
}

fn pay(amount: i64) -> Event {
    money(amount, 0, Fee, &[])
}

fn prepay(amount: i64) -> Event {
    money(amount, 0, Deposit, &[])
}

const RENT: Event = owe(Rent, 1500);
/// Stands for the end of grace of the latest rent.
const GRACE: Event = Event::GraceEnds { debt: usize::MAX };

/// What was unpaid of each period when its grace ended.
fn unpaid_at_grace(events: &[Event]) -> Vec<i64> {
    let (mut history, mut debts, mut judged) = (Vec::new(), Vec::new(), Vec::new());
    for event in events {
        history.push(match event {
            Event::GraceEnds { .. } => {
                judged.push(debts.iter().rposition(|kind| *kind == Rent).unwrap());
                Event::GraceEnds { debt: judged[judged.len() - 1] }
            }
            Event::Debt(debt) => {
                debts.push(debt.kind);
                event.clone()
            }
            _ => event.clone(),
        });
    }
    let late = allocate(&history).late;
    judged.iter().map(|debt| late.get(debt).copied().unwrap_or(0)).collect()
}

#[test]
fn money_that_paid_a_charge_does_not_pay_rent_and_an_advance_is_only_lent() {
    let cases: [(&[Event], &[i64]); 9] = [
        (&[owe(Charge, 1500), pay(1500), RENT, GRACE], &[1500]),
        (&[owe(Charge, 90), prepay(1500), RENT, GRACE], &[0]),
        (&[owe(Charge, 90), RENT, pay(1500), GRACE], &[0]),
        (&[owe(Charge, 2000), prepay(1500), RENT, GRACE], &[0]),
        (&[owe(Charge, 90), prepay(4500), RENT, GRACE, RENT, GRACE, RENT, GRACE], &[0, 0, 0]),
        (&[pay(1500), owe(Charge, 90), RENT, GRACE], &[0]),
        (&[owe(Deposit, 1500), prepay(1500), RENT, GRACE], &[1500]),
        (&[prepay(1500), owe(Deposit, 1500), RENT, GRACE], &[0]),
        (&[RENT, GRACE, owe(Fee, 50), pay(1500), RENT, pay(1500), GRACE], &[1500, 0]),
    ];
    for (history, unpaid) in cases {
        assert_eq!(unpaid_at_grace(history), unpaid, "{history:?}");
    }
}

#[test]
fn what_is_open_follows_the_five_rules() {
    let refund = |amount| Event::Refund { money: 0, amount };
    let cases: [(&[Event], &[i64]); 7] = [
        (&[RENT, owe(Fee, 50), money(50, 0, Fee, &[1])], &[1500, 0]),
        (&[owe(Fee, 50), owe(Charge, 90), owe(Deposit, 900), RENT, pay(2410)], &[50, 80, 0, 0]),
        (&[owe(Charge, 90), prepay(1500)], &[0]),
        (&[owe(Charge, 90), prepay(1500), RENT], &[90, 0]),
        (&[RENT, owe(Charge, 90), pay(1600), refund(50)], &[0, 40]),
        (&[RENT, owe(Charge, 90), pay(1600), refund(110)], &[10, 90]),
        (&[owe(Deposit, 900), pay(900), pay(900), refund(900), RENT], &[0, 1500]),
    ];
    for (history, open) in cases {
        assert_eq!(allocate(history).open, open, "{history:?}");
    }
}

#[test]
fn lost_money_makes_late_only_the_period_that_nothing_else_would_have_paid() {
    const LOSS: Event = Event::Loss { money: 0 };
    let bounces = || money(1500, 1500, Fee, &[]);
    let refund = Event::Refund { money: 0, amount: 1500 };
    let cases: [(&[Event], &[i64]); 8] = [
        (&[RENT, owe(Charge, 1500), bounces(), pay(1500), LOSS, GRACE], &[0]),
        (&[RENT, bounces(), GRACE, RENT, pay(1500), GRACE, LOSS], &[1500, 0]),
        // From then on the tenant knows that a month is owed, and the next payment goes to it.
        (&[RENT, bounces(), GRACE, LOSS, RENT, pay(1500), GRACE], &[1500, 1500]),
        (&[RENT, bounces(), pay(1500), GRACE, LOSS], &[0]),
        (&[RENT, owe(Charge, 1500), bounces(), pay(1500), GRACE, LOSS], &[0]),
        (&[RENT, owe(Charge, 200), money(1700, 200, Fee, &[]), GRACE, LOSS], &[0]),
        (&[RENT, owe(Deposit, 1500), bounces(), money(1500, 0, Fee, &[1]), GRACE, LOSS], &[1500]),
        (&[RENT, pay(1500), GRACE, refund], &[0]),
    ];
    for (history, unpaid) in cases {
        assert_eq!(unpaid_at_grace(history), unpaid, "{history:?}");
    }
}
