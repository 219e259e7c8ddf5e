//! What befalls the whole service: kills, restores and lost webhooks.

use std::time::Duration;

use fastrand::Rng;

use super::clients::Storm;
use crate::support::*;

#[derive(Clone, Copy)]
enum Change {
    Kill,
    BackUp,
    Restore,
    LoseWebhooks,
    SendWebhooks,
}

/// These come round and round, each after the same number of intents.
const CYCLE: [Change; 8] = [
    Change::Kill,
    Change::BackUp,
    Change::Kill,
    Change::LoseWebhooks,
    Change::Restore,
    Change::Kill,
    Change::SendWebhooks,
    Change::Kill,
];

pub struct Weather<'a> {
    world: &'a mut World,
    storm: &'a Storm,
    rng: Rng,
    processes: Vec<Process>,
    backup: Option<Db>,
}

impl<'a> Weather<'a> {
    pub fn new(world: &'a mut World, storm: &'a Storm, rng: Rng) -> Self {
        world.process.kill();
        let mut weather = Self { world, storm, rng, processes: Vec::new(), backup: None };
        weather.start_processes();
        weather
    }

    /// However soon the clients are done, it goes through the whole cycle once.
    pub fn blow_until(&mut self, is_over: impl Fn() -> bool) {
        let progress = &self.storm.progress;
        let every = (progress.length().unwrap() / (CYCLE.len() as u64 + 2)).min(400);
        for (number, change) in (1..).zip(CYCLE.iter().cycle()) {
            while progress.position() < number * every && !is_over() {
                std::thread::sleep(Duration::from_millis(5));
            }
            if is_over() && number > CYCLE.len() as u64 {
                return;
            }
            self.bring(*change);
        }
    }

    fn bring(&mut self, change: Change) {
        match change {
            Change::Kill => {
                let victim = self.rng.usize(..self.processes.len());
                self.kill(victim);
            }
            Change::BackUp => {
                self.kill_all();
                self.backup = Some(self.world.db.copy());
            }
            Change::Restore => {
                self.kill_all();
                self.world.db = self.backup.take().unwrap();
                self.world.operate(&["resume"]);
                self.storm.count("backups restored");
            }
            Change::LoseWebhooks => {
                self.world.switch_webhooks(false);
                self.storm.count("webhook outages");
            }
            Change::SendWebhooks => self.world.switch_webhooks(true),
        }
        self.start_processes();
    }

    fn kill(&mut self, index: usize) {
        let mut victim = self.processes.remove(index);
        self.storm.urls.lock().unwrap().retain(|url| *url != victim.url);
        victim.kill();
        assert!(!victim.log().contains("panicked"));
        self.storm.count("processes killed");
    }

    fn kill_all(&mut self) {
        (0..self.processes.len()).rev().for_each(|index| self.kill(index));
    }

    fn start_processes(&mut self) {
        while self.processes.len() < 3 {
            let process = self.world.replica();
            self.storm.urls.lock().unwrap().push(process.url.clone());
            self.processes.push(process);
        }
    }
}
