//! Which pods a running Job should have: those to create, and those that are too many.
//!
//! A slot is one completion: an index, or in a plain Job a number that a pod hands on to its retries.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::{NewPod, PlanInput, Tally};
use crate::jobs::{
    summary::{PodState, PodSummary},
    template::PodId,
};

/// A plan lists no more launches than this, since the gate lets fewer through before the next plan.
const MOST_LAUNCHES: usize = 64;

#[derive(Default)]
pub(super) struct Slots<'a> {
    /// The UIDs of the pods to take back.
    pub(super) surplus: BTreeSet<&'a str>,
    pub(super) launches: Vec<NewPod>,
    pub(super) next_retry_at: Option<Timestamp>,
}

pub(super) fn of<'a>(input: &PlanInput<'a>, tally: &Tally) -> Slots<'a> {
    let job = input.job;
    let lost = tally.given_up.len();
    let room = match job.completions() {
        _ if job.is_suspended() => 0,
        Some(completions) => job.parallelism().min(completions.saturating_sub(tally.succeeded + lost)),
        // After a work queue's first success, its other pods are left to end.
        None if tally.succeeded > 0 => return Slots::default(),
        None => job.parallelism().saturating_sub(lost),
    } as usize;
    let mut chosen = Slots { surplus: surplus(input, tally, room), ..Slots::default() };

    // A pod that is made now would be stopped at once, and count as one more failure.
    let undecided = input
        .count(|pod| pod.has_finalizer && matches!(&pod.state, PodState::Undecided(provisional) if provisional.counts));
    if job.is_over_backoff_limit(tally.failed + undecided) {
        return chosen;
    }
    let has_place = |pod: &&&PodSummary| match pod.state {
        PodState::Live | PodState::Lingering | PodState::Undecided(_) if pod.has_finalizer => true,
        PodState::Live if pod.is_active() => true,
        // Its deletion is still to be asked for, or must be over.
        _ => !pod.has_ended() && (job.replaces_only_ended_pods() || !(pod.deleted || pod.halted)),
    };
    let mut taken = input.creating.clone();
    taken.extend(input.pods.iter().filter(has_place).map(|pod| pod.pod_id.slot));
    let failed: BTreeMap<_, _> =
        input.pods.iter().filter(|pod| input.awaits_replacement(pod)).map(|&pod| (pod.pod_id.slot, pod)).collect();

    let done = tally.completed_indexes.union(&tally.failed_indexes).union(&tally.given_up);
    let slots: Box<dyn Iterator<Item = u32>> = if job.is_indexed() {
        Box::new(done.missing(job.completions().unwrap_or(0)))
    } else {
        // A create that may have landed goes again under its name, before any other could take its place.
        let tried = input.tried.iter().copied();
        let retried = failed.keys().copied().filter(|slot| !input.tried.contains(slot));
        let used = [input.pod_ids.last().map(|pod_id| &pod_id.slot), input.tried.last(), input.creating.last()];
        let fresh = used.into_iter().flatten().max().map_or(0, |slot| slot.saturating_add(1));
        Box::new(tried.chain(retried).chain(fresh..u32::MAX))
    };
    // A slot that waits out its delay keeps its place, so that a failing Job slows down.
    for slot in slots.filter(|slot| !taken.contains(slot)).take(room.saturating_sub(taken.len())) {
        let failed = failed.get(&slot);
        match failed.and_then(|pod| pod.decided()?.retry_at).filter(|at| *at > input.now) {
            Some(at) => chosen.next_retry_at = Some(chosen.next_retry_at.map_or(at, |next| next.min(at))),
            None => chosen.launches.push(NewPod {
                pod_id: PodId { slot, launch: input.last_launch(slot).saturating_add(1) },
                replaces: failed.map(|pod| pod.uid.clone()),
            }),
        }
        if chosen.launches.len() == MOST_LAUNCHES {
            break;
        }
    }
    chosen
}

/// Keeps one pod for each slot that has work left, and of those the ones that have come furthest.
fn surplus<'a>(input: &PlanInput<'a>, tally: &Tally, room: usize) -> BTreeSet<&'a str> {
    let mut active: Vec<_> = input.pods.iter().copied().filter(|pod| pod.is_active()).collect();
    active.sort_by_key(|pod| (std::cmp::Reverse(pod.progress), pod.pod_id));
    let mut kept = BTreeSet::new();
    active.retain(|pod| {
        let is_done = tally.is_moot(pod) || tally.completed_indexes.contains(pod.pod_id.slot);
        is_done || kept.len() >= room || !kept.insert(pod.pod_id.slot)
    });
    active.into_iter().map(|pod| pod.uid.as_str()).collect()
}
