//! The fake gateway's own idempotency, and the two steps at which it can be made to fail.
//!
//! It shares no code with the middleware that it is there to test. Like Stripe, it stores any
//! answer once the endpoint has begun to run, even a 400 or a 500, and forgets a key in 24 hours.

use std::sync::PoisonError;

use actix_web::web::{Bytes, Data};
use actix_web::{HttpRequest, Responder};
use diesel::prelude::*;
use uuid::Uuid;

use super::fake::FakeGateway;
use super::form::Form;
use super::reply::Reply;
use super::scripts::Call;
use super::store::answers;
use super::tx::{Tx, transaction};
use crate::db::Connection;
use rentonce_check::fault::{Action, Fault, Step};
use rentonce_check::journal::now;
use rentonce_check::socket;

const KEY_LIFE_SECONDS: i64 = 24 * 60 * 60;

/// Serves a `POST`, once for each key.
pub async fn once(
    fake: Data<FakeGateway>,
    request: HttpRequest,
    body: Bytes,
    operation: impl FnOnce(&mut Tx<'_>, &Form) -> Result<Reply, Reply> + Send + 'static,
) -> Reply {
    let form = match Form::of_body(&request, &body) {
        Ok(form) => form,
        Err(refusal) => return refusal,
    };
    let key = request.headers().get("idempotency-key");
    let key = key.map(|key| String::from_utf8_lossy(key.as_bytes()).into_owned());
    if key.as_ref().is_some_and(|key| key.len() > 255) {
        return Reply::invalid("parameter_invalid", "Idempotency-Key", "has over 255 characters");
    }
    let signature = format!("{} {}", request.path(), form.signature());
    let scenario = fake.scenario_of(&form).await;
    let mut call = Call::new(request.path(), key.clone());
    let visit = Visit { fake, request, scenario, keyed: key.map(|key| Keyed { key, signature }) };

    // A task of its own: a gateway finishes what it began, whatever becomes of its caller.
    let task = actix_web::rt::spawn(async move {
        let reply = visit.serve(form, operation).await.unwrap_or_else(|refusal| refusal);
        (call.status, call.replayed, call.ended_at) = (reply.status, reply.replayed, now());
        call.dropped = socket::is_closed(&visit.request);
        visit.fake.scripts.log(visit.scenario, call);
        reply
    });
    task.await.unwrap_or_else(|error| Reply::failure(500, &error.to_string()))
}

struct Visit {
    fake: Data<FakeGateway>,
    request: HttpRequest,
    scenario: Option<Uuid>,
    keyed: Option<Keyed>,
}

#[derive(Clone)]
struct Keyed {
    key: String,
    /// The path and the sorted parameters.
    signature: String,
}

impl Visit {
    async fn serve(
        &self,
        form: Form,
        operation: impl FnOnce(&mut Tx<'_>, &Form) -> Result<Reply, Reply> + Send + 'static,
    ) -> Result<Reply, Reply> {
        let running =
            self.keyed.as_ref().map(|keyed| Running::start(&self.fake, &keyed.key)).transpose()?;
        let (keyed, now) = (self.keyed.clone(), self.fake.clock.now().timestamp());
        let stored =
            self.fake.db.read(move |conn| keyed.map_or(Ok(None), |keyed| keyed.stored(conn, now)));
        let reply = if let Some(stored) = stored.await? {
            stored
        } else {
            if let Some(fault) =
                self.fake.scripts.reach(self.scenario, Step::BeforeDebit, None).await
            {
                return self.spoil(&fault, Reply::failure(502, "Dropped.")).await;
            }
            let (keyed, origin) = (self.keyed.clone(), self.fake.origin_for(&self.request));
            let debit = transaction(&self.fake, move |tx| {
                tx.key = keyed.as_ref().map(|keyed| keyed.key.clone());
                tx.origin = origin;
                let reply = match operation(tx, &form) {
                    Err(refusal) if !refusal.is_stored => return Err(refusal),
                    Ok(reply) | Err(reply) => reply,
                };
                keyed.map_or(Ok(()), |keyed| keyed.store(tx, &reply))?;
                Ok::<_, Reply>(reply)
            });
            debit.await?
        };
        drop(running);
        match self.fake.scripts.reach(self.scenario, Step::AfterDebit, None).await {
            Some(fault) => self.spoil(&fault, reply).await,
            None => Ok(reply),
        }
    }

    async fn spoil(&self, fault: &Fault, reply: Reply) -> Result<Reply, Reply> {
        match fault.action {
            Action::Fail => {
                let mut failure = Reply::scripted(fault.status().as_u16(), self.request.path());
                failure.is_stored &= fault.should_retry != Some(true);
                if let Some(keyed) = self.keyed.clone().filter(|_| failure.is_stored) {
                    let failure = failure.clone();
                    transaction(&self.fake, move |tx| keyed.store(tx, &failure)).await?;
                }
                return Ok(failure);
            }
            Action::Truncate => {
                socket::truncate(
                    &self.request,
                    &reply.clone().respond_to(&self.request),
                    reply.body.as_bytes(),
                );
            }
            _ => socket::close(&self.request),
        }
        Ok(reply)
    }
}

impl Keyed {
    fn stored(&self, conn: &mut Connection, now: i64) -> Result<Option<Reply>, Reply> {
        let row =
            answers::table.find(&self.key).filter(answers::created.gt(now - KEY_LIFE_SECONDS));
        let row = row.select((answers::request, answers::status, answers::body));
        match row.first::<(String, i32, String)>(conn).optional()? {
            Some((signature, ..)) if signature != self.signature => {
                let message = "This key was used with other parameters.";
                Err(Reply::error(
                    400,
                    &serde_json::json!({ "type": "idempotency_error", "message": message }),
                ))
            }
            Some((_, status, body)) => {
                Ok(Some(Reply::replay(status.try_into().unwrap_or(500), body)))
            }
            None => Ok(None),
        }
    }

    fn store(&self, tx: &mut Tx<'_>, reply: &Reply) -> QueryResult<()> {
        diesel::delete(answers::table.find(&self.key)).execute(tx.conn)?;
        let row = (
            answers::key.eq(&self.key),
            answers::request.eq(&self.signature),
            answers::status.eq(i32::from(reply.status)),
            answers::body.eq(&reply.body),
            answers::created.eq(tx.now),
        );
        diesel::insert_into(answers::table).values(row).execute(tx.conn).map(drop)
    }
}

/// Marks a key as running until it is dropped.
struct Running<'a>(&'a FakeGateway, &'a str);

impl<'a> Running<'a> {
    fn start(fake: &'a FakeGateway, key: &'a str) -> Result<Self, Reply> {
        let first =
            fake.running.lock().unwrap_or_else(PoisonError::into_inner).insert(key.to_owned());
        if first {
            Ok(Self(fake, key))
        } else {
            Err(Reply::failure(409, "A request with this key is running."))
        }
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.running.lock().unwrap_or_else(PoisonError::into_inner).remove(self.1);
    }
}
