//! Black-box tests: real processes, real sockets and a database for each test.
//!
//! They run on SQLite, or on the PostgreSQL that `TEST_DATABASE_URL` names.

// A test fails by panicking, and so do the helpers that only tests call.
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod access;
mod audit;
mod autopay;
mod bad_input;
mod billing;
mod building;
mod checks;
mod collecting;
mod commands;
mod confinement;
mod crashes;
mod deployment;
mod docs;
mod endings;
mod examples;
mod fake_gateway;
mod input;
mod key_store;
mod keys;
mod layers;
mod limits;
#[cfg(target_os = "linux")]
mod list_cost;
mod middleware;
mod once_for_good;
mod openapi;
mod outages;
mod payments;
mod peers;
mod playground;
#[cfg(unix)]
mod postgres;
mod proxy;
mod proxy_styles;
mod reconcile;
mod records;
#[cfg(unix)]
mod recovery;
mod refunds;
mod schema;
mod storm;
mod support;
mod unknown_outcomes;
mod upgrade;
mod webhooks;
mod year;
