//! Reads the states of a pod's containers. Pure.

use k8s_openapi::api::core::v1::{ContainerStatus, Pod};

/// The statuses of a pod's containers, init containers first.
pub fn statuses(pod: &Pod) -> impl Iterator<Item = &ContainerStatus> {
    let lists = pod.status.iter().flat_map(|status| [&status.init_container_statuses, &status.container_statuses]);
    lists.flatten().flatten()
}

/// Whether the container runs.
pub fn is_running(status: &ContainerStatus) -> bool {
    status.state.as_ref().is_some_and(|state| state.running.is_some())
}

/// Whether the container has ended.
pub fn is_terminated(status: &ContainerStatus) -> bool {
    status.state.as_ref().is_some_and(|state| state.terminated.is_some())
}

/// Whether nothing in the pod runs or will run.
pub(crate) fn has_ended(pod: &Pod) -> bool {
    let phase = pod.status.as_ref().and_then(|status| status.phase.as_deref());
    let listed = pod.status.as_ref().and_then(|status| status.container_statuses.as_ref());
    matches!(phase, Some("Succeeded" | "Failed"))
        || (listed.is_some_and(|listed| !listed.is_empty()) && statuses(pod).all(is_terminated))
}
