//! A rent-payment API in which no retry, race or crash charges anyone twice.
//!
//! This crate is the `rentonce` program, and has no public API. To add its middleware to an app of
//! your own, use [`rentonce_idempotency`]. To read this code, start from `docs/architecture.md`.

#![cfg_attr(
    not(feature = "sandbox"),
    allow(dead_code, unused_imports, reason = "the sandbox is the only user of a few helpers")
)]

mod api;
mod app;
mod cli;
mod clock;
mod db;
mod gateway;
mod http;
mod jobs;
mod metrics;
mod models;
mod rules;
#[cfg(feature = "sandbox")]
mod sandbox;
mod workflows;

/// For `main`, and for the tests that run the middleware on the service's own pool.
#[doc(hidden)]
pub use {cli::run, db::Connection, db::Database, http::Problem};
