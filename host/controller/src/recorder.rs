//! Writes what happened to the metrics, the log and the audit log.

use std::sync::Arc;

use jiff::Timestamp;
use retrial_engine::{
    journal::{Audit, Decided, Entry, Fact},
    metrics::Metrics,
};

pub(crate) struct Recorder {
    pub(super) metrics: Arc<Metrics>,
    pub(super) audit: Option<Audit>,
}

impl Recorder {
    /// Never waits for the audit log's disk, and cannot fail.
    pub(crate) fn record(&self, namespace: &str, fact: Fact) {
        let entry = Entry { at: Timestamp::now(), namespace: Some(namespace.to_owned()), fact };
        self.metrics.count(&entry);
        if let Fact::Failed(decided) = &entry.fact {
            log(namespace, decided);
        }
        if let Some(audit) = &self.audit {
            audit.record(entry);
        }
    }
}

/// Leaves out the platform's message, the strategy's note and its fault's text, since each may quote the task's log.
fn log(namespace: &str, Decided { launch, case, strategy, reply, decision, .. }: &Decided) {
    let (failure, next) = (&case.failure, decision.next.as_ref());
    tracing::info!(
        namespace,
        cron_job = case.job.as_ref().and_then(|job| job.cron_job.as_deref()),
        job = case.group,
        index = case.item,
        pod = launch,
        node = failure.node,
        attempt = case.standing.attempt,
        class = failure.class.name(),
        reason = failure.reason,
        exit_status = failure.exit_status,
        cause = failure.cause.map(|cause| cause.name()),
        strategy,
        fault = reply.answer.as_ref().err().map(|fault| fault.kind.name()),
        action = decision.action.name(),
        rule = decision.rule.name(),
        new_size = next.and_then(|next| next.setup.sizes_changed_from(&case.standing.setup)),
        delay_seconds = next.map(|next| next.delay.as_secs_f64()),
        "decided"
    );
}
