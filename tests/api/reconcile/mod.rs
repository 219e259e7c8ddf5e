//! The sweep, and what it heals.

mod disputes;
mod fees;
mod first_release;
mod gateway_errors;
mod jobs;
mod restores;
pub mod steps;
mod sweep;
mod unplaced;
