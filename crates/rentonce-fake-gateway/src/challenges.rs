//! A challenge is one visit that 3-D Secure asks of a payer. Its id is the secret in their link.

use diesel::QueryResult;
use serde_json::{Value, json};

use super::store::{self, CHALLENGE, text};
use super::tx::Tx;

pub const PAGE: &str = "/fake/3d-secure";

/// Returns the intent's `next_action`. With no `return_url` there is no page to go to.
pub fn open(tx: &mut Tx<'_>, intent: &Value, return_url: Option<&str>) -> QueryResult<Value> {
    let Some(return_url) = return_url else {
        return Ok(json!({ "type": "use_stripe_sdk", "use_stripe_sdk": {} }));
    };
    let id = store::new_id("challenge_secret");
    tx.create(CHALLENGE, &id, json!({ "payment_intent": intent["id"], "return_url": return_url }))?;
    let redirect = json!({ "url": format!("{}{PAGE}/{id}", tx.origin), "return_url": return_url });
    Ok(json!({ "type": "redirect_to_url", "redirect_to_url": redirect }))
}

/// Makes the payer pass just before a cancel arrives, so that a test can force that race.
pub fn pass_at_cancel(tx: &mut Tx<'_>, mut challenge: Value) -> QueryResult<()> {
    challenge["passes_at_cancel"] = json!(true);
    tx.save(&challenge, None, &[])
}

pub fn passes_at_cancel(tx: &mut Tx<'_>, intent: &Value) -> QueryResult<bool> {
    let challenges = store::under(tx.conn, CHALLENGE, text(intent, "id"))?;
    Ok(challenges.iter().any(|challenge| challenge["passes_at_cancel"] == true))
}
