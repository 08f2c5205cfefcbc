//! Classifies a pod by its states. Knows nothing of the API server or the clock: the pod and the time are arguments.
//!
//! `docs/reference/classification.md` gives the order of the signals in words.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use retrial_core::{failure::Failure, reason, settings::Timeouts};

use self::{
    disruption::{Deletion, Warning},
    timers::Timers,
    view::View,
    waiting::Startup,
};

mod container;
mod disruption;
mod ending;
mod messages;
mod precedence;
#[cfg(test)]
mod tests;
mod timers;
mod view;
mod waiting;

pub use view::task_container;

/// The `time` that the task declared, in whole seconds. It counts only while it equals
/// `activeDeadlineSeconds`, since someone else may shorten that.
pub const TIME_ANNOTATION: &str = "retrial.dev/time";
/// The pod's own containers, separated by commas, all of which must succeed.
pub const CONTAINERS_ANNOTATION: &str = "retrial.dev/containers";
/// The pod's own init containers, separated by commas. Any other was injected.
pub const INIT_CONTAINERS_ANNOTATION: &str = "retrial.dev/init-containers";

/// kubectl's name for the container that it takes unless told.
pub const DEFAULT_CONTAINER_ANNOTATION: &str = "kubectl.kubernetes.io/default-container";

/// Which container to judge by, and how long to wait for what.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct PodRules {
    /// The task's container, if the user named it.
    pub container: Option<String>,
    /// How long a cause that someone might mend, such as a missing Secret, may last.
    pub grace: Duration,
    /// How long a pod that has a node may take to start.
    pub start_timeout: Duration,
    /// How long a pod may wait for a node; none for no limit.
    pub max_submit_await: Option<Duration>,
    /// Whether the pod has more than an earlier launch of its task, and so can go back to that size.
    #[doc(hidden)]
    pub is_grown: bool,
    /// How long such a pod may wait for a node, if it cannot afford the usual waits.
    #[doc(hidden)]
    pub wait_for_room: Option<Duration>,
}

impl PodRules {
    #[doc(hidden)]
    pub fn with_timeouts(Timeouts { max_submit_await, start_timeout, grace }: Timeouts) -> Self {
        Self { container: None, grace, start_timeout, max_submit_await, is_grown: false, wait_for_room: None }
    }
}

impl Default for PodRules {
    fn default() -> Self {
        Self::with_timeouts(Timeouts::default())
    }
}

/// How a pod ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Verdict {
    /// The task did its work.
    #[non_exhaustive]
    Succeeded {
        /// How long its container ran.
        run_time: Option<Duration>,
    },
    /// It did not.
    Failed(Failure),
}

/// What is known of one pod, from all that was seen of it so far.
#[derive(Debug, Clone, Default)]
pub struct Observation {
    uid: Option<String>,
    verdict: Option<Verdict>,
    started: bool,
    node: Option<String>,
    waiting: Option<String>,
    deadline: Option<Timestamp>,
    /// What the containers said before the phase followed, and when that was first seen.
    provisional: Option<(Verdict, Timestamp)>,
    deletion: Option<Deletion>,
    warning: Option<Warning>,
    startup: Startup,
}

/// Takes in a pod's newest state. A verdict, once given, never changes.
#[must_use]
pub fn observe(previous: &Observation, pod: &Pod, now: Timestamp, rules: &PodRules) -> Observation {
    if previous.is_of_another_pod_than(pod) {
        return vanished(previous, None, now, rules);
    }
    previous.after(pod, Timers::running(now), rules)
}

/// As [`observe`], for a state from a watch. That may be behind, or replay old states, so no timer runs out by it.
pub(crate) fn observe_watched(previous: &Observation, pod: &Pod, now: Timestamp, rules: &PodRules) -> Observation {
    let next = observe(previous, pod, now, rules);
    match previous.deadline.filter(|end| *end <= now && next.verdict.is_some()) {
        Some(deadline) => observe(previous, pod, deadline - Duration::from_millis(1), rules),
        None => next,
    }
}

/// Takes in that the pod is gone, with its last state if that is known. Always gives a verdict.
#[must_use]
pub fn vanished(previous: &Observation, last: Option<&Pod>, now: Timestamp, rules: &PodRules) -> Observation {
    let mut next = previous.clone();
    if next.verdict.is_some() {
        return next;
    }
    let last = last.filter(|pod| !previous.is_of_another_pod_than(pod));
    let view = last.map(|pod| View::new(pod, rules.container.as_deref()));
    let verdict = view.as_ref().and_then(|view| {
        next.take_note(view, now);
        next.weigh(view, &mut Timers::stopped(now))
    });
    let verdict = verdict.or_else(|| Some(next.provisional.take()?.0)).unwrap_or_else(|| {
        let failure = next.warning.as_ref().map_or_else(disruption::deleted, Warning::failure);
        Verdict::Failed(failure)
    });
    next.conclude(verdict);
    next
}

/// Judges a pod by one state alone: a grace counts as over, a deletion as done, and what may
/// recover by itself has no verdict.
#[must_use]
pub fn snapshot(pod: &Pod, container: Option<&str>, now: Timestamp) -> Observation {
    let rules = PodRules { container: container.map(str::to_owned), ..PodRules::default() };
    Observation::default().after(pod, Timers::stopped(now), &rules)
}

/// As [`snapshot`], with the reason and the message of each of the pod's Events, oldest first.
pub(crate) fn snapshot_with(
    pod: &Pod,
    container: Option<&str>,
    events: &[(String, String)],
    now: Timestamp,
) -> Observation {
    let rules = PodRules { container: container.map(str::to_owned), ..PodRules::default() };
    snapshot(pod, container, now).with_events(pod, events, now, &rules).after(pod, Timers::stopped(now), &rules)
}

impl Observation {
    /// How the pod ended, if it has.
    pub fn verdict(&self) -> Option<&Verdict> {
        self.verdict.as_ref()
    }

    /// Whether the task's container ever ran.
    pub fn started(&self) -> bool {
        self.started
    }

    /// The node that the pod is bound to.
    pub fn node(&self) -> Option<&str> {
        self.node.as_deref()
    }

    /// Why the pod waits, if it is for more than an ordinary start-up.
    pub fn waiting(&self) -> Option<&str> {
        self.waiting.as_deref()
    }

    /// When to observe the pod again, though nothing has changed.
    pub fn deadline(&self) -> Option<Timestamp> {
        self.deadline
    }

    /// Takes in the pod's latest warning Event, which says why it waits where the status is silent.
    /// The Event is forgotten when the pod moves on. A `Pulling` Event counts as that, since it is the only sign
    /// that the volumes are mounted for as long as a pull lasts.
    #[must_use]
    pub fn with_event(&self, reason: &str, message: &str, now: Timestamp) -> Self {
        let mut next = self.clone();
        if next.verdict.is_none() && next.deletion.is_none() && next.startup.is_under_way() {
            let grace_ends = next.startup.hear(reason, message, now);
            next.waiting = next.startup.why();
            next.deadline = next.deadline.into_iter().chain(grace_ends).min();
        }
        next
    }

    /// Takes in the reason and the message of each of the pod's Events, oldest first.
    pub(crate) fn with_events(&self, pod: &Pod, events: &[(String, String)], now: Timestamp, rules: &PodRules) -> Self {
        events.iter().fold(self.clone(), |before, (reason, message)| match reason.as_str() {
            "Evicted" => before.with_eviction(pod, message, rules),
            _ => before.with_event(reason, message, now),
        })
    }

    /// Forgets the pod's Event, which may no longer hold, so that no grace runs out on it.
    pub(crate) fn without_event(&self) -> Self {
        let mut next = self.clone();
        next.startup.forget_event();
        next
    }

    /// Takes in an `Evicted` Event. If the task then exits with 0, nothing else shows that it passed a storage limit.
    fn with_eviction(&self, pod: &Pod, message: &str, rules: &PodRules) -> Self {
        let (mut next, view) = (self.clone(), View::new(pod, rules.container.as_deref()));
        if let (Some(Verdict::Succeeded { .. }), Some(failure)) = (&self.verdict, disruption::over_disk(&view, message))
        {
            next.conclude(view.interrupted_by(failure.saying(message)));
        }
        next
    }

    /// Gives a failure that no state of the pod shows.
    pub(crate) fn failed(mut self, failure: Failure) -> Self {
        self.conclude(Verdict::Failed(failure));
        self
    }

    fn is_of_another_pod_than(&self, pod: &Pod) -> bool {
        matches!((&self.uid, &pod.metadata.uid), (Some(ours), Some(theirs)) if ours != theirs)
    }

    fn after(&self, pod: &Pod, mut timers: Timers, rules: &PodRules) -> Self {
        let mut next = self.clone();
        if next.verdict.is_some() {
            return next;
        }
        let view = View::new(pod, rules.container.as_deref());
        next.take_note(&view, timers.now());
        let mut verdict = next.weigh(&view, &mut timers);
        next.waiting = None;
        if verdict.is_none() && next.deletion.is_none() && next.provisional.is_none() {
            verdict = next.startup.follow(&view, &mut timers, rules).map(Verdict::Failed);
            next.waiting = next.startup.why();
        }
        next.deadline = timers.next();
        if let Some(mut verdict) = verdict {
            if let Verdict::Failed(failure) = &mut verdict
                && rules.is_grown
                && failure.aborted()
                && messages::kubelet::exceeds_the_node(failure.message.as_deref().unwrap_or_default())
            {
                failure.reason = Some(reason::TOO_LARGE.into());
            }
            next.conclude(verdict);
        }
        next
    }

    /// Keeps what a later state of the pod may no longer show.
    fn take_note(&mut self, view: &View, now: Timestamp) {
        self.uid = self.uid.take().or_else(|| view.pod.metadata.uid.clone());
        self.node = view.node().map(str::to_owned).or(self.node.take());
        self.started |= view.own().any(|container| container.ran());
        self.deletion = self.deletion.take().or_else(|| Deletion::of(view, now));
        self.warning = Warning::of(view);
    }

    fn conclude(&mut self, mut verdict: Verdict) {
        match &mut verdict {
            Verdict::Succeeded { .. } => self.started = true,
            Verdict::Failed(failure) => (failure.started, failure.node) = (self.started, self.node.clone()),
        }
        (self.verdict, self.waiting, self.deadline) = (Some(verdict), None, None);
    }
}
