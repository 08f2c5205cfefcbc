//! Finds the container at fault in a pod that retrial did not make, and which so does not say which are its own.

use k8s_openapi::api::core::v1::{Container, ContainerStatus, Pod};
use kube::ResourceExt;

use crate::observe::{CONTAINERS_ANNOTATION, DEFAULT_CONTAINER_ANNOTATION, INIT_CONTAINERS_ANNOTATION, task_container};

/// How the names of proxies end. Meshes put theirs first, and stop it only when the task has ended.
const PROXIES: [&str; 4] = ["proxy", "envoy", "sidecar", "dataplane"];

/// Notes in the pod which containers must succeed, as retrial does in its own.
pub(super) fn note_own_containers(pod: &mut Pod) {
    if [CONTAINERS_ANNOTATION, INIT_CONTAINERS_ANNOTATION].iter().any(|key| pod.annotations().contains_key(*key)) {
        return;
    }
    let names: Vec<_> = pod.spec.iter().flat_map(|spec| &spec.containers).map(|it| it.name.as_str()).collect();
    let Some(first) = task_container(pod, None) else { return };
    let exit = |name: &str| statuses(pod).find(|status| status.name == name)?.state.as_ref()?.terminated.as_ref();
    let code = |name: &str| exit(name).map(|exit| exit.exit_code);
    let is_proxy = |name: &str| PROXIES.iter().any(|end| name.ends_with(end));

    let is_singled_out =
        first == "main" || pod.annotations().get(DEFAULT_CONTAINER_ANNOTATION).is_some_and(|it| it == first);
    let task = names.iter().copied().find(|name| !is_singled_out && !is_proxy(name)).unwrap_or(first);
    let is_at_fault = |name: &&str| match code(name) {
        None | Some(0) => false,
        // That is how a sidecar is stopped.
        Some(137 | 143) if is_singled_out || is_proxy(name) => false,
        Some(_) => code(task) == Some(0) || !(is_singled_out || is_proxy(name)),
    };
    let own = [task].into_iter().chain(names.iter().copied().filter(|name| *name != task).filter(is_at_fault));
    let own = own.collect::<Vec<_>>().join(",");
    pod.annotations_mut().insert(CONTAINERS_ANNOTATION.into(), own);
}

/// Gives a status that was pasted alone the containers that it speaks of.
pub(super) fn complete_spec(pod: &mut Pod) {
    let Some(status) = pod.status.as_ref().filter(|_| pod.spec.is_none()) else { return };
    let containers = |list: &Option<Vec<ContainerStatus>>| -> Vec<_> {
        list.iter().flatten().map(|status| Container { name: status.name.clone(), ..Container::default() }).collect()
    };
    let spec = pod.spec.insert(Default::default());
    (spec.containers, spec.init_containers) =
        (containers(&status.container_statuses), Some(containers(&status.init_container_statuses)));
}

fn statuses(pod: &Pod) -> impl Iterator<Item = &ContainerStatus> {
    pod.status.iter().flat_map(|status| status.container_statuses.iter().flatten())
}
