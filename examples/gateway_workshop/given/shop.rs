//! What every request shares, and the shop's errors.

use std::sync::atomic::{AtomicI64, Ordering::SeqCst};

use actix_web::{HttpResponse, ResponseError};
use diesel::{QueryResult, SqliteConnection};
use rentonce_idempotency::DieselStore;

use super::gateway::Gateway;
use super::payments;
use crate::common::{self, Db, Failure};

pub type Attempt = rentonce_idempotency::Attempt<DieselStore<SqliteConnection>>;

pub const HOUR: i64 = 3600;

pub struct Shop {
    pub gateway: Gateway,
    pub db: Db,
    /// How far a test has moved the clock.
    pub seconds_skipped: AtomicI64,
}

impl Shop {
    pub fn open(file: &str, gateway_url: &str) -> Result<Self, Failure> {
        let db = common::open(file, payments::TABLE)?;
        Ok(Self { gateway: Gateway::at(gateway_url), db, seconds_skipped: AtomicI64::new(0) })
    }

    /// In seconds since 1970.
    pub fn now(&self) -> i64 {
        chrono::Utc::now().timestamp() + self.seconds_skipped.load(SeqCst)
    }

    /// Uses the database outside a request, where there is no `Attempt`.
    pub async fn query<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut SqliteConnection) -> QueryResult<T> + Send + 'static,
    ) -> Result<T, ShopError> {
        common::query(&self.db, work).await.map_err(|_| ShopError::TryAgain)
    }
}

/// Each is a 503. The middleware then releases the key, so the client's retry runs.
#[derive(Debug, thiserror::Error)]
pub enum ShopError {
    #[error("database_failed")]
    Database(#[from] diesel::result::Error),
    #[error("try_again")]
    TryAgain,
}

impl ResponseError for ShopError {
    fn error_response(&self) -> HttpResponse {
        HttpResponse::ServiceUnavailable().json(serde_json::json!({ "code": self.to_string() }))
    }
}
