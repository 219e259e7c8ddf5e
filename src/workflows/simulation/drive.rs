//! Living through one script, a day at a time.

use chrono::NaiveDate;
use serde_json::json;
use uuid::Uuid;

use super::script::{DAYS, Habit, Script, Step, day};
use crate::clock::Moment;
use crate::db::{AccountId, Connection, LeaseId, PaymentId, UserId};
use crate::gateway::NOT_THE_PAYERS_FAULT;
use crate::models::entry::{self, EntryKind, NewEntry};
use crate::models::lease::{Lease, LockedLease, with_lock};
use crate::models::payment::{self, Origin, Payment};
use crate::models::standing::Standing;
use crate::models::user::{Role, User, create_account};
use crate::rules::fees::FeeBasis;
use crate::rules::status::PaymentStatus::{self, Failed, Processing, Succeeded};
use crate::workflows::error::Result;
use crate::workflows::transfer::Transfer;
use crate::workflows::{autopay, bill, fees, lease_change, pay, payment_outcome, returns};

/// What the checks read.
#[derive(Debug, Default)]
pub struct Lived {
    /// Each debit of autopay that went through: its tenant, its due date and its amount.
    pub debits: Vec<(usize, NaiveDate, i64)>,
    /// The same for each cheque that named a rent.
    pub cheques_for_rent: Vec<(usize, NaiveDate, i64)>,
    /// The late fees, less those that were reversed.
    pub fees: i64,
    /// The balance and the open items, after each day on which the ledger changed.
    pub standings: Vec<(i64, Vec<i64>)>,
}

enum Later {
    Ends(PaymentId, PaymentStatus),
    WaitsForTheGateway(PaymentId),
    Bounces(PaymentId),
    IsWon(Box<Payment>),
}

struct Life<'a> {
    script: &'a Script,
    tenants: Vec<UserId>,
    today: u64,
    outage_ends: u64,
    later: Vec<(u64, Later)>,
    lived: Lived,
}

fn noon(number: u64) -> Moment {
    day(number).and_hms_opt(12, 0, 0).unwrap().and_utc().into()
}

pub fn live(conn: &mut Connection, script: &Script) -> Result<Lived> {
    let account = create_account(conn, AccountId(Uuid::new_v4()), "A".into(), noon(0))?.account_id;
    let tenant = |_| User::new(account, Role::Tenant, "T".into(), noon(0)).insert(conn).unwrap().id;
    let tenants: Vec<_> = script.habits.iter().map(tenant).collect();
    let lease = new_lease(account, script);
    lease.insert(conn, &tenants)?;
    let mut life = Life {
        script,
        tenants,
        today: 0,
        outage_ends: 0,
        later: Vec::new(),
        lived: Lived::default(),
    };
    with_lock(conn, lease.id, noon(0), |lease| {
        life.turn_autopays_on(lease)?;
        for today in 0..DAYS {
            (life.today, lease.now) = (today, noon(today));
            life.pass_the_day(lease)?;
        }
        life.sum_up(lease)
    })
}

impl Life<'_> {
    fn turn_autopays_on(&self, lease: &mut LockedLease<'_>) -> Result<()> {
        for (tenant, habit) in self.tenants.iter().zip(&self.script.habits) {
            let share = match habit {
                Habit::ByHand => continue,
                Habit::Share(share) => Some(*share),
                Habit::TheRest => None,
            };
            let (payment_method, max_amount) = ("pm".into(), self.script.rent * 3);
            autopay::set(lease, *tenant, autopay::Terms { payment_method, max_amount, share })?;
        }
        Ok(())
    }

    fn pass_the_day(&mut self, lease: &mut LockedLease<'_>) -> Result<()> {
        let (today, entries_before) = (self.today, lease.entry_count);
        if lease.unbilled_from == lease.today() {
            bill::post_rent(lease)?;
        }
        for (_, step) in self.script.steps.iter().filter(|(on, _)| *on == today) {
            lease.now = lease.now + std::time::Duration::from_secs(1);
            self.take(lease, *step)?;
        }
        for (_, it) in self.later.extract_if(.., |(on, _)| *on == today).collect::<Vec<_>>() {
            self.follow_up(lease, it)?;
        }
        while let Some(payment) = autopay::next_payment(lease)? {
            payment.insert(lease)?;
            self.send(lease, payment.id)?;
        }
        if lease.fees_at.is_some_and(|at| at <= lease.now) {
            fees::judge(lease)?;
        }
        if lease.entry_count > entries_before {
            let (conn, row) = lease.parts();
            let open = Standing::load(conn, row)?.items.iter().map(|item| item.open).collect();
            self.lived.standings.push((lease.balance, open));
        }
        Ok(())
    }

    fn take(&mut self, lease: &mut LockedLease<'_>, step: Step) -> Result<()> {
        let new = |lease: &LockedLease<'_>, tenant: usize, amount| Payment {
            prepay: amount > lease.payable(),
            ..Payment::new(
                PaymentId(Uuid::new_v4()),
                lease,
                self.tenants[tenant],
                amount,
                lease.now,
            )
        };
        let cheque =
            |it: Payment| Payment { origin: Origin::Offline, tenant_id: Some(it.user_id), ..it };
        let item = |kind, amount| NewEntry::new(Uuid::new_v4().to_string(), kind, amount, "Item");
        match step {
            Step::Cheque { tenant, amount, prepay, days_late, bounces } => {
                let it = cheque(new(lease, tenant, amount));
                let it = Payment {
                    prepay: prepay || it.prepay,
                    paid_on: day(self.today - days_late),
                    ..it
                };
                pay::record_offline(lease, &it)?;
                self.later.extend(bounces.then_some((self.today + 9, Later::Bounces(it.id))));
            }
            Step::ChequeForRent { tenant, amount } => {
                let (entries, today) = (entry::all_of(lease.conn, lease.id)?, lease.today());
                let applies_to =
                    entries.iter().find(|it| it.period_on == Some(today)).map(|it| it.id);
                pay::record_offline(
                    lease,
                    &Payment { applies_to, ..cheque(new(lease, tenant, amount)) },
                )?;
                self.lived.cheques_for_rent.extend(applies_to.map(|_| (tenant, today, amount)));
            }
            Step::AbandonedPayment { tenant, amount } => {
                let it = Payment { prepay: true, ..new(lease, tenant, amount) };
                it.insert(lease)?;
                self.later.push((self.today + 2, Later::Ends(it.id, Failed)));
            }
            Step::Charge { amount, is_deposit } => {
                let category = is_deposit.then(|| "deposit".into());
                lease_change::adjust(
                    lease,
                    NewEntry { category, ..item(EntryKind::Charge, amount) },
                )?;
            }
            Step::Credit(amount) => {
                lease_change::adjust(lease, item(EntryKind::Credit, -amount))?;
            }
            Step::Dispute { tenant, is_won } => {
                let theirs = payment::all_of(lease.conn, lease.id)?.into_iter().filter(|it| {
                    (it.user_id, it.origin, it.status)
                        == (self.tenants[tenant], Origin::Autopay, Succeeded)
                });
                if let Some(it) = theirs.max_by_key(|it| it.created_at) {
                    dispute(lease, &it, &[-it.amount])?;
                    self.later
                        .extend(is_won.then_some((self.today + 30, Later::IsWon(Box::new(it)))));
                }
            }
            Step::EndOn(last_day) => lease_change::set_last_day(lease, Some(day(last_day)))?,
            Step::Outage { days } => self.outage_ends = self.outage_ends.max(self.today + days),
        }
        Ok(())
    }

    fn send(&mut self, lease: &mut LockedLease<'_>, id: PaymentId) -> Result<()> {
        if self.today < self.outage_ends {
            self.later.push((self.today + 1, Later::WaitsForTheGateway(id)));
            return Ok(());
        } else if self.script.days_to_settle == 0 {
            return report(lease, id, Succeeded);
        }
        self.later.push((self.today + self.script.days_to_settle, Later::Ends(id, Succeeded)));
        report(lease, id, Processing)
    }

    fn follow_up(&mut self, lease: &mut LockedLease<'_>, later: Later) -> Result<()> {
        match later {
            Later::Ends(id, status) => report(lease, id, status),
            Later::Bounces(id) => {
                Ok(Payment::change(lease, id, returns::take_back_whole).map(drop)?)
            }
            Later::IsWon(it) => dispute(lease, &it, &[-it.amount, it.amount]),
            Later::WaitsForTheGateway(id) => {
                let too_old = (self.today < self.outage_ends).then_some(NOT_THE_PAYERS_FAULT);
                let (it, ()) = Payment::change(lease, id, |lease, it| {
                    let code = it.reason_not_to_send(lease)?.or(too_old);
                    code.map_or(Ok(()), |code| it.give_up(lease, code))
                })?;
                if it.status == Failed { Ok(()) } else { self.send(lease, id) }
            }
        }
    }

    fn sum_up(mut self, lease: &mut LockedLease<'_>) -> Result<Lived> {
        for it in payment::all_of(lease.conn, lease.id)?.iter().filter(|it| it.status != Failed) {
            let tenant = self.tenants.iter().position(|id| *id == it.user_id).unwrap();
            self.lived.debits.extend(it.due_on.map(|due_on| (tenant, due_on, it.amount)));
        }
        let entries = entry::all_of(lease.conn, lease.id)?;
        let about_fees = entries.iter().filter(|it| it.description.starts_with("Late fee"));
        Ok(Lived { fees: about_fees.map(|it| it.amount).sum(), ..self.lived })
    }
}

fn report(lease: &mut LockedLease<'_>, id: PaymentId, status: PaymentStatus) -> Result<()> {
    Payment::change(lease, id, |lease, it| payment_outcome::report(lease, it, status, None))?;
    Ok(())
}

fn dispute(lease: &mut LockedLease<'_>, payment: &Payment, movements: &[i64]) -> Result<()> {
    let movement = |(created, amount)| json!({ "id": format!("txn_{created}"), "amount": amount, "currency": "usd", "created": created });
    let movements: Vec<_> = movements.iter().enumerate().map(movement).collect();
    let dispute =
        json!({ "id": "du_1", "amount": payment.amount, "balance_transactions": movements });
    let dispute = serde_json::from_value(dispute).unwrap();
    Payment::change(lease, payment.id, |lease, it| returns::apply_dispute(lease, it, &dispute))?;
    Ok(())
}

fn new_lease(account_id: AccountId, script: &Script) -> Lease {
    let starts_on = day(script.starts);
    Lease {
        id: LeaseId(Uuid::new_v4()),
        account_id,
        unit: "U".into(),
        rent: script.rent,
        currency: "usd".parse().unwrap(),
        due_day: 1,
        time_zone: "UTC".parse().unwrap(),
        starts_on,
        ends_on: None,
        bill_from: starts_on,
        grace_days: Some(5),
        fee_flat: Some(5000),
        fee_basis_points: None,
        fee_cap: None,
        balance: 0,
        pending: 0,
        entry_count: 0,
        unbilled_from: starts_on,
        bill_at: None,
        created_at: noon(0),
        fees_at: None,
        fee_rule_since: None,
        fee_basis: FeeBasis::Rent,
        fee_minimum: None,
        voided_at: None,
        deposit: 0,
        reminded_of: None,
    }
}
