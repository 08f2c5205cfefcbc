//! What the platform did to a pod, and when it began to.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use retrial_core::{
    failure::{Class, Failure, Limit, Volume},
    reason,
    units::{Bytes, quantity},
};

use super::{
    TIME_ANNOTATION,
    view::{View, annotation},
};

/// How far apart two times must lie to be ordered: they come from two clocks, in whole seconds.
const CLOCK_MARGIN: SignedDuration = SignedDuration::from_secs(5);
/// How long after its grace period a deleted pod's last status may still come.
const LAST_STATUS_LAG: Duration = Duration::from_secs(30);
/// Kubernetes' default for `terminationGracePeriodSeconds`.
const DEFAULT_GRACE_PERIOD: i64 = 30;

const BY_KUBELET: &str = "TerminationByKubelet";
const DEADLINE_EXCEEDED: &str = "DeadlineExceeded";

/// A deletion as it was first seen: the kubelet's final delete rewrites the pod's record of it.
#[derive(Debug, Clone)]
pub(super) struct Deletion {
    /// By the cluster's clock.
    pub(super) began: Timestamp,
    /// By our clock.
    pub(super) seen: Timestamp,
    /// How long from then to wait for the last status.
    pub(super) patience: Duration,
}

impl Deletion {
    pub(super) fn of(view: &View, now: Timestamp) -> Option<Self> {
        let end = view.pod.metadata.deletion_timestamp.as_ref()?.0;
        let of_spec = view.spec().and_then(|spec| spec.termination_grace_period_seconds);
        let of_spec = of_spec.unwrap_or(DEFAULT_GRACE_PERIOD);
        let period = view.pod.metadata.deletion_grace_period_seconds.unwrap_or(of_spec).max(0);
        // A container that ended only just now shows that this may be the final delete already,
        // which a slow sidecar can put a whole grace period after the first.
        let mut exits = view.containers.iter().filter_map(|container| container.terminated()?.finished_at());
        let rewritten = period == 0 && exits.any(|at| !came_first(Some(at), Some(end)));
        let began = end.checked_sub(SignedDuration::from_secs(if rewritten { of_spec } else { period }));
        let patience = Duration::from_secs(period.unsigned_abs()).saturating_add(LAST_STATUS_LAG);
        Some(Self { began: began.unwrap_or(Timestamp::MIN), seen: now, patience })
    }
}

/// A condition that says the pod is about to be taken away. It is withdrawn if that does not happen.
#[derive(Debug, Clone)]
pub(super) struct Warning {
    reason: String,
    message: String,
    pub(super) at: Option<Timestamp>,
}

impl Warning {
    pub(super) fn of(view: &View) -> Option<Self> {
        // The second is Kueue's.
        let found = ["DisruptionTarget", "TerminationTarget"].iter().find_map(|kind| view.condition(kind, true))?;
        Some(Self {
            reason: found.reason.clone().filter(|name| !name.is_empty()).unwrap_or_else(|| reason::DELETED.into()),
            message: found.message.clone().unwrap_or_default(),
            at: found.last_transition_time.as_ref().map(|time| time.0),
        })
    }

    pub(super) fn failure(&self) -> Failure {
        Failure::new(Class::Infrastructure, &self.reason).saying(&self.message)
    }
}

pub(super) fn deleted() -> Failure {
    Failure::new(Class::Infrastructure, reason::DELETED).saying("The pod was deleted, and nothing says by whom")
}

/// Whether a container provably ended before a disruption began.
pub(super) fn came_first(ended: Option<Timestamp>, began: Option<Timestamp>) -> bool {
    ended.zip(began).is_some_and(|(ended, began)| began.duration_since(ended) >= CLOCK_MARGIN)
}

/// Whether the task had ended when the deadline stopped what was left of the pod.
pub(super) fn beat_the_deadline(view: &View, ended: Option<Timestamp>) -> bool {
    let deadline = || {
        let allowed = SignedDuration::from_secs(view.spec()?.active_deadline_seconds?);
        view.status()?.start_time.as_ref()?.0.checked_add(allowed).ok()
    };
    view.reason() == DEADLINE_EXCEEDED && came_first(ended, deadline())
}

/// The failure of a pod that the kubelet stopped. The kubelet stamps its condition once the
/// containers have ended, so no comparison of times can show that the task finished first.
pub(super) fn by_kubelet(view: &View, started: bool, waited_for: Option<&str>) -> Option<Failure> {
    let failure = match view.reason() {
        "Evicted" => over_disk(view, view.message()).unwrap_or_else(|| Failure::new(Class::Infrastructure, "Evicted")),
        DEADLINE_EXCEEDED if !started => return Some(deadline_before_start(view, waited_for)),
        DEADLINE_EXCEEDED if deadline_is_declared(view) => Failure::over(Limit::Time),
        DEADLINE_EXCEEDED => Failure::new(Class::Infrastructure, DEADLINE_EXCEEDED).past(Limit::Time),
        "Terminated" | "Shutdown" | "NodeShutdown" => Failure::new(Class::Infrastructure, "Shutdown"),
        "Preempting" => Failure::new(Class::Infrastructure, view.reason()),
        // When the task exits with 0, the kubelet drops the pod's reason and only the condition is left.
        "" if view.is_terminal() => {
            return Warning::of(view).filter(|warning| warning.reason == BY_KUBELET).as_ref().map(Warning::failure);
        }
        _ => return None,
    };
    Some(failure.saying(view.message()))
}

/// The failure of a pod that the kubelet refused, or whose node was lost.
pub(super) fn by_pod_reason(view: &View) -> Option<Failure> {
    let name = view.reason();
    let counts = name == "NodeLost" || (!name.is_empty() && view.phase() == "Failed");
    let class = if reason::REFUSALS_OF_THE_SPEC.contains(&name) { Class::Configuration } else { Class::Infrastructure };
    counts.then(|| Failure::new(class, name).saying(view.message()))
}

/// The failure of a pod that was evicted with this message, if that was for a storage limit of its own.
pub(super) fn over_disk(view: &View, message: &str) -> Option<Failure> {
    let mut failure = Failure::over(Limit::Disk);
    let over_its_limit = view.containers.iter().find(|container| {
        message.contains(&format!("Container {} exceeded its local ephemeral storage limit", container.spec.name))
    });
    if let Some(container) = over_its_limit {
        return Some(container.blamed_for(failure));
    }
    if let Some((_, rest)) = message.split_once("Usage of EmptyDir volume") {
        // The rest reads ` "scratch" exceeds the limit "10Mi". `.
        let mut quoted = rest.split('"').skip(1).step_by(2);
        let (name, size) = (quoted.next(), quoted.next().and_then(quantity::whole));
        failure.volume =
            name.zip(size).map(|(name, size)| Volume { name: name.into(), size_limit: Bytes(size) }.into());
        return Some(failure);
    }
    message.contains("Pod ephemeral local storage usage exceeds").then_some(failure)
}

fn deadline_is_declared(view: &View) -> bool {
    let declared = annotation(view.pod, TIME_ANNOTATION).and_then(|seconds| seconds.parse::<i64>().ok());
    declared.is_some() && declared == view.spec().and_then(|spec| spec.active_deadline_seconds)
}

fn deadline_before_start(view: &View, waited_for: Option<&str>) -> Failure {
    let why = super::waiting::why_by_status(view).or_else(|| waited_for.map(str::to_owned));
    let why = why.map(|why| format!(": {why}")).unwrap_or_default();
    Failure::new(Class::Infrastructure, DEADLINE_EXCEEDED)
        .saying(&format!("The pod's deadline passed before the task started{why}"))
}
