//! What to do next for one Job. Pure.
//!
//! The process may die between any two writes. So a pod loses its finalizer only once the status in the
//! cluster counts it. The status that the same plan proposes is not enough.

mod ending;
mod slots;
mod tally;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use jiff::Timestamp;
use k8s_openapi::api::batch::v1::{JobCondition, JobStatus};
use retrial_core::answer::Action;

use self::{ending::JobEnding, tally::Tally};
use super::{
    job::Job,
    summary::{PodProgress, PodState, PodSummary},
    template::PodId,
};

/// All that a plan depends on.
pub(super) struct PlanInput<'a> {
    pub(super) job: &'a Job,
    /// The pods that have a finalizer or have not ended.
    pub(super) pods: Vec<&'a PodSummary>,
    /// The ids of all the Job's pods that exist.
    pub(super) pod_ids: &'a BTreeSet<PodId>,
    /// The slots whose create is on its way.
    pub(super) creating: &'a BTreeSet<u32>,
    /// The slots whose create failed, and may have landed all the same.
    pub(super) tried: &'a BTreeSet<u32>,
    /// The slots whose create a quota on `count/pods` has refused. It counts a deleted pod until that is gone.
    pub(super) over_pod_count: Vec<u32>,
    /// Whether the last create could not be made.
    pub(super) is_held_up: bool,
    pub(super) is_namespace_going: bool,
    /// In words, for the condition of a Job that fails.
    pub(super) last_failure: Option<&'a str>,
    pub(super) now: Timestamp,
}

#[derive(Debug)]
pub(super) struct JobPlan {
    /// What the status should be.
    pub(super) status: JobStatus,
    /// Whether to write it at once, and not with the next batch.
    pub(super) is_urgent: bool,
    /// What to do to which pod, by UID.
    pub(super) steps: Vec<(String, PodStep)>,
    pub(super) launches: Vec<NewPod>,
    /// How many failures of their own the Job's pods have had, as far as they are decided.
    pub(super) errors: u32,
    /// When to plan again, though nothing has changed.
    pub(super) wake_at: Option<Timestamp>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum PodStep {
    /// Ask the strategy, and record the decision on the pod.
    Decide,
    /// Record the success, and stop the sidecars.
    Halt,
    /// Record that the pod is in the status, since its finalizer has to stay.
    MarkCounted,
    /// Remove the finalizer.
    Release,
    /// Record that the pod does not count, and remove the finalizer, unless the pod has changed.
    Withdraw,
    /// The same, but the finalizer stays: the pod is the only record of its attempt and size until it is replaced.
    SetAside,
    Delete,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct NewPod {
    pub(super) pod_id: PodId,
    /// The UID of the pod that it replaces, which failed or was set aside.
    pub(super) replaces: Option<String>,
}

pub(super) fn plan(input: &PlanInput) -> JobPlan {
    let job = input.job;
    let mut plan = JobPlan {
        status: job.status.clone(),
        is_urgent: false,
        steps: Vec::new(),
        launches: Vec::new(),
        errors: 0,
        wake_at: None,
    };
    if job.metadata.deletion_timestamp.is_some() || input.is_namespace_going {
        // Whether the pods go too is the garbage collector's business: the deletion may orphan them.
        plan.steps = input.each(|pod| pod.has_finalizer.then_some(PodStep::Release));
        return plan;
    }
    if job.is_finished() {
        plan.steps = input.each(|pod| match pod.state {
            PodState::Live if pod.is_active() => Some(PodStep::Withdraw),
            _ if pod.has_finalizer => Some(PodStep::Release),
            _ => must_be_deleted(pod).then_some(PodStep::Delete),
        });
        return plan;
    }

    let mut tally = Tally::of(input);
    let ending = JobEnding::of(input, &tally);
    let mut surplus = BTreeSet::new();
    if ending.is_none() {
        let slots = slots::of(input, &tally);
        (surplus, plan.launches, plan.wake_at) = (slots.surplus, slots.launches, slots.next_retry_at);
    }
    let stops = |pod: &PodSummary| ending.as_ref().is_some_and(|ending| ending.stops(pod));
    tally.enter(input, stops, |pod| ending.as_ref().is_some_and(|ending| ending.counts(pod)));
    plan.steps = input.each(|pod| step(input, &tally, ending.as_ref(), &plan.launches, &surplus, pod));
    plan.errors = tally.failed;
    plan.status = tally.status(input);
    ending::write_conditions(input, ending.as_ref(), &mut plan.status);
    plan.is_urgent = tally.is_full() || ending.is_some() || plan.status.conditions != job.status.conditions;
    let deadline = ending::deadline(job).filter(|deadline| *deadline > input.now);
    plan.wake_at = plan.wake_at.into_iter().chain(deadline).min();
    plan
}

/// The next write for one pod. In general its outcome is recorded, then the status counts it, then it is released.
fn step(
    input: &PlanInput,
    tally: &Tally,
    ending: Option<&JobEnding>,
    launches: &[NewPod],
    surplus: &BTreeSet<&str>,
    pod: &PodSummary,
) -> Option<PodStep> {
    // No pod is stopped for an ending that a failed write could still undo.
    let stopping = ending.filter(|ending| input.job.target().is_some() && ending.stops(pod));
    let is_in_status = tally.is_in_stored_status(pod);
    if must_be_deleted(pod) {
        return Some(PodStep::Delete);
    }
    match &pod.state {
        // The Job has more pods than it should, as after a suspension.
        PodState::Live if pod.is_active() && surplus.contains(pod.uid.as_str()) => {
            Some(if pod.has_finalizer && pod.has_standing && tally.has_work_for(pod) {
                PodStep::SetAside
            } else {
                PodStep::Withdraw
            })
        }
        // The Job is ending. A pod that counts as failed for that is stopped once the status has it.
        PodState::Live if pod.is_active() && stopping.is_some_and(|ending| is_in_status || !ending.counts(pod)) => {
            Some(PodStep::Withdraw)
        }
        PodState::Live => {
            (pod.has_finalizer && (is_in_status || (pod.deleted && stopping.is_some()))).then_some(PodStep::Release)
        }
        PodState::Lingering => Some(PodStep::Halt),
        _ if !pod.has_finalizer => None,
        // The strategy is asked, unless its answer could change nothing.
        PodState::Undecided(provisional) => {
            let is_moot = is_in_status || tally.is_moot(pod) || (stopping.is_some() && !provisional.counts);
            match (is_moot, pod.has_ended() || pod.deleted) {
                (true, true) => Some(PodStep::Release),
                (true, false) => Some(PodStep::Withdraw),
                (false, _) => (!ending.is_some_and(|ending| ending.stops(pod))).then_some(PodStep::Decide),
            }
        }
        // The pod is the only record of its decision, so it keeps the finalizer. If that lasts, a mark lets the status count it.
        PodState::Failed(decided) if tally.must_keep(input, pod, decided) => {
            let slot = pod.pod_id.slot;
            let is_next = launches.iter().any(|launch| launch.pod_id.slot == slot) || input.creating.contains(&slot);
            let waits = input.is_held_up || !is_next;
            (is_in_status && !pod.counted && waits && ending.is_none()).then_some(PodStep::MarkCounted)
        }
        PodState::Failed(decided) => {
            (is_in_status || !decided.counts || tally.is_stray(pod)).then_some(PodStep::Release)
        }
        PodState::Succeeded => (is_in_status || tally.is_moot(pod)).then_some(PodStep::Release),
        PodState::Withdrawn => {
            let must_stay = input.job.target().is_none() && tally.has_work_for(pod) && input.awaits_replacement(pod);
            (!must_stay).then_some(PodStep::Release)
        }
    }
}

/// Whether the pod's verdict is recorded on it, and nothing is stopping it yet.
fn must_be_deleted(pod: &PodSummary) -> bool {
    let is_recorded = matches!(pod.state, PodState::Succeeded | PodState::Failed(_) | PodState::Withdrawn);
    let is_stopping = pod.deleted || (pod.halted && pod.progress > PodProgress::Unplaced);
    is_recorded && !pod.has_ended() && !is_stopping
}

impl PlanInput<'_> {
    fn each(&self, step: impl Fn(&PodSummary) -> Option<PodStep>) -> Vec<(String, PodStep)> {
        self.pods.iter().filter_map(|pod| step(pod).map(|step| (pod.uid.clone(), step))).collect()
    }

    fn count(&self, is_wanted: impl Fn(&PodSummary) -> bool) -> u32 {
        self.pods.iter().filter(|pod| is_wanted(pod)).count().try_into().unwrap_or(u32::MAX)
    }

    /// The number of the newest launch in the slot, or 0.
    fn last_launch(&self, slot: u32) -> u32 {
        let in_slot = PodId { slot, launch: 0 }..=PodId { slot, launch: u32::MAX };
        self.pod_ids.range(in_slot).next_back().map_or(0, |pod_id| pod_id.launch)
    }

    /// Whether the pod is to be retried or was set aside, and its replacement does not exist yet.
    fn awaits_replacement(&self, pod: &PodSummary) -> bool {
        let is_set_aside = pod.state == PodState::Withdrawn && pod.has_finalizer;
        (is_set_aside || pod.decided().is_some_and(|decided| decided.action == Action::Retry))
            && self.last_launch(pod.pod_id.slot) <= pod.pod_id.launch
            && !(pod.deleted && self.over_pod_count.contains(&pod.pod_id.slot))
    }
}

/// The conditions that hold in `after` and did not in `before`, or the other way round.
pub(super) fn changed_conditions<'a>(
    before: &'a JobStatus,
    after: &'a JobStatus,
) -> impl Iterator<Item = &'a JobCondition> {
    let was_there = |new: &JobCondition| {
        before.conditions.iter().flatten().any(|old| old.type_ == new.type_ && old.status == new.status)
    };
    after.conditions.iter().flatten().filter(move |new| !was_there(new))
}
