//! The table of payments.

use actix_web::http::StatusCode;
use diesel::prelude::*;
use rentonce_idempotency::Answer;
use serde_json::json;

use super::shop::Attempt;

pub const TABLE: &str = "CREATE TABLE payments (
    id TEXT PRIMARY KEY,
    amount BIGINT NOT NULL,
    card TEXT NOT NULL,
    -- pending, succeeded or failed
    status TEXT NOT NULL,
    -- The fingerprint of the request that made it.
    fingerprint BLOB,
    -- In seconds since 1970.
    created_at BIGINT NOT NULL
);";

diesel::table! {
    payments (id) {
        id -> Text,
        amount -> BigInt,
        card -> Text,
        status -> Text,
        fingerprint -> Nullable<Binary>,
        created_at -> BigInt,
    }
}

/// A request's body.
#[derive(serde::Deserialize)]
pub struct NewPayment {
    amount: i64,
    card: String,
}

#[derive(Clone, Queryable, Insertable)]
pub struct Payment {
    pub id: String,
    pub amount: i64,
    pub card: String,
    pub status: String,
    pub fingerprint: Option<Vec<u8>>,
    pub created_at: i64,
}

impl Payment {
    /// A pending payment, whose id is `attempt.id()`. It is not saved yet.
    pub fn new(attempt: &Attempt, new: &NewPayment, now: i64) -> Self {
        Self {
            id: attempt.id().to_string(),
            amount: new.amount,
            card: new.card.clone(),
            status: "pending".into(),
            fingerprint: attempt.fingerprint().map(Vec::from),
            created_at: now,
        }
    }

    pub fn answer(&self) -> Answer {
        let code = match self.status.as_str() {
            "succeeded" => StatusCode::CREATED,
            "failed" => StatusCode::PAYMENT_REQUIRED,
            _ => StatusCode::ACCEPTED,
        };
        Answer::json(code, &json!({ "id": self.id, "status": self.status }))
    }
}

pub fn insert(conn: &mut SqliteConnection, payment: &Payment) -> QueryResult<()> {
    diesel::insert_into(payments::table).values(payment).execute(conn).map(drop)
}

pub fn find(conn: &mut SqliteConnection, id: &str) -> QueryResult<Option<Payment>> {
    payments::table.find(id).first(conn).optional()
}

pub fn all_pending(conn: &mut SqliteConnection) -> QueryResult<Vec<Payment>> {
    payments::table.filter(payments::status.eq("pending")).load(conn)
}

/// Changes a payment only while it is pending, and returns it as it now is.
pub fn set_status(conn: &mut SqliteConnection, id: &str, status: &str) -> QueryResult<Payment> {
    let still_pending = payments::table.find(id).filter(payments::status.eq("pending"));
    diesel::update(still_pending).set(payments::status.eq(status)).execute(conn)?;
    payments::table.find(id).first(conn)
}
