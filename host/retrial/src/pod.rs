//! Classifies pods of any type that serialises as Kubernetes' JSON, so that no version of a client library is part of the API.

use std::time::SystemTime;

use jiff::Timestamp;
use retrial_core::case::Case;
use retrial_kubernetes::{
    explain::Snapshot,
    observe::{PodRules, Verdict},
};
use serde::Serialize;

/// The value could not be read as a pod.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct PodError(String);

/// What is known of one pod.
#[derive(Debug)]
pub struct ObservedPod {
    snapshot: Snapshot,
    rules: PodRules,
}

/// Classifies a pod from one state, with no history. A grace period counts as over and a deletion as finished.
/// A pod that may still recover by itself gets no verdict.
///
/// `container` names the task's container. The default is kubectl's default container, else `main`, else the first.
pub fn classify(pod: &impl Serialize, container: Option<&str>) -> Result<ObservedPod, PodError> {
    let mut rules = PodRules::default();
    rules.container = container.map(str::to_owned);
    Ok(ObservedPod { snapshot: read(pod, |pod| Snapshot::of(pod, container))?, rules })
}

impl ObservedPod {
    /// Starts to follow a pod. Unlike [`classify`] this waits for grace periods and runs timers,
    /// and remembers what later states no longer show.
    pub fn follow(pod: &impl Serialize, now: SystemTime, rules: PodRules) -> Result<Self, PodError> {
        let snapshot = read(pod, |pod| Snapshot::after(&Default::default(), pod, timestamp(now), &rules))?;
        Ok(Self { snapshot, rules })
    }

    /// Records the pod's newest state. Call it on each change, and at the [`deadline`](Self::deadline). A verdict never changes.
    pub fn update(&mut self, pod: &impl Serialize, now: SystemTime) -> Result<(), PodError> {
        self.snapshot = read(pod, |pod| Snapshot::after(&self.snapshot.observation, pod, timestamp(now), &self.rules))?;
        Ok(())
    }

    /// Records that the pod is gone, after which it has a verdict.
    /// First pass its last state to [`update`](Self::update), if you have it.
    pub fn vanish(&mut self, now: SystemTime) {
        self.snapshot.vanish(timestamp(now), &self.rules);
    }

    /// How the pod ended, if it has.
    pub fn verdict(&self) -> Option<&Verdict> {
        self.snapshot.observation.verdict()
    }

    /// Whether the task's container ever ran. A failure before that is a start-up failure to the [backoff controller](crate::backoff).
    pub fn started(&self) -> bool {
        self.snapshot.observation.started()
    }

    /// Why the pod waits, if it is for more than an ordinary start-up.
    pub fn waiting(&self) -> Option<&str> {
        self.snapshot.observation.waiting()
    }

    /// When a timer runs out. Call [`update`](Self::update) then, even if the pod has not changed.
    pub fn deadline(&self) -> Option<SystemTime> {
        self.snapshot.observation.deadline().map(Into::into)
    }

    /// If the pod failed, the case to decide: with the pod's name, labels and resources, as a first attempt under the default policy.
    pub fn case(&self) -> Option<Case> {
        let Verdict::Failed(failure) = self.verdict()? else { return None };
        let mut case = self.snapshot.case(failure.clone());
        case.diagnose(None);
        Some(case)
    }
}

fn read(
    pod: &impl Serialize,
    classify: impl FnOnce(&serde_json::Value) -> Result<Snapshot, retrial_kubernetes::explain::Error>,
) -> Result<Snapshot, PodError> {
    let pod =
        serde_json::to_value(pod).map_err(|error| PodError(format!("the pod cannot be written as JSON: {error}")))?;
    classify(&pod).map_err(|error| PodError(format!("at /{}: {error}", error.path.join("/"))))
}

fn timestamp(time: SystemTime) -> Timestamp {
    time.try_into().unwrap_or(Timestamp::MAX)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use serde_json::{Value, json};

    use super::*;

    fn pod(state: Value) -> Value {
        json!({
            "spec": {"nodeName": "n", "containers": [{"name": "main"}]},
            "status": {"phase": "Pending", "containerStatuses": [{"name": "main", "state": state}]},
        })
    }

    fn reason(pod: &ObservedPod) -> Option<String> {
        pod.case()?.failure.reason
    }

    #[test]
    fn following_waits_out_a_grace_that_one_state_takes_as_over() {
        let waiting =
            pod(json!({"waiting": {"reason": "CreateContainerConfigError", "message": "secret \"s\" not found"}}));
        assert_eq!(reason(&classify(&waiting, None).unwrap()).unwrap(), "CreateContainerConfigError");

        let now = SystemTime::UNIX_EPOCH;
        let mut followed = ObservedPod::follow(&waiting, now, PodRules::default()).unwrap();
        assert_eq!((reason(&followed), followed.deadline()), (None, Some(now + Duration::from_secs(30))));
        followed.update(&waiting, now + Duration::from_secs(30)).unwrap();
        assert_eq!(reason(&followed).unwrap(), "CreateContainerConfigError");
    }

    #[test]
    fn a_running_pod_that_vanishes_was_deleted() {
        let mut followed =
            ObservedPod::follow(&pod(json!({"running": {}})), SystemTime::now(), PodRules::default()).unwrap();
        followed.vanish(SystemTime::now());
        assert_eq!((reason(&followed).unwrap().as_str(), followed.started()), ("Deleted", true));
    }

    #[test]
    fn what_is_no_pod_is_refused_with_the_place() {
        assert!(
            classify(&json!({"spec": {"containers": 7}}), None)
                .unwrap_err()
                .to_string()
                .starts_with("at /spec/containers")
        );
    }
}
