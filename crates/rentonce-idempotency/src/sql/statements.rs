//! Every statement that touches the table of keys, for PostgreSQL and SQLite.
//!
//! Only text, bytes and integers are bound. The database converts times and tokens itself, so
//! that no store needs a date or UUID feature of its driver, which would reach the app's queries.

use std::time::{Duration, SystemTime};

use super::row::{header_columns, to_micros};
use super::table::Table;
use crate::answer::Answer;
use crate::attempt::Fence;
use crate::refusal::Refusal;
use crate::store::{Claim, Record};

/// SQL with a `?` for each of its values.
pub struct Statement {
    pub sql: String,
    pub values: Vec<Value>,
}

pub enum Value {
    Text(String),
    Bytes(Option<Vec<u8>>),
    Integer(i64),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Postgres,
    Sqlite,
}

/// Writes the statements for one table in one dialect.
#[derive(Clone, Copy)]
pub struct Sql<'a> {
    pub table: &'a Table,
    pub dialect: Dialect,
}

const THE_KEY: &str = "user_id = ? AND key = ?";
const STORED_COLUMNS: &str = "request_hash, status, body, content_type, location, headers";
const NEW_COLUMNS: &str = "user_id, key, request_hash, claim_token, claim_deadline, created_at";

const POSTGRES_NOW: &str = "(statement_timestamp() AT TIME ZONE 'UTC')";

/// Small, so that a request never waits long behind a batch.
const PRUNE_BATCH: usize = 200;

impl Sql<'_> {
    /// Reads each key's row or else inserts it, in one round trip to PostgreSQL. A replay writes
    /// nothing. It gives a row for each claim. One with no fingerprint is of a key that was new,
    /// and says that it is claimed if this insert won.
    ///
    /// The insert does not wait for the disk. Whatever the handler commits comes later in the same
    /// log, so no effect can be on disk without its claim.
    pub fn claim(self, claims: &[Claim]) -> Statement {
        let (mut rows, mut values) = (Vec::new(), Vec::new());
        for (place, claim) in claims.iter().enumerate() {
            let new = self.new_row(claim);
            rows.push(format!("({place}, {})", new.sql));
            values.extend(new.values);
        }
        let (table, rows) = (self.table, rows.join(", "));
        let [deadline, created_at] = ["claim_deadline", "created_at"].map(|it| self.micros_of(it));
        // `LIMIT 1` makes the planner look each key up by itself, whatever it knows of the table.
        let sql = format!(
            "WITH looked AS (\
                SELECT * FROM (VALUES {rows}) AS asked (place, who, what, hash, token, until, since) \
                LEFT JOIN LATERAL (SELECT * FROM {table} WHERE user_id = who AND key = what LIMIT 1) \
                    AS found ON true), \
            won AS (\
                INSERT INTO {table} ({NEW_COLUMNS}) \
                SELECT who, what, hash, token, until, since FROM looked WHERE key IS NULL \
                ON CONFLICT DO NOTHING \
                RETURNING claim_token, set_config('synchronous_commit', 'off', true)) \
            SELECT {STORED_COLUMNS}, \
                claim_token IS NOT NULL OR token = ANY (ARRAY (SELECT claim_token FROM won)), \
                COALESCE({deadline}, 0), COALESCE({created_at}, 0) \
            FROM looked ORDER BY place"
        );
        Statement { sql, values }
    }

    /// PostgreSQL's time, as the last column of a row that has the usual shape.
    pub fn read_clock(self) -> Statement {
        let (blob, now) = ("NULL::bytea", self.micros_of(POSTGRES_NOW));
        let sql =
            format!("SELECT {blob}, 0, {blob}, {blob}, {blob}, {blob}, false, 0::bigint, {now}");
        Statement { sql, values: Vec::new() }
    }

    pub fn find(self, claim: &Claim) -> Statement {
        let [deadline, created_at] = ["claim_deadline", "created_at"].map(|it| self.micros_of(it));
        let sql = format!(
            "SELECT {STORED_COLUMNS}, claim_token IS NOT NULL, {deadline}, {created_at} \
            FROM {} WHERE {THE_KEY}",
            self.table
        );
        Statement { sql, values: the_key(claim).into() }
    }

    /// Of all who insert one key at once, the primary key lets exactly one win.
    pub fn insert(self, claim: &Claim) -> Statement {
        let (table, Statement { sql, values }) = (self.table, self.new_row(claim));
        let sql =
            format!("INSERT INTO {table} ({NEW_COLUMNS}) VALUES ({sql}) ON CONFLICT DO NOTHING");
        Statement { sql, values }
    }

    /// Claiming, renewing, storing and releasing all move the deadline, so any of them since the
    /// row was seen makes this lose. So does a fence's lock: waiting for a frozen process to
    /// commit would take one more connection with each retry.
    pub fn take_over(self, claim: &Claim, seen: &Record) -> Statement {
        let (table, new, deadline) =
            (self.table, self.new_row(claim), self.micros_of("claim_deadline"));
        let status = if seen.answer.is_some() { "IS NOT NULL" } else { "IS NULL" };
        let unlocked = self.either("FOR UPDATE SKIP LOCKED", "");
        let sql = format!(
            "UPDATE {table} SET ({NEW_COLUMNS}) = ({}), \
                status = NULL, body = NULL, content_type = NULL, location = NULL, headers = NULL \
            WHERE (user_id, key) = (SELECT user_id, key FROM {table} \
                WHERE {THE_KEY} AND {deadline} = ? AND status {status} {unlocked})",
            new.sql
        );
        Statement { sql, values: new.values }.and(the_key(claim)).and([time(seen.deadline)])
    }

    pub fn renew(self, claim: &Claim, deadline: SystemTime) -> Statement {
        let sql = format!("UPDATE {} SET claim_deadline = {}", self.table, self.time());
        self.while_held(claim, &sql, vec![time(deadline)])
    }

    /// Inside a transaction, this is also its fence.
    pub fn store(self, claim: &Claim, answer: &Answer) -> Statement {
        let Statement { sql, mut values } = self.end_claim();
        values.extend([Value::Integer(answer.status.as_u16().into()), bytes(&answer.body)]);
        values.extend(header_columns(answer).map(Value::Bytes));
        let answer = "status = ?, body = ?, content_type = ?, location = ?, headers = ?";
        self.while_held(claim, &format!("{sql}, {answer}"), values)
    }

    pub fn release(self, claim: &Claim) -> Statement {
        let Statement { sql, values } = self.end_claim();
        self.while_held(claim, &sql, values)
    }

    pub fn forget(self, claim: &Claim) -> Statement {
        self.while_held(claim, &format!("DELETE FROM {}", self.table), Vec::new())
    }

    /// What a fenced transaction runs before its commit, if the request has a key. The transaction
    /// may commit only if this counts one row.
    pub fn last_statement<S>(
        self,
        fence: &Fence<'_, S>,
        answer: Option<&Answer>,
    ) -> Result<Option<Statement>, Refusal> {
        let answer = answer.map(|answer| fence.answer_to_store(answer)).transpose()?;
        Ok(fence.claim().map(|claim| match answer {
            Some(answer) => self.store(claim, &answer),
            None => self.lock(claim),
        }))
    }

    /// Counts one row if the claim holds, and locks that row until the transaction ends. So a
    /// takeover either stops the commit, or comes after it and sees all that it wrote.
    fn lock(self, claim: &Claim) -> Statement {
        if self.dialect == Dialect::Sqlite {
            let sql = format!("UPDATE {} SET claim_token = claim_token", self.table);
            return self.while_held(claim, &sql, Vec::new());
        }
        let held = self.while_held(claim, &format!("SELECT FROM {}", self.table), Vec::new());
        Statement { sql: held.sql + " FOR UPDATE", ..held }
    }

    /// SQLite takes its one write lock at the start, because a transaction that reads first can be
    /// refused the lock with no wait.
    pub fn begin(self, timeout: Option<Duration>) -> String {
        let (Dialect::Postgres, Some(timeout)) = (self.dialect, timeout) else {
            return self.either("BEGIN", "BEGIN IMMEDIATE").to_owned();
        };
        // To PostgreSQL, zero would mean no limit.
        let ms = i32::try_from(timeout.as_millis()).unwrap_or(i32::MAX).max(1);
        format!(
            "BEGIN; SET LOCAL statement_timeout = {ms}; \
            SET LOCAL idle_in_transaction_session_timeout = {ms}"
        )
    }

    /// Deletes the oldest batch. The delete has one bound on `created_at`, because given two,
    /// SQLite may scan its index up to the further one.
    pub fn prune(self, cutoff: SystemTime) -> Statement {
        let (table, at, now) = (self.table, self.time(), self.now().sql);
        let sql = format!(
            "DELETE FROM {table} WHERE claim_deadline < {now} AND created_at <= COALESCE((\
                SELECT created_at FROM {table} WHERE claim_deadline < {now} AND created_at <= {at} \
                ORDER BY created_at LIMIT 1 OFFSET {}), {at})",
            PRUNE_BATCH - 1
        );
        Statement { sql, values: self.now().values }
            .and(self.now().values)
            .and([cutoff; 2].map(time))
    }

    /// Limits a statement to the key's row, for as long as this claim's token is on it.
    fn while_held(self, claim: &Claim, sql: &str, values: Vec<Value>) -> Statement {
        let sql = format!("{sql} WHERE {THE_KEY} AND claim_token = {}", self.token());
        Statement { sql, values }.and(the_key(claim)).and([bytes(claim.token.as_bytes())])
    }

    fn end_claim(self) -> Statement {
        let now = self.now();
        let sql =
            format!("UPDATE {} SET claim_token = NULL, claim_deadline = {}", self.table, now.sql);
        Statement { sql, ..now }
    }

    /// The present, by the database's clock. SQLite's is this machine's.
    fn now(self) -> Statement {
        match self.dialect {
            Dialect::Postgres => Statement { sql: POSTGRES_NOW.into(), values: Vec::new() },
            Dialect::Sqlite => {
                Statement { sql: self.time().into(), values: vec![time(SystemTime::now())] }
            }
        }
    }

    /// The values of [`NEW_COLUMNS`].
    fn new_row(self, claim: &Claim) -> Statement {
        let sql = format!("?, ?, ?, {}, {at}, {at}", self.token(), at = self.time());
        Statement { sql, values: the_key(claim).into() }
            .and([bytes(&claim.fingerprint.0), bytes(claim.token.as_bytes())])
            .and([time(claim.deadline), time(claim.created_at)])
    }

    /// A token, from its bound bytes.
    fn token(self) -> &'static str {
        self.either("encode(?, 'hex')::uuid", "?")
    }

    /// A time, from bound microseconds since 1970. SQLite keeps it as text, in UTC.
    fn time(self) -> &'static str {
        self.either(
            "(timestamp 'epoch' + ? * interval '1 microsecond')",
            "(SELECT datetime(us / 1000000, 'unixepoch') || printf('.%06d', us % 1000000) \
                FROM (SELECT ? AS us))",
        )
    }

    /// A column's time, in microseconds since 1970. SQLite's text may have fewer than six decimals.
    fn micros_of(self, column: &str) -> String {
        match self.dialect {
            Dialect::Postgres => format!("(date_part('epoch', {column}) * 1000000)::bigint"),
            Dialect::Sqlite => format!(
                "strftime('%s', substr({column}, 1, 19)) * 1000000 \
                    + substr(substr({column}, 21) || '000000', 1, 6)"
            ),
        }
    }

    fn either(self, postgres: &'static str, sqlite: &'static str) -> &'static str {
        if self.dialect == Dialect::Postgres { postgres } else { sqlite }
    }
}

impl Statement {
    fn and(mut self, values: impl IntoIterator<Item = Value>) -> Self {
        self.values.extend(values);
        self
    }
}

fn the_key(claim: &Claim) -> [Value; 2] {
    [Value::Text(claim.user_id.clone()), Value::Text(claim.key.as_str().to_owned())]
}

fn bytes(bytes: &[u8]) -> Value {
    Value::Bytes(Some(bytes.to_vec()))
}

fn time(time: SystemTime) -> Value {
    Value::Integer(to_micros(time))
}

/// Runs `batch` until it deletes nothing, and adds its counts up.
///
/// Pruning is never urgent, so it takes a twentieth of a connection's time at most. A batch reports
/// how long it took without the wait for its connection, or a busy service would outrun its pruning.
pub async fn prune_in_batches<E, Batch: Future<Output = Result<(usize, Duration), E>>>(
    batch: impl Fn() -> Batch,
) -> Result<usize, E> {
    let mut total = 0;
    loop {
        let (deleted, took) = batch().await?;
        if deleted == 0 {
            return Ok(total);
        }
        total += deleted;
        tokio::time::sleep(took * 19).await;
    }
}
