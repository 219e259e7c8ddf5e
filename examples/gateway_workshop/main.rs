//! UNFINISHED on purpose: the shop that you make safe in chapter 8 of `docs/tutorial`.
//!
//! You write `pay.rs`. The rest is ready.

#![allow(dead_code, unused_imports, unused_variables, reason = "the later steps will use them")]

#[path = "../common/mod.rs"]
mod common;
mod given;
mod pay;
#[cfg(test)]
mod steps;

#[actix_web::main]
async fn main() -> Result<(), common::Failure> {
    given::server::run().await
}
