//! What keeps a pod from starting, and whether it is worth waiting for.

use retrial_core::{failure::Failure, reason};

use crate::observe::{
    container::{Container, Role},
    messages::{Fault, image, kubelet, runtime, scheduler},
    view::View,
};

pub(super) const ERR_IMAGE_PULL: &str = "ErrImagePull";

#[derive(Debug, Clone)]
pub(super) struct Cause {
    /// In words, for the user.
    pub(super) why: String,
    pub(super) outlook: Outlook,
}

#[derive(Debug, Clone)]
pub(super) enum Outlook {
    /// It may pass by itself.
    Passing,
    /// It is this failure, unless someone mends it within the grace.
    Mendable(Failure),
    /// It is this failure.
    Hopeless(Failure),
}

impl Outlook {
    /// `finish` adds what is known beyond the fault.
    fn of(fault: Fault, reason: &str, finish: impl FnOnce(Failure) -> Failure) -> Self {
        match fault.failure(reason).map(finish) {
            None => Self::Passing,
            Some(failure) if fault == Fault::Mendable => Self::Mendable(failure),
            Some(failure) => Self::Hopeless(failure),
        }
    }

    fn with_grace(self) -> Self {
        match self {
            Self::Hopeless(failure) => Self::Mendable(failure),
            other => other,
        }
    }
}

impl Cause {
    fn new(reason: &str, message: &str, outlook: Outlook) -> Self {
        let message = message.trim();
        Self { why: if message.is_empty() { reason.to_owned() } else { format!("{reason}: {message}") }, outlook }
    }

    /// What a container waits for. `last_pull` is the message of its last `ErrImagePull`.
    pub(super) fn of_container(container: &Container, last_pull: Option<&str>) -> Option<Self> {
        let (reason, message) = match container.waiting()? {
            ("" | "ContainerCreating" | "PodInitializing", _) => return None,
            // The two alternate, and are one cause.
            ("ImagePullBackOff", message) if image::back_off_has_cause(message) => (ERR_IMAGE_PULL, message),
            ("ImagePullBackOff", message) => last_pull.map_or(("ImagePullBackOff", message), |m| (ERR_IMAGE_PULL, m)),
            other => other,
        };
        let name = container.spec.image.as_deref().unwrap_or_default();
        let (fault, reported_as) = match reason {
            "InvalidImageName" | "ErrImageNeverPull" | "SignatureValidationFailed" => (Fault::Hopeless, reason),
            ERR_IMAGE_PULL => (image::of_pull(message, name), reason),
            // CRI-O refuses a short name here or in the pull, depending on its version.
            "ImageInspectError" => (image::of_inspection(message, name), ERR_IMAGE_PULL),
            "CreateContainerConfigError" => (kubelet::of_config(message), reason),
            "CreateContainerError" | "RunContainerError" => (runtime::of_container(message), reason),
            _ => (Fault::Platform, reason),
        };
        let outlook = Outlook::of(fault, reported_as, |failure| container.blamed_for(failure.saying(message)));
        // The task may yet start without a sidecar.
        let outlook = if container.role == Role::Sidecar { outlook.with_grace() } else { outlook };
        let mut cause = Self::new(reason, message, outlook);
        if let Some(last) = container.last_terminated().filter(|_| reason == "CrashLoopBackOff") {
            cause.why = format!("{}; it last ended with {} ({})", cause.why, last.reason(), last.code());
        }
        if container.role != Role::Task {
            cause.why = format!("container `{}`: {}", container.spec.name, cause.why);
        }
        Some(cause)
    }

    /// What the scheduler says, or an old kubelet that keeps a pod which it refuses pending.
    pub(super) fn of_pod(view: &View) -> Option<Self> {
        let unscheduled = view.condition("PodScheduled", false).filter(|_| view.node().is_none());
        let (reason, message) = match unscheduled {
            Some(said) => {
                (said.reason.as_deref().unwrap_or(reason::UNSCHEDULABLE), said.message.as_deref().unwrap_or_default())
            }
            None if view.reason().is_empty() || view.is_terminal() => return None,
            None => (view.reason(), view.message()),
        };
        let (fault, reported_as) = if reason::REFUSALS_OF_THE_SPEC.contains(&reason) {
            (Fault::Mendable, reason)
        } else {
            // Fargate has reasons of its own, which `retryOn` would not know.
            (scheduler::of_unscheduled(message), reason::UNSCHEDULABLE)
        };
        Some(Self::new(reason, message, Outlook::of(fault, reported_as, |failure| failure.saying(message))))
    }

    /// What an Event says. It always has a grace, since a later try may have succeeded.
    pub(super) fn of_event(reason: &str, message: &str, has_sandbox: bool) -> Self {
        let fault = match reason {
            "FailedMount" => kubelet::of_mount(message),
            "FailedCreatePodSandBox" if !has_sandbox => runtime::of_sandbox(message),
            _ => Fault::Platform,
        };
        Self::new(reason, message, Outlook::of(fault, reason, |failure| failure.saying(message)).with_grace())
    }

    pub(super) fn is_mendable(&self) -> bool {
        matches!(self.outlook, Outlook::Mendable(_))
    }
}
