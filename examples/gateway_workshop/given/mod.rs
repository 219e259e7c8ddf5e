//! The parts that are ready.

pub mod gateway;
pub mod payments;
pub mod server;
pub mod shop;
