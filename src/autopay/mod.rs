//! Autopay: once a period, on the due date, through the same steps as any payment.

mod routes;
mod run;

pub use routes::endpoints;
pub use run::{due, run};
