//! BROKEN on purpose: a client that makes its key inside the function that sends.
//!
//! Its retry has a new key, so the server takes it for a second payment.

use std::env::var;

fn send(url: &str, token: &str, body: &str) -> Result<u16, ureq::Error> {
    let key = uuid::Uuid::new_v4().to_string();
    let answer = ureq::post(format!("{url}/api/payments"))
        .header("Authorization", format!("Bearer {token}"))
        .header("Idempotency-Key", key)
        .content_type("application/json")
        .send(body)?;
    Ok(answer.status().as_u16())
}

/// Pays half of the rent, and tries once more if that fails.
pub(crate) fn pay(url: &str, token: &str, lease: &str) -> Result<u16, ureq::Error> {
    let body =
        format!(r#"{{"lease_id":"{lease}","amount":75000,"payment_method":"pm_card_visa"}}"#);
    send(url, token, &body).or_else(|_| send(url, token, &body))
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let setting = |name| var(name).map_err(|_| format!("set {name}, as the tutorial does"));
    println!("{}", pay(&setting("URL")?, &setting("TOKEN")?, &setting("LEASE")?)?);
    Ok(())
}
