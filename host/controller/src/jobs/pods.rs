//! The newest known state of one Job's pods, from the watch and from the replies to our own requests.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Pod, Volume};
use retrial_kubernetes::{
    events::Events,
    observe::{Observation, Rules, observe_watched, vanished},
    pod::setup_of,
};
use tokio::time::Instant;

use super::{
    is_older,
    job::Job,
    member::{Member, State},
    record::Carried,
    template::PodId,
    tenant::HeldPass,
    throttle::Throttle,
};

#[derive(Default)]
pub(super) struct Pods {
    /// Those that have a finalizer or have not ended, by UID.
    pub(super) open: HashMap<String, Box<Entry>>,
    /// The rest, by UID, with when each was last seen. No late news reopens one.
    closed: HashMap<String, (PodId, Instant)>,
    pub(super) pod_ids: BTreeSet<PodId>,
}

pub(super) struct Entry {
    pub(super) pod: Arc<Pod>,
    pub(super) member: Member,
    pub(super) observation: Observation,
    /// Whether the pod has changed since it was observed.
    pub(super) has_news: bool,
    /// Whether the Job's streak has heard of its end.
    pub(super) is_in_streak: bool,
    pub(super) events: Events,
    /// The gate's leave for its create, until it has started or failed to.
    pub(super) pass: Option<HeldPass>,
    /// When to ask whether the pod exists, if the watch does not show it.
    pub(super) missed_at: Option<Instant>,
    pub(super) reading: Throttle,
    pub(super) deciding: Throttle,
    pub(super) writing: Throttle,
    is_grown: bool,
    seen_at: Instant,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum SeenVia {
    Watch,
    /// The reply to a create. The watch has until this time to show the pod.
    Created(Instant),
    /// The reply to any other request.
    Reply,
    /// The reply to the removal of the finalizer. If that let the pod go, it may still show the finalizer.
    Released,
}

/// What a state of a pod has changed.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct News {
    /// The slot of a pod that was not known.
    pub(super) appeared: Option<u32>,
    /// Whether the pod has given up its place in a quota.
    pub(super) ended: bool,
    /// Whether someone else has removed the finalizer, such as an earlier leader, who has then changed the Job too.
    pub(super) was_released: bool,
}

impl Pods {
    /// Also gives the entry of a pod that is done with.
    pub(super) fn see(&mut self, mut pod: Pod, source: SeenVia) -> (News, Option<Box<Entry>>) {
        let (mut news, now) = (News::default(), Instant::now());
        let Some(mut member) = Member::of(&pod) else { return (news, None) };
        let uid = member.uid.clone();
        if let Some((_, seen_at)) = self.closed.get_mut(&uid) {
            *seen_at = now;
            return (news, None);
        }
        slim(&mut pod);
        if let Some(entry) = self.open.get_mut(&uid) {
            let (before, is_late) = (&entry.member, is_older(&pod.metadata, &entry.pod.metadata));
            news.was_released = before.tracked && !member.tracked && !entry.writing.is_busy();
            news.ended = member.has_ended() && !before.has_ended() && !is_late;
            let tracked = before.tracked && (member.tracked || is_late) && source != SeenVia::Released;
            if !is_late {
                // A verdict is never taken back, though that same reply may not show it.
                if before.state == State::Withdrawn {
                    member.state = State::Withdrawn;
                }
                (entry.pod, entry.member, entry.has_news) = (Arc::new(pod), member, true);
            }
            (entry.member.tracked, entry.seen_at) = (tracked, now);
            entry.missed_at = entry.missed_at.filter(|_| source != SeenVia::Watch);
        } else if let SeenVia::Watch | SeenVia::Created(_) = source {
            (news.appeared, news.was_released) = (Some(member.pod_id.slot), !member.tracked);
            self.pod_ids.insert(member.pod_id);
            let missed_at = if let SeenVia::Created(at) = source { Some(at) } else { None };
            self.open.insert(uid.clone(), Entry::new(pod, member, missed_at));
        }
        let is_done = self.open.get(&uid).is_some_and(|entry| !entry.member.tracked && entry.member.has_ended());
        (news, is_done.then(|| self.close(&uid)).flatten())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.open.is_empty() && self.closed.is_empty()
    }

    /// Has done with a pod, of which the watch may yet bring old news.
    pub(super) fn close(&mut self, uid: &str) -> Option<Box<Entry>> {
        let entry = self.open.remove(uid)?;
        self.closed.insert(uid.to_owned(), (entry.member.pod_id, Instant::now()));
        Some(entry)
    }

    /// Takes in the watch's last word on a pod.
    pub(super) fn forget(&mut self, uid: &str, keeps_id: bool) -> Option<Box<Entry>> {
        let entry = self.close(uid);
        let (pod_id, _) = self.closed.remove(uid)?;
        if !keeps_id && !self.open.values().any(|namesake| namesake.member.pod_id == pod_id) {
            self.pod_ids.remove(&pod_id);
        }
        entry
    }

    /// A list lacked each pod that has not been seen since it began.
    pub(super) fn compare_with_list(&mut self, began: Instant) {
        self.closed.retain(|_, (_, seen_at)| *seen_at >= began);
        for entry in self.open.values_mut().filter(|entry| entry.seen_at < began) {
            entry.missed_at = Some(began);
        }
        let open = self.open.values().map(|entry| entry.member.pod_id);
        self.pod_ids = self.closed.values().map(|(pod_id, _)| *pod_id).chain(open).collect();
    }
}

impl Entry {
    fn new(pod: Pod, member: Member, missed_at: Option<Instant>) -> Box<Self> {
        Box::new(Self {
            is_grown: member.has_standing && Carried::of(&pod).is_grown(&setup_of(&pod, None).resources),
            pod: Arc::new(pod),
            member,
            observation: Observation::default(),
            has_news: true,
            is_in_streak: false,
            events: Events::default(),
            pass: None,
            missed_at,
            reading: Throttle::default(),
            deciding: Throttle::default(),
            writing: Throttle::default(),
            seen_at: Instant::now(),
        })
    }

    pub(super) fn name(&self) -> &str {
        self.pod.metadata.name.as_deref().unwrap_or_default()
    }

    /// The Job's rules, as they are for this pod.
    pub(super) fn rules(&self, of_job: &Rules) -> Rules {
        let mut rules = of_job.clone();
        rules.is_grown = self.is_grown;
        rules
    }

    /// Has the classifier look at the pod.
    pub(super) fn observe(&mut self, job: &Job, rules: &Rules, now: Timestamp) {
        let (before, pod, rules) = (&self.observation, &*self.pod, &self.rules(rules));
        let mut next = observe_watched(before, pod, now, rules);
        if self.member.deleted && !job.replaces_only_ended_pods() {
            next = vanished(&next, Some(pod), now, rules);
        }
        self.observation = next;
        self.events.consider(pod, &self.observation);
    }

    /// When the pod must be read afresh: to see that it is there, for its Events, or because a timer runs out.
    pub(super) fn read_due(&self) -> Option<Instant> {
        let is_followed = self.member.state == State::Live;
        let timers = [self.observation.deadline().map(super::throttle::instant_of), self.events.due()];
        timers.into_iter().flatten().filter(|_| is_followed).chain(self.missed_at).min()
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

    use super::{super::record::FINALIZER, *};

    fn pod(version: u32, phase: &str, finalizers: &[&str]) -> Pod {
        let version = version.to_string();
        let metadata = json!({"name": "j-3-abc-1", "uid": "u", "resourceVersion": version, "finalizers": finalizers});
        from_value(json!({"metadata": metadata, "status": {"phase": phase}})).unwrap()
    }

    #[test]
    fn a_late_watch_neither_turns_time_back_nor_gives_a_finalizer_back() {
        let mut pods = Pods::default();
        assert_eq!(pods.see(pod(1, "Pending", &[FINALIZER]), SeenVia::Watch).0.appeared, Some(3));
        assert!(pods.see(pod(3, "Failed", &[FINALIZER]), SeenVia::Reply).0.ended);
        pods.see(pod(2, "Running", &[FINALIZER]), SeenVia::Watch);
        assert!(pods.open["u"].member.has_ended());
        pods.see(pod(3, "Failed", &[FINALIZER]), SeenVia::Released);
        pods.see(pod(3, "Failed", &[FINALIZER]), SeenVia::Watch);
        assert_eq!((pods.open.len(), pods.pod_ids.len()), (0, 1));
    }

    #[test]
    fn a_late_reply_does_not_revive_a_pod_and_a_release_by_another_is_noticed() {
        let mut pods = Pods::default();
        pods.see(pod(1, "Running", &[FINALIZER]), SeenVia::Watch);
        assert!(pods.see(pod(2, "Running", &[]), SeenVia::Watch).0.was_released);
        pods.forget("u", false);
        pods.see(pod(2, "Running", &[]), SeenVia::Reply);
        assert_eq!((pods.open.len(), pods.pod_ids.len()), (0, 0));
    }
}
