//! What the service does with money, step by step. Requests and jobs both come here.

pub mod allowance;
pub mod autopay;
pub mod autopay_stop;
pub mod bill;
pub mod context;
pub mod error;
pub mod fees;
pub mod follow_up;
pub mod freshness;
pub mod gateway_account;
pub mod identity;
mod ids;
mod instalment;
pub mod lease_change;
pub mod methods;
pub mod notify;
pub mod older_formats;
pub mod outbox;
pub mod pausing;
pub mod pay;
pub mod payment_outcome;
pub mod reconcile;
pub mod refund;
pub mod refund_outcome;
mod remind;
pub mod returns;
#[cfg(test)]
mod simulation;
pub mod three_d_secure;
pub mod transfer;
pub mod webhook_client;
