//! Counts a Job that has ended: how, and whether a change rescued it.

use k8s_openapi::api::core::v1::Pod;
use retrial_engine::metrics::JobMetrics;
use retrial_kubernetes::pod::status::phase;

use super::{
    job::{COMPLETE, FAILED, Job},
    marks::StoredStanding,
    summary::{PodState, PodSummary},
};

/// The starts of the reasons that a plan gives. The rest of `Unsupported…` is a field that the tenant wrote.
const REASONS: [&str; 11] = [
    "CompletionsReached",
    "SuccessPolicy",
    "BackoffLimitExceeded",
    "DeadlineExceeded",
    "FailedCompletions",
    "FailedIndexes",
    "MaxFailedIndexesExceeded",
    "PodFailurePolicy",
    "StrategyFinish",
    "StrategyTerminate",
    "Unsupported",
];

/// How a pod that succeeded differed from the template. A Job counts once, under the greatest of its pods'.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rescue {
    OtherChange,
    RememberedSize,
    NewSize,
}

impl Rescue {
    pub(super) fn of(pod: &Pod, summary: &PodSummary) -> Option<Self> {
        let has_succeeded = match summary.state {
            PodState::Live => phase(pod) == "Succeeded",
            _ => summary.state == PodState::Succeeded,
        };
        (has_succeeded && summary.has_standing).then(|| Self::by(&StoredStanding::of(pod)))?
    }

    fn by(StoredStanding { changes, history, volumes, remembered, .. }: &StoredStanding) -> Option<Self> {
        // `changes` also holds a remembered size, and one that has gone back to the template's.
        let is_resized = history.first().is_some_and(|it| !changes.resources.changed_from(&it.resources).is_empty());
        let has_larger_volume = !volumes.is_empty() && history.iter().any(|past| past.failure.volume.is_some());
        let is_remembered = remembered.as_ref().is_some_and(|it| it.sizes != it.instead_of);
        let is_moved = !(changes.node_selector.is_empty() && changes.tolerations.is_empty());
        if is_resized || has_larger_volume {
            Some(Self::NewSize)
        } else if is_remembered {
            Some(Self::RememberedSize)
        } else {
            (is_moved || !changes.avoid_nodes.is_empty() || !changes.env.is_empty()).then_some(Self::OtherChange)
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::OtherChange => "otherChange",
            Self::RememberedSize => "rememberedSize",
            Self::NewSize => "newSize",
        }
    }
}

/// Counts nothing unless the Job has ended.
pub(super) fn count(metrics: &JobMetrics, job: &Job, rescue: Option<Rescue>) {
    let last = [COMPLETE, FAILED].into_iter().find_map(|kind| Some((kind, job.condition(kind)?)));
    let Some((kind, condition)) = last else { return };
    let given = condition.reason.as_deref().unwrap_or_default();
    let reason = REASONS.into_iter().find(|known| given.starts_with(known)).unwrap_or("other");
    metrics.count_ended(job.namespace(), kind, reason);
    if let Some(rescue) = rescue.filter(|_| kind == COMPLETE) {
        metrics.count_rescued(job.namespace(), rescue.name());
    }
}

#[cfg(test)]
mod tests {
    use retrial_core::{case::PastFailure, failure::Failure, units::Bytes};
    use retrial_engine::metrics::Metrics;
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_retry_is_a_rescue_only_if_it_differs_from_the_first_pod() {
        let mut past = PastFailure::new(Failure::from_exit(137), 1);
        past.resources.memory = Some(Bytes(100));
        let by = |changes| Rescue::by(&from_value(json!({"changes": changes, "history": [past]})).unwrap());
        assert_eq!(by(json!({})), None);
        assert_eq!(by(json!({"resources": {"memoryBytes": 100}})), None);
        assert_eq!(by(json!({"resources": {"memoryBytes": 200}, "avoidNodes": ["n"]})), Some(Rescue::NewSize));
        assert_eq!(by(json!({"avoidNodes": ["n"]})), Some(Rescue::OtherChange));
    }

    #[test]
    fn no_word_of_a_tenant_becomes_a_label_and_a_failed_job_is_not_rescued() {
        let metrics = Metrics::of_controller();
        for reason in ["UnsupportedMine", "Mine"] {
            let status = json!({"conditions": [{"type": FAILED, "status": "True", "reason": reason}]});
            count(metrics.jobs(), &Job::with(json!({}), status), Some(Rescue::NewSize));
        }
        let text = metrics.encode();
        assert!(text.contains("reason=\"Unsupported\"} 1") && text.contains("reason=\"other\"} 1"), "{text}");
        assert!(!text.contains("Mine") && !text.contains("rescued"), "{text}");
    }
}
