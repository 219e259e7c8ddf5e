//! The store on an app's own sqlx pool. This file is compiled once for each version of sqlx.

use std::fmt::Write;

use super::base::Error;
use super::base::arguments::Arguments;
use super::base::pool::PoolConnection;
use super::base::query::query_with;
use super::base::query_as::query_as_with;
use super::driver::{PgArguments, PgConnection, PgPool, Postgres};
use super::{trusted, trusted_owned};
use crate::answer::Answer;
use crate::async_store::{AsyncStore, Driver};
use crate::attempt::Attempt;
use crate::refusal::Refusal;
use crate::sql::row::Row;
use crate::sql::statements::{Statement, Value};

/// Keeps keys in your PostgreSQL database, through your own sqlx pool.
pub type SqlxStore = AsyncStore<PgPool>;

impl SqlxStore {
    /// A store on a clone of your pool, with the default [`Table`](crate::Table).
    #[must_use]
    pub fn new(pool: PgPool) -> Self {
        Self::on(pool)
    }
}

impl Driver for PgPool {
    type Connection = PoolConnection<Postgres>;
    type Error = Error;

    async fn connection(&self) -> Result<Self::Connection, Error> {
        self.acquire().await
    }

    async fn execute(conn: &mut Self::Connection, statement: Statement) -> Result<usize, Error> {
        execute(conn, statement).await
    }

    async fn fetch(conn: &mut Self::Connection, statement: Statement) -> Result<Vec<Row>, Error> {
        let (sql, values) = bind(statement)?;
        query_as_with::<Postgres, Row, _>(trusted(sql.as_str()), values)
            .fetch_all(&mut **conn)
            .await
    }

    fn error(cause: &'static str) -> Error {
        Error::Protocol(cause.into())
    }
}

/// The work is an async closure, and its error type is any of yours that can hold sqlx's. It holds
/// a connection and its locks, so call other services between transactions, and not inside one.
impl Attempt<SqlxStore> {
    /// Runs `work` in a transaction that commits only if this request still holds its claim.
    /// Use it for the steps before the last, such as recording a payment before sending it.
    ///
    /// # Errors
    ///
    /// What `work` returns, or sqlx's error if the database fails or a retry has taken over.
    /// Each rolls the transaction back. After a takeover the client gets 409, whatever the handler
    /// makes of the error.
    pub async fn transaction<T, E: From<Error>>(
        &self,
        work: impl AsyncFnOnce(&mut PgConnection) -> Result<T, E>,
    ) -> Result<T, E> {
        fenced(self, work, |_| None).await
    }

    /// The last transaction. It is fenced, and stores the answer that `work` returns in the same
    /// commit as whatever `work` wrote. Return that answer from the handler.
    ///
    /// # Errors
    ///
    /// As for `transaction`. An answer that means "try again" (408, 409, 425, 429 or 5xx) or is
    /// over `max_answer_bytes` could never be replayed, so it rolls back and is an error too.
    pub async fn finish<E: From<Error>>(
        self,
        work: impl AsyncFnOnce(&mut PgConnection) -> Result<Answer, E>,
    ) -> Result<Answer, E> {
        let answer = fenced(&self, work, |answer| Some(answer)).await?;
        self.fence().set_finished();
        Ok(answer)
    }
}

/// Any early return drops the transaction, which rolls it back.
async fn fenced<T, E: From<Error>>(
    attempt: &Attempt<SqlxStore>,
    work: impl AsyncFnOnce(&mut PgConnection) -> Result<T, E>,
    answer_in: fn(&T) -> Option<&Answer>,
) -> Result<T, E> {
    let fence = attempt.fence();
    let (pool, sql) = (&fence.store().pool, fence.store().sql());
    let mut conn = pool.begin_with(trusted_owned(sql.begin(fence.transaction_timeout()))).await?;
    let value = work(&mut conn).await?;
    if let Some(check) = sql.last_statement(&fence, answer_in(&value)).map_err(Error::from)?
        && execute(&mut conn, check).await? != 1
    {
        return Err(Error::from(Refusal::KeyInUse).into());
    }
    conn.commit().await?;
    Ok(value)
}

/// Carries a refusal through any error type that can hold sqlx's. It is boxed in `Encode`, from
/// which it can be downcast.
impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::Encode(Box::new(refusal))
    }
}

async fn execute(conn: &mut PgConnection, statement: Statement) -> Result<usize, Error> {
    let (sql, values) = bind(statement)?;
    let result = query_with::<Postgres, _>(trusted(sql.as_str()), values).execute(conn).await?;
    Ok(result.rows_affected().try_into().unwrap_or(usize::MAX))
}

/// Numbers the placeholders, and encodes their values.
fn bind(statement: Statement) -> Result<(String, PgArguments), Error> {
    let (mut sql, mut arguments) = (String::new(), PgArguments::default());
    let mut values = statement.values.into_iter();
    for piece in statement.sql.split('?') {
        sql.push_str(piece);
        match values.next() {
            Some(Value::Text(text)) => arguments.add(text),
            Some(Value::Bytes(bytes)) => arguments.add(bytes),
            Some(Value::Integer(number)) => arguments.add(number),
            None => break,
        }
        .map_err(Error::Encode)?;
        write!(sql, "${}", arguments.len()).map_err(|error| Error::Encode(error.into()))?;
    }
    Ok((sql, arguments))
}
