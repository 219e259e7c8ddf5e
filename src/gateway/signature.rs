//! The `Stripe-Signature` header: `t=UNIX,v1=HEX`.

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

pub const HEADER: &str = "stripe-signature";

/// How far a signature's time may be from ours. It limits the replay of a captured request.
const TOLERANCE_SECONDS: u64 = 300;

pub fn verify(secret: &str, header: &str, body: &[u8], now_unix: i64) -> Result<(), &'static str> {
    let items = || header.split(',').filter_map(|item| item.trim().split_once('='));
    let (_, time) = items().find(|(name, _)| *name == "t").ok_or("has no time")?;
    let expected = mac(secret, time, body);
    // While a secret is being rolled there is one `v1` for each. The comparison is constant-time.
    let mut offered = items().filter(|(name, _)| *name == "v1").flat_map(|(_, v1)| hex::decode(v1));
    if !offered.any(|bytes| expected.clone().verify_slice(&bytes).is_ok()) {
        return Err("does not match the body");
    }
    let recent = time.parse::<i64>().is_ok_and(|time| time.abs_diff(now_unix) <= TOLERANCE_SECONDS);
    recent.then_some(()).ok_or("is more than 300 seconds from this server's time")
}

/// The header that the gateway would send with `body`.
#[cfg(feature = "sandbox")]
pub fn sign(secret: &str, body: &[u8], now_unix: i64) -> String {
    let signature = mac(secret, &now_unix.to_string(), body).finalize().into_bytes();
    format!("t={now_unix},v1={}", hex::encode(signature))
}

fn mac(secret: &str, time: &str, body: &[u8]) -> Hmac<Sha256> {
    #[expect(clippy::expect_used, reason = "HMAC takes a key of any length")]
    let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).expect("any length is valid");
    mac.chain_update(time).chain_update(".").chain_update(body)
}

#[cfg(test)]
mod tests {
    use super::*;

    const BODY: &[u8] = br#"{"id":"evt_1","object":"event"}"#;
    /// What the official SDK makes of `BODY` at `T`.
    const V1: &str = "v1=4c15fb2a43f93ef61eaa3e0893866d57cad9cad4223242cfb96f362480cb4021";
    const T: i64 = 1_700_000_000;

    #[test]
    fn any_matching_v1_passes_within_the_tolerance() {
        let header = format!("t={T},v0=abc,v1=00, {V1}");
        for (now, passes) in [(T, true), (T + 300, true), (T + 301, false), (T - 301, false)] {
            assert_eq!(verify("whsec_test", &header, BODY, now).is_ok(), passes);
        }
        assert!(verify("whsec_other", &header, BODY, T).is_err());
        assert!(verify("whsec_test", &header, b"{}", T).is_err());
        assert!(verify("whsec_test", &format!("t={},{V1}", T + 1), BODY, T).is_err());
        assert!(verify("whsec_test", &format!("t={T},v1="), BODY, T).is_err());
    }
}
