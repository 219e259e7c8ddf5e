//! BROKEN on purpose: a handler behind the middleware that writes without `Attempt`.
//!
//! Its first run meets some trouble, and the client retries with the same key.

use std::error::Error;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use actix_web::http::StatusCode;
use actix_web::web::{self, Data};
use actix_web::{App, test};
use diesel::connection::SimpleConnection;
use diesel::prelude::*;
use rentonce::{Answer, Attempt, Connection, Database, Idempotency, Problem};
use schema::payments;
use tokio::sync::Notify;

mod schema {
    diesel::table! { payments (amount) { amount -> Integer } }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Trouble {
    FailsAfterWriting,
    StallsUntilTakenOver,
}

async fn plain(db: Data<Database>, fate: Data<Fate>) -> Result<Answer, Problem> {
    fate.maybe_stall().await;
    let answer = db.write(pay).await?;
    fate.maybe_fail()?;
    Ok(answer)
}

async fn fenced(attempt: Attempt, fate: Data<Fate>) -> Result<Answer, Problem> {
    fate.maybe_stall().await;
    let answer = attempt.finish(pay).await?;
    fate.maybe_fail()?;
    Ok(answer)
}

fn pay(conn: &mut Connection) -> Result<Answer, Problem> {
    diesel::insert_into(payments::table).values(payments::amount.eq(75_000)).execute(conn)?;
    Answer::json(StatusCode::CREATED, &"paid")
}

/// Makes one trouble happen, once.
struct Fate {
    trouble: Trouble,
    has_struck: AtomicBool,
    struck: Notify,
    retried: Notify,
}

impl Fate {
    fn strikes(&self, trouble: Trouble) -> bool {
        let strikes = self.trouble == trouble && !self.has_struck.swap(true, Ordering::SeqCst);
        if strikes {
            self.struck.notify_one();
        }
        strikes
    }

    async fn maybe_stall(&self) {
        if self.strikes(Trouble::StallsUntilTakenOver) {
            self.retried.notified().await;
        }
    }

    fn maybe_fail(&self) -> Result<(), Problem> {
        let failure = Problem::new(StatusCode::INTERNAL_SERVER_ERROR, "oops", "It failed.");
        if self.strikes(Trouble::FailsAfterWriting) { Err(failure) } else { Ok(()) }
    }
}

/// Sends a request and its retry to `/plain` or `/fenced`, and counts the payments.
pub(crate) async fn payments_made(path: &str, trouble: Trouble) -> Result<i64, Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let db = Data::new(Database::open(&folder.path().join("db").to_string_lossy()).await?);
    db.write(|conn| conn.batch_execute("CREATE TABLE payments (amount INTEGER)")).await?;
    // The claim is short and is never renewed, as if its process had frozen.
    let once = Idempotency::builder(Database::clone(&db), |_| Some("tenant".into()));
    let once = once.claim_timeout(Duration::from_millis(100)).longest_run(Duration::ZERO).build();
    let (has_struck, struck, retried) = Default::default();
    let fate = Data::new(Fate { trouble, has_struck, struck, retried });
    let app = App::new()
        .app_data(db.clone())
        .app_data(fate.clone())
        .route("/plain", web::post().to(plain).wrap(once.clone()))
        .route("/fenced", web::post().to(fenced).wrap(once));
    let app = test::init_service(app).await;

    let send = async || {
        let request = test::TestRequest::post().uri(path).insert_header(("idempotency-key", "k"));
        test::call_service(&app, request.to_request()).await.status()
    };
    let retry = async {
        fate.struck.notified().await;
        while send().await == StatusCode::CONFLICT {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        fate.retried.notify_one();
    };
    tokio::join!(send(), retry);
    Ok(db.read(|conn| payments::table.count().get_result(conn)).await?)
}

#[actix_web::main]
async fn main() -> Result<(), Box<dyn Error>> {
    for trouble in [Trouble::FailsAfterWriting, Trouble::StallsUntilTakenOver] {
        let plain = payments_made("/plain", trouble).await?;
        let fenced = payments_made("/fenced", trouble).await?;
        println!("{trouble:?}: plain pays {plain}, fenced pays {fenced}");
    }
    Ok(())
}
