//! One test for each step. Each runs your handler against the fake gateway, and counts its debits.

#![allow(clippy::unwrap_used, reason = "these are tests")]

mod rig;

use rig::{DECLINED, Rig, VISA};

#[actix_web::test]
async fn step_1_forward_a_key() {
    let rig = Rig::new().await;
    rig.fault("after_debit", "drop", None).await;
    rig.pay("token-1", "monday", VISA).await;
    rig.pay("token-1", "monday", VISA).await;
    assert_eq!(rig.debits().await, 1, "a retry after a lost answer must not debit again");

    assert_eq!(rig.pay("token-2", "monday", VISA).await.code, 201);
    assert_eq!(rig.debits().await, 2, "two customers who choose the same key must both pay");
}

#[actix_web::test]
async fn step_2_commit_a_pending_row() {
    let rig = Rig::new().await;
    rig.fault("after_debit", "drop", None).await;
    rig.pay("token-1", "monday", VISA).await;
    let recorded = rig.pending().await;
    rig.skip_hours(25).await;
    let retry = rig.pay("token-1", "monday", VISA).await;
    assert_eq!(rig.debits().await, 1, "a retry on the next day must not debit again");
    assert_eq!(recorded, 1, "a debit must have a pending row, even if no answer comes");
    assert_eq!(retry.code, 202, "a payment whose outcome is not known stays pending");

    let paid = rig.pay("token-1", "tuesday", VISA).await;
    rig.skip_hours(73).await;
    let other = rig.pay("token-1", "tuesday", DECLINED).await;
    assert_eq!(other.code, 422, "an expired key must not take another body");
    assert_eq!(rig.pay("token-1", "tuesday", VISA).await, paid, "the row outlives the key");
    assert_eq!(rig.debits().await, 2, "an expired key must not debit again");
}

#[actix_web::test]
async fn step_3_sort_the_answers() {
    let rig = Rig::new().await;
    rig.fault("after_debit", "fail", Some(500)).await;
    let first = rig.pay("token-1", "monday", VISA).await;
    if first.code == 402 {
        // Told that the payment failed, the customer makes a new one.
        rig.pay("token-1", "again", VISA).await;
    }
    assert_eq!(rig.debits().await, 1, "a 500 from the gateway is not a failed payment");
    assert_eq!(first.code, 202, "after a 500, money may have moved");

    rig.fault("after_debit", "drop", None).await;
    let lost = rig.pay("token-1", "tuesday", VISA).await;
    assert_eq!(lost.code, 202, "after no answer, money may have moved");

    rig.fault("before_debit", "fail", Some(429)).await;
    assert_eq!(rig.pay("token-1", "wednesday", VISA).await.code, 503, "a 429 never started");
    assert_eq!(rig.pay("token-1", "wednesday", VISA).await.code, 201, "so its retry can pay");
    assert_eq!(rig.pay("token-1", "thursday", DECLINED).await.code, 402, "a decline is settled");
}

#[actix_web::test]
async fn step_4_finish_with_a_worker() {
    let rig = Rig::new().await;
    rig.fault("after_debit", "drop", None).await;
    let first = rig.pay("token-1", "monday", VISA).await;
    rig.work().await;
    if rig.pending().await > 0 {
        // The payment never shows as paid, so in the end the customer makes a new one.
        rig.pay("token-1", "again", VISA).await;
    }
    assert_eq!(rig.debits().await, 1, "a payment must not stay pending for ever");
    assert_eq!(rig.status_of(first.id).await, "succeeded");

    rig.fault("after_debit", "drop", None).await;
    let second = rig.pay("token-1", "tuesday", VISA).await;
    rig.skip_hours(25).await;
    rig.work().await;
    assert_eq!(rig.debits().await, 2, "the worker must not send a key that the gateway forgot");
    assert_eq!(rig.status_of(second.id).await, "pending", "nor may it guess the outcome");
}
