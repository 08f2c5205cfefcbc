//! Writes what happened to the metrics and the audit log.

use std::sync::Arc;

use jiff::Timestamp;
use retrial_engine::{
    journal::{Audit, Entry, Fact},
    metrics::Metrics,
};

pub(crate) struct Recorder {
    pub(super) metrics: Arc<Metrics>,
    pub(super) audit: Option<Audit>,
}

impl Recorder {
    /// Never waits for the disk, and cannot fail.
    pub(crate) fn record(&self, namespace: &str, fact: Fact) {
        let entry = Entry { at: Timestamp::now(), namespace: Some(namespace.to_owned()), fact };
        self.metrics.count(&entry);
        if let Some(audit) = &self.audit {
            audit.record(entry);
        }
    }
}
