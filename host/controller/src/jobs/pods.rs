//! One Job's pods, as the watch and the replies to our own requests show them.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Pod, Volume};
use retrial_kubernetes::{
    observe::PodRules,
    pod::{setup_of, status::failed_at},
    tracker::Tracker,
};
use tokio::time::Instant;

use super::{
    ended::Rescue,
    job::Job,
    last_failure::LastFailure,
    learn::{self, ProbeTurn},
    marks::StoredStanding,
    summary::{PodState, PodSummary},
    template::PodId,
    tenant::HeldPass,
    throttle::Throttle,
};

#[derive(Default)]
pub(super) struct JobPods {
    /// Those that have the finalizer or have not ended, by UID.
    pub(super) open: HashMap<String, Box<JobPod>>,
    /// The rest, by UID, with when each was last seen. A late state does not reopen one.
    closed: HashMap<String, (PodId, Instant)>,
    pub(super) pod_ids: BTreeSet<PodId>,
    /// These two are of all the pods that have been seen, also those that have gone since.
    pub(super) last_failure: Option<LastFailure>,
    pub(super) rescue: Option<Rescue>,
}

pub(super) struct JobPod {
    pub(super) tracker: Tracker,
    pub(super) summary: PodSummary,
    /// Whether the Job's failure streak has counted its end, and its lesson too.
    pub(super) is_in_streak: bool,
    /// Held by a probe until then.
    pub(super) probe: Option<ProbeTurn>,
    /// When it ended, if an earlier leader decided on it. The Job's wait then does not start again.
    pub(super) failed_at: Option<Timestamp>,
    /// The gate's pass for its create, until it has started or failed to.
    pub(super) pass: Option<HeldPass>,
    pub(super) reading: Throttle,
    pub(super) deciding: Throttle,
    pub(super) writing: Throttle,
    is_grown: bool,
    is_sized_by_others: bool,
    seen_at: Instant,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum SeenVia {
    Watch,
    /// The reply to a create, when it came, and how long the watch has to show the pod.
    Create(Timestamp, Duration),
    /// The reply to any other request.
    Reply,
}

/// What a new state of a pod has changed.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct PodChange {
    /// The slot of a pod that was not known.
    pub(super) appeared: Option<u32>,
    /// Whether the pod has given up its place in a quota.
    pub(super) ended: bool,
    /// Whether someone else has removed the finalizer, such as an earlier leader, who has then changed the Job too.
    pub(super) was_released: bool,
}

impl JobPods {
    /// Takes in a state of a pod. Also returns the pod if that closes it.
    pub(super) fn see(&mut self, mut pod: Pod, via: SeenVia) -> (PodChange, Option<Box<JobPod>>) {
        let mut change = PodChange::default();
        let Some(summary) = PodSummary::of(&pod) else { return (change, None) };
        let uid = summary.uid.clone();
        if let Some((_, seen_at)) = self.closed.get_mut(&uid) {
            *seen_at = Instant::now();
            return (change, None);
        }
        self.last_failure = self.last_failure.take().max(LastFailure::of(&pod, &summary));
        self.rescue = self.rescue.max(Rescue::of(&pod, &summary));
        slim(&mut pod);
        if let Some(known) = self.open.get_mut(&uid) {
            change = known.see(pod, summary, via);
        } else if let SeenVia::Watch | SeenVia::Create(..) = via {
            (change.appeared, change.was_released) = (Some(summary.pod_id.slot), !summary.has_finalizer);
            self.pod_ids.insert(summary.pod_id);
            self.open.insert(uid.clone(), JobPod::new(pod, summary, via));
        }
        (change, self.close_if_done(&uid))
    }

    /// Takes in that we have removed the pod's finalizer. Returns the pod if that closes it.
    pub(super) fn on_released(&mut self, uid: &str) -> Option<Box<JobPod>> {
        self.open.get_mut(uid)?.summary.has_finalizer = false;
        self.close_if_done(uid)
    }

    fn close_if_done(&mut self, uid: &str) -> Option<Box<JobPod>> {
        self.open.get(uid).filter(|pod| !pod.summary.has_finalizer && pod.summary.has_ended())?;
        self.close(uid)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.open.is_empty() && self.closed.is_empty()
    }

    /// Stops following a pod, but remembers it, since the watch may still bring old states of it.
    pub(super) fn close(&mut self, uid: &str) -> Option<Box<JobPod>> {
        let pod = self.open.remove(uid)?;
        self.closed.insert(uid.to_owned(), (pod.summary.pod_id, Instant::now()));
        Some(pod)
    }

    /// Forgets a pod whose deletion the watch has shown.
    pub(super) fn forget(&mut self, uid: &str, keeps_id: bool) -> Option<Box<JobPod>> {
        let pod = self.close(uid);
        let (pod_id, _) = self.closed.remove(uid)?;
        if !keeps_id && !self.open.values().any(|namesake| namesake.summary.pod_id == pod_id) {
            self.pod_ids.remove(&pod_id);
        }
        pod
    }

    /// Takes in the end of a list. It lacked each pod that has not been seen since it began.
    pub(super) fn compare_with_list(&mut self, began: Instant) {
        self.closed.retain(|_, (_, seen_at)| *seen_at >= began);
        self.open.values_mut().filter(|pod| pod.seen_at < began).for_each(|pod| pod.tracker.suspect_gone());
        let open = self.open.values().map(|pod| pod.summary.pod_id);
        self.pod_ids = self.closed.values().map(|(pod_id, _)| *pod_id).chain(open).collect();
    }
}

impl JobPod {
    fn new(pod: Pod, summary: PodSummary, via: SeenVia) -> Box<Self> {
        let stored = summary.has_standing.then(|| StoredStanding::of(&pod));
        let is_grown = stored.as_ref().is_some_and(|it| it.is_grown(&setup_of(&pod, None).resources));
        let failed_at = matches!(summary.state, PodState::Failed(_)).then(|| failed_at(&pod)).flatten();
        let mut tracker = Tracker::default();
        tracker.see(Arc::new(pod));
        if let SeenVia::Create(at, timeout) = via {
            tracker.on_created(at, timeout);
        }
        let ((reading, deciding, writing), seen_at) = (Default::default(), Instant::now());
        Box::new(Self {
            tracker,
            summary,
            is_in_streak: false,
            probe: None,
            failed_at,
            pass: None,
            reading,
            deciding,
            writing,
            is_grown,
            is_sized_by_others: stored.is_some_and(|it| it.is_sized_by_others()),
            seen_at,
        })
    }

    fn see(&mut self, pod: Pod, mut summary: PodSummary, via: SeenVia) -> PodChange {
        let (before, pod) = (&self.summary, Arc::new(pod));
        let is_new = if via == SeenVia::Watch { self.tracker.see_watched(pod) } else { self.tracker.see(pod) };
        let change = PodChange {
            appeared: None,
            ended: is_new && summary.has_ended() && !before.has_ended(),
            was_released: before.has_finalizer && !summary.has_finalizer && !self.writing.is_busy(),
        };
        let has_finalizer = before.has_finalizer && (summary.has_finalizer || !is_new);
        if is_new {
            // The reply to the write that withdrew a pod may not show the mark, if the write let the pod go.
            if before.state == PodState::Withdrawn {
                summary.state = PodState::Withdrawn;
            }
            self.summary = summary;
        }
        (self.summary.has_finalizer, self.seen_at) = (has_finalizer, Instant::now());
        change
    }

    /// The newest state.
    pub(super) fn last(&self) -> &Arc<Pod> {
        self.tracker.last().expect("a Job's pod is known from a state of it")
    }

    pub(super) fn name(&self) -> &str {
        self.last().metadata.name.as_deref().unwrap_or_default()
    }

    /// Has the tracker classify the pod, and says whether there was anything new.
    pub(super) fn observe(&mut self, job: &Job, rules: &PodRules, now: Timestamp) -> bool {
        let mut rules = rules.clone();
        rules.is_grown = self.is_grown;
        rules.wait_for_room = learn::wait_for_room(job).filter(|_| self.is_sized_by_others);
        let has_changed = self.tracker.observe(&rules, now);
        // Such a Job replaces a pod as soon as its deletion begins.
        if has_changed && self.summary.deleted && !job.replaces_only_ended_pods() {
            self.tracker.assume_gone(now);
        }
        has_changed
    }

    /// When the pod must be read. Once it has a verdict, that is only to see whether it is still there.
    pub(super) fn next_read(&self) -> Option<Timestamp> {
        if self.summary.state == PodState::Live { self.tracker.next_read() } else { self.tracker.next_check() }
    }
}

/// Drops the bulk that the classifier does not read.
fn slim(pod: &mut Pod) {
    pod.metadata.managed_fields = None;
    if let Some(spec) = &mut pod.spec {
        (spec.tolerations, spec.affinity) = (None, None);
        let is_limited = |volume: &Volume| volume.empty_dir.as_ref().is_some_and(|dir| dir.size_limit.is_some());
        spec.volumes = spec.volumes.take().map(|volumes| volumes.iter().filter(|it| is_limited(it)).cloned().collect());
        for list in [&mut spec.containers].into_iter().chain(&mut spec.init_containers) {
            list.shrink_to_fit();
            for container in list {
                (container.env, container.command, container.args, container.volume_mounts) = (None, None, None, None);
            }
        }
    }
    pod.status.iter_mut().flat_map(|status| &mut status.container_statuses).for_each(Vec::shrink_to_fit);
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::{super::marks::FINALIZER, *};

    fn pod(version: u32, phase: &str, finalizers: &[&str]) -> Pod {
        let version = version.to_string();
        let metadata = json!({"name": "j-3-abc-1", "uid": "u", "resourceVersion": version, "finalizers": finalizers});
        from_value(json!({"metadata": metadata, "status": {"phase": phase}})).unwrap()
    }

    #[test]
    fn a_late_watch_neither_turns_time_back_nor_gives_a_finalizer_back() {
        let mut pods = JobPods::default();
        assert_eq!(pods.see(pod(1, "Pending", &[FINALIZER]), SeenVia::Watch).0.appeared, Some(3));
        assert!(pods.see(pod(3, "Failed", &[FINALIZER]), SeenVia::Reply).0.ended);
        pods.see(pod(2, "Running", &[FINALIZER]), SeenVia::Watch);
        assert!(pods.open["u"].summary.has_ended());
        pods.on_released("u");
        pods.see(pod(3, "Failed", &[FINALIZER]), SeenVia::Watch);
        assert_eq!((pods.open.len(), pods.pod_ids.len()), (0, 1));
    }

    #[test]
    fn a_failure_that_an_earlier_leader_decided_keeps_its_time() {
        let verdict =
            json!({"outcome": "failed", "action": "retry", "rule": "strategy", "counts": true, "message": ""});
        let mut failed = json!(pod(1, "Failed", &[FINALIZER]));
        failed["metadata"]["annotations"] = json!({"retrial.dev/verdict": verdict.to_string()});
        failed["status"]["containerStatuses"] =
            json!([{"state": {"terminated": {"finishedAt": "2026-01-01T00:00:00Z"}}}]);
        let mut pods = JobPods::default();
        pods.see(from_value(failed).unwrap(), SeenVia::Watch);
        assert_eq!(pods.open["u"].failed_at, "2026-01-01T00:00:00Z".parse().ok());
    }

    #[test]
    fn a_late_reply_does_not_revive_a_pod_and_a_release_by_another_is_noticed() {
        let mut pods = JobPods::default();
        pods.see(pod(1, "Running", &[FINALIZER]), SeenVia::Watch);
        assert!(pods.see(pod(2, "Running", &[]), SeenVia::Watch).0.was_released);
        pods.forget("u", false);
        pods.see(pod(2, "Running", &[]), SeenVia::Reply);
        assert_eq!((pods.open.len(), pods.pod_ids.len()), (0, 0));
    }
}
