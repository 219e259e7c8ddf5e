//! The process's Prometheus metrics.

use std::sync::LazyLock;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

pub static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);

/// Label values come from the code and never from a request, so each family is bounded.
type Labels<const N: usize> = [(&'static str, &'static str); N];

pub struct Metrics {
    pub responses: Family<[(&'static str, u16); 1], Counter>,
    pub request_seconds: Histogram,
    pub idempotency: Family<Labels<1>, Counter>,
    pub gateway_calls: Family<Labels<2>, Counter>,
    pub gateway_seconds: Histogram,
    pub pool_wait_seconds: Histogram,
    pub job_failures: Family<Labels<1>, Counter>,
    pub oldest_unresolved_seconds: Gauge,
    pub paused: Gauge,
}

impl Metrics {
    fn new() -> Self {
        let from_a_millisecond = || Histogram::new(exponential_buckets(0.001, 2.0, 16));
        Self {
            responses: Family::default(),
            request_seconds: from_a_millisecond(),
            idempotency: Family::default(),
            gateway_calls: Family::default(),
            gateway_seconds: from_a_millisecond(),
            pool_wait_seconds: from_a_millisecond(),
            job_failures: Family::default(),
            oldest_unresolved_seconds: Gauge::default(),
            paused: Gauge::default(),
        }
    }

    /// Every metric, in the OpenMetrics text format.
    pub fn text(&self) -> Result<String, std::fmt::Error> {
        let mut all = Registry::with_prefix("rentonce");
        all.register("responses", "Answers by status", self.responses.clone());
        all.register("request_seconds", "Time to answer", self.request_seconds.clone());
        all.register("idempotency", "Requests by outcome", self.idempotency.clone());
        all.register("gateway_calls", "Calls by result", self.gateway_calls.clone());
        all.register("gateway_seconds", "Time of a call", self.gateway_seconds.clone());
        all.register("pool_wait_seconds", "Wait for a connection", self.pool_wait_seconds.clone());
        all.register("job_failures", "Failures by job", self.job_failures.clone());
        all.register(
            "oldest_unresolved_payment_seconds",
            "Age of the oldest pending payment",
            self.oldest_unresolved_seconds.clone(),
        );
        all.register("paused", "1 while the books are paused", self.paused.clone());
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &all)?;
        Ok(text)
    }
}
