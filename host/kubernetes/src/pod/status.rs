//! Reads the states of a pod's containers. Pure.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{ContainerStatus, Pod};

/// The statuses of a pod's containers, init containers first.
pub fn statuses(pod: &Pod) -> impl Iterator<Item = &ContainerStatus> {
    let lists = pod.status.iter().flat_map(|status| [&status.init_container_statuses, &status.container_statuses]);
    lists.flatten().flatten()
}

/// The pod's phase, or nothing if it has no status yet.
pub fn phase(pod: &Pod) -> &str {
    pod.status.as_ref().and_then(|status| status.phase.as_deref()).unwrap_or_default()
}

/// Whether the container runs.
pub fn is_running(status: &ContainerStatus) -> bool {
    status.state.as_ref().is_some_and(|state| state.running.is_some())
}

/// Whether the container has ended.
pub fn is_terminated(status: &ContainerStatus) -> bool {
    status.state.as_ref().is_some_and(|state| state.terminated.is_some())
}

/// When the last of the pod's containers ended, by its node's clock.
pub fn finished_at(pod: &Pod) -> Option<Timestamp> {
    statuses(pod).filter_map(|status| Some(status.state.as_ref()?.terminated.as_ref()?.finished_at.as_ref()?.0)).max()
}

/// When a failed pod failed. If none of its containers ended, its creation stands in.
pub fn failed_at(pod: &Pod) -> Option<Timestamp> {
    finished_at(pod).or(pod.metadata.creation_timestamp.as_ref().map(|time| time.0))
}

/// Whether nothing in the pod runs or will run.
pub(crate) fn has_ended(pod: &Pod) -> bool {
    let listed = pod.status.as_ref().and_then(|status| status.container_statuses.as_ref());
    matches!(phase(pod), "Succeeded" | "Failed")
        || (listed.is_some_and(|listed| !listed.is_empty()) && statuses(pod).all(is_terminated))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_pod_has_ended_only_when_its_sidecars_have() {
        let ended = |status: Value| has_ended(&serde_json::from_value(json!({"status": status})).unwrap());
        let (done, running) = (json!({"state": {"terminated": {"exitCode": 0}}}), json!({"state": {"running": {}}}));
        assert!(ended(json!({"phase": "Failed"})));
        assert!(ended(json!({"phase": "Running", "containerStatuses": [done]})));
        assert!(!ended(json!({"phase": "Running", "containerStatuses": [done], "initContainerStatuses": [running]})));
        assert!(!ended(json!({"phase": "Pending", "initContainerStatuses": [done]})));
    }
}
