//! Follows a pod that has not started. Kubernetes never gives up on one.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use retrial_core::{
    failure::{Class, Failure},
    reason, room, text,
    units::duration,
};

use self::cause::{Cause, ERR_IMAGE_PULL, Outlook};
use super::{
    PodRules,
    container::{Container, Role},
    messages::scheduler,
    timers::Timers,
    view::View,
};

mod cause;

/// The longest account of why a pod waits, in bytes.
const LONGEST_WHY: usize = 1024;

/// What is remembered of a pod's start-up.
#[derive(Debug, Clone, Default)]
pub(super) struct Startup {
    /// Whether all of the pod's own containers have run.
    is_done: bool,
    progress: StartupStage,
    unscheduled_since: Option<Timestamp>,
    scheduled_since: Option<Timestamp>,
    /// Since when each mendable cause has lasted, by container and reason.
    graces: BTreeMap<(Option<String>, Option<String>), Timestamp>,
    /// Each container's last pull error: before Kubernetes 1.32 the back-off does not repeat it.
    last_pulls: BTreeMap<String, String>,
    why_by_status: Option<String>,
    event: Option<(Cause, Timestamp)>,
    /// The rules' grace, kept for an Event that comes between two observations.
    grace: Option<Duration>,
}

/// How far a pod has come. An Event is forgotten when the pod passes the stage in which it was read.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
struct StartupStage {
    has_node: bool,
    /// Volumes are mounted before the sandbox is made or any container is tried.
    has_volumes: bool,
    containers_run: usize,
}

impl StartupStage {
    fn of(view: &View) -> Self {
        let containers_run = view.containers.iter().filter(|container| container.ran()).count();
        let has_volumes = containers_run > 0
            || view.condition("PodReadyToStartContainers", true).is_some()
            || view.containers.iter().any(|container| Cause::of_container(container, None).is_some());
        Self { has_node: view.node().is_some(), has_volumes, containers_run }
    }
}

/// Why the pod waits, by this one state of it.
pub(super) fn why_by_status(view: &View) -> Option<String> {
    let by_cause = Startup::default().causes(view).into_iter().next().map(|cause| cause.why);
    by_cause.or_else(|| unfinished_init(view))
}

fn is_misnamed(failure: &Failure) -> bool {
    failure.reason.as_deref() == Some("InvalidImageName")
}

/// The failure of a grown pod that no node will ever hold. The task is not at fault, since it can go back in size.
fn outgrew_the_platform(view: &View, rules: &PodRules) -> Option<Failure> {
    let message = view.condition("PodScheduled", false)?.message.as_deref()?;
    (rules.is_grown && scheduler::exceeds_the_platform(message))
        .then(|| Failure::new(Class::Infrastructure, reason::TOO_LARGE).saying(message))
}

fn unfinished_init(view: &View) -> Option<String> {
    let is_init = |container: &&Container| matches!(container.role, Role::Init | Role::InjectedInit);
    let mut init = view.containers.iter().filter(is_init);
    let busy = init.find(|container| container.ran() && container.exit_status() != Some(0))?;
    Some(format!("init container `{}` had not finished", busy.spec.name))
}

impl Startup {
    pub(super) fn is_under_way(&self) -> bool {
        !self.is_done
    }

    pub(super) fn why(&self) -> Option<String> {
        let why = self.why_by_status.as_ref().or(self.event.as_ref().map(|(cause, _)| &cause.why))?;
        Some(text::shortened(why, LONGEST_WHY).into_owned())
    }

    /// Takes in an Event, and says when its grace ends if it has one.
    pub(super) fn hear(&mut self, reason: &str, message: &str, now: Timestamp) -> Option<Timestamp> {
        let is_stale = match reason {
            "FailedScheduling" => self.progress.has_node,
            "FailedMount" | "FailedAttachVolume" => self.progress.has_volumes,
            "Scheduled" | "SuccessfulAttachVolume" => true,
            "Pulling" | "Pulled" | "Created" | "Started" => {
                (self.progress.has_volumes, self.event) = (true, None);
                true
            }
            _ => false,
        };
        if is_stale {
            return None;
        }
        let cause = Cause::of_event(reason, message, self.progress.has_volumes);
        self.event = match self.event.take().filter(|(earlier, _)| earlier.is_mendable()) {
            Some((_, since)) if cause.is_mendable() => Some((cause, since)),
            // The kubelet's summary of all the volumes that it waits for says less than the cause.
            Some(earlier) if message.contains("Unable to attach or mount volumes") => Some(earlier),
            _ => Some((cause, now)),
        };
        let (_, since) = self.event.as_ref().filter(|(cause, _)| cause.is_mendable())?;
        since.checked_add(self.grace.unwrap_or_else(|| PodRules::default().grace)).ok()
    }

    pub(super) fn forget_event(&mut self) {
        self.event.take_if(|(cause, _)| cause.is_mendable());
    }

    /// Takes in a pod that has not ended, and gives its failure if it is not worth waiting for.
    pub(super) fn follow(&mut self, view: &View, timers: &mut Timers, rules: &PodRules) -> Option<Failure> {
        self.take_note(view, timers.now(), rules);
        let causes = self.causes(view);
        self.why_by_status = causes.first().map(|cause| cause.why.clone());
        if self.is_done {
            return None;
        }
        outgrew_the_platform(view, rules)
            .or_else(|| self.lasting_cause(causes, timers, rules))
            .or_else(|| self.too_large(view, timers, rules))
            .or_else(|| self.timeout(view, timers, rules))
    }

    fn take_note(&mut self, view: &View, now: Timestamp, rules: &PodRules) {
        self.grace = Some(rules.grace);
        self.is_done |= view.task().is_some() && view.own().all(Container::ran);
        let mut progress = StartupStage::of(view);
        progress.has_volumes |= self.progress.has_volumes;
        if progress != self.progress {
            (self.progress, self.event) = (progress, None);
        }
        // A gate is a queue, and waiting in it is not waiting for the scheduler.
        let gates = view.spec().and_then(|spec| spec.scheduling_gates.as_ref());
        let is_gated = gates.is_some_and(|gates| !gates.is_empty());
        self.unscheduled_since = (!progress.has_node && !is_gated).then(|| self.unscheduled_since.unwrap_or(now));
        self.scheduled_since = progress.has_node.then(|| self.scheduled_since.unwrap_or(now));
        for container in &view.containers {
            if let Some((ERR_IMAGE_PULL, message)) = container.waiting() {
                self.last_pulls.insert(container.spec.name.clone(), message.to_owned());
            }
        }
    }

    fn causes(&self, view: &View) -> Vec<Cause> {
        // Once the task runs, it is judged without its sidecars.
        let has_begun = view.own().any(Container::ran);
        let counts = |container: &&Container| !has_begun || matches!(container.role, Role::Task | Role::Peer);
        let of_containers = view.containers.iter().filter(counts).filter_map(|container| {
            Cause::of_container(container, self.last_pulls.get(&container.spec.name).map(String::as_str))
        });
        of_containers.chain(Cause::of_pod(view)).collect()
    }

    fn lasting_cause(&mut self, causes: Vec<Cause>, timers: &mut Timers, rules: &PodRules) -> Option<Failure> {
        let earlier = std::mem::take(&mut self.graces);
        for cause in causes {
            match cause.outlook {
                Outlook::Passing => {}
                // With no limit on the grace, wait as Kubernetes does: an image can yet be loaded onto the node, or
                // pushed again with another user or command. Only an invalid image name can never be mended.
                Outlook::Hopeless(failure) if rules.grace >= duration::LONGEST && !is_misnamed(&failure) => {}
                Outlook::Hopeless(failure) => return Some(failure),
                Outlook::Mendable(failure) => {
                    let key = (failure.container.clone(), failure.reason.clone());
                    let since = earlier.get(&key).copied().unwrap_or(timers.now());
                    if timers.is_over(since, rules.grace) {
                        return Some(failure);
                    }
                    self.graces.insert(key, since);
                }
            }
        }
        let Some((Cause { outlook: Outlook::Mendable(failure), .. }, since)) = &self.event else { return None };
        timers.is_over(*since, rules.grace).then(|| failure.clone())
    }

    /// The failure of a grown pod that has waited long enough for a node.
    fn too_large(&self, view: &View, timers: &mut Timers, rules: &PodRules) -> Option<Failure> {
        let seen = self.unscheduled_since.filter(|_| rules.is_grown)?;
        let said = view.condition("PodScheduled", false);
        let message = said.and_then(|said| said.message.as_deref()).unwrap_or_default();
        // The scheduler's time outlasts a restart of ours.
        let since = said.and_then(|said| said.last_transition_time.as_ref()).map_or(seen, |time| time.0.min(seen));
        let wait = if scheduler::no_node_could_hold(message) { room::AUTOSCALER_WAIT } else { room::BUSY_WAIT };
        let wait = wait.min(rules.wait_for_room.unwrap_or(wait));
        timers.has_run_out(since, wait).then(|| {
            let message = format!("The grown pod found no node within {}. {message}", duration::show(wait));
            Failure::new(Class::Infrastructure, reason::TOO_LARGE).saying(&message)
        })
    }

    fn timeout(&mut self, view: &View, timers: &mut Timers, rules: &PodRules) -> Option<Failure> {
        let (name, what, since, limit) = if let Some(since) = self.unscheduled_since {
            let scheduler = view.spec().and_then(|spec| spec.scheduler_name.as_deref()).unwrap_or("default-scheduler");
            if self.why_by_status.is_none() && timers.is_over(since, rules.grace.min(PodRules::default().grace)) {
                self.why_by_status = Some(format!("the scheduler `{scheduler}` has said nothing of the pod"));
            }
            (reason::UNSCHEDULABLE, "found no node within maxSubmitAwait", since, rules.max_submit_await?)
        } else {
            (reason::START_TIMEOUT, "did not start within startTimeout", self.scheduled_since?, rules.start_timeout)
        };
        timers.has_run_out(since, limit).then(|| {
            let why = self.why().or_else(|| unfinished_init(view)).map(|why| format!(": {why}")).unwrap_or_default();
            Failure::new(Class::Infrastructure, name)
                .saying(&format!("The pod {what} ({}){why}", duration::show(limit)))
        })
    }
}
