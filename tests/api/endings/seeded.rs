//! Every class of the gateway's answers, in random sequences, for payments, refunds and setups.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use fastrand::Rng;

use super::{SESSIONS, open_setup};
use crate::reconcile::steps::*;
use crate::support::*;

const EACH: i64 = 30;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
enum Class {
    /// A status that starts no work, with the error's code.
    TurnedAway(u16, &'static str),
    /// A status that says nothing. The work may be done behind it.
    Unclear(u16),
    UnstoredError,
    NotTheGateway,
    Unreadable,
    // From here on, the key gives the same answer for good.
    Declined,
    Refused,
    StoredError,
    OtherParameters,
}

const PASSING: [Class; 13] = [
    Class::TurnedAway(401, "api_key_expired"),
    Class::TurnedAway(403, "secret_key_required"),
    Class::TurnedAway(429, "rate_limit"),
    Class::TurnedAway(400, "testmode_charges_only"),
    Class::TurnedAway(404, "unknown_url"),
    Class::Unclear(409),
    Class::Unclear(424),
    Class::Unclear(502),
    Class::Unclear(503),
    Class::Unclear(504),
    Class::UnstoredError,
    Class::NotTheGateway,
    Class::Unreadable,
];
const LASTING: [Class; 4] =
    [Class::Declined, Class::Refused, Class::StoredError, Class::OtherParameters];

/// What one key has met.
#[derive(Default)]
struct History {
    has_worked: bool,
    was_unclear: bool,
    lasting: Option<Class>,
}

struct Weather {
    rng: Rng,
    is_well: bool,
    keys: HashMap<String, History>,
    given: HashSet<Class>,
}

impl Weather {
    fn answer(&mut self, call: &Call, forward: &dyn Fn() -> Canned) -> Option<Canned> {
        let key = self.keys.entry(call.headers["idempotency-key"].clone()).or_default();
        let is_replay = key.lasting.is_some();
        let class = key.lasting.or_else(|| match self.rng.u8(..20) {
            _ if self.is_well => None,
            0..2 => None,
            2..5 if !key.has_worked => self.rng.choice(LASTING),
            _ => self.rng.choice(PASSING),
        });
        let Some(class) = class else {
            key.has_worked = true;
            return None;
        };
        self.given.insert(class);
        key.lasting = LASTING.contains(&class).then_some(class);
        let is_clear = matches!(class, Class::TurnedAway(..) | Class::Declined | Class::Refused);
        key.was_unclear |= !is_clear;
        if !is_clear && !is_replay && class != Class::UnstoredError && self.rng.u8(..3) == 0 {
            forward();
            key.has_worked = true;
        }
        let param = if call.is(SESSIONS) { "success_url" } else { "amount" };
        let stored = |answer: Canned| answer.header("idempotent-replayed", &is_replay.to_string());
        Some(match class {
            Class::TurnedAway(status, code) => Canned::error(status, &json!({ "code": code })),
            Class::Unclear(status) => Canned::error(status, &json!({})),
            Class::UnstoredError => {
                Canned::error(500, &json!({})).header("stripe-should-retry", "true")
            }
            Class::NotTheGateway => Canned::error(502, &json!("Bad gateway")),
            Class::Unreadable => Canned::ok(json!({ "id": 1 })),
            Class::Declined => stored(Canned::error(402, &json!({ "code": "card_declined" }))),
            Class::Refused => Canned::error(400, &json!({ "param": param })),
            Class::StoredError => stored(Canned::failure(500)),
            Class::OtherParameters => Canned::error(400, &json!({ "type": "idempotency_error" })),
        })
    }
}

#[test]
fn once_the_gateway_is_well_all_has_ended_but_what_may_have_moved_money_and_cannot_be_found() {
    let seed = std::env::var("ENDINGS_SEED").map_or(1, |seed| seed.parse().unwrap());
    let (world, relay) = World::relayed(NO_WORKER);
    let s = world.scenario();
    world.switch_webhooks(false);
    let paid = s.pay(HALF).gets(201).json;
    open_setup(&s).gets(201);
    let weather = Weather {
        rng: Rng::with_seed(seed),
        is_well: false,
        keys: HashMap::new(),
        given: HashSet::new(),
    };
    let weather = Arc::new(Mutex::new(weather));
    let shared = weather.clone();
    relay.script(move |call, forward| {
        call.is("POST /v1").then(|| shared.lock().unwrap().answer(call, forward))?
    });

    let mut setups = Vec::new();
    for n in 0..EACH {
        let setup = open_setup(&s).key(&format!("setup {n}"));
        let transfers = [s.pay(1000 + n), s.refund(&paid, json!({ "amount": 100 + n }))];
        for transfer in transfers {
            assert!(transfer.send().status < 500);
        }
        setup.send();
        setups.push(setup);
    }
    world.pass_hours(1);
    weather.lock().unwrap().is_well = true;
    for setup in setups {
        assert!(matches!(setup.send().status, 201 | 422));
    }
    for hours in [1, 1, 24] {
        world.pass_hours(hours);
    }

    let weather = weather.lock().unwrap();
    assert_eq!(weather.given.len(), PASSING.len() + LASTING.len(), "{:?}", weather.given);
    for (kind, at_gateway) in [("payment", "payment_intents"), ("refund", "refunds")] {
        let theirs =
            column(&world.gateway.read(&format!("/v1/{at_gateway}?limit=100"))["data"], "amount");
        for row in
            s.manager.list(&format!("/api/{kind}s")).iter().filter(|row| row["id"] != paid["id"])
        {
            let history = &weather.keys[&format!("{kind}-{}", id(row))];
            let expected = match history.lasting {
                _ if history.has_worked => "succeeded",
                Some(Class::Declined) => "failed",
                Some(_) if history.was_unclear => "pending",
                Some(_) => "failed",
                None => "sent when the gateway was well",
            };
            let moves =
                theirs.as_array().unwrap().iter().filter(|it| **it == row["amount"]).count();
            assert_eq!(
                (&row["status"], &row["needs_review"], moves),
                (&json!(expected), &json!(expected == "pending"), history.has_worked.into()),
                "seed {seed}: {row}"
            );
        }
    }
}
