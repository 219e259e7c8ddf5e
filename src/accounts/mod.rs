//! Accounts, their managers and tenants, and the tokens that they sign in with.

mod routes;
pub mod tokens;
mod users;

pub use routes::endpoints;
pub use users::{Caller, Profile, Role, User, create_account};
