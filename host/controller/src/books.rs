//! Where what happened is counted and kept.

use std::sync::Arc;

use jiff::Timestamp;
use retrial_engine::{
    journal::{Audit, Entry, Fact},
    metrics::Metrics,
};

/// The metrics and the audit log.
pub(crate) struct Books {
    pub(super) metrics: Arc<Metrics>,
    pub(super) audit: Option<Audit>,
}

impl Books {
    /// Never waits for the disk, and cannot fail.
    pub(crate) fn record(&self, namespace: &str, fact: Fact) {
        let entry = Entry { at: Timestamp::now(), namespace: Some(namespace.to_owned()), fact };
        self.metrics.count(&entry);
        if let Some(audit) = &self.audit {
            audit.record(entry);
        }
    }
}
