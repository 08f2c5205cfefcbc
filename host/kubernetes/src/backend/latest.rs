//! The newest known state of a pod, from a watch and from single reads, which may overtake each other. Pure.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;

#[derive(Debug, Default)]
pub(super) struct LatestPod {
    last: Option<Arc<Pod>>,
    gone: bool,
    /// Whether the watch has said so, after which it says no more of the pod.
    closed: bool,
}

impl LatestPod {
    /// Takes in a state, and says whether it is at least as new as the last.
    pub(super) fn see(&mut self, pod: Arc<Pod>) -> bool {
        if let Some(last) = &self.last {
            if matches!((version(&pod), version(last)), (Some(new), Some(old)) if new < old) {
                return false;
            }
            if last.metadata.uid != pod.metadata.uid {
                (self.gone, self.closed) = (false, false);
            }
        }
        self.last = Some(pod);
        true
    }

    /// Takes in the watch's word that the pod was deleted in this state.
    pub(super) fn see_deleted(&mut self, pod: Arc<Pod>) {
        let is_ours = self.last.as_ref().is_some_and(|last| last.metadata.uid == pod.metadata.uid);
        if self.see(pod) || is_ours {
            (self.gone, self.closed) = (true, true);
        }
    }

    /// Takes in that the server has no such pod.
    pub(super) fn miss(&mut self) {
        self.gone = self.last.is_some();
    }

    /// The last state, even of a pod that has gone.
    pub(super) fn last(&self) -> Option<&Arc<Pod>> {
        self.last.as_ref()
    }

    /// The pod, if it is there as far as we know.
    pub(super) fn present(&self) -> Option<Arc<Pod>> {
        self.last.clone().filter(|_| !self.gone)
    }

    /// Whether the watch may still bring old news of the pod.
    pub(super) fn may_echo(&self) -> bool {
        self.last.is_some() && !self.closed
    }
}

fn version(pod: &Pod) -> Option<u128> {
    pod.metadata.resource_version.as_ref()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::pod::status::has_ended;

    fn pod(uid: &str, version: u32) -> Arc<Pod> {
        serde_json::from_value(json!({"metadata": {"uid": uid, "resourceVersion": version.to_string()}})).unwrap()
    }

    #[test]
    fn a_late_watch_neither_turns_time_back_nor_revives_a_pod() {
        let mut latest = LatestPod::default();
        assert!(latest.see(pod("a", 10)));
        assert!(!latest.see(pod("a", 9)));
        latest.miss();
        latest.see(pod("a", 11));
        assert!(latest.present().is_none() && latest.may_echo());
        latest.see_deleted(pod("a", 12));
        assert!(!latest.may_echo());
    }

    #[test]
    fn the_deletion_of_an_earlier_pod_does_not_hide_its_namesake() {
        let mut latest = LatestPod::default();
        latest.see(pod("a", 1));
        latest.miss();
        latest.see(pod("b", 3));
        latest.see_deleted(pod("a", 2));
        assert_eq!(latest.present(), Some(pod("b", 3)));
    }

    #[test]
    fn a_pod_has_ended_only_when_its_sidecars_have() {
        let ended = |status: Value| has_ended(&serde_json::from_value(json!({"status": status})).unwrap());
        let (done, running) = (json!({"state": {"terminated": {"exitCode": 0}}}), json!({"state": {"running": {}}}));
        assert!(ended(json!({"phase": "Failed"})));
        assert!(ended(json!({"phase": "Running", "containerStatuses": [done]})));
        assert!(!ended(json!({"phase": "Running", "containerStatuses": [done], "initContainerStatuses": [running]})));
        assert!(!ended(json!({"phase": "Pending", "initContainerStatuses": [done]})));
    }
}
