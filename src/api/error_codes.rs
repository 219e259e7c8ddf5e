//! `/docs/errors`: what each error code means, and what to do about it. Every error links here.

use actix_web::HttpResponse;

const EXPLANATIONS: &[(&str, &str)] = &[
    (
        "amount_exceeds_payable",
        "The amount is more than the lease owes, counting payments that are on their way. No money moved. Pay at most <code>payable</code>, or set <code>prepay</code>, under a new key.",
    ),
    (
        "amount_exceeds_refundable",
        "The amount is more than is left of the payment, or the payment has not succeeded. No money moved.",
    ),
    ("body_too_large", "The body is over 256 KiB. Nothing was done."),
    (
        "idempotency_key_in_use",
        "A request with this key is still running. Wait for <code>Retry-After</code> seconds, and send the same request with the same key.",
    ),
    (
        "idempotency_key_invalid",
        "A key has 1 to 255 printable ASCII characters, and is sent once. Nothing was done.",
    ),
    (
        "idempotency_key_missing",
        "This server requires an <code>Idempotency-Key</code> header on each <code>POST</code> that takes one. Nothing was done.",
    ),
    (
        "idempotency_key_reused",
        "This key was used for a different request, which may have moved money. A retry must be the same request, and a new intent needs a new key.",
    ),
    (
        "internal_error",
        "The server failed, and money may or may not have moved. Send the same request with the same key.",
    ),
    (
        "invalid_field",
        "The field that <code>field</code> names is missing, unknown or wrong. Nothing was done. Send the corrected request under a new key.",
    ),
    ("lease_ended", "The lease has ended, so autopay cannot be set on it."),
    (
        "lease_has_payments",
        "A lease can be voided only if no payment on it stands. Refund or undo its payments first.",
    ),
    ("lease_void", "The lease has been voided, so nothing on it can change."),
    (
        "malformed_request",
        "The request could not be read, usually because its body is not JSON. Nothing was done.",
    ),
    ("method_not_allowed", "The route exists, but not with this HTTP method."),
    ("not_found", "There is no such route or record, or it is not yours to see."),
    (
        "origin_not_allowed",
        "A sandbox takes requests only from pages on this machine. Allow another origin with <code>--cors-origin</code>.",
    ),
    (
        "payment_declined",
        "The payment failed, and no money moved. <code>decline_code</code> says why. To pay another way, use a new key.",
    ),
    (
        "payment_not_cancelable",
        "Only a payment that waits for 3-D Secure can be cancelled. This one has moved money or still may, so read it before you pay again.",
    ),
    (
        "payment_not_offline",
        "Only a payment that a manager recorded can be marked as returned. The gateway reports the others.",
    ),
    (
        "rate_limited",
        "You have sent too many requests, or too many of your payments were declined. Wait for <code>Retry-After</code> seconds, and send the same request with the same key.",
    ),
    (
        "refund_failed",
        "The gateway refused the refund, and no money moved. <code>failure_code</code> says why.",
    ),
    (
        "request_timeout",
        "The body did not arrive within ten seconds. Send the same request with the same key.",
    ),
    (
        "review_not_needed",
        "Only a payment or a refund that has <code>needs_review</code> can be resolved by hand.",
    ),
    (
        "sandbox_fault",
        "A fault that you queued in the sandbox has fired. Treat it as its status says.",
    ),
    (
        "signature_invalid",
        "The webhook's signature is missing, wrong or too old. Check <code>--webhook-secret</code> and the clock.",
    ),
    (
        "statement_too_long",
        "A statement has at most 5,000 lines. Narrow it with <code>from</code> and <code>to</code>.",
    ),
    (
        "unauthorized",
        "The token is missing, unknown, expired or revoked. An earlier try may have moved money, so keep the key when you have a new token.",
    ),
    (
        "unavailable",
        "The service is full, or cannot reach its database or the gateway. Money may or may not have moved. Send the same request with the same key.",
    ),
    (
        "unsupported_media_type",
        "Send the body uncompressed, with <code>Content-Type: application/json</code>.",
    ),
];

const HEAD: &str = "<!doctype html><html lang=en><meta charset=utf-8><title>Rentonce's errors</title>\
    <meta name=viewport content='width=device-width, initial-scale=1'>\
    <meta name=color-scheme content='light dark'><link rel=icon href=data:,>\
    <style>body { font: 1rem/1.5 system-ui, sans-serif; max-width: 44rem; margin: auto; padding: 1rem } \
    dt { font: bold 1rem monospace; margin-top: 1rem; overflow-wrap: anywhere } :target { outline: 2px solid }</style>\
    <h1>Errors</h1><p>Each error has one of these codes. The routes are in <a href=/docs/>the API's description</a>.";

pub async fn page() -> HttpResponse {
    let rows = EXPLANATIONS.iter().map(|(code, words)| format!("<dt id={code}>{code}<dd>{words}"));
    let html = format!("{HEAD}<dl>{}</dl>", rows.collect::<Vec<_>>().join("\n"));
    HttpResponse::Ok().content_type("text/html; charset=utf-8").body(html)
}
