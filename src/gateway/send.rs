//! Moving money: sending with a stable key, and learning the outcome when the answer is unclear.

use std::ops::Range;
use std::time::{Duration, Instant};

use backon::{BackoffBuilder, ExponentialBuilder};
use reqwest::Method;
use uuid::Uuid;

use super::objects::{Intent, Listed, Refund};
use super::{CallError, Gateway};
use crate::clock::{DAY, HOUR, Moment};

/// The gateway forgets a key after 24 hours, and would then debit again. An hour is kept in hand.
pub fn is_too_old_to_send(created_at: Moment, now: Moment) -> bool {
    now.since(created_at) >= 23 * HOUR
}

/// A debit or a refund. Every resend must have the same parameters, so all of them come from
/// the stored row.
pub struct Order {
    pub id: Uuid,
    pub amount: i64,
    pub created_at: Moment,
    pub turn: Turn,
}

/// Whether an order can have been sent before.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Turn {
    /// The caller has just inserted it.
    First,
    Again,
}

/// What a debit needs beyond its [`Order`].
pub struct Debit<'a> {
    pub currency: &'a str,
    pub payment_method: &'a str,
    pub customer: Option<&'a str>,
    /// The payer is not present.
    pub off_session: bool,
    pub lease_id: Uuid,
    /// The client's own key, for support staff to search by. It is never sent as the header:
    /// the gateway's keys are shared by the whole account, and two clients can pick the same.
    pub client_key: Option<&'a str>,
}

/// What is known of an order.
#[derive(Clone, Debug)]
pub enum Known<T> {
    /// The gateway's record of it.
    Object(T),
    /// No money moved, for certain. It holds the gateway's code.
    Decline(String),
    /// The first call was turned away. That settles it, unless the worker has sent it meanwhile.
    Refusal(String),
    /// Money may or may not have moved.
    Nothing,
}

/// What an error means for the money.
#[derive(Debug, PartialEq, Eq)]
enum Meaning {
    Declined(String),
    Refused(String),
    Resend,
    LookUp,
    /// The operator must fix the gateway key. It says nothing about an earlier send.
    Wait,
}

fn meaning(error: &CallError, first_call: bool) -> Meaning {
    let CallError::Answered(status, error) = error else { return Meaning::Resend };
    match status {
        402 => Meaning::Declined(error.clone().reason()),
        400 if error.kind.as_deref() == Some("idempotency_error") => Meaning::LookUp,
        400 | 404 if first_call => Meaning::Refused(error.clone().reason()),
        // The gateway stores a 500 under the key, so a resend would only replay it.
        400 | 404 | 500 => Meaning::LookUp,
        401 | 403 => Meaning::Wait,
        _ => Meaning::Resend,
    }
}

impl Gateway {
    /// Debits once, however often it is called with one order.
    pub async fn debit(&self, order: &Order, debit: &Debit<'_>) -> Known<Intent> {
        let (id, amount) = (order.id.to_string(), order.amount.to_string());
        let lease_id = debit.lease_id.to_string();
        let present = |value| (!debit.off_session).then_some(value);
        let form = [
            ("amount", Some(amount.as_str())),
            ("currency", Some(debit.currency)),
            ("payment_method", Some(debit.payment_method)),
            ("confirm", Some("true")),
            ("customer", debit.customer),
            ("metadata[payment_id]", Some(&id)),
            ("metadata[lease_id]", Some(&lease_id)),
            ("metadata[idempotency_key]", debit.client_key),
            ("off_session", debit.off_session.then_some("true")),
            ("automatic_payment_methods[enabled]", present("true")),
            ("automatic_payment_methods[allow_redirects]", present("never")),
        ];
        let look_up = self.find_debit(order, debit.customer);
        match self.send(order, &format!("payment-{id}"), &form, look_up).await {
            Known::Object(intent) => known_from(self.give_up_waiting(intent).await.map(Some)),
            other => other,
        }
    }

    /// Asks after a debit that the gateway is known to have.
    pub async fn poll_debit(&self, intent_id: &str) -> Known<Intent> {
        let intent = async { self.give_up_waiting(self.intent(intent_id).await?).await };
        known_from(intent.await.map(Some))
    }

    /// Refunds once, however often it is called with one order.
    pub async fn refund(&self, order: &Order, intent_id: &str) -> Known<Refund> {
        let (id, amount) = (order.id.to_string(), order.amount.to_string());
        let form = [
            ("payment_intent", Some(intent_id)),
            ("amount", Some(&amount)),
            ("metadata[refund_id]", Some(&id)),
        ];
        self.send(order, &format!("refund-{id}"), &form, self.find_refund(order, intent_id)).await
    }

    /// Sends, and resends briefly with the same key. It awaits `look_up` only when sending cannot
    /// tell the outcome.
    async fn send<T: Listed>(
        &self,
        order: &Order,
        key: &str,
        form: &[(&str, Option<&str>)],
        look_up: impl Future<Output = Known<T>>,
    ) -> Known<T> {
        let (started, mut first_call) = (Instant::now(), order.turn == Turn::First);
        let pauses = ExponentialBuilder::new().with_min_delay(Duration::from_millis(50));
        let mut pauses = pauses.with_max_times(2).with_jitter().build();
        while !is_too_old_to_send(order.created_at, self.clock.now()) {
            let request = self.request(Method::POST, &[T::PATH]).form(form);
            let error = match Self::call(T::PATH, request.header("Idempotency-Key", key)).await {
                Ok(object) => return Known::Object(object),
                Err(error) => error,
            };
            let pause = pauses.next().filter(|_| started.elapsed() < self.timeout);
            match (meaning(&error, first_call), pause) {
                (Meaning::Declined(code), _) => return Known::Decline(code),
                (Meaning::Refused(code), _) => return Known::Refusal(code),
                (Meaning::LookUp, _) => break,
                (Meaning::Resend, Some(pause)) => tokio::time::sleep(pause).await,
                (Meaning::Resend | Meaning::Wait, _) => return known_from(Err(error)),
            }
            first_call = false;
        }
        look_up.await
    }

    /// Looks for a debit without sending it. The search starts a day early, because after a
    /// restored backup the first send can be older than the order.
    pub async fn find_debit(&self, order: &Order, customer: Option<&str>) -> Known<Intent> {
        let made = order.created_at - DAY..order.created_at + 2 * DAY;
        known_from(self.search_debits(order.id, made, customer).await)
    }

    /// The debit with this payment id, among all that were made in a span of time.
    pub async fn search_debits(
        &self,
        id: Uuid,
        made: Range<Moment>,
        customer: Option<&str>,
    ) -> Result<Option<Intent>, CallError> {
        let mut filter = vec![
            ("created[gte]", made.start.unix().to_string()),
            ("created[lte]", made.end.unix().to_string()),
        ];
        filter.extend(customer.map(|customer| ("customer", customer.to_owned())));
        let ours = |intent: Intent| (intent.metadata.payment_id() == Some(id)).then_some(intent);
        self.scan(&filter, ours).await
    }

    /// Looks for a refund without sending it.
    pub async fn find_refund(&self, order: &Order, intent_id: &str) -> Known<Refund> {
        let ours =
            |refund: Refund| (refund.metadata.refund_id() == Some(order.id)).then_some(refund);
        known_from(self.scan(&[("payment_intent", intent_id.to_owned())], ours).await)
    }
}

/// Finding nothing proves nothing: the gateway may still be working on it.
fn known_from<T>(result: Result<Option<T>, CallError>) -> Known<T> {
    match result {
        Ok(found) => found.map_or(Known::Nothing, Known::Object),
        Err(error) => {
            tracing::warn!(%error, "an outcome is unknown");
            Known::Nothing
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Meaning::{Declined, LookUp, Refused, Resend, Wait};
    use super::*;

    #[test]
    fn each_answer_has_its_meaning() {
        for (status, kind, on_first_call, later) in [
            (402, "card_error", Declined("card_error".into()), Declined("card_error".into())),
            (400, "invalid_request_error", Refused("invalid_request_error".into()), LookUp),
            (404, "invalid_request_error", Refused("invalid_request_error".into()), LookUp),
            (400, "idempotency_error", LookUp, LookUp),
            (401, "invalid_request_error", Wait, Wait),
            (403, "invalid_request_error", Wait, Wait),
            (409, "idempotency_error", Resend, Resend),
            (424, "api_error", Resend, Resend),
            (429, "invalid_request_error", Resend, Resend),
            (500, "api_error", LookUp, LookUp),
            (502, "api_error", Resend, Resend),
            (504, "api_error", Resend, Resend),
        ] {
            let error = serde_json::from_value(serde_json::json!({ "type": kind })).unwrap();
            let error = CallError::Answered(status, error);
            assert_eq!((meaning(&error, true), meaning(&error, false)), (on_first_call, later));
        }
        assert_eq!(meaning(&CallError::NoAnswer("reset".into()), true), Resend);
    }
}
