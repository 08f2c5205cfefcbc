//! What is in memory of one Job, and how watch events and replies update it.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, Mutex},
};

use k8s_openapi::api::core::v1::Pod;
use retrial_kubernetes::observe::Rules;
use tokio::time::Instant;

use super::{
    Leadership, is_older,
    job::Job,
    locked,
    pods::{Entry, Pods, SeenVia},
    record::{self, Carried, VERDICT, Verdict},
    streak::Streak,
    tenant::Tenant,
    throttle::Throttle,
};

/// Plans one Job, and sends the requests of each plan.
pub(super) struct JobReconciler {
    pub(super) leadership: Arc<Leadership>,
    pub(super) tenant: Arc<Tenant>,
    pub(super) job_state: Mutex<JobState>,
}

#[derive(Default)]
pub(super) struct JobState {
    /// The newest known state, which may be that of our own last write. None until the watch shows the Job, and once it is gone.
    pub(super) job: Option<Arc<Job>>,
    /// Whether the Job is gone. The built-in controller then frees its pods.
    pub(super) is_closed: bool,
    /// Whether the Job must be read before it is planned, since the pods may be ahead of it.
    pub(super) is_outdated: bool,
    pub(super) pods: Pods,
    /// Those by which the pods were last observed.
    pub(super) rules: Option<Rules>,
    pub(super) creating: BTreeSet<u32>,
    pub(super) tried: BTreeSet<u32>,
    /// What has kept each slot's present launch from being created.
    pub(super) setbacks: HashMap<u32, Setbacks>,
    /// The slots whose deleted pod must go before a quota on `count/pods` admits the next, and what that is to carry.
    pub(super) crowded: HashMap<u32, Vec<Carried>>,
    /// Only its pauses are used: many creates may be in flight.
    pub(super) creates: Throttle,
    pub(super) reading: Throttle,
    pub(super) writing: Throttle,
    /// When the changes to the status are to be written, if there are any.
    pub(super) batch_at: Option<Instant>,
    pub(super) written_at: Option<Instant>,
    /// Since when a failure has been waiting for the strategy to load.
    pub(super) unready_since: Option<Instant>,
    /// Whether the namespace is being deleted, and when to ask that next.
    pub(super) is_namespace_going: bool,
    pub(super) ask_namespace_at: Option<Instant>,
    pub(super) streak: Streak,
    pub(super) told: Told,
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Setbacks {
    /// How many names turned out to be those of others' pods.
    pub(super) names_taken: u32,
    /// When a quota first refused it.
    pub(super) refused_at: Option<Instant>,
}

/// What a Job has been told, so that it is not flooded.
#[derive(Debug, Default)]
pub(super) struct Told {
    /// The last note and its time, by reason.
    pub(super) troubles: HashMap<&'static str, (String, Instant)>,
    pub(super) routine: u32,
}

impl JobState {
    pub(super) fn see_job(&mut self, job: Arc<Job>) {
        let is_news = |known: &Arc<Job>| known.uid() == job.uid() && !is_older(&job.metadata, &known.metadata);
        if !self.is_closed && self.job.as_ref().is_none_or(is_news) {
            self.job = Some(job);
        }
    }
}

impl JobReconciler {
    pub(super) fn new(leadership: Arc<Leadership>, tenant: Arc<Tenant>) -> Arc<Self> {
        Arc::new(Self { leadership, tenant, job_state: Mutex::default() })
    }

    /// Changes the Job's state, and has the Job planned again.
    pub(super) fn update<T>(&self, change: impl FnOnce(&mut JobState) -> T) -> T {
        let mut job_state = locked(&self.job_state);
        let result = change(&mut job_state);
        if let Some(job) = &job_state.job {
            self.leadership.wake(job.namespace(), job.name());
        }
        result
    }

    pub(super) fn see(&self, job_state: &mut JobState, pod: Pod, source: SeenVia) {
        let (news, done) = job_state.pods.see(pod, source);
        if let Some(slot) = news.appeared {
            job_state.creating.remove(&slot);
            job_state.tried.remove(&slot);
            job_state.setbacks.remove(&slot);
            job_state.crowded.remove(&slot);
        }
        job_state.is_outdated |= news.was_released;
        if news.ended {
            self.tenant.on_place_freed();
        }
        self.let_go(done);
    }

    pub(super) fn see_deleted(&self, job_state: &mut JobState, pod: &Pod) {
        let uid = pod.metadata.uid.as_deref().unwrap_or_default();
        match job_state.pods.open.get_mut(uid) {
            // The watch says the same of a pod that has only lost our label.
            Some(entry) if entry.member.tracked && pod.metadata.deletion_timestamp.is_none() => {
                entry.missed_at = Some(Instant::now());
            }
            entry => {
                job_state.is_outdated |= entry.is_some_and(|entry| entry.member.tracked && !entry.writing.is_busy());
                // After a suspension, the next pod of the slot gets a name of its own.
                let keeps_id = record::read(pod, VERDICT) == Some(Verdict::Withdrawn);
                self.let_go(job_state.pods.forget(uid, keeps_id));
            }
        }
    }

    /// Tells the gate of the place that a pod which is done with had in a quota.
    pub(super) fn let_go(&self, entry: Option<Box<Entry>>) {
        if entry.is_some_and(|entry| !entry.member.has_ended()) {
            self.tenant.on_place_freed();
        }
    }

    /// Takes in that the Job is gone.
    pub(super) fn close(&self, job_state: &mut JobState) {
        job_state.is_closed = true;
        if let Some(job) = job_state.job.take() {
            self.tenant.take_turn(&job, 0);
        }
        std::mem::take(&mut job_state.pods).open.into_values().for_each(|entry| self.let_go(Some(entry)));
    }
}
