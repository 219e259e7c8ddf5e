//! The store on PostgreSQL for any async driver. A driver only has to run statements.

use std::time::{Instant, SystemTime};

use crate::answer::Answer;
use crate::sql::batch::{Batch, Batcher};
use crate::sql::row::{self, Row};
use crate::sql::statements::{Dialect, Sql, Statement, prune_in_batches};
use crate::sql::table::Table;
use crate::store::{Claim, Claimed, Record, Store};

/// A pool of connections.
pub trait Driver: Send + Sync + 'static {
    type Connection: Send;
    type Error: std::error::Error + Send + Sync + 'static;

    fn connection(&self) -> impl Future<Output = Result<Self::Connection, Self::Error>> + Send;

    /// Returns how many rows it changed.
    fn execute(
        conn: &mut Self::Connection,
        statement: Statement,
    ) -> impl Future<Output = Result<usize, Self::Error>> + Send;

    fn fetch(
        conn: &mut Self::Connection,
        statement: Statement,
    ) -> impl Future<Output = Result<Vec<Row>, Self::Error>> + Send;

    fn error(cause: &'static str) -> Self::Error;
}

#[derive(Clone)]
pub struct AsyncStore<D> {
    pub(crate) pool: D,
    table: Table,
    batcher: Batcher,
}

impl<D: Driver> AsyncStore<D> {
    pub(crate) fn on(pool: D) -> Self {
        Self { pool, table: Table::default(), batcher: Batcher::default() }
    }

    /// Uses another table.
    #[must_use]
    pub fn with_table(self, table: Table) -> Self {
        // A batch goes to one table, so it is not shared with the clones of `self`.
        Self { table, ..Self::on(self.pool) }
    }

    pub(crate) fn sql(&self) -> Sql<'_> {
        Sql { table: &self.table, dialect: Dialect::Postgres }
    }

    async fn change(&self, statement: Statement) -> Result<bool, D::Error> {
        Ok(D::execute(&mut self.pool.connection().await?, statement).await? == 1)
    }
}

impl<D: Driver> Store for AsyncStore<D> {
    type Error = D::Error;

    async fn now(&self) -> Result<SystemTime, D::Error> {
        let mut rows =
            D::fetch(&mut self.pool.connection().await?, self.sql().read_clock()).await?;
        row::time_in(rows.pop()).ok_or_else(|| D::error("the database gave no time"))
    }

    async fn claim(&self, claim: &Claim) -> Result<Claimed, D::Error> {
        let send = |batch: Batch| async move {
            let mut conn = self.pool.connection().await?;
            let (claims, replies) = batch.close();
            replies
                .send(D::fetch(&mut conn, self.sql().claim(&claims)).await?.into_iter().map(Some));
            Ok(())
        };
        self.batcher.claim(claim, send, D::error).await
    }

    async fn take_over(&self, claim: &Claim, seen: &Record) -> Result<bool, D::Error> {
        self.change(self.sql().take_over(claim, seen)).await
    }

    async fn renew(&self, claim: &Claim, deadline: SystemTime) -> Result<bool, D::Error> {
        self.change(self.sql().renew(claim, deadline)).await
    }

    async fn store(&self, claim: &Claim, answer: &Answer) -> Result<bool, D::Error> {
        self.change(self.sql().store(claim, answer)).await
    }

    async fn release(&self, claim: &Claim) -> Result<bool, D::Error> {
        self.change(self.sql().release(claim)).await
    }

    async fn forget(&self, claim: &Claim) -> Result<bool, D::Error> {
        self.change(self.sql().forget(claim)).await
    }

    async fn prune(&self, cutoff: SystemTime) -> Result<usize, D::Error> {
        prune_in_batches(|| async {
            let (mut conn, started) = (self.pool.connection().await?, Instant::now());
            Ok((D::execute(&mut conn, self.sql().prune(cutoff)).await?, started.elapsed()))
        })
        .await
    }
}
