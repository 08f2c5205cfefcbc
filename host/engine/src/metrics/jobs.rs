//! The controller's metrics of whole Jobs, for which a journal has no entries.

use std::sync::{Arc, Mutex, PoisonError};

use prometheus_client::{
    metrics::{counter::Counter, family::Family, gauge::Gauge},
    registry::Registry,
};

use super::{Scope, Scoped, add};

/// The lock keeps a series from being removed at 0 while another Job enters it.
type WaitingGauge = Arc<Mutex<Family<Scoped, Gauge>>>;

/// Counts Jobs by namespace.
#[derive(Default)]
pub struct JobMetrics {
    ended: Family<Scoped, Counter>,
    rescued: Family<Scoped, Counter>,
    waiting: WaitingGauge,
}

/// Counts one Job as waiting until it is dropped, so the gauge cannot outlast the Job or the Lease.
pub struct Waiting {
    gauge: WaitingGauge,
    labels: Scoped,
}

impl JobMetrics {
    pub(super) fn new(registry: &mut Registry) -> Self {
        Self {
            ended: add(registry, "jobs_ended", "Jobs that ended, by the type and reason of their last condition"),
            rescued: add(registry, "jobs_rescued", "Jobs that completed with a change or a remembered size"),
            waiting: Arc::new(Mutex::new(add(registry, "jobs_waiting", "Jobs that have no running pod, by why"))),
        }
    }

    /// Counts a Job that has ended with this condition.
    pub fn count_ended(&self, namespace: &str, condition: &'static str, reason: &'static str) {
        self.ended.get_or_create(&Scope(Some(namespace)).with([("condition", condition), ("reason", reason)])).inc();
    }

    /// Counts a Job that has completed with pods that differ from its template.
    pub fn count_rescued(&self, namespace: &str, by: &'static str) {
        self.rescued.get_or_create(&Scope(Some(namespace)).with([("by", by)])).inc();
    }

    /// Counts a Job as waiting, for as long as the result is kept.
    pub fn start_waiting(&self, namespace: &str, reason: &'static str) -> Waiting {
        let labels = Scope(Some(namespace)).with([("reason", reason)]);
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner).get_or_create(&labels).inc();
        Waiting { gauge: self.waiting.clone(), labels }
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        let gauge = self.gauge.lock().unwrap_or_else(PoisonError::into_inner);
        let before = gauge.get_or_create(&self.labels).dec();
        if before == 1 {
            gauge.remove(&self.labels);
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::metrics::Metrics;

    #[test]
    fn a_series_of_waiting_jobs_goes_with_its_last_job() {
        let metrics = Metrics::of_controller();
        let shows = |count| {
            metrics.encode().contains(&format!("retrial_jobs_waiting{{namespace=\"lab\",reason=\"quota\"}} {count}\n"))
        };
        let [first, second] = [(); 2].map(|()| metrics.jobs().start_waiting("lab", "quota"));
        assert!(shows(2));
        drop(first);
        assert!(shows(1));
        drop(second);
        assert!(!metrics.encode().contains("lab"));
    }
}
