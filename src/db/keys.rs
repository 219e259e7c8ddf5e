//! Making the [`Database`] the store of the middleware's keys.

use chrono::{DateTime, Utc};
use diesel::QueryResult;
use futures_util::future::BoxFuture;
use rentonce_idempotency::diesel::{Backend, DieselConnection, DieselPool, Job, Purpose};
use rentonce_idempotency::{DieselStore, Store};

use super::connection::Connection;
use super::database::Database;

pub type KeyStore = DieselStore<Connection>;

/// One try at a request. Its transactions commit only while the request holds its claim.
pub type Attempt = rentonce_idempotency::Attempt<KeyStore>;

impl Database {
    /// Deletes the keys made before `cutoff` that are not running, and counts them.
    pub(crate) async fn prune_keys(&self, cutoff: DateTime<Utc>) -> QueryResult<usize> {
        KeyStore::from_pool(self.clone()).prune(cutoff.into()).await
    }
}

impl DieselConnection for Connection {
    fn backend(&mut self) -> Backend<'_> {
        match self {
            Self::Postgres(conn) => Backend::Postgres(conn),
            Self::Sqlite(conn) => Backend::Sqlite(conn),
        }
    }
}

impl DieselPool<Connection> for Database {
    fn run(&self, purpose: Purpose, job: Job<Connection>) -> BoxFuture<'_, QueryResult<()>> {
        Box::pin(self.run(purpose, job))
    }
}
