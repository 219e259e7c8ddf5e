//! The idempotency-key middleware. It knows nothing about rent.

mod attempt;
mod builder;
mod fingerprint;
mod key;
mod middleware;
mod outcome;
mod record;

use actix_web::http::StatusCode;

pub use attempt::Attempt;
pub use builder::{Idempotency, IdempotencyBuilder};
pub use fingerprint::{Fingerprint, derive_id};
pub use key::{HEADER, Key, KeyPolicy};
pub use middleware::is_final;
pub use outcome::Outcome;
pub use record::{IdempotencyKey, prune};

use crate::http::Problem;

const IN_USE: &str = "idempotency_key_in_use";
const REUSED: &str = "idempotency_key_reused";

fn key_in_use() -> Problem {
    let detail = "A request with this key is running. Wait, then retry with the same key.";
    Problem::new(StatusCode::CONFLICT, IN_USE, detail)
}

fn key_reused() -> Problem {
    Problem::unprocessable(REUSED, "This key was used for a different request.")
}

fn unknown_user() -> Problem {
    Problem::new(StatusCode::UNAUTHORIZED, "unauthorized", "This route needs a known user.")
}
