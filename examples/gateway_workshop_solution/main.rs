//! The shop of `examples/gateway_workshop`. Each `step_N.rs` is its `pay.rs` after that step.

#![allow(dead_code, unused_variables, reason = "only the last step runs")]

#[path = "../common/mod.rs"]
mod common;
#[path = "../gateway_workshop/given/mod.rs"]
mod given;
mod step_1;
mod step_2;
mod step_3;
mod step_4;
#[cfg(test)]
#[path = "../gateway_workshop/steps/mod.rs"]
mod steps;

use step_4 as pay;

#[actix_web::main]
async fn main() -> Result<(), common::Failure> {
    given::server::run().await
}
