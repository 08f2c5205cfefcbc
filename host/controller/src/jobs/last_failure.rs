//! The failure that a failed Job's condition names. Pure.
//!
//! It is read from the pods alone, so a new leader finds the same one for as long as that pod exists.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use retrial_core::{
    answer::Action,
    failure::Failure,
    text::{printable, shortened},
};
use retrial_kubernetes::pod::status::{failed_at, statuses};

use super::{
    summary::{PodState, PodSummary},
    template::PodId,
};

const LONGEST_WORDS: usize = 256;

/// Of two, the greater is the one to name.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct LastFailure {
    effect: Effect,
    at: Option<Timestamp>,
    pod_id: PodId,
    /// As `pod a-0-1b2c3d-3 (OOMKilled, exit status 137)`.
    pub(super) words: String,
}

/// A failure that was retried may have been made good since, so it says least about why the Job failed.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Effect {
    Retried,
    GivenUp,
    EndedTheJob,
}

impl LastFailure {
    pub(super) fn of(pod: &Pod, summary: &PodSummary) -> Option<Self> {
        let (effect, at, signs) = match &summary.state {
            PodState::Failed(decided) => {
                let effect = match decided.action {
                    Action::Retry => Effect::Retried,
                    Action::Ignore => Effect::GivenUp,
                    Action::Finish | Action::Terminate => Effect::EndedTheJob,
                };
                (effect, failed_at(pod), signs(decided.failure.as_ref()?))
            }
            _ => last_restart(pod).map(|(at, signs)| (Effect::Retried, at, signs))?,
        };
        let words = format!("pod {} ({signs})", pod.metadata.name.as_ref()?);
        Some(Self { effect, at, pod_id: summary.pod_id, words: shortened(&printable(&words), LONGEST_WORDS).into() })
    }
}

/// As `OOMKilled, exit status 137`.
pub(super) fn signs(failure: &Failure) -> String {
    let signs = [
        failure.reason.clone(),
        failure.exit_status.map(|status| format!("exit status {status}")),
        // The name alone: more people can read Events, Jobs and pods than logs.
        failure.further_cause().map(|cause| format!("cause {}", cause.name())),
        failure.container.as_ref().map(|container| format!("container `{container}`")),
    ];
    signs.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// Under `OnFailure` the kubelet's restarts count towards `backoffLimit`, and no decision is made on them.
fn last_restart(pod: &Pod) -> Option<(Option<Timestamp>, String)> {
    pod.spec.as_ref().filter(|spec| spec.restart_policy.as_deref() == Some("OnFailure"))?;
    let exits = statuses(pod).filter_map(|status| status.last_state.as_ref()?.terminated.as_ref());
    let exit = exits.filter(|exit| exit.exit_code != 0).max_by_key(|exit| &exit.finished_at)?;
    let mut failure = Failure::from_exit(exit.exit_code);
    failure.reason = exit.reason.clone().filter(|reason| reason != "Error").or(failure.reason);
    Some((exit.finished_at.as_ref().map(|time| time.0), signs(&failure)))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::{
        super::{
            marks::VERDICT,
            pods::{JobPods, SeenVia},
        },
        *,
    };

    /// A pod that has been decided on and released, and that exited with `second` at that second.
    fn released(slot: u32, action: &str, second: i32) -> Value {
        let verdict = json!({
            "outcome": "failed", "action": action, "rule": "strategy", "counts": true, "message": "",
            "failure": Failure::from_exit(second),
        });
        let name = format!("j-{slot}-abc-1");
        let ended = json!({"terminated": {"finishedAt": format!("2026-01-01T00:00:0{second}Z")}});
        json!({
            "metadata": {"name": name, "uid": name, "annotations": {VERDICT: verdict.to_string()}},
            "status": {"phase": "Failed", "containerStatuses": [{"state": ended}]},
        })
    }

    /// A list shows the pods in any order.
    #[track_caller]
    fn check(listed: &[Value], expected: &str) {
        for order in [listed.iter().collect::<Vec<_>>(), listed.iter().rev().collect()] {
            let mut pods = JobPods::default();
            order.into_iter().for_each(|pod| _ = pods.see(from_value(pod.clone()).unwrap(), SeenVia::Watch));
            assert_eq!(pods.last_failure.unwrap().words, expected);
        }
    }

    #[test]
    fn the_newest_failure_is_named_and_one_that_was_retried_only_if_there_is_no_other() {
        check(&[released(0, "retry", 2), released(1, "retry", 1)], "pod j-0-abc-1 (exit status 2)");
        check(&[released(0, "retry", 2), released(1, "ignore", 1)], "pod j-1-abc-1 (exit status 1)");
        check(&[released(0, "terminate", 1), released(1, "ignore", 1)], "pod j-0-abc-1 (exit status 1)");
    }

    #[test]
    fn a_restart_in_place_is_named_without_its_termination_message() {
        let exit = json!({"exitCode": 137, "reason": "OOMKilled", "message": "the end of the log"});
        let pod = json!({
            "metadata": {"name": "j-0-abc-1", "uid": "u"},
            "spec": {"restartPolicy": "OnFailure"},
            "status": {"phase": "Running", "containerStatuses": [{"lastState": {"terminated": exit}}]},
        });
        check(&[pod], "pod j-0-abc-1 (OOMKilled, exit status 137)");
    }
}
