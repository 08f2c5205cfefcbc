//! One pod of a Job, as the plan sees it. Pure.

use k8s_openapi::api::core::v1::{ContainerStatus, Pod};
use retrial_core::failure::Class;
use retrial_kubernetes::{
    observe::{self, CONTAINERS_ANNOTATION},
    pod::status::{is_running, is_terminated, phase, statuses},
};

use super::{
    marks::{self, COUNTED, FINALIZER, STANDING, StoredDecision, StoredOutcome, VERDICT},
    template::PodId,
};

/// The pod deadline by which we have the kubelet stop a pod. Unlike a deletion, that keeps its log.
pub(super) const HALT_SECONDS: i64 = 1;

#[derive(Debug, Clone)]
pub(super) struct PodSummary {
    pub(super) uid: String,
    pub(super) pod_id: PodId,
    pub(super) state: PodState,
    pub(super) has_finalizer: bool,
    /// Whether it has the annotation [`COUNTED`].
    pub(super) counted: bool,
    pub(super) progress: PodProgress,
    /// Whether it is being deleted.
    pub(super) deleted: bool,
    /// Whether the kubelet was told to stop it.
    pub(super) halted: bool,
    /// Whether it carries an attempt, a size or a history that a first pod would not have.
    pub(super) has_standing: bool,
    /// How often the kubelet has restarted its containers.
    pub(super) restarts: u32,
}

/// How far a pod has come. Those that have come least far are the first to be taken back.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum PodProgress {
    Unplaced,
    Placed,
    Running,
    Ready,
    Ended,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) enum PodState {
    /// It has no verdict.
    Live,
    /// It has succeeded, but the pod runs on and nothing records that yet.
    Lingering,
    Succeeded,
    /// It has failed, and the strategy has yet to answer. The provisional decision is by the Job's own rules alone.
    Undecided(Box<StoredDecision>),
    Failed(Box<StoredDecision>),
    Withdrawn,
}

impl PodSummary {
    /// What the pod itself says. None if the pod's name is not one of ours.
    pub(super) fn of(pod: &Pod) -> Option<Self> {
        let Pod { metadata, spec, status } = pod;
        let deleted = metadata.deletion_timestamp.is_some();
        let mut conditions = status.iter().flat_map(|status| status.conditions.iter().flatten());
        let has_node = spec.as_ref().is_some_and(|spec| spec.node_name.is_some());
        let progress = match phase(pod) {
            "Succeeded" | "Failed" => PodProgress::Ended,
            // It can no longer be bound, so it need not wait for the pod collector to call it failed.
            _ if !has_node && deleted => PodProgress::Ended,
            _ if conditions.any(|found| found.type_ == "Ready" && found.status == "True") => PodProgress::Ready,
            "Running" => PodProgress::Running,
            _ if has_node => PodProgress::Placed,
            _ => PodProgress::Unplaced,
        };
        Some(Self {
            uid: metadata.uid.clone()?,
            pod_id: PodId::of(metadata.name.as_ref()?)?,
            state: match marks::read(pod, VERDICT) {
                None => PodState::Live,
                Some(StoredOutcome::Succeeded) => PodState::Succeeded,
                Some(StoredOutcome::Withdrawn) => PodState::Withdrawn,
                Some(StoredOutcome::Failed(decided)) => PodState::Failed(decided),
            },
            has_finalizer: metadata.finalizers.iter().flatten().any(|finalizer| finalizer == FINALIZER),
            counted: marks::annotation(pod, COUNTED).is_some(),
            progress,
            deleted,
            halted: spec.as_ref().is_some_and(|spec| spec.active_deadline_seconds == Some(HALT_SECONDS)),
            has_standing: marks::annotation(pod, STANDING).is_some(),
            restarts: statuses(pod).map(|status| status.restart_count.unsigned_abs()).fold(0, u32::saturating_add),
        })
    }

    pub(super) fn has_ended(&self) -> bool {
        self.progress == PodProgress::Ended
    }

    pub(super) fn is_active(&self) -> bool {
        self.state == PodState::Live && !self.deleted && !self.has_ended()
    }

    pub(super) fn is_terminating(&self) -> bool {
        !self.is_active() && !self.has_ended()
    }

    /// The recorded decision, while the pod is still to be acted on.
    pub(super) fn decided(&self) -> Option<&StoredDecision> {
        match &self.state {
            PodState::Failed(decided) if self.has_finalizer => Some(decided),
            _ => None,
        }
    }
}

/// Whether a pod that has its verdict will end without our help. Its other containers then get to finish,
/// and `podFailurePolicy` sees all their exit codes, as under the built-in controller.
pub(super) fn ends_by_itself(pod: &Pod, verdict: &observe::Verdict) -> bool {
    let containers = || pod.status.iter().flat_map(|status| status.container_statuses.iter().flatten());
    let own = marks::annotation(pod, CONTAINERS_ANNOTATION).unwrap_or_default();
    let is_own = |container: &ContainerStatus| own.split(',').any(|name| name == container.name);
    match verdict {
        observe::Verdict::Failed(failure) if failure.class != Class::Application => false,
        // An init container that is killed for memory and exits with 0 leaves the pod pending for ever.
        observe::Verdict::Failed(failure) if !failure.started => failure.exit_status != Some(0),
        _ => containers().all(is_terminated) || containers().any(|found| is_own(found) && is_running(found)),
    }
}

#[cfg(test)]
mod tests {
    use retrial_core::failure::Failure;
    use serde_json::{Value, from_value, json};

    use super::*;

    #[test]
    fn a_pod_is_left_to_end_unless_only_an_injected_container_keeps_it() {
        let ends = |other: &str, state: Value| {
            let done = json!({"name": "a", "state": {"terminated": {"exitCode": 1}}});
            let pod = json!({
                "metadata": {"annotations": {CONTAINERS_ANNOTATION: "a,b"}},
                "status": {"containerStatuses": [done, {"name": other, "state": state}]},
            });
            ends_by_itself(&from_value(pod).unwrap(), &observe::Verdict::Failed(Failure::from_exit(1)))
        };
        assert!(ends("b", json!({"running": {}})) && ends("proxy", json!({"terminated": {"exitCode": 0}})));
        assert!(!ends("proxy", json!({"running": {}})) && !ends("b", json!({"waiting": {}})));
    }
}
