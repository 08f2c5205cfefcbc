//! One container's spec and status, and which of the status can be believed.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::{
    api::core::v1::{self as api, ContainerState, ContainerStateTerminated, ContainerStatus, Pod},
    apimachinery::pkg::apis::meta::v1::Time,
};
use retrial_core::{failure::Failure, reason};

/// The part that a container plays.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// The task's own.
    Task,
    /// Another that must succeed too.
    Peer,
    /// An init container that the user wrote.
    Init,
    /// An init container that the platform added.
    InjectedInit,
    /// A sidecar that is listed with the init containers, and must start before the task can.
    NativeSidecar,
    /// Any other.
    Sidecar,
}

pub(super) struct Container<'a> {
    pub(super) spec: &'a api::Container,
    pub(super) role: Role,
    pod: &'a Pod,
    status: Option<&'a ContainerStatus>,
}

impl<'a> Container<'a> {
    pub(super) fn new(pod: &'a Pod, spec: &'a api::Container, role: Role) -> Self {
        let lists = pod.status.iter().flat_map(|status| [&status.init_container_statuses, &status.container_statuses]);
        Self { spec, role, pod, status: lists.flatten().flatten().find(|status| status.name == spec.name) }
    }

    fn state(&self) -> Option<&'a ContainerState> {
        self.status?.state.as_ref()
    }

    pub(super) fn is_running(&self) -> bool {
        self.state().is_some_and(|state| state.running.is_some())
    }

    /// The reason and the message of a container that waits.
    pub(super) fn waiting(&self) -> Option<(&'a str, &'a str)> {
        let waiting = self.state()?.waiting.as_ref()?;
        Some((waiting.reason.as_deref().unwrap_or_default(), waiting.message.as_deref().unwrap_or_default()))
    }

    pub(super) fn terminated(&self) -> Option<Exit<'a>> {
        self.state()?.terminated.as_ref().map(Exit)
    }

    pub(super) fn last_terminated(&self) -> Option<Exit<'a>> {
        self.status?.last_state.as_ref()?.terminated.as_ref().map(Exit)
    }

    /// How the container ended, unless it is still to run or the kubelet will run it again.
    pub(super) fn end(&self) -> Option<Exit<'a>> {
        let lost = || self.last_terminated().filter(|exit| exit.is_lost() && !self.is_running());
        self.terminated().or_else(lost).filter(|exit| !self.restarts_after(*exit))
    }

    fn restarts_after(&self, exit: Exit) -> bool {
        let phase = self.pod.status.as_ref().and_then(|status| status.phase.as_deref());
        if matches!(phase, Some("Succeeded" | "Failed")) || self.pod.metadata.deletion_timestamp.is_some() {
            return false;
        }
        let matches = |codes: &api::ContainerRestartRuleOnExitCodes| {
            codes.values.iter().flatten().any(|code| *code == exit.code()) == (codes.operator == "In")
        };
        let mut rules = self.spec.restart_policy_rules.iter().flatten();
        if exit.reason() == "RestartingAllContainers" || rules.any(|rule| rule.exit_codes.as_ref().is_some_and(matches))
        {
            return true;
        }
        let of_pod = || self.pod.spec.as_ref()?.restart_policy.as_deref();
        match self.spec.restart_policy.as_deref().or_else(of_pod) {
            Some("Always") if !matches!(self.role, Role::Init | Role::InjectedInit) => true,
            Some("Always" | "OnFailure") => exit.code() != 0,
            _ => false,
        }
    }

    /// Whether its process ever ran. The status's own `started` is false again once it ends.
    pub(super) fn ran(&self) -> bool {
        self.is_running() || self.terminated().into_iter().chain(self.last_terminated()).any(Exit::ran)
    }

    pub(super) fn exit_status(&self) -> Option<i32> {
        self.terminated()?.status()
    }

    pub(super) fn run_time(&self) -> Option<Duration> {
        let exit = self.terminated().filter(|exit| exit.ran())?;
        exit.finished_at()?.duration_since(real(&exit.0.started_at)?).try_into().ok()
    }

    pub(super) fn has_memory_limit(&self) -> bool {
        let of_pod = self.pod.spec.as_ref().and_then(|spec| spec.resources.as_ref());
        let mut limits = self.spec.resources.iter().chain(of_pod).filter_map(|resources| resources.limits.as_ref());
        limits.any(|limits| limits.contains_key("memory"))
    }

    /// The failure, as this container's fault.
    pub(super) fn blamed_for(&self, mut failure: Failure) -> Failure {
        failure.container = (self.role != Role::Task).then(|| self.spec.name.clone());
        failure
    }
}

/// A container's terminated state.
#[derive(Clone, Copy)]
pub(super) struct Exit<'a>(&'a ContainerStateTerminated);

impl<'a> Exit<'a> {
    pub(super) fn reason(self) -> &'a str {
        self.0.reason.as_deref().unwrap_or_default()
    }

    pub(super) fn message(self) -> &'a str {
        self.0.message.as_deref().unwrap_or_default()
    }

    /// The code as it stands, real or not.
    pub(super) fn code(self) -> i32 {
        self.0.exit_code
    }

    /// The exit status, unless Kubernetes made it up.
    pub(super) fn status(self) -> Option<i32> {
        let made_up = self.is_lost() || self.never_began() || self.reason() == "RestartingAllContainers";
        (!made_up).then_some(self.code())
    }

    pub(super) fn finished_at(self) -> Option<Timestamp> {
        real(&self.0.finished_at)
    }

    /// Whether the kubelet or the runtime lost track of the container.
    pub(super) fn is_lost(self) -> bool {
        self.reason() == "ContainerStatusUnknown" || (self.reason() == reason::UNKNOWN && self.code() == 255)
    }

    /// Whether the runtime could not start the process. containerd may give the reason `OOMKilled`
    /// to such a container, and then only its start in 1970 tells.
    pub(super) fn never_began(self) -> bool {
        let began_in_1970 = self.0.started_at.is_some() && real(&self.0.started_at).is_none();
        matches!(self.reason(), reason::START_ERROR | "ContainerCannotRun") || (began_in_1970 && self.code() == 128)
    }

    fn ran(self) -> bool {
        if self.is_lost() {
            return real(&self.0.started_at).is_some() || self.message().contains("used to be Running");
        }
        !self.never_began()
    }
}

/// Runtimes write the start of 1970 for a time that they do not have.
fn real(time: &Option<Time>) -> Option<Timestamp> {
    time.as_ref().map(|time| time.0).filter(|time| time.as_second() > 0)
}
