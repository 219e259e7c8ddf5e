//! Many tenants pay, retry, refund and give up against three processes, while everything breaks.
//!
//! `STORM_INTENTS` and `STORM_SEED` change its size and its choices. The seed fixes what each
//! client does and which faults it meets; how the threads interleave is up to the machine.

mod checks;
mod clients;
mod listener;
mod race;
mod round;
mod weather;

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use fastrand::Rng;

use crate::support::*;
use clients::Storm;
use listener::Listener;
use race::Race;
use round::Round;
use weather::Weather;

const CLIENTS: usize = 24;

/// The storm must have had each of these, or it has proved less than it claims.
const PROOFS: [&str; 11] = [
    "processes killed",
    "backups restored",
    "webhook outages",
    "tries with no answer",
    "tries that got a replay",
    "refunds",
    "refunds at the gateway",
    "disputes",
    "races",
    "3-D Secure pages",
    "events delivered",
];

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

#[test]
fn nobody_pays_twice_in_a_storm() {
    let (rounds, seed) = (setting("STORM_INTENTS", 600) / round::LENGTH, setting("STORM_SEED", 1));
    let mut world =
        World::with(&["--claim-timeout=1s", "--worker-interval=250ms", "--log-level=warn"]);
    // Every lease is in every backup. A debit whose lease is lost would need the operator.
    let stages: Vec<_> = (0..rounds).map(|_| (world.scenario(), Race::new(&world))).collect();
    let listeners: Vec<_> = stages.iter().take(5).map(|(s, _)| Listener::subscribe(s)).collect();
    let storm = Storm::new(world.gateway.clone(), rounds * round::LENGTH);
    let mut weather = Weather::new(&mut world, &storm, Rng::with_seed(seed));

    let next_round = AtomicU64::new(0);
    let client = || {
        let mine =
            std::iter::repeat_with(|| next_round.fetch_add(1, SeqCst)).take_while(|n| *n < rounds);
        let played = mine.map(|n| {
            let (s, race) = &stages[usize::try_from(n).unwrap()];
            (s, race, Round::play(&storm, s, race, Rng::with_seed(seed << 32 | n)))
        });
        played.collect::<Vec<_>>()
    };
    let played: Vec<_> = std::thread::scope(|scope| {
        let clients: Vec<_> = (0..CLIENTS).map(|_| scope.spawn(client)).collect();
        weather.blow_until(|| clients.iter().all(std::thread::ScopedJoinHandle::is_finished));
        clients.into_iter().flat_map(|client| client.join().unwrap()).collect()
    });
    drop(weather);
    storm.progress.finish_and_clear();

    // The weather clears, the worker finishes what was left, and the banks take their time.
    listeners.iter().for_each(Listener::recover);
    world.restart();
    // A debit that the gateway finished just after a restore has paused the books again.
    world.settle();
    world.operate(&["resume"]);
    until("no outcome is unknown", || {
        world.pass_hours(1);
        world.db.count("payments WHERE status = 'pending'")
            + world.db.count("refunds WHERE status = 'pending'")
            == 0
    });
    // The last hour leaves the audit no recent event with which to excuse a difference.
    for hours in [4 * 24, 7 * 24, 1] {
        world.pass_hours(hours);
    }
    for (s, race, intents) in &played {
        checks::check_intents(&storm, s, intents);
        checks::check_balance(s);
        race.check(&storm);
    }
    for listener in &listeners {
        listener.check(&storm);
    }
    assert_eq!(world.db.count("unplaced"), 0);
    let audit = world.audit().stdout;
    assert!(audit.ends_with("pending: 0 (compared with the gateway)\ndifferences: 0\n"), "{audit}");

    let counts = storm.counts.lock().unwrap();
    println!("seed {seed}: {counts:#?}");
    for proof in PROOFS {
        assert!(counts.contains_key(proof), "the storm had no {proof}");
    }
}
