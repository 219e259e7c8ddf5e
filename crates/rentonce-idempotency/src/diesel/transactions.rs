//! The fenced transactions of an [`Attempt`] on Diesel.

use diesel::result::Error;

use super::connection::DieselConnection;
use super::pool::Purpose;
use super::store::DieselStore;
use crate::answer::Answer;
use crate::attempt::Attempt;
use crate::refusal::Refusal;

/// The work is a closure that runs on a blocking thread. It cannot await, so no transaction spans a
/// network call. Its error type is yours, and needs only what Diesel's own `transaction` needs.
impl<C: DieselConnection> Attempt<DieselStore<C>> {
    /// Runs `work` in a transaction that commits only if this request still holds its claim.
    /// Use it for the steps before the last, such as recording a payment before sending it.
    ///
    /// # Errors
    ///
    /// What `work` returns, or Diesel's error if the database fails or a retry has taken over.
    /// Each rolls the transaction back. After a takeover the client gets 409, whatever the handler
    /// makes of the error.
    pub async fn transaction<T: Send + 'static, E: From<Error> + Send + 'static>(
        &self,
        work: impl FnOnce(&mut C) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E> {
        self.fenced(work, |_| None).await
    }

    /// The last transaction. It is fenced, and stores the answer that `work` returns in the same
    /// commit as whatever `work` wrote. Return that answer from the handler.
    ///
    /// # Errors
    ///
    /// As for `transaction`. An answer that means "try again" (408, 409, 425, 429 or 5xx) or is
    /// over `max_answer_bytes` could never be replayed, so it rolls back and is an error too.
    ///
    /// ```
    /// # #[cfg(feature = "diesel-postgres")] mod example {
    /// use actix_web::http::StatusCode;
    /// use diesel::prelude::*;
    /// use rentonce_idempotency::{Answer, Attempt, DieselStore};
    ///
    /// diesel::table! { payments { id -> Text, fingerprint -> Nullable<Binary> } }
    ///
    /// # async fn charge_card(idempotency_key: uuid::Uuid) -> bool { true }
    /// async fn pay(attempt: Attempt<DieselStore<PgConnection>>) -> QueryResult<Answer> {
    ///     // 1. Record the payment, or find it from an earlier try.
    ///     let this = attempt.clone();
    ///     let record = move |conn: &mut PgConnection| -> QueryResult<()> {
    ///         let id = this.id().to_string();
    ///         let earlier = payments::table.find(&id).select(payments::fingerprint);
    ///         if let Some(fingerprint) = earlier.first::<Option<Vec<u8>>>(conn).optional()? {
    ///             return Ok(this.resume_if_same_request(fingerprint.as_deref())?);
    ///         }
    ///         let row = (payments::id.eq(&id), payments::fingerprint.eq(this.fingerprint()));
    ///         diesel::insert_into(payments::table).values(row).execute(conn).map(drop)
    ///     };
    ///     attempt.transaction(record).await?;
    ///
    ///     // 2. Call the other service, holding no connection.
    ///     let paid = charge_card(attempt.id()).await;
    ///
    ///     // 3. Whatever is written here commits with the answer.
    ///     attempt.finish(move |_conn| Ok(Answer::json(StatusCode::CREATED, &paid))).await
    /// }
    /// # }
    /// ```
    pub async fn finish<E: From<Error> + Send + 'static>(
        self,
        work: impl FnOnce(&mut C) -> Result<Answer, E> + Send + 'static,
    ) -> Result<Answer, E> {
        let answer = self.fenced(work, |answer| Some(answer)).await?;
        self.fence().set_finished();
        Ok(answer)
    }

    /// The fence comes last, so that storing an answer can be the fence too.
    async fn fenced<T: Send + 'static, E: From<Error> + Send + 'static>(
        &self,
        work: impl FnOnce(&mut C) -> Result<T, E> + Send + 'static,
        answer_in: fn(&T) -> Option<&Answer>,
    ) -> Result<T, E> {
        let (attempt, store) = (self.clone(), self.fence().store());
        let transaction = store.run(Purpose::Write, move |conn, sql| {
            let fence = attempt.fence();
            conn.backend().begin(&sql.begin(fence.transaction_timeout()))?;
            let result = work(conn).and_then(|value| {
                if let Some(check) =
                    sql.last_statement(&fence, answer_in(&value)).map_err(Error::from)?
                    && conn.backend().execute(check)? != 1
                {
                    return Err(Error::from(Refusal::KeyInUse).into());
                }
                Ok(value)
            });
            match result {
                Ok(_) => conn.backend().commit()?,
                Err(_) => conn.backend().roll_back()?,
            }
            result
        });
        transaction.await
    }
}
