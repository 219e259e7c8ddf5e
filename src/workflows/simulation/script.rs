//! What a seed decides: a lease's terms, and what happens to it on which day.

use chrono::{Datelike, Days, NaiveDate};

pub const DAYS: u64 = 190;

pub fn day(number: u64) -> NaiveDate {
    NaiveDate::from_ymd_opt(2027, 1, 1).unwrap() + Days::new(number)
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Habit {
    ByHand,
    Share(i64),
    TheRest,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    /// A cheque, which is entered so many days after it came.
    Cheque {
        tenant: usize,
        amount: i64,
        prepay: bool,
        days_late: u64,
        bounces: bool,
    },
    /// A cheque that names this month's rent, and comes on the due date before autopay runs.
    ChequeForRent {
        tenant: usize,
        amount: i64,
    },
    /// A card payment that waits for two days and then fails.
    AbandonedPayment {
        tenant: usize,
        amount: i64,
    },
    Charge {
        amount: i64,
        is_deposit: bool,
    },
    Credit(i64),
    /// The bank takes back the tenant's latest autopay, and may give it to us again a month later.
    Dispute {
        tenant: usize,
        is_won: bool,
    },
    EndOn(u64),
    Outage {
        days: u64,
    },
}

#[derive(Clone, Debug)]
pub struct Script {
    pub seed: u64,
    pub rent: i64,
    pub starts: u64,
    pub habits: Vec<Habit>,
    /// How long a debit is with the bank.
    pub days_to_settle: u64,
    pub steps: Vec<(u64, Step)>,
}

impl Script {
    pub fn new(seed: u64) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (rent, mut habits) = (rng.i64(60_000..300_000), Vec::new());
        let mut left = rent;
        for others in (0..rng.i64(1..=3)).rev() {
            let share = if others == 0 { left } else { left * rng.i64(20..60) / 100 };
            left -= share;
            let choices = [Habit::ByHand, Habit::TheRest, Habit::Share(share), Habit::Share(share)];
            habits.push(rng.choice(choices).unwrap());
        }
        let (starts, has_trouble) = (rng.u64(3..45), rng.bool());
        let mut steps = Vec::new();
        for _ in 0..rng.usize(4..16) {
            let (on, tenant, amount) =
                (rng.u64(1..DAYS - 15), rng.usize(..habits.len()), rng.i64(100..rent));
            let (days_late, bounces) = (rng.u64(..9).min(on), has_trouble && rng.u8(..4) == 0);
            let (due, ends) = (on - u64::from(day(on).day0()), on.max(starts) + rng.u64(..25));
            let step = match rng.u8(..12) {
                0 | 1 => (on, Step::Cheque { tenant, amount, prepay: false, days_late, bounces }),
                2 => (
                    on,
                    Step::Cheque { tenant, amount: amount * 3, prepay: true, days_late, bounces },
                ),
                3 => (due, Step::ChequeForRent { tenant, amount: amount / 4 }),
                4 => (due.saturating_sub(1), Step::AbandonedPayment { tenant, amount }),
                5 | 6 => (on, Step::Charge { amount, is_deposit: rng.u8(..4) == 0 }),
                7 => (on, Step::Credit(amount)),
                8 if has_trouble => (on, Step::Dispute { tenant, is_won: rng.bool() }),
                9 => {
                    steps.push((ends + rng.u64(..20), Step::EndOn(DAYS * 2)));
                    (on, Step::EndOn(ends))
                }
                10 => (due, Step::Outage { days: rng.u64(1..12) }),
                _ => continue,
            };
            steps.push(step);
        }
        let script = Self { seed, rent, starts, habits, days_to_settle: rng.u64(..2) * 8, steps };
        if seed.is_multiple_of(5) { script.paid_by_cheque_in_time(&mut rng) } else { script }
    }

    /// Random cheques are seldom in time, so without these few leases would have a fee to gain.
    fn paid_by_cheque_in_time(mut self, rng: &mut fastrand::Rng) -> Self {
        self.habits.fill(Habit::ByHand);
        let (tenant, amount) = (0, self.rent);
        let cheque = Step::Cheque { tenant, amount, prepay: false, days_late: 0, bounces: false };
        let due_days = (self.starts..DAYS).filter(|on| *on == self.starts || day(*on).day() == 1);
        let mut cheques: Vec<_> = due_days.map(|on| (on + 2, cheque)).collect();
        rng.shuffle(&mut cheques);
        self.steps.splice(..0, cheques);
        self
    }

    fn has_trouble(&self) -> bool {
        let is_trouble =
            |step: &Step| matches!(step, Step::Dispute { .. } | Step::Cheque { bounces: true, .. });
        self.steps.iter().any(|(_, step)| is_trouble(step))
    }

    pub fn autopay_works(&self) -> bool {
        !self.habits.contains(&Habit::ByHand) && !self.has_trouble()
    }

    /// The same lease with one more prepayment, or with one cheque sent ahead. Money that is taken
    /// back can land on another month then, so a lease with such trouble has no twin.
    pub fn paying_earlier_or_more(&self) -> Option<Self> {
        let (mut rng, mut twin) = (fastrand::Rng::with_seed(!self.seed), self.clone());
        let cheque = twin.steps.iter_mut().find(|(_, step)| matches!(step, Step::Cheque { .. }));
        if let Some((on, Step::Cheque { prepay, days_late, .. })) = cheque.filter(|_| rng.bool()) {
            (*on, *prepay, *days_late) =
                ((*on - *days_late).saturating_sub(rng.u64(1..40)), true, 0);
        } else {
            let (tenant, amount) = (rng.usize(..self.habits.len()), rng.i64(100..self.rent * 2));
            let step = Step::Cheque { tenant, amount, prepay: true, days_late: 0, bounces: false };
            twin.steps.push((rng.u64(..DAYS), step));
        }
        (!self.has_trouble()).then_some(twin)
    }
}
