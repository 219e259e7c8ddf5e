//! What the tests share.

mod db;
#[cfg(target_os = "linux")]
pub mod every_list;
mod fixture;
pub mod hostile;
mod http;
mod process;
mod relay;
mod scenario;
#[expect(dead_code, reason = "the benchmark uses the rest")]
pub mod seed;
mod world;

use std::time::{Duration, Instant};

pub use db::Db;
pub use fixture::{Dump, Fixture};
pub use http::{Client, Reply, Request, at_once, resolved};
pub use process::{Process, Ran, rentonce, run};
pub use relay::{Call, Canned, Relay};
pub use scenario::{HALF, RENT, Scenario, VISA, column, id};
pub use serde_json::{Value, json};
pub use world::World;

/// Polls until `look` finds something. The limit is only there to end a test that has failed.
#[track_caller]
pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(started.elapsed() < Duration::from_secs(90), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()));
}
