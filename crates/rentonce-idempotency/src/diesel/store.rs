//! The store on an app's own Diesel pool.

use std::sync::Arc;
use std::time::{Instant, SystemTime};

use diesel::QueryResult;
use diesel::result::Error;
use tokio::sync::oneshot;

use super::connection::DieselConnection;
use super::pool::{DieselPool, Purpose};
use super::r2d2::R2d2;
use crate::answer::Answer;
use crate::diesel_query::unavailable;
use crate::sql::batch::{Batch, Batcher};
use crate::sql::row;
use crate::sql::statements::{Dialect, Sql, Statement, prune_in_batches};
use crate::sql::table::Table;
use crate::store::{Claim, Claimed, Record, Store};

/// Keeps keys in your database, through your own Diesel pool. `C` is its type of connection.
///
/// It changes no setting of a connection. On SQLite, give yours a `busy_timeout`, as any app with
/// more than one connection must.
pub struct DieselStore<C> {
    pool: Arc<dyn DieselPool<C>>,
    table: Table,
    batcher: Batcher,
}

impl<C> Clone for DieselStore<C> {
    fn clone(&self) -> Self {
        Self { pool: self.pool.clone(), table: self.table.clone(), batcher: self.batcher.clone() }
    }
}

impl<C: DieselConnection> DieselStore<C> {
    /// A store on a clone of your r2d2 pool, with the default [`Table`].
    #[must_use]
    pub fn new(pool: r2d2::Pool<impl r2d2::ManageConnection<Connection = C>>) -> Self {
        Self::from_pool(R2d2::new(pool))
    }

    /// A store on another kind of pool.
    pub fn from_pool(pool: impl DieselPool<C>) -> Self {
        Self { pool: Arc::new(pool), table: Table::default(), batcher: Batcher::default() }
    }

    /// Uses another table.
    #[must_use]
    pub fn with_table(self, table: Table) -> Self {
        // A batch goes to one table, so it is not shared with the clones of `self`.
        Self { table, batcher: Batcher::default(), ..self }
    }

    /// Runs `work` on the pool. The pool learns only whether it failed, and the result comes back
    /// by a channel, so that the pool's type need not be part of the store's.
    pub(super) async fn run<T: Send + 'static, E: From<Error> + Send + 'static>(
        &self,
        purpose: Purpose,
        work: impl FnOnce(&mut C, Sql<'_>) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E> {
        let (table, (sender, mut result)) = (self.table.clone(), oneshot::channel());
        let job = move |conn: &mut C| {
            let sql = conn.backend().sql(&table);
            let result = work(conn, sql);
            let failed = result.is_err();
            drop(sender.send(result));
            if failed { Err(Error::RollbackTransaction) } else { Ok(()) }
        };
        match self.pool.run(purpose, Box::new(job)).await {
            Ok(()) | Err(Error::RollbackTransaction) => {
                result.try_recv().map_err(|_| unavailable(&"the pool dropped a job"))?
            }
            // The job never ran, or a commit that it shared has failed.
            Err(error) => Err(error.into()),
        }
    }

    /// Runs one statement about a claim, and says whether it changed the key's row.
    async fn change(
        &self,
        claim: &Claim,
        statement: impl FnOnce(Sql<'_>, &Claim) -> Statement + Send + 'static,
    ) -> QueryResult<bool> {
        let claim = claim.clone();
        self.run(Purpose::Write, move |conn, sql| {
            Ok(conn.backend().execute(statement(sql, &claim))? == 1)
        })
        .await
    }
}

#[allow(clippy::redundant_closure_for_method_calls, reason = "a method's path fixes its lifetime")]
impl<C: DieselConnection> Store for DieselStore<C> {
    type Error = Error;

    async fn now(&self) -> QueryResult<SystemTime> {
        self.run(Purpose::Read, |conn, sql| match sql.dialect {
            Dialect::Postgres => {
                row::time_in(conn.backend().fetch(sql.read_clock())?.pop()).ok_or(Error::NotFound)
            }
            Dialect::Sqlite => Ok(SystemTime::now()),
        })
        .await
    }

    async fn claim(&self, claim: &Claim) -> QueryResult<Claimed> {
        let send = |batch: Batch| {
            self.run(Purpose::Read, move |conn, sql| {
                let (claims, replies) = batch.close();
                if sql.dialect == Dialect::Postgres {
                    replies.send(conn.backend().fetch(sql.claim(&claims))?.into_iter().map(Some));
                } else {
                    // Reading first keeps replays out of the queue for SQLite's one write lock.
                    let find = |claim| Ok(conn.backend().fetch(sql.find(claim))?.pop());
                    replies.send(claims.iter().map(find).collect::<QueryResult<Vec<_>>>()?);
                }
                Ok(())
            })
        };
        let claimed = self.batcher.claim(claim, send, |cause| unavailable(&cause)).await?;
        let won =
            claimed == Claimed::Raced && self.change(claim, |sql, claim| sql.insert(claim)).await?;
        Ok(if won { Claimed::Won } else { claimed })
    }

    async fn take_over(&self, claim: &Claim, seen: &Record) -> QueryResult<bool> {
        let seen = seen.clone();
        self.change(claim, move |sql, claim| sql.take_over(claim, &seen)).await
    }

    async fn renew(&self, claim: &Claim, deadline: SystemTime) -> QueryResult<bool> {
        self.change(claim, move |sql, claim| sql.renew(claim, deadline)).await
    }

    async fn store(&self, claim: &Claim, answer: &Answer) -> QueryResult<bool> {
        let answer = answer.clone();
        self.change(claim, move |sql, claim| sql.store(claim, &answer)).await
    }

    async fn release(&self, claim: &Claim) -> QueryResult<bool> {
        self.change(claim, |sql, claim| sql.release(claim)).await
    }

    async fn forget(&self, claim: &Claim) -> QueryResult<bool> {
        self.change(claim, |sql, claim| sql.forget(claim)).await
    }

    async fn prune(&self, cutoff: SystemTime) -> QueryResult<usize> {
        prune_in_batches(|| {
            self.run(Purpose::Write, move |conn, sql| {
                let started = Instant::now();
                Ok((conn.backend().execute(sql.prune(cutoff))?, started.elapsed()))
            })
        })
        .await
    }
}
