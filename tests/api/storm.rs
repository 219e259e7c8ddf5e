//! Many tenants pay, retry, refund and give up against three processes, while everything breaks.
//!
//! `STORM_INTENTS` and `STORM_SEED` change its size and its choices. The seed fixes what each
//! client does and which faults it meets; how the threads interleave is up to the machine.

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use fastrand::Rng;
use indicatif::{ProgressBar, ProgressStyle};

use crate::support::*;

const CLIENTS: usize = 24;
/// Intents on one lease.
const ROUND: u64 = 20;
const METHODS: [&str; 4] =
    [VISA, "pm_card_visa_chargeDeclined", "pm_usBankAccount_success", "pm_usBankAccount_dispute"];

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

struct Storm {
    /// The address of each process that is up.
    urls: Mutex<Vec<String>>,
    counts: Mutex<BTreeMap<&'static str, usize>>,
    progress: ProgressBar,
}

/// One wish to move money. Its amount is unique in its scenario, which is how a second debit
/// would be recognised whatever ids and keys it had.
struct Intent {
    list: &'static str,
    amount: i64,
    /// `None` if the client gave up first.
    answer: Option<(u16, Value)>,
}

impl Storm {
    fn count(&self, what: &'static str) {
        *self.counts.lock().unwrap().entry(what).or_default() += 1;
    }

    fn try_once(&self, request: &Request) -> Option<Reply> {
        let url = fastrand::choice(self.urls.lock().unwrap().iter()).unwrap().clone();
        let reply = request.via(&url).try_send();
        self.count(match &reply {
            None => "tries with no answer",
            Some(reply) if reply.is_replay() => "tries that got a replay",
            Some(reply) if reply.status == 409 => "tries that got 409",
            Some(reply) if reply.status >= 500 => "tries that got 5xx",
            Some(_) => "tries that got a first answer",
        });
        reply.filter(|reply| reply.status != 409 && reply.status < 500)
    }

    fn pursue(&self, rng: &mut Rng, request: &Request) -> Option<(u16, Value)> {
        let mut pause = std::time::Duration::ZERO;
        let answer = match rng.u8(..10) {
            0 => self.try_once(request),
            habit => std::thread::scope(|scope| {
                let double_tap = (habit == 1).then(|| scope.spawn(|| self.try_once(request)));
                let answer = eventually("the intent has an answer", || {
                    std::thread::sleep(pause);
                    pause = (pause * 2).clamp(ms(10), ms(250));
                    self.try_once(request)
                });
                if let Some(other) = double_tap.and_then(|tap| tap.join().unwrap()) {
                    assert_eq!(other.text, answer.text, "one key got two answers");
                }
                Some(answer)
            }),
        };
        self.count(if answer.is_some() { "intents answered" } else { "intents given up" });
        self.progress.inc(1);
        answer.map(|reply| (reply.status, reply.json))
    }

    fn round(&self, rng: &mut Rng, s: &Scenario, gateway: &Client) -> Vec<Intent> {
        let (mut intents, mut refundable) = (Vec::new(), Vec::new());
        for amount in (0..ROUND.cast_signed()).map(|n| 5000 - n) {
            let script = json!({ "leases": [s.lease_id], "faults": trouble(rng) });
            gateway.post(&format!("/fake/scripts/{}", s.id), script).gets(200);
            let method = METHODS[rng.usize(..12).saturating_sub(8)];
            let payer = if rng.bool() { &s.tenant } else { &s.roommate };
            let (list, request) = match (rng.u8(..6) == 0).then(|| refundable.pop()).flatten() {
                Some(payment) => ("refunds", s.refund(&payment, json!({ "amount": amount }))),
                None => ("debits", payer.post("/api/payments", s.payment(amount, method))),
            };
            let answer = self.pursue(rng, &request.key(&format!("intent-{amount}")));
            if let (Some((201, payment)), "debits") = (&answer, list) {
                refundable.push(payment.clone());
            }
            intents.push(Intent { list, amount, answer });
        }
        intents
    }

    /// Kills a process and starts another, each time that enough intents have passed.
    fn kill_processes(
        &self,
        world: &World,
        processes: &mut [Process],
        rng: &mut Rng,
        over: impl Fn() -> bool,
    ) {
        let every = (self.progress.length().unwrap() / 8).min(400);
        let mut next = every;
        while !over() {
            if self.progress.position() < next {
                std::thread::sleep(ms(5));
                continue;
            }
            let victim = &mut processes[rng.usize(..processes.len())];
            self.urls.lock().unwrap().retain(|url| *url != victim.url);
            victim.kill();
            assert!(!victim.log().contains("panicked"));
            *victim = world.replica();
            self.urls.lock().unwrap().push(victim.url.clone());
            self.count("processes killed");
            next += every;
        }
    }

    fn check(&self, s: &Scenario, intents: &[Intent]) {
        let (journal, payments) = (s.journal(), s.payments());
        let refunds = s.manager.list("/api/refunds");
        let ours = payments.as_array().unwrap().iter().chain(&refunds);
        let ours: HashMap<_, _> =
            ours.map(|row| (id(row), row["status"].as_str().unwrap())).collect();
        assert!(
            ours.values().all(|status| !matches!(*status, "pending" | "processing")),
            "{ours:?}"
        );

        for Intent { list, amount, answer } in intents {
            let moved = journal[list]
                .as_array()
                .unwrap()
                .iter()
                .filter(|one| one["amount"] == *amount)
                .count();
            assert!(moved <= 1, "{list} of {amount} were made {moved} times: {journal:#}");
            match answer {
                Some((201 | 202, made)) => {
                    let (status, failed) = (ours[&id(made)], ours[&id(made)] == "failed");
                    assert!(!failed || made["status"] == "pending", "{made} is now {status}");
                    assert_eq!(moved, usize::from(!failed), "{made} is now {status}");
                }
                Some((402, _)) => assert_eq!(moved, 0),
                Some(other) => panic!("an intent ended with {other:?}"),
                None => {}
            }
            if moved == 1 {
                self.count(list);
            }
        }
    }
}

fn ms(millis: u64) -> std::time::Duration {
    std::time::Duration::from_millis(millis)
}

fn trouble(rng: &mut Rng) -> Vec<Value> {
    let at = ["arrived", "claimed", "before_debit", "after_debit", "committed"][rng.usize(..5)];
    let request = match rng.u8(..8) {
        0 => Some(json!({ "at": at, "do": "drop", "times": rng.u8(1..=3) })),
        1 => Some(json!({ "at": at, "do": "fail", "status": 503, "times": rng.u8(1..=3) })),
        2 => Some(json!({ "at": at, "do": "delay", "ms": rng.u8(..100) })),
        3 if at != "before_debit" => Some(json!({ "at": at, "do": "fail", "status": 500 })),
        _ => None,
    };
    let webhook = match rng.u8(..4) {
        0 => Some(json!({ "at": "webhook", "do": "double" })),
        1 => Some(json!({ "at": "webhook", "do": "drop" })),
        2 => Some(json!({ "at": "webhook", "do": "delay", "ms": rng.u16(..2000) })),
        _ => None,
    };
    request.into_iter().chain(webhook).collect()
}

#[test]
fn nobody_pays_twice_in_a_storm() {
    let (rounds, seed) = (setting("STORM_INTENTS", 600) / ROUND, setting("STORM_SEED", 1));
    let mut world =
        World::with(&["--claim-timeout=1s", "--worker-interval=250ms", "--log-level=warn"]);
    let scenarios: Vec<_> = (0..rounds).map(|_| world.scenario()).collect();
    world.process.kill();
    let mut processes = [(); 3].map(|()| world.replica());
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} intents, {eta} left").unwrap();
    let storm = Storm {
        urls: Mutex::new(processes.iter().map(|process| process.url.clone()).collect()),
        counts: Mutex::default(),
        progress: ProgressBar::new(rounds * ROUND).with_style(style),
    };

    let next_round = AtomicU64::new(0);
    let client = || {
        let mine =
            std::iter::repeat_with(|| next_round.fetch_add(1, SeqCst)).take_while(|n| *n < rounds);
        let played = mine.map(|n| {
            let s = &scenarios[usize::try_from(n).unwrap()];
            (s, storm.round(&mut Rng::with_seed(seed << 32 | n), s, &world.gateway))
        });
        played.collect::<Vec<_>>()
    };
    let played: Vec<_> = std::thread::scope(|scope| {
        let clients: Vec<_> = (0..CLIENTS).map(|_| scope.spawn(client)).collect();
        let over = || clients.iter().all(std::thread::ScopedJoinHandle::is_finished);
        storm.kill_processes(&world, &mut processes, &mut Rng::with_seed(seed), over);
        clients.into_iter().flat_map(|client| client.join().unwrap()).collect()
    });
    storm.progress.finish_and_clear();

    // The weather clears, the worker finishes what was left, and the banks take their time.
    drop(processes);
    world.restart();
    until("no outcome is unknown", || {
        world.pass_hours(1);
        world.db.count("payments WHERE status = 'pending'")
            + world.db.count("refunds WHERE status = 'pending'")
            == 0
    });
    world.pass_hours(4 * 24);
    world.pass_hours(7 * 24);
    for (s, intents) in &played {
        storm.check(s, intents);
    }

    let counts = storm.counts.into_inner().unwrap();
    println!("seed {seed}: {counts:#?}");
    for proof in ["processes killed", "tries with no answer", "tries that got a replay", "refunds"]
    {
        assert!(counts.contains_key(proof), "the storm had no {proof}");
    }
}
