//! A pod as the classifier reads it. Every field of a status is optional.

use k8s_openapi::api::core::v1::{self as api, Pod, PodCondition, PodSpec, PodStatus};
use retrial_core::failure::Failure;

use super::{
    CONTAINERS_ANNOTATION, DEFAULT_CONTAINER_ANNOTATION, INIT_CONTAINERS_ANNOTATION, Verdict,
    container::{Container, Role},
};

/// How the names of the init containers that meshes, vaults and agents inject begin.
const INJECTED: &[&str] = &[
    "istio-init",
    "istio-validation",
    "linkerd-init",
    "linkerd-network-validator",
    "kuma-init",
    "kuma-validation",
    "consul-connect-inject-init",
    "vault-agent-init",
    "copy-vault-env",
    "proxyinit",
    "datadog-init",
    "datadog-lib-",
    "dynatrace-operator",
    "opentelemetry-auto-instrumentation",
    "azwi-proxy-init",
];

/// The task's container: the one that is `named`, else the first of the pod's own, else the one
/// that kubectl would take, else `main`, else the first. None if the pod has none of that name.
pub fn task_container<'a>(pod: &'a Pod, named: Option<&str>) -> Option<&'a str> {
    let names = || pod.spec.iter().flat_map(|spec| &spec.containers).map(|container| container.name.as_str());
    let find = |wanted: &str| names().find(|name| *name == wanted);
    if let Some(named) = named {
        return find(named);
    }
    let own = listed(pod, CONTAINERS_ANNOTATION).into_iter().flatten();
    let preferred = own.chain(annotation(pod, DEFAULT_CONTAINER_ANNOTATION)).chain(["main"]);
    preferred.filter_map(find).chain(names()).next()
}

pub(super) fn annotation<'a>(pod: &'a Pod, key: &str) -> Option<&'a str> {
    pod.metadata.annotations.as_ref()?.get(key).map(|value| value.trim())
}

fn listed<'a>(pod: &'a Pod, key: &str) -> Option<Vec<&'a str>> {
    Some(annotation(pod, key)?.split(',').map(str::trim).collect())
}

/// A pod, with the part that each of its containers plays.
pub(super) struct View<'a> {
    pub(super) pod: &'a Pod,
    /// Init containers first, then the pod's own, then sidecars.
    pub(super) containers: Vec<Container<'a>>,
}

impl<'a> View<'a> {
    pub(super) fn new(pod: &'a Pod, named: Option<&str>) -> Self {
        let task = task_container(pod, named).or_else(|| task_container(pod, None));
        let own = listed(pod, CONTAINERS_ANNOTATION).filter(|_| named.is_none()).unwrap_or_default();
        let own_init = listed(pod, INIT_CONTAINERS_ANNOTATION);
        let role_of_init = |spec: &api::Container| {
            let name = spec.name.as_str();
            let looks_injected = || INJECTED.iter().any(|start| name.starts_with(start));
            if spec.restart_policy.as_deref() == Some("Always") {
                Role::NativeSidecar
            } else if own_init.as_ref().map_or_else(looks_injected, |own| !own.contains(&name)) {
                Role::InjectedInit
            } else {
                Role::Init
            }
        };
        let role_of = |spec: &api::Container| match spec.name.as_str() {
            name if Some(name) == task => Role::Task,
            name if own.contains(&name) => Role::Peer,
            _ => Role::Sidecar,
        };
        let init = pod.spec.iter().flat_map(|spec| spec.init_containers.iter().flatten());
        let ordinary = pod.spec.iter().flat_map(|spec| &spec.containers);
        let mut containers: Vec<_> = (init.map(|spec| Container::new(pod, spec, role_of_init(spec))))
            .chain(ordinary.map(|spec| Container::new(pod, spec, role_of(spec))))
            .collect();
        containers.sort_by_key(|container| container.role == Role::Sidecar);
        Self { pod, containers }
    }

    /// The containers that must succeed.
    pub(super) fn own(&self) -> impl Iterator<Item = &Container<'a>> {
        self.containers.iter().filter(|container| matches!(container.role, Role::Task | Role::Peer))
    }

    pub(super) fn task(&self) -> Option<&Container<'a>> {
        self.containers.iter().find(|container| container.role == Role::Task)
    }

    pub(super) fn has_running_container(&self) -> bool {
        self.containers.iter().any(Container::is_running)
    }

    pub(super) fn spec(&self) -> Option<&'a PodSpec> {
        self.pod.spec.as_ref()
    }

    pub(super) fn status(&self) -> Option<&'a PodStatus> {
        self.pod.status.as_ref()
    }

    pub(super) fn node(&self) -> Option<&'a str> {
        self.spec()?.node_name.as_deref().filter(|name| !name.is_empty())
    }

    pub(super) fn phase(&self) -> &'a str {
        self.status().and_then(|status| status.phase.as_deref()).unwrap_or_default()
    }

    pub(super) fn is_terminal(&self) -> bool {
        matches!(self.phase(), "Succeeded" | "Failed")
    }

    pub(super) fn reason(&self) -> &'a str {
        self.status().and_then(|status| status.reason.as_deref()).unwrap_or_default()
    }

    pub(super) fn message(&self) -> &'a str {
        self.status().and_then(|status| status.message.as_deref()).unwrap_or_default()
    }

    /// The condition of this type, if it has this status.
    pub(super) fn condition(&self, kind: &str, holds: bool) -> Option<&'a PodCondition> {
        let status = if holds { "True" } else { "False" };
        self.status()?.conditions.iter().flatten().find(|found| found.type_ == kind && found.status == status)
    }

    /// The verdict for a failure of the whole pod, with what the task's container adds to it.
    pub(super) fn interrupted_by(&self, mut failure: Failure) -> Verdict {
        failure.exit_status = self.task().and_then(Container::exit_status);
        failure.run_time = self.task().and_then(Container::run_time);
        Verdict::Failed(failure)
    }
}
