//! Opening the databases that earlier releases wrote. `tests/fixtures/make.py` made them.

use chrono::{DateTime, TimeDelta, Utc};
use diesel::connection::SimpleConnection;
use diesel::{Connection, SqliteConnection};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::db::Db;
use super::http::Request;
use super::scenario::Scenario;
use super::world::World;

/// Which copy of the service's database to open. The gateway's is always the latest.
#[derive(Clone, Copy, Debug)]
pub enum Dump {
    /// Of format 1, commit 5c059e2.
    Latest,
    /// It lacks the debits of `autopay`, `last_payment` and `pending_debited`, and `last_refund`.
    Backup,
    /// The latest of format 2, commit f5ecb7e.
    Format2,
}

impl Dump {
    /// A new database of the kind under test, which no newer binary has opened yet.
    pub fn load(self) -> Db {
        let db = Db::new();
        let name = match self {
            Self::Latest | Self::Format2 => "service.sql",
            Self::Backup => "backup.sql",
        };
        db.execute(&self.read(&db, name)).unwrap();
        db
    }

    fn read(self, db: &Db, name: &str) -> String {
        let (root, format) =
            (env!("CARGO_MANIFEST_DIR"), 1 + u8::from(matches!(self, Self::Format2)));
        let kind = if db.is_postgres() { "postgres" } else { "sqlite" };
        std::fs::read_to_string(format!("{root}/tests/fixtures/format-{format}/{kind}/{name}"))
            .unwrap()
    }
}

/// A world that the release left behind. The manifest names its cases, each an account.
pub struct Fixture {
    pub world: World,
    pub manifest: Value,
}

impl Fixture {
    pub fn open(dump: Dump) -> Self {
        Self::open_with(dump, 0, &[])
    }

    /// Starts both clocks `hours_later` than the instant at which the release was killed.
    pub fn open_with(dump: Dump, hours_later: i64, flags: &[&str]) -> Self {
        let (db, data) = (dump.load(), TempDir::new().unwrap());
        let manifest: Value = serde_json::from_str(&dump.read(&db, "manifest.json")).unwrap();
        let mut gateway =
            SqliteConnection::establish(data.path().join("gateway.db").to_str().unwrap()).unwrap();
        gateway.batch_execute(&dump.read(&db, "gateway.sql")).unwrap();

        // A clock is stored as its distance from the real time, which has moved on since the dump.
        let killed_at: DateTime<Utc> = manifest["now"].as_str().unwrap().parse().unwrap();
        let start = killed_at + TimeDelta::hours(hours_later);
        let clock = json!({ "to": start, "offset_us": (start - Utc::now()).num_microseconds() });
        let set_clock = format!("UPDATE facts SET value = '{clock}' WHERE name = 'clock'");
        db.execute(&set_clock).unwrap();
        gateway.batch_execute(&set_clock).unwrap();
        drop(gateway);

        end_claims_at(&db, Utc::now() + TimeDelta::days(1));
        Self { world: World::open(db, data, flags), manifest }
    }

    /// The claim that the killed process held stays live until this is called.
    pub fn let_claims_lapse(&self) {
        end_claims_at(&self.world.db, Utc::now() - TimeDelta::days(1));
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.manifest["cases"].as_object().unwrap().keys().map(String::as_str)
    }

    /// A case's `requests` by key, its `books` and its `books_in_backup`.
    pub fn facts(&self, name: &str) -> &Value {
        &self.manifest["cases"][name]
    }

    pub fn case(&self, name: &str) -> Scenario {
        let facts = self.facts(name);
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let client = |who: &str| self.world.api.with_token(&text(&facts["tokens"][who]));
        Scenario {
            id: text(&facts["id"]),
            lease_id: text(&facts["lease_id"]),
            manager: client("manager"),
            tenant: client("tenant"),
            roommate: client("roommate"),
            tenant_ids: [0, 1].map(|index| text(&facts["tenant_ids"][index])),
        }
    }

    /// The request that a case sent to the release under this key.
    pub fn retry(&self, name: &str, key: &str) -> Request {
        let (s, sent) = (self.case(name), &self.facts(name)["requests"][key]);
        let sender = if sent["who"] == "manager" { s.manager } else { s.tenant };
        sender.post(sent["path"].as_str().unwrap(), sent["body"].clone()).key(key)
    }
}

/// A claim's deadline goes by the real time.
fn end_claims_at(db: &Db, deadline: DateTime<Utc>) {
    let (deadline, held) = (deadline.format("%F %T"), "claim_token IS NOT NULL");
    db.execute(&format!("UPDATE idempotency_keys SET claim_deadline = '{deadline}' WHERE {held}"))
        .unwrap();
}
