//! The proxy: the faults, the journal and the findings, in front of any HTTP API.

mod reading;
mod routes;
mod state;
mod upstream;

pub use routes::serve;
pub use state::Proxy;
