//! What keeps a pod from starting, and whether it is worth waiting for.

use retrial_core::{
    failure::{Class, Failure},
    reason,
};

use crate::observe::{
    container::{Container, Role},
    disruption, messages,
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
            ("ImagePullBackOff", message) if messages::back_off_has_cause(message) => (ERR_IMAGE_PULL, message),
            ("ImagePullBackOff", message) => last_pull.map_or(("ImagePullBackOff", message), |m| (ERR_IMAGE_PULL, m)),
            other => other,
        };
        let blamed = |failure: Failure| container.blamed_for(failure.saying(message));
        let failure = || blamed(Failure::new(Class::Configuration, reason));
        let image = container.spec.image.as_deref().unwrap_or_default();
        let outlook = match reason {
            "InvalidImageName" | "ErrImageNeverPull" | "SignatureValidationFailed" => Outlook::Hopeless(failure()),
            ERR_IMAGE_PULL if messages::image_is_out_of_reach(message, image) => Outlook::Mendable(failure()),
            "CreateContainerConfigError" if message.contains("runAsNonRoot") => Outlook::Hopeless(failure()),
            "CreateContainerConfigError" if !messages::config_error_passes(message) => Outlook::Mendable(failure()),
            // CRI-O says here what containerd says in a `StartError`.
            "CreateContainerError" | "RunContainerError" => {
                messages::start_error(reason, message).map(blamed).map_or(Outlook::Passing, Outlook::Hopeless)
            }
            _ => Outlook::Passing,
        };
        let outlook = match outlook {
            // The task may yet start without it.
            Outlook::Hopeless(failure) if container.role == Role::Sidecar => Outlook::Mendable(failure),
            outlook => outlook,
        };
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
        let is_written_wrong = messages::claim_is_missing(message) || disruption::is_refusal_of_the_spec(reason);
        Some(Self::of_words(reason, message, is_written_wrong))
    }

    pub(super) fn of_event(reason: &str, message: &str) -> Self {
        Self::of_words(reason, message, reason == "FailedMount" && messages::volume_source_is_missing(message))
    }

    fn of_words(reason: &str, message: &str, is_written_wrong: bool) -> Self {
        let failure = Failure::new(Class::Configuration, reason).saying(message);
        Self::new(reason, message, if is_written_wrong { Outlook::Mendable(failure) } else { Outlook::Passing })
    }

    pub(super) fn is_mendable(&self) -> bool {
        matches!(self.outlook, Outlook::Mendable(_))
    }
}
