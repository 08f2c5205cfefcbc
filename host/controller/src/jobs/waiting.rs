//! Why a Job has no running pod, for the metrics.

use jiff::Timestamp;
use retrial_engine::metrics::Waiting;

use super::{
    handle::Reconciliation,
    summary::{PodProgress, PodState},
};

/// What the plan has for the Job's next pod.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NextPod {
    NotPlanned,
    /// The Job's failures hold it back.
    Delayed,
    Due,
}

/// A Job's entry in the gauge, with its label.
pub(super) struct Wait {
    reason: &'static str,
    _counted: Waiting,
}

/// Brings the Job's entry in the gauge up to date.
pub(super) fn count(cx: &mut Reconciliation, next: NextPod) {
    let reason = reason(cx, next);
    if reason != cx.state.wait.as_ref().map(|wait| wait.reason) {
        let (metrics, namespace) = (cx.handle.tenant.metrics().jobs(), cx.job.namespace());
        cx.state.wait = reason.map(|reason| Wait { reason, _counted: metrics.start_waiting(namespace, reason) });
    }
}

fn reason(Reconciliation { handle, job, strategy, state, .. }: &Reconciliation, next: NextPod) -> Option<&'static str> {
    let is_going = job.metadata.deletion_timestamp.is_some() || state.is_namespace_going;
    if is_going || job.is_finished() || job.target().is_some() || job.is_suspended() {
        return None;
    }
    let pods = || state.pods.open.values();
    let active = || pods().filter(|pod| pod.summary.is_active());
    if active().any(|pod| pod.tracker.observation().waiting().is_none()) {
        return None;
    }
    let now = Timestamp::now();
    if let Some(furthest) = active().map(|pod| pod.summary.progress).max() {
        Some(if furthest == PodProgress::Unplaced { "unscheduled" } else { "podStuck" })
    } else if strategy.unready.is_some() && pods().any(|pod| matches!(pod.summary.state, PodState::Undecided(_))) {
        Some("strategy")
    } else if next == NextPod::Delayed {
        Some("retryDelay")
    } else if next == NextPod::Due || !state.creating.is_empty() {
        // The reason holds while a create is tried again, or an alert's timer would start over with each try.
        let is_denied = state.setbacks.values().any(|setbacks| setbacks.is_denied);
        if is_denied { Some("denied") } else { handle.tenant.why_closed() }
    } else {
        pods().any(|pod| pod.summary.decided().is_some_and(|it| it.retry_at > Some(now))).then_some("retryDelay")
    }
}
