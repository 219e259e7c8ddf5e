//! The sandbox's OpenAPI document: the service's, put in order and given examples that work.

mod examples;
mod flagged;
mod order;
mod overlay;
mod routes;
mod samples;

pub use routes::configure;
