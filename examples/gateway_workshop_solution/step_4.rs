//! After step 4: a worker finishes what no client comes back for.

use actix_web::web::{Data, Json};
use diesel::{QueryResult, SqliteConnection};
use rentonce_idempotency::Answer;

use crate::given::gateway::Reply;
use crate::given::payments::{self, NewPayment, Payment};
use crate::given::shop::{Attempt, HOUR, Shop, ShopError};

pub async fn pay(
    attempt: Attempt,
    shop: Data<Shop>,
    new: Json<NewPayment>,
) -> Result<Answer, ShopError> {
    // 1. Record the payment, or find the one that an earlier try recorded.
    let (payment, this) = (Payment::new(&attempt, &new, shop.now()), attempt.clone());
    let payment = attempt.transaction(move |conn| record(conn, &this, payment)).await?;

    // 2. Call the gateway, with no transaction open.
    let mut status = "pending";
    if may_send(&shop, &payment) {
        status = match send(&shop, &payment).await {
            Outcome::Settled(status) => status,
            Outcome::NeverStarted => return Err(ShopError::TryAgain),
            Outcome::MayHave => "pending",
        };
    }

    // 3. Save the outcome, and store the answer in the same commit.
    attempt.finish(move |conn| Ok(payments::set_status(conn, &payment.id, status)?.answer())).await
}

fn record(conn: &mut SqliteConnection, attempt: &Attempt, new: Payment) -> QueryResult<Payment> {
    if let Some(earlier) = payments::find(conn, &new.id)? {
        attempt.resume_if_same_request(earlier.fingerprint.as_deref())?;
        return Ok(earlier);
    }
    payments::insert(conn, &new)?;
    Ok(new)
}

/// The gateway forgets a key after 24 hours. One hour is left for clocks that disagree.
fn may_send(shop: &Shop, payment: &Payment) -> bool {
    payment.status == "pending" && shop.now() - payment.created_at < 23 * HOUR
}

/// What one call says about the money.
enum Outcome {
    Settled(&'static str),
    NeverStarted,
    MayHave,
}

async fn send(shop: &Shop, payment: &Payment) -> Outcome {
    let key = format!("payment-{}", payment.id);
    match shop.gateway.debit(payment, Some(&key)).await {
        Reply::Status(200) => Outcome::Settled("succeeded"),
        Reply::Status(400 | 402) => Outcome::Settled("failed"),
        Reply::NotConnected | Reply::Status(401 | 403 | 429) => Outcome::NeverStarted,
        // A status that we did not think of proves nothing, so it belongs here.
        Reply::NoAnswer | Reply::Status(_) => Outcome::MayHave,
    }
}

/// The worker. It is called every five seconds.
pub async fn finish_pending(shop: &Shop) -> Result<(), ShopError> {
    for payment in shop.query(payments::all_pending).await? {
        if may_send(shop, &payment)
            && let Outcome::Settled(status) = send(shop, &payment).await
        {
            shop.query(move |conn| payments::set_status(conn, &payment.id, status)).await?;
        }
    }
    Ok(())
}
