//! Reconciling: making the books agree with the gateway.
//!
//! The gateway remembers whatever we may have lost: an answer, a webhook, or an hour of commits
//! after a restore. One sweep reads its events, and each event is followed to the debit's current
//! state, which is then booked. A webhook is the same event, arriving early.

mod adopt;
mod book;
mod follow;
mod gate;
mod hints;
mod methods;
mod sweep;

pub use adopt::Consent;
pub use follow::{follow_webhook, refresh, retry_failed};
pub use gate::{prepare, sweep, sweep_briefly};
pub use methods::{follow_method_events, stop_autopays_using};
pub use sweep::reread_events;
