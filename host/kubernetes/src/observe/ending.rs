//! What the containers say of how a pod ended, leaving aside whatever was done to the pod.

use jiff::Timestamp;
use retrial_core::{
    failure::{Class, Failure, Limit},
    reason,
};

use super::{
    Verdict,
    container::{Container, Exit, Role},
    messages,
    view::View,
};

pub(super) struct Ending {
    pub(super) verdict: Verdict,
    /// When the container that settled it ended, if it was seen to.
    pub(super) at: Option<Timestamp>,
}

impl Ending {
    /// Whether the kernel's kill for memory is what ended it. With 143, a SIGTERM came afterwards.
    pub(super) fn is_for_memory(&self) -> bool {
        matches!(&self.verdict, Verdict::Failed(failure)
            if failure.reason.as_deref() == Some(reason::OOM_KILLED) && failure.exit_status != Some(143))
    }
}

/// The first failure among the containers that count, or the success of all of the pod's own.
pub(super) fn of(view: &View) -> Option<Ending> {
    // Once the task has run, an init container's status can only be a leftover or made up.
    let initialised = view.own().any(Container::ran);
    let counted = view.containers.iter().filter(|container| match container.role {
        Role::Task | Role::Peer => true,
        Role::Init | Role::InjectedInit => !initialised,
        Role::NativeSidecar | Role::Sidecar => false,
    });
    let failures = counted.filter_map(|container| {
        let exit = container.end()?;
        Some((failure_of(container, exit)?, exit.finished_at().filter(|_| !exit.is_lost())))
    });
    if let Some((failure, at)) = failures.min_by_key(|(_, at)| at.unwrap_or(Timestamp::MAX)) {
        return Some(Ending { verdict: Verdict::Failed(failure), at });
    }
    let exits: Vec<_> = view.own().map(Container::end).collect::<Option<_>>()?;
    let at = exits.iter().map(|exit| exit.finished_at()).max()?;
    Some(Ending { verdict: Verdict::Succeeded { run_time: view.own().filter_map(Container::run_time).max() }, at })
}

fn failure_of(container: &Container, exit: Exit) -> Option<Failure> {
    let mut failure = if exit.reason() == reason::OOM_KILLED {
        Failure::over(Limit::Memory).saying(doubt_about_memory(container, exit))
    } else if exit.never_began() {
        let name = if exit.reason() == "ContainerCannotRun" { exit.reason() } else { reason::START_ERROR };
        let fault = messages::runtime::of_container(exit.message());
        fault.failure(name).unwrap_or_else(|| Failure::new(Class::Infrastructure, name))
    } else if exit.is_lost() {
        Failure::new(Class::Infrastructure, exit.reason())
    } else if exit.code() == 0 {
        return None;
    } else if container.role == Role::InjectedInit {
        Failure::new(Class::Infrastructure, reason::INJECTED_INIT_FAILED)
    } else {
        Failure::from_exit(exit.code())
    };
    if !exit.message().trim().is_empty() {
        failure = failure.saying(exit.message());
    }
    failure.exit_status = exit.status();
    failure.run_time = container.run_time().filter(|_| matches!(container.role, Role::Task | Role::Peer));
    Some(container.blamed_for(failure))
}

/// What makes `OOMKilled` less than proof that the task needs a higher limit.
fn doubt_about_memory(container: &Container, exit: Exit) -> &'static str {
    if exit.code() == 0 {
        "A process in the container was killed for memory, though the first process went on to exit with 0"
    } else if !container.has_memory_limit() {
        "The pod shows no memory limit for the container, so it may be the node that ran out"
    } else {
        ""
    }
}
