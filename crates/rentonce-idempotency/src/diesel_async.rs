//! The store on an app's own diesel-async pool.

use std::ops::DerefMut;
use std::time::Duration;

use diesel::QueryResult;
use diesel::result::Error;
use diesel_async::pooled_connection::{bb8, deadpool};
use diesel_async::{AnsiTransactionManager, AsyncPgConnection, RunQueryDsl, TransactionManager};

use crate::answer::Answer;
use crate::async_store::{AsyncStore, Driver};
use crate::attempt::Attempt;
use crate::diesel_query::{Prepared, unavailable};
use crate::refusal::Refusal;
use crate::sql::row::Row;
use crate::sql::statements::Statement;

/// By default deadpool would wait for a connection for ever. This is as long as the other pools wait.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// Keeps keys in your PostgreSQL database, through your own deadpool or bb8 pool of diesel-async.
pub type DieselAsyncStore = AsyncStore<Pool>;

impl DieselAsyncStore {
    /// A store on a clone of your pool, with the default [`Table`](crate::Table).
    #[must_use]
    pub fn new(pool: impl Into<Pool>) -> Self {
        Self::on(pool.into())
    }
}

/// It gives `Prepared` the methods that run it, in diesel-async and in Diesel too.
impl diesel::query_dsl::RunQueryDslSupport for Prepared {}

#[derive(Clone)]
pub enum Pool {
    Deadpool(deadpool::Pool<AsyncPgConnection>),
    Bb8(bb8::Pool<AsyncPgConnection>),
}

impl From<deadpool::Pool<AsyncPgConnection>> for Pool {
    fn from(pool: deadpool::Pool<AsyncPgConnection>) -> Self {
        Self::Deadpool(pool)
    }
}

impl From<bb8::Pool<AsyncPgConnection>> for Pool {
    fn from(pool: bb8::Pool<AsyncPgConnection>) -> Self {
        Self::Bb8(pool)
    }
}

impl Driver for Pool {
    type Connection = Box<dyn DerefMut<Target = AsyncPgConnection> + Send>;
    type Error = Error;

    async fn connection(&self) -> QueryResult<Self::Connection> {
        Ok(match self {
            Self::Deadpool(pool) => {
                let conn = tokio::time::timeout(LONGEST_WAIT, pool.get()).await;
                Box::new(conn.map_err(|it| unavailable(&it))?.map_err(|it| unavailable(&it))?)
            }
            Self::Bb8(pool) => Box::new(pool.get_owned().await.map_err(|it| unavailable(&it))?),
        })
    }

    async fn execute(conn: &mut Self::Connection, statement: Statement) -> QueryResult<usize> {
        Prepared(statement).execute(&mut ***conn).await
    }

    async fn fetch(conn: &mut Self::Connection, statement: Statement) -> QueryResult<Vec<Row>> {
        Prepared(statement).load(&mut ***conn).await
    }

    fn error(cause: &'static str) -> Error {
        unavailable(&cause)
    }
}

/// The work is an async closure, and its error type is any of yours that can hold Diesel's. It holds
/// a connection and its locks, so call other services between transactions, and not inside one.
impl Attempt<DieselAsyncStore> {
    /// Runs `work` in a transaction that commits only if this request still holds its claim.
    ///
    /// # Errors
    ///
    /// What `work` returns, or Diesel's error if the database fails or a retry has taken over.
    pub async fn transaction<T, E: From<Error>>(
        &self,
        work: impl AsyncFnOnce(&mut AsyncPgConnection) -> Result<T, E>,
    ) -> Result<T, E> {
        fenced(self, work, |_| None).await
    }

    /// The last transaction, which also stores the answer that `work` returns. Return that answer
    /// from the handler.
    ///
    /// # Errors
    ///
    /// As for `transaction`, or if the answer means "try again" or is over `max_answer_bytes`.
    pub async fn finish<E: From<Error>>(
        self,
        work: impl AsyncFnOnce(&mut AsyncPgConnection) -> Result<Answer, E>,
    ) -> Result<Answer, E> {
        let answer = fenced(&self, work, |answer| Some(answer)).await?;
        self.fence().set_finished();
        Ok(answer)
    }
}

/// After a panic the transaction stays open, and then the pool closes its connection.
async fn fenced<T, E: From<Error>>(
    attempt: &Attempt<DieselAsyncStore>,
    work: impl AsyncFnOnce(&mut AsyncPgConnection) -> Result<T, E>,
    answer_in: fn(&T) -> Option<&Answer>,
) -> Result<T, E> {
    let fence = attempt.fence();
    let (mut pooled, sql) = (fence.store().pool.connection().await?, fence.store().sql());
    let (conn, begin) = (&mut **pooled, sql.begin(fence.transaction_timeout()));
    match AnsiTransactionManager::begin_transaction_sql(conn, &begin).await {
        // An app's test keeps a transaction open. This makes a savepoint.
        Err(Error::AlreadyInTransaction) => AnsiTransactionManager::begin_transaction(conn).await?,
        other => other?,
    }
    let work_and_check = async {
        let value = work(conn).await?;
        if let Some(check) = sql.last_statement(&fence, answer_in(&value)).map_err(Error::from)?
            && Prepared(check).execute(conn).await? != 1
        {
            return Err(Error::from(Refusal::KeyInUse).into());
        }
        Ok(value)
    };
    let result = work_and_check.await;
    match result {
        Ok(_) => AnsiTransactionManager::commit_transaction(conn).await?,
        Err(_) => AnsiTransactionManager::rollback_transaction(conn).await?,
    }
    result
}
