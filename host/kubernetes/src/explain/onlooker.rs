//! Finds each failure once among the states of pods that others run. Pure.

use std::collections::HashMap;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{ContainerState, ContainerStatus, Pod};
use retrial_core::failure::Failure;

use super::Snapshot;
use crate::{
    observe::{self, Observation, PodRules, Verdict},
    pod::status::phase,
};

/// What has been seen of the pods that have failed or are being deleted. Others take no memory.
#[derive(Default)]
pub struct Onlooker(HashMap<String, Seen>);

#[derive(Default)]
struct Seen {
    has_ended: bool,
    /// How often its containers are known to have failed in place.
    failures: i32,
    /// The kubelet's final delete rewrites when the deletion began, so the states before it are needed.
    deletion: Option<Box<Observation>>,
}

/// One failure of a pod.
pub struct Found {
    /// The pod as it failed.
    pub pod: Snapshot,
    /// How.
    pub failure: Failure,
    /// Where its log is.
    pub log: LogOf,
}

/// Which run of a container a failure's log is that of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LogOf {
    /// The latest.
    Current,
    /// The one before the last restart.
    Previous,
    /// The first, which the kubelet restarts at once. So it is the previous one as soon as there is one.
    First,
}

impl Onlooker {
    /// Takes in a state of a pod, the last if it `is_gone`. Returns a failure that no earlier state has shown.
    pub fn see(&mut self, pod: Pod, is_gone: bool, now: Timestamp) -> Option<Found> {
        let policy = pod.spec.as_ref()?.restart_policy.as_deref();
        let (uid, restarts) = (pod.metadata.uid.clone()?, policy == Some("OnFailure"));
        // A pod that restarts always is a service, and no batch task.
        if !restarts && policy != Some("Never") {
            return None;
        }
        let mut seen = self.0.remove(&uid).unwrap_or_default();
        let found = if is_gone || phase(&pod) == "Failed" || pod.metadata.deletion_timestamp.is_some() {
            // Where the kubelet restarts, the task's own failures were counted as they came.
            seen.ending(pod, is_gone, now).filter(|found| !restarts || found.failure.aborted() || seen.failures == 0)
        } else if restarts {
            seen.restart(pod, now)
        } else {
            None
        };
        if !is_gone && (seen.has_ended || seen.failures > 0 || seen.deletion.is_some()) {
            self.0.insert(uid, seen);
        }
        found
    }
}

impl Seen {
    fn ending(&mut self, pod: Pod, is_gone: bool, now: Timestamp) -> Option<Found> {
        if self.has_ended || phase(&pod) == "Succeeded" {
            return None;
        }
        self.has_ended = is_gone || phase(&pod) == "Failed";
        let (before, rules) = (self.deletion.take().unwrap_or_default(), PodRules::default());
        let judge = |pod: &Pod| match self.has_ended {
            true => observe::vanished(&before, Some(pod), now, &rules),
            false => observe::observe(&before, pod, now, &rules),
        };
        let pod = Snapshot::judged(pod, None, judge).ok()?;
        if !self.has_ended {
            self.deletion = Some(pod.observation.into());
            return None;
        }
        found(pod, LogOf::Current)
    }

    /// Judges the pod as if it had ended with its container's last failure.
    fn restart(&mut self, mut pod: Pod, now: Timestamp) -> Option<Found> {
        let status = pod.status.as_mut()?;
        let lists = [&mut status.init_container_statuses, &mut status.container_statuses];
        let failed = lists.into_iter().flatten().flatten().filter_map(|it| Some((last_failure(it)?, it)));
        let failed: Vec<_> = failed.collect();
        let failures = failed.iter().map(|((count, _), _)| *count).fold(0, i32::saturating_add);
        if failures <= self.failures {
            return None;
        }
        self.failures = failures;
        let ended = |state: &ContainerState| state.terminated.as_ref()?.finished_at.clone();
        let ((count, state), container) = failed.into_iter().max_by_key(|((_, state), _)| ended(state))?;
        let log = match count {
            _ if count == container.restart_count => LogOf::Previous,
            1 => LogOf::First,
            _ => LogOf::Current,
        };
        (container.state, container.last_state, container.restart_count) = (Some(state), None, 0);
        status.phase = Some("Failed".into());
        pod.spec.as_mut()?.restart_policy = Some("Never".into());
        found(Snapshot::judged(pod, None, |pod| observe::snapshot(pod, None, now)).ok()?, log)
    }
}

/// How often the container has failed, and its last such state. The kubelet counts a failure once it restarts.
fn last_failure(status: &ContainerStatus) -> Option<(i32, ContainerState)> {
    let failed = |state: &Option<ContainerState>| {
        state.clone().filter(|state| state.terminated.as_ref().is_some_and(|end| end.exit_code != 0))
    };
    let is_waiting = status.state.as_ref().is_some_and(|state| state.waiting.is_some());
    let is_uncounted = is_waiting || failed(&status.state).is_some();
    let state = failed(&status.state).or_else(|| failed(&status.last_state))?;
    Some((status.restart_count.saturating_add(is_uncounted.into()), state))
}

fn found(pod: Snapshot, log: LogOf) -> Option<Found> {
    let Verdict::Failed(failure) = pod.observation.verdict()?.clone() else { return None };
    Some(Found { pod, failure, log })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    fn pod(policy: &str, phase: &str, mut main: Value) -> Value {
        main["name"] = "main".into();
        json!({
            "metadata": {"uid": "u"},
            "spec": {"restartPolicy": policy, "nodeName": "n", "containers": [{"name": "main"}]},
            "status": {"phase": phase, "containerStatuses": [main]},
        })
    }

    fn ended(code: i32, reason: &str) -> Value {
        let times = ["2026-01-01T00:00:00Z", "2026-01-01T00:01:00Z"];
        json!({"terminated": {"exitCode": code, "reason": reason, "startedAt": times[0], "finishedAt": times[1]}})
    }

    /// What is found in each state. The last is that of a pod that has gone.
    fn reasons(states: &[Value]) -> Vec<String> {
        let (mut onlooker, now) = (Onlooker::default(), "2026-01-01T00:01:01Z".parse().unwrap());
        let see = |(at, state): (usize, &Value)| {
            let found = onlooker.see(from_value(state.clone()).unwrap(), at + 1 == states.len(), now);
            found.map(|found| found.failure.reason.unwrap_or("error".into())).unwrap_or_default()
        };
        let reasons = states.iter().enumerate().map(see).collect();
        assert!(onlooker.0.is_empty());
        reasons
    }

    #[test]
    fn a_failed_pod_is_found_once_and_a_service_or_a_success_never() {
        let failed = |policy| pod(policy, "Failed", json!({"state": ended(137, "OOMKilled")}));
        assert_eq!(reasons(&["Never"; 3].map(failed)), ["OOMKilled", "", ""]);
        assert_eq!(reasons(&["Always"; 2].map(failed)), ["", ""]);
        assert_eq!(reasons(&[pod("Never", "Succeeded", json!({"state": ended(0, "Completed")}))]), [""]);
    }

    #[test]
    fn a_pod_that_is_evicted_and_vanishes_is_found() {
        let mut evicted = pod("Never", "Running", json!({"state": {"running": {}}}));
        let running = evicted.clone();
        evicted["metadata"]["deletionTimestamp"] = "2026-01-01T00:01:30Z".into();
        evicted["status"]["conditions"] =
            json!([{"type": "DisruptionTarget", "status": "True", "reason": "EvictionByEvictionAPI"}]);
        assert_eq!(reasons(&[running, evicted.clone(), evicted]), ["", "", "EvictionByEvictionAPI"]);
    }

    #[test]
    fn each_restart_in_place_is_found_once() {
        let (oom, error) = (ended(137, "OOMKilled"), ended(1, "Error"));
        let state = |state: &Value, last: &Value, count: i32| {
            pod("OnFailure", "Running", json!({"state": state, "lastState": last, "restartCount": count}))
        };
        let (waiting, running) = (json!({"waiting": {"reason": "CrashLoopBackOff"}}), json!({"running": {}}));
        let done = pod("OnFailure", "Succeeded", json!({"state": ended(0, ""), "lastState": error, "restartCount": 2}));
        let states = [
            state(&oom, &json!({}), 0),
            state(&waiting, &oom, 0),
            state(&running, &oom, 1),
            state(&running, &error, 2),
            done.clone(),
            done,
        ];
        assert_eq!(reasons(&states), ["OOMKilled", "", "", "error", "", ""]);
    }
}
