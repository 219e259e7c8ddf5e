//! The sandbox: a fake gateway, scenarios, a movable clock and a web page. It puts the
//! playground's faults and journal around the real service. Only the wiring imports it.

pub mod clock;
pub mod docs;
pub mod gateway;
mod layers;
mod openapi;
pub mod origins;
pub mod page;
mod recent;
mod remote;
mod routes;
pub mod scenario;
mod settle;
mod state;

pub use layers::{inside_claim, outside_claim};
pub use remote::Remote;
pub use routes::endpoints;
pub use state::Sandbox;
