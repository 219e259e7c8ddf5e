//! The two ready-made suites: one for a client, and one for a server.

pub mod client;
pub mod count;
pub mod process;
pub mod report;
pub mod secrets;
pub mod server;
