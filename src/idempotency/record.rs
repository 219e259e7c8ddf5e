//! Step 3: the `idempotency_keys` table, and every statement that touches it.

use std::time::{Duration, Instant};

use actix_web::http::StatusCode;
use actix_web::http::header::HeaderValue;
use diesel::dsl::Eq;
use diesel::prelude::*;
use uuid::Uuid;

use super::builder::Settings;
use super::{Fingerprint, Key, key_in_use, key_reused};
use crate::clock::Moment;
use crate::db::schema::idempotency_keys as keys;
use crate::db::{ClaimToken, Connection, Database, insert_if_absent, on_backend, update};
use crate::http::{Answer, Problem};

/// A key's row. With no `status` it is running, or was released or abandoned.
#[derive(Queryable, Selectable, Insertable, AsChangeset)]
#[diesel(table_name = keys, primary_key(user_id, key))]
#[diesel(treat_none_as_null = true, treat_none_as_default_value = false)]
pub struct IdempotencyKey {
    pub user_id: String,
    pub key: String,
    pub request_hash: Vec<u8>,
    pub status: Option<i32>,
    pub body: Option<Vec<u8>>,
    pub content_type: Option<Vec<u8>>,
    pub location: Option<Vec<u8>>,
    pub claim_token: Option<ClaimToken>,
    pub claim_deadline: Moment,
    pub created_at: Moment,
}

impl IdempotencyKey {
    pub fn find(conn: &mut Connection, user_id: &str, key: &Key) -> QueryResult<Option<Self>> {
        on_backend!(conn, |conn| keys::table.find((user_id, key.as_str())).first(conn)).optional()
    }

    pub fn is_running(&self) -> bool {
        self.claim_token.is_some() && self.claim_deadline > Moment::real()
    }

    fn answer(self) -> Option<Answer> {
        let header = |bytes: Option<Vec<u8>>| HeaderValue::from_bytes(&bytes?).ok();
        Some(Answer {
            status: StatusCode::from_u16(self.status?.try_into().ok()?).ok()?,
            body: self.body?.into(),
            content_type: header(self.content_type),
            location: header(self.location),
            replayed: true,
        })
    }
}

/// One request's hold on a key. The token tells it from any other request's.
#[derive(Clone)]
pub struct Claim {
    pub user_id: String,
    pub key: Key,
    pub fingerprint: Fingerprint,
    token: ClaimToken,
    /// Whether an earlier request held the key and left no answer.
    pub taken_over: bool,
}

pub enum Claimed {
    Won(Claim),
    Finished(Answer),
}

/// Claims a key, or finds its answer. A running key is a 409, and another request's is a 422.
pub async fn claim(
    settings: &Settings,
    user_id: String,
    key: Key,
    fingerprint: Fingerprint,
) -> Result<Claimed, Problem> {
    let token = ClaimToken(Uuid::new_v4());
    let mut claim = Claim { user_id, key, fingerprint, token, taken_over: false };
    // A lost race means that someone else has just changed the row, so a few looks are enough.
    for look in 0..4 {
        // Most keys are new, so it pays to insert first and read after losing. But where writers
        // share one queue, a read keeps replays out of it. Only a write ever grants a claim.
        let seen = if look == 0 && !settings.db.has_one_writer() {
            None
        } else {
            let (user_id, key) = (claim.user_id.clone(), claim.key.clone());
            settings.db.read(move |conn| IdempotencyKey::find(conn, &user_id, &key)).await?
        };

        let now = settings.clock.now();
        let mine = claim.row(now, settings.claim_timeout);
        let won = match seen {
            None => settings.db.execute(move |conn| insert(conn, &mine)).await?,
            Some(seen) => {
                let expired = seen.created_at + settings.retention < now && !seen.is_running();
                if !expired {
                    if seen.request_hash != fingerprint.0 {
                        return Err(key_reused());
                    } else if seen.status.is_some() {
                        let damaged = || Problem::internal("a stored answer is damaged");
                        return seen.answer().map(Claimed::Finished).ok_or_else(damaged);
                    } else if seen.is_running() {
                        return Err(key_in_use());
                    }
                }
                claim.taken_over = !expired;
                settings.db.execute(move |conn| take_over(conn, &seen, &mine)).await?
            }
        };
        if won {
            return Ok(Claimed::Won(claim));
        }
    }
    Err(key_in_use())
}

/// Of all who insert one key at once, the primary key lets exactly one win.
///
/// The claim needs no flush of its own. Whatever the handler commits comes later in the same
/// log, so no effect can be on disk without its claim.
fn insert(conn: &mut Connection, mine: &IdempotencyKey) -> QueryResult<bool> {
    insert_if_absent!(unflushed conn, keys::table, mine)
}

/// Replaces the row only if it is still as it was seen. Claiming, renewing, storing and
/// releasing all move the deadline, so any of them in between makes this lose.
fn take_over(
    conn: &mut Connection,
    seen: &IdempotencyKey,
    mine: &IdempotencyKey,
) -> QueryResult<bool> {
    let unchanged = keys::table
        .find((&seen.user_id, &seen.key))
        .filter(keys::claim_deadline.eq(seen.claim_deadline))
        .filter(keys::status.is_null().eq(seen.status.is_none()));
    Ok(diesel::update(unchanged).set(mine).execute(conn)? == 1)
}

impl Claim {
    fn row(&self, now: Moment, timeout: Duration) -> IdempotencyKey {
        IdempotencyKey {
            user_id: self.user_id.clone(),
            key: self.key.as_str().to_owned(),
            request_hash: self.fingerprint.0.to_vec(),
            status: None,
            body: None,
            content_type: None,
            location: None,
            claim_token: Some(self.token),
            claim_deadline: Moment::real() + timeout,
            created_at: now,
        }
    }

    /// Matches the row for as long as this claim's token is on it and it has no answer.
    #[diesel::dsl::auto_type(no_type_alias)]
    fn held<'a>(&'a self) -> _ {
        let (user_id, key, token): (&'a str, &'a str, ClaimToken) =
            (&self.user_id, self.key.as_str(), self.token);
        let row = keys::user_id.eq(user_id).and(keys::key.eq(key));
        row.and(keys::claim_token.eq(token)).and(keys::status.is_null())
    }

    /// Says whether the claim still holds, and locks its row until the transaction ends. So a
    /// takeover comes wholly before the transaction or wholly after it.
    pub fn fence(&self, conn: &mut Connection) -> QueryResult<bool> {
        let lock = update(keys::table, self.held(), keys::claim_token.eq(self.token));
        Ok(lock.execute(conn)? == 1)
    }

    pub fn renew(&self, conn: &mut Connection, timeout: Duration) -> QueryResult<bool> {
        let deadline = keys::claim_deadline.eq(Moment::real() + timeout);
        Ok(update(keys::table, self.held(), deadline).execute(conn)? == 1)
    }

    pub fn store(&self, conn: &mut Connection, answer: &Answer) -> QueryResult<bool> {
        let answer = (
            keys::status.eq(i32::from(answer.status.as_u16())),
            keys::body.eq(&answer.body[..]),
            keys::content_type.eq(answer.content_type.as_ref().map(HeaderValue::as_bytes)),
            keys::location.eq(answer.location.as_ref().map(HeaderValue::as_bytes)),
        );
        Ok(update(keys::table, self.held(), (answer, ended())).execute(conn)? == 1)
    }

    /// Lets a retry run at once. The fingerprint stays, since the request may have had an effect.
    pub fn release(&self, conn: &mut Connection) -> QueryResult<bool> {
        Ok(update(keys::table, self.held(), ended()).execute(conn)? == 1)
    }

    /// Deletes the row, for a request that turned out to have no right to the key.
    pub fn withdraw(&self, conn: &mut Connection) -> QueryResult<bool> {
        Ok(diesel::delete(keys::table.filter(self.held())).execute(conn)? == 1)
    }
}

fn ended() -> (Eq<keys::claim_token, Option<ClaimToken>>, Eq<keys::claim_deadline, Moment>) {
    (keys::claim_token.eq(None), keys::claim_deadline.eq(Moment::real()))
}

/// Deletes the keys made before `cutoff` that are not running, and counts them.
pub async fn prune(db: &Database, cutoff: Moment) -> QueryResult<usize> {
    /// Small, so that a payment never waits long behind a batch.
    const BATCH: i64 = 200;
    let mut total = 0;
    loop {
        let batch = db.execute(move |conn| {
            let started = Instant::now();
            let idle = keys::table.filter(keys::claim_deadline.lt(Moment::real()));
            let ages = idle.filter(keys::created_at.le(cutoff)).select(keys::created_at);
            let last = ages.order(keys::created_at).offset(BATCH - 1).first(conn).optional()?;
            // One bound only: given two, SQLite may scan its index up to the further one.
            let oldest = idle.filter(keys::created_at.le(last.unwrap_or(cutoff)));
            Ok((diesel::delete(oldest).execute(conn)?, started.elapsed()))
        });
        let (deleted, took) = batch.await?;
        if deleted == 0 {
            return Ok(total);
        }
        total += deleted;
        // Pruning is never urgent, so it takes a twentieth of a connection's time at most. The
        // wait for the connection is not counted, or a busy service would outrun its pruning.
        tokio::time::sleep(took * 19).await;
    }
}
