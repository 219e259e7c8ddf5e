//! The sandbox: scenarios, a movable clock and a web page. It wraps the real service from outside,
//! with the faults and the journal of `rentonce-check`. Only the commands import it.

mod addon;
pub mod clock;
mod docs;
mod key_rows;
mod layers;
mod openapi;
mod page;
mod remote;
mod routes;
pub mod scenario;
mod settle;
mod state;

pub use addon::SandboxAddon;
pub use remote::Remote;
pub use state::Sandbox;
