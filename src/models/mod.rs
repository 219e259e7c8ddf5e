//! The rows of the database, and the queries on them. Each function takes a connection or, if it
//! changes a lease's money, a [`lease::LockedLease`].

pub mod autopay;
pub mod copy;
pub mod due;
pub mod ended_method;
pub mod entry;
pub mod event;
pub mod follow_up;
pub mod gateway_event;
pub mod history;
pub mod lease;
pub mod maintenance;
pub mod message;
pub mod method_setup;
pub mod pause;
pub mod payment;
pub mod recurring_charge;
pub mod refund;
pub mod standing;
pub mod sweep_cursor;
mod timeline;
pub mod token;
pub mod unplaced;
pub mod user;
pub mod webhook_endpoint;
