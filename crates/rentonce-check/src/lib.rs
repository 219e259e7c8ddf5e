//! Testing other people's code: faults, the journal, findings, the proxy and the checks.
//!
//! The product is the `rentonce-check` command, which the README describes. The library exists so
//! that Rentonce's sandbox and fake gateway can share its parts, and may change in any release.

#![allow(missing_docs, clippy::missing_errors_doc, clippy::must_use_candidate)]
#![allow(async_fn_in_trait, reason = "Actix's futures stay on one thread")]

mod advice;
mod check;
pub mod cli;
pub mod exchange;
pub mod failure;
pub mod fault;
mod findings;
pub mod input;
pub mod journal;
pub mod key_place;
pub mod origins;
pub mod outgoing;
pub mod problem;
mod proxy;
pub mod recent;
pub mod report;
pub mod script;
pub mod serving;
pub mod socket;
