//! Moving money: sending an order under its stable key, with a few quick retries.

use std::time::Instant;

use backon::BackoffBuilder;
use reqwest::Method;

use super::client::Gateway;
use super::error::{CallError, Outcome};
use super::objects::{Intent, IntentStatus, Listed, Refund};
use super::order::Order;

impl Gateway {
    /// Debits once, however often it is called with one order.
    pub async fn debit(&self, order: &Order) -> Outcome<Intent> {
        let intent = match self.send::<Intent>(order).await {
            (Outcome::Settled(Ok(intent)), _) if intent.action_link().is_some() => Ok(intent),
            (Outcome::Settled(Ok(intent)), _) => self.cancel_if_waiting(intent, None).await,
            // A bank debit with no mandate is refused, and yet stays open at the gateway.
            (_, Some(left_open)) => self.cancel(&left_open, None).await,
            (other, None) => return other,
        };
        intent.map_or(Outcome::MayHave { resend: true }, |intent| Outcome::Settled(Ok(intent)))
    }

    /// Refunds once, however often it is called with one order.
    pub async fn refund(&self, order: &Order) -> Outcome<Refund> {
        self.send(order).await.0
    }

    /// Cancels a debit if it waits for its payer, and returns it as it then is. The gateway decides
    /// a race: if the payer has finished first, the debit comes back as succeeded.
    pub async fn cancel(&self, id: &str, reason: Option<&str>) -> Result<Intent, CallError> {
        self.cancel_if_waiting(self.intent(id).await?, reason).await
    }

    /// A debit as it is now. If its payer has failed 3-D Secure it is cancelled first, since only
    /// that makes the failure final.
    pub async fn current_debit(&self, id: &str) -> Result<Intent, CallError> {
        let intent = self.intent(id).await?;
        let has_failed = intent.status == IntentStatus::RequiresPaymentMethod
            && intent.last_payment_error.is_some();
        if has_failed { self.cancel_if_waiting(intent, None).await } else { Ok(intent) }
    }

    async fn cancel_if_waiting(
        &self,
        intent: Intent,
        reason: Option<&str>,
    ) -> Result<Intent, CallError> {
        if !intent.is_waiting() {
            return Ok(intent);
        }
        let no_mandate = intent.status == IntentStatus::RequiresConfirmation;
        let form = [("cancellation_reason", no_mandate.then_some(Intent::NO_MANDATE).or(reason))];
        let cancel = self.request(Method::POST, &[Intent::PATH, &intent.id, "cancel"]).form(&form);
        match self.call("cancel", cancel).await {
            // Someone else ended it first, one way or the other.
            Err(error) if error.status() == Some(400) => self.intent(&intent.id).await,
            // Cancelling clears the error that says why it failed.
            result => result.map(|mut cancelled: Intent| {
                cancelled.last_payment_error = intent.last_payment_error.filter(|_| !no_mandate);
                cancelled
            }),
        }
    }

    /// Also returns the id of any intent that a refusal names.
    async fn send<T: Listed>(&self, order: &Order) -> (Outcome<T>, Option<String>) {
        let (started, mut pauses) = (Instant::now(), self.pauses.build());
        let (mut so_far, mut named) = (Outcome::NeverStarted { refusal: None }, None);
        while order.may_be_sent(self.clock.now()) {
            let request = self.request(Method::POST, &[T::PATH]).form(&order.form);
            let request = request.header("Idempotency-Key", &order.key);
            let error = match self.call(T::PATH, request).await {
                Ok(record) => return (Outcome::Settled(Ok(record)), None),
                Err(error) => error,
            };
            self.log(&error);
            let refusal = error.answer().filter(|answer| answer.status == 400);
            named = refusal.and_then(|answer| answer.error.payment_intent.clone()).map(|it| it.id);
            so_far = match (so_far, error.outcome()) {
                (_, settled @ Outcome::Settled(_)) => return (settled, named),
                // A try that began no work says nothing about an earlier one.
                (earlier @ Outcome::MayHave { .. }, Outcome::NeverStarted { .. }) => earlier,
                (_, latest) => latest,
            };
            let is_quick = error.is_worth_retrying() && started.elapsed() < self.timeout;
            let Some(pause) = pauses.next().filter(|_| is_quick) else { break };
            tokio::time::sleep(pause).await;
        }
        (so_far, named)
    }

    fn log(&self, error: &CallError) {
        match error.answer().map(|answer| (answer.status, error.param(), answer)) {
            Some((402, ..)) => {}
            Some((400 | 404, Some("payment_method" | "amount" | "return_url"), answer))
                if answer.error.is_about_the_order() => {}
            Some((400..=404, _, answer)) => self.tell_operator(answer),
            _ => tracing::warn!(%error, "a send got no outcome"),
        }
    }
}
