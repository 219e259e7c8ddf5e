//! After step 1: the gateway gets a key that is the same on every try.

use actix_web::web::{Data, Json};
use diesel::SqliteConnection;
use rentonce_idempotency::Answer;

use crate::given::gateway::Reply;
use crate::given::payments::{self, NewPayment, Payment};
use crate::given::shop::{Attempt, Shop, ShopError};

pub async fn pay(
    attempt: Attempt,
    shop: Data<Shop>,
    new: Json<NewPayment>,
) -> Result<Answer, ShopError> {
    let mut payment = Payment::new(&attempt, &new, shop.now());
    let key = format!("payment-{}", payment.id);
    payment.status = match shop.gateway.debit(&payment, Some(&key)).await {
        Reply::Status(200) => "succeeded".into(),
        Reply::Status(_) => "failed".into(),
        Reply::NotConnected | Reply::NoAnswer => return Err(ShopError::TryAgain),
    };
    let work = move |conn: &mut SqliteConnection| {
        payments::insert(conn, &payment)?;
        Ok(payment.answer())
    };
    attempt.finish(work).await
}

/// The worker. It is called every five seconds, and has nothing to do until step 4.
pub async fn finish_pending(shop: &Shop) -> Result<(), ShopError> {
    Ok(())
}
