//! What is in memory of one Job, and how watch events and replies update it.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, Mutex},
};

use k8s_openapi::api::core::v1::Pod;
use retrial_kubernetes::{locked, tracker::is_older};
use tokio::time::Instant;

use super::{
    ended,
    events::EventFilter,
    job::Job,
    learn,
    marks::{self, StoredOutcome, StoredStanding, VERDICT},
    pods::{JobPod, JobPods, SeenVia},
    streak::FailureStreak,
    tenant::Tenant,
    throttle::{Alarm, Throttle},
    waiting::Wait,
};
use crate::{catalog::Resolved, lessons::Subject};

/// One Job's state, which the watches, the reconciles and the requests in flight share.
pub(super) struct JobHandle {
    pub(super) tenant: Arc<Tenant>,
    pub(super) state: Mutex<JobState>,
}

#[derive(Default)]
pub(super) struct JobState {
    /// The newest known Job, from the watch or a reply. None until the watch shows it, and once it is gone.
    pub(super) job: Option<Arc<Job>>,
    /// Whether the Job is gone. The built-in controller then takes the finalizer off its pods.
    pub(super) is_closed: bool,
    /// Whether the Job must be read before it is planned, since what we know of its pods may be newer.
    pub(super) is_outdated: bool,
    /// The soonest time for the next reconcile.
    pub(super) rests_until: Option<Instant>,
    pub(super) pods: JobPods,
    /// The slots whose create is in flight.
    pub(super) creating: BTreeSet<u32>,
    /// The slots whose create failed, and may have made a pod all the same.
    pub(super) tried: BTreeSet<u32>,
    /// By slot, what has kept its next pod from being created.
    pub(super) setbacks: HashMap<u32, Setbacks>,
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
    pub(super) streak: FailureStreak,
    pub(super) events: EventFilter,
    pub(super) wait: Option<Wait>,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Setbacks {
    /// How many names turned out to be those of others' pods.
    pub(super) names_taken: u32,
    /// Whether the last create was refused for a cause that does not pass by itself.
    pub(super) is_denied: bool,
    /// When a quota first refused the pod.
    pub(super) refused_at: Option<Instant>,
    /// If a quota on `count/pods` refused the pod, what it is to carry. The deleted pod that holds this must go first.
    pub(super) over_pod_count: Option<Vec<StoredStanding>>,
}

/// What each step of one reconcile works with. The Job's state is locked meanwhile.
pub(super) struct Reconciliation<'a> {
    pub(super) handle: &'a Arc<JobHandle>,
    pub(super) job: &'a Arc<Job>,
    pub(super) strategy: &'a Arc<Resolved>,
    pub(super) state: &'a mut JobState,
    pub(super) alarm: &'a mut Alarm,
}

impl Reconciliation<'_> {
    /// Says in an Event why the Job waits.
    pub(super) fn warn(&mut self, reason: &'static str, note: &str) {
        self.state.events.warn(&self.handle.tenant, self.job, reason, note, self.alarm);
    }
}

impl JobHandle {
    pub(super) fn new(tenant: Arc<Tenant>) -> Arc<Self> {
        Arc::new(Self { tenant, state: Mutex::default() })
    }

    /// Changes the Job's state, and has the Job reconciled again.
    pub(super) fn update<T>(&self, change: impl FnOnce(&mut JobState) -> T) -> T {
        let mut state = locked(&self.state);
        let result = change(&mut state);
        if let Some(job) = &state.job {
            self.tenant.leadership.wake(job.namespace(), job.name());
        }
        result
    }

    /// Runs a request as a task of its own, which ends when the Lease is lost.
    pub(super) fn spawn<F>(self: &Arc<Self>, task: impl FnOnce(Arc<Self>) -> F)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        self.tenant.leadership.spawn(task(self.clone()));
    }

    pub(super) fn see_job(&self, state: &mut JobState, job: Arc<Job>) {
        let is_newer = |known: &Arc<Job>| known.uid() == job.uid() && !is_older(&job.metadata, &known.metadata);
        if !state.is_closed && state.job.as_ref().is_none_or(is_newer) {
            // Not where the status is written, since the reply to that may be lost.
            if state.job.as_ref().is_some_and(|known| !known.is_finished()) {
                ended::count(self.tenant.metrics().jobs(), &job, state.pods.rescue);
            }
            state.job = Some(job);
        }
    }

    pub(super) fn see_pod(&self, state: &mut JobState, pod: Pod, via: SeenVia) {
        let (change, closed) = state.pods.see(pod, via);
        if let Some(slot) = change.appeared {
            state.creating.remove(&slot);
            state.tried.remove(&slot);
            state.setbacks.remove(&slot);
        }
        state.is_outdated |= change.was_released;
        if change.ended {
            self.tenant.on_place_freed();
        }
        self.drop_pod(closed);
    }

    pub(super) fn see_deleted_pod(&self, state: &mut JobState, pod: &Pod) {
        let uid = pod.metadata.uid.as_deref().unwrap_or_default();
        match state.pods.open.get_mut(uid) {
            // The watch also reports a pod that has only lost our label as deleted.
            Some(open) if open.summary.has_finalizer && pod.metadata.deletion_timestamp.is_none() => {
                open.tracker.suspect_gone();
            }
            open => {
                state.is_outdated |= open.is_some_and(|open| open.summary.has_finalizer && !open.writing.is_busy());
                // After a suspension, the next pod of the slot gets a name of its own.
                let keeps_id = marks::read(pod, VERDICT) == Some(StoredOutcome::Withdrawn);
                self.drop_pod(state.pods.forget(uid, keeps_id));
            }
        }
    }

    /// A pod that goes before it was seen to end frees its place in a quota only now.
    pub(super) fn drop_pod(&self, pod: Option<Box<JobPod>>) {
        if pod.is_some_and(|pod| !pod.summary.has_ended()) {
            self.tenant.on_place_freed();
        }
    }

    /// Takes in that the Job is gone.
    pub(super) fn close(&self, state: &mut JobState) {
        (state.is_closed, state.wait) = (true, None);
        if let Some(job) = state.job.take() {
            self.tenant.leave_queue(&job);
            if let Some(own) = learn::subject(&job).filter(Subject::is_one_job) {
                self.tenant.leadership.lessons.drop_entry(job.namespace(), &own.name);
            }
        }
        std::mem::take(&mut state.pods).open.into_values().for_each(|pod| self.drop_pod(Some(pod)));
    }
}
