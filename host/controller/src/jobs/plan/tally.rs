//! Counts each pod exactly once.
//!
//! A pod's UID goes into `uncountedTerminatedPods`, then the pod is marked, then the UID becomes a count. The mark
//! is the loss of its finalizer or, where that must stay, an annotation. A completed index needs no UID.

use std::collections::BTreeSet;

use k8s_openapi::api::batch::v1::{JobStatus, UncountedTerminatedPods};
use retrial_core::answer::Action;

use super::PlanInput;
use crate::jobs::{
    indexes::Indexes,
    marks::StoredDecision,
    summary::{PodProgress, PodState, PodSummary},
};

/// Keeps the status under 20 KB.
const MOST_UNCOUNTED: usize = 500;

pub(super) struct Tally<'a> {
    /// The Job's successes, whether or not the status has them yet.
    pub(super) succeeded: u32,
    /// Likewise its failures that are decided and count.
    pub(super) failed: u32,
    pub(super) completed_indexes: Indexes,
    pub(super) failed_indexes: Indexes,
    /// The slots that were given up, where `failedIndexes` cannot hold them. Their pods keep the finalizer.
    pub(super) given_up: Indexes,
    successes: Column<'a>,
    failures: Column<'a>,
    stored: Stored<'a>,
    /// The completions, if the Job is Indexed.
    indexes: Option<u32>,
}

/// What the status in the cluster holds.
struct Stored<'a> {
    uncounted: BTreeSet<&'a str>,
    completed_indexes: Indexes,
    failed_indexes: Indexes,
}

/// A counter of the status, and its list in `uncountedTerminatedPods`.
struct Column<'a> {
    counted: u32,
    uncounted: Vec<&'a str>,
}

impl<'a> Column<'a> {
    fn new(counted: Option<i32>, uids: Option<&'a Vec<String>>, unmarked: &BTreeSet<&str>) -> Self {
        let (uncounted, marked): (Vec<_>, Vec<_>) =
            uids.into_iter().flatten().map(String::as_str).partition(|uid| unmarked.contains(uid));
        Self { counted: counted.unwrap_or(0).unsigned_abs() + marked.len() as u32, uncounted }
    }

    fn total(&self) -> u32 {
        self.counted + self.uncounted.len() as u32
    }

    fn list(&self) -> Option<Vec<String>> {
        (!self.uncounted.is_empty()).then(|| self.uncounted.iter().map(|&uid| uid.to_owned()).collect())
    }
}

impl<'a> Tally<'a> {
    pub(super) fn of(input: &PlanInput<'a>) -> Self {
        let (job, status) = (input.job, &input.job.status);
        let indexes = job.completions().filter(|_| job.is_indexed());
        let parse = |text: &Option<String>| Indexes::parse(text.as_deref(), indexes.unwrap_or(0));
        let lists = status.uncounted_terminated_pods.as_ref();
        let lists = [lists.and_then(|lists| lists.succeeded.as_ref()), lists.and_then(|lists| lists.failed.as_ref())];
        let unmarked = input.pods.iter().filter(|pod| pod.has_finalizer && !pod.counted).map(|pod| &*pod.uid).collect();
        let successes = Column::new(status.succeeded, lists[0], &unmarked);
        let failures = Column::new(status.failed, lists[1], &unmarked);
        let stored = Stored {
            uncounted: lists.into_iter().flatten().flatten().map(String::as_str).collect(),
            completed_indexes: parse(&status.completed_indexes),
            failed_indexes: parse(&status.failed_indexes),
        };
        let mut tally = Self {
            succeeded: successes.total(),
            failed: failures.total(),
            completed_indexes: stored.completed_indexes.clone(),
            failed_indexes: stored.failed_indexes.clone(),
            given_up: Indexes::default(),
            successes,
            failures,
            stored,
            indexes,
        };
        for pod in tally.unentered(input) {
            match &pod.state {
                PodState::Succeeded if indexes.is_none() => tally.succeeded += 1,
                PodState::Succeeded if !tally.is_moot(pod) => tally.completed_indexes.insert(pod.pod_id.slot),
                PodState::Failed(decided) => tally.failed += u32::from(decided.counts),
                _ => {}
            }
        }
        for pod in input.pods.iter().filter(|pod| pod.decided().is_some_and(|decided| decided.action == Action::Ignore))
        {
            tally.give_up(input, pod);
        }
        if indexes.is_some() {
            tally.succeeded = tally.completed_indexes.len();
        }
        tally
    }

    fn give_up(&mut self, input: &PlanInput, pod: &PodSummary) {
        if !self.is_stray(pod) && !self.completed_indexes.contains(pod.pod_id.slot) {
            let set = if input.job.limits_each_index() { &mut self.failed_indexes } else { &mut self.given_up };
            set.insert(pod.pod_id.slot);
        }
    }

    fn unentered(&self, input: &PlanInput<'a>) -> Vec<&'a PodSummary> {
        input
            .pods
            .iter()
            .copied()
            .filter(|pod| pod.has_finalizer && !self.is_in_stored_status(pod) && !self.is_stray(pod))
            .collect()
    }

    /// Adds each pod that now counts to `uncountedTerminatedPods`.
    ///
    /// A Job that is ending `stops` some pods, and `counts` some of the live ones as failed.
    pub(super) fn enter(
        &mut self,
        input: &PlanInput<'a>,
        stops: impl Fn(&PodSummary) -> bool,
        counts: impl Fn(&PodSummary) -> bool,
    ) {
        for pod in self.unentered(input) {
            let fails = match &pod.state {
                PodState::Succeeded if self.indexes.is_none() && !self.is_full() => {
                    self.successes.uncounted.push(&pod.uid);
                    false
                }
                // As under the built-in controller, an index's failure counts once its replacement exists.
                PodState::Failed(decided) if input.job.limits_each_index() && decided.action == Action::Retry => {
                    decided.counts && !self.must_keep(input, pod, decided)
                }
                PodState::Failed(decided) => decided.counts,
                PodState::Undecided(provisional) if stops(pod) && !self.is_moot(pod) => {
                    if provisional.action == Action::Ignore {
                        self.give_up(input, pod);
                    }
                    provisional.counts
                }
                PodState::Live => stops(pod) && counts(pod),
                _ => false,
            };
            if fails && !self.is_full() {
                self.failures.uncounted.push(&pod.uid);
            }
        }
    }

    pub(super) fn is_full(&self) -> bool {
        self.successes.uncounted.len() + self.failures.uncounted.len() >= MOST_UNCOUNTED
    }

    /// Whether the stored status has the pod.
    pub(super) fn is_in_stored_status(&self, pod: &PodSummary) -> bool {
        pod.counted || self.stored.uncounted.contains(pod.uid.as_str())
    }

    /// Whether the Job has been scaled down past the pod's index.
    pub(super) fn is_stray(&self, pod: &PodSummary) -> bool {
        self.indexes.is_some_and(|completions| pod.pod_id.slot >= completions)
    }

    /// Whether the stored status leaves nothing for the pod's index to do.
    pub(super) fn is_moot(&self, pod: &PodSummary) -> bool {
        let Stored { completed_indexes, failed_indexes, .. } = &self.stored;
        self.is_stray(pod) || completed_indexes.contains(pod.pod_id.slot) || failed_indexes.contains(pod.pod_id.slot)
    }

    /// Whether the pod's slot will need another pod, if this one is taken back.
    pub(super) fn has_work_for(&self, pod: &PodSummary) -> bool {
        !self.is_moot(pod) && !self.completed_indexes.contains(pod.pod_id.slot)
    }

    /// Whether the pod is still the only record of its decision.
    pub(super) fn must_keep(&self, input: &PlanInput, pod: &PodSummary, decided: &StoredDecision) -> bool {
        let is_open = input.job.target().is_none();
        match decided.action {
            Action::Retry => is_open && !self.is_moot(pod) && input.awaits_replacement(pod),
            Action::Ignore => (is_open || input.job.limits_each_index()) && !self.is_moot(pod),
            Action::Finish | Action::Terminate => is_open,
        }
    }

    /// The stored status with the new counts. Zeros are written as the API server gives them back.
    pub(super) fn status(&self, input: &PlanInput) -> JobStatus {
        let number = |count: u32| i32::try_from(count).unwrap_or(i32::MAX);
        let unless_zero = |count: u32| (count > 0).then(|| number(count));
        let lists = UncountedTerminatedPods { succeeded: self.successes.list(), failed: self.failures.list() };
        JobStatus {
            active: unless_zero(input.count(PodSummary::is_active)),
            ready: Some(number(input.count(|pod| pod.is_active() && pod.progress == PodProgress::Ready))),
            terminating: Some(number(input.count(PodSummary::is_terminating))),
            succeeded: unless_zero(self.indexes.map_or(self.successes.counted, |_| self.succeeded)),
            failed: unless_zero(self.failures.counted),
            uncounted_terminated_pods: Some(lists),
            completed_indexes: Some(self.completed_indexes.to_string()).filter(|text| !text.is_empty()),
            failed_indexes: input.job.limits_each_index().then(|| self.failed_indexes.to_string()),
            ..input.job.status.clone()
        }
    }
}
