//! The columns by which a payment or a refund is followed up: when the worker next checks it, and
//! when a manager must. Nothing polls the gateway for an outcome, because the sweep brings those.

use std::time::Duration;

use super::payment::Payment;
use super::refund::Refund;
use crate::clock::{DAY, HOUR, Moment};
use crate::gateway::LONGEST_SENDING;
use crate::rules::status::{PaymentStatus, RefundStatus};

/// Banks settle a debit or a refund in about a week at most. After two, something is wrong.
const LONGEST_WITH_BANK: Duration = DAY.saturating_mul(14);

pub struct FollowUp<'a> {
    created_at: Moment,
    pub is_open: bool,
    /// It is open, and we know of no record of it at the gateway.
    pub is_unanswered: bool,
    pub is_with_bank: bool,
    /// How many sends may have begun work at the gateway.
    pub open_sends: &'a mut i32,
    pub check_at: &'a mut Option<Moment>,
    checks: &'a mut i32,
    pub needs_review: &'a mut bool,
}

impl FollowUp<'_> {
    pub fn has_never_started(&self) -> bool {
        self.is_unanswered && *self.open_sends == 0 && !*self.needs_review
    }

    pub fn deadline(&self) -> Moment {
        self.created_at + if self.is_with_bank { LONGEST_WITH_BANK } else { LONGEST_SENDING }
    }

    /// Puts the next check off, so that other workers leave the row alone meanwhile. If money may
    /// have moved and the deadline has passed, it asks for a manager instead.
    pub fn put_off(&mut self, now: Moment, first_pause: Duration) {
        let soon = now.back_off(*self.checks, first_pause, HOUR);
        *self.checks += 1;
        *self.check_at = if !self.is_open {
            None
        } else if self.has_never_started() {
            Some(soon)
        } else if now >= self.deadline() {
            return self.ask_for_review();
        } else {
            Some(if self.is_with_bank { self.deadline() } else { soon.min(self.deadline()) })
        };
    }

    /// Starts the schedule again, after news from the gateway.
    pub fn restart(&mut self, now: Moment) {
        *self.needs_review = false;
        let next = if self.is_with_bank { self.deadline() } else { self.check_at.unwrap_or(now) };
        *self.check_at = self.is_open.then_some(next);
    }

    /// Stops all sending and checking.
    pub fn ask_for_review(&mut self) {
        (*self.needs_review, *self.check_at) = (true, None);
    }
}

impl Payment {
    pub fn follow_up(&mut self) -> FollowUp<'_> {
        FollowUp {
            created_at: self.created_at,
            is_open: self.status.is_open(),
            is_unanswered: self.status == PaymentStatus::Pending && self.gateway_intent.is_none(),
            is_with_bank: self.status == PaymentStatus::Processing,
            open_sends: &mut self.open_sends,
            check_at: &mut self.check_at,
            checks: &mut self.checks,
            needs_review: &mut self.needs_review,
        }
    }
}

impl Refund {
    pub fn follow_up(&mut self) -> FollowUp<'_> {
        let is_open = self.status == RefundStatus::Pending;
        FollowUp {
            created_at: self.created_at,
            is_open,
            is_unanswered: is_open && self.gateway_refund.is_none(),
            is_with_bank: is_open && self.gateway_refund.is_some(),
            open_sends: &mut self.open_sends,
            check_at: &mut self.check_at,
            checks: &mut self.checks,
            needs_review: &mut self.needs_review,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_may_have_moved_money_is_left_to_a_manager() {
        let created_at = Moment::real();
        for (state, mut open_sends, age, next_check) in [
            ("unanswered", 0, 1, Some(2)),
            ("unanswered", 0, 30, Some(31)),
            ("unanswered", 1, 22, Some(23)),
            ("unanswered", 1, 23, None),
            ("waits for the payer", 1, 1, Some(2)),
            ("waits for the payer", 1, 23, None),
            ("with the bank", 1, 30, Some(14 * 24)),
            ("with the bank", 1, 14 * 24, None),
            ("settled", 1, 1000, None),
        ] {
            let (mut check_at, mut needs_review) = (None, false);
            let mut follow_up = FollowUp {
                created_at,
                is_open: state != "settled",
                is_unanswered: state == "unanswered",
                is_with_bank: state == "with the bank",
                open_sends: &mut open_sends,
                check_at: &mut check_at,
                checks: &mut 9,
                needs_review: &mut needs_review,
            };
            follow_up.put_off(created_at + age * HOUR, Duration::from_secs(30));
            assert_eq!(
                check_at,
                next_check.map(|hours| created_at + hours * HOUR),
                "{state} {age}"
            );
            assert_eq!(needs_review, next_check.is_none() && state != "settled", "{state} {age}");
        }
    }
}
