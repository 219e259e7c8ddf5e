//! Two roommates and both their autopays go for one month's rent at once.

use std::time::Duration;

use fastrand::Rng;

use super::clients::Storm;
use crate::support::*;

pub struct Race(Scenario);

impl Race {
    /// The lease starts today, so an autopay is due as soon as it is turned on.
    pub fn new(world: &World) -> Self {
        Self(world.scenario().with_lease(json!({ "starts_on": "2027-01-10", "due_day": 10 })))
    }

    pub fn run(&self, storm: &Storm, rng: &mut Rng) {
        let s = &self.0;
        std::thread::scope(|scope| {
            for payer in [&s.tenant, &s.roommate] {
                // About as long as the worker takes to come by, so that either can be first.
                let hesitation = Duration::from_millis(rng.u64(..400));
                scope.spawn(move || {
                    let autopay = json!({ "payment_method": VISA, "max_amount": RENT });
                    let turn_on = payer.with_json("PUT", &s.path("/autopay"), autopay);
                    assert_eq!(storm.persist(&turn_on).status, 200);
                    std::thread::sleep(hesitation);
                    let tap = payer.post("/api/payments", s.payment(RENT, VISA)).key("rent");
                    let answer = storm.persist(&tap);
                    assert!(matches!(answer.status, 201 | 202 | 422), "{answer:?}");
                });
            }
        });
        storm.count("races");
    }

    /// There can be no debit at all: a restore can lose the winner before it is sent.
    pub fn check(&self, storm: &Storm) {
        let (debits, payments) = (self.0.debits(), self.0.payments());
        assert!(debits.iter().sum::<i64>() <= RENT, "the rent was debited twice: {payments:#}");
        assert_eq!(self.0.sums(), (RENT - debits.iter().sum::<i64>(), 0));
        for winner in payments.as_array().unwrap().iter().filter(|it| it["status"] == "succeeded") {
            let by_autopay = winner["origin"] == "autopay";
            storm.count(if by_autopay { "races won by autopay" } else { "races won by a tap" });
        }
    }
}
