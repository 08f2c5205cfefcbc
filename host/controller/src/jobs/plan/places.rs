//! Which pods a running Job should have: those to create, and those that are too many.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::{NewPod, Scene, Tally};
use crate::jobs::{
    member::{Member, State},
    template::PodId,
};

/// More than a gate lets through before the Job is planned again.
const MOST_LAUNCHES: usize = 64;

#[derive(Default)]
pub(super) struct Places<'a> {
    /// The UIDs of the pods to take back.
    pub(super) surplus: BTreeSet<&'a str>,
    pub(super) launches: Vec<NewPod>,
    pub(super) next_retry_at: Option<Timestamp>,
}

pub(super) fn of<'a>(scene: &Scene<'a>, tally: &Tally) -> Places<'a> {
    let job = scene.job;
    let lost = tally.given_up.len();
    let room = match job.completions() {
        _ if job.is_suspended() => 0,
        Some(completions) => job.parallelism().min(completions.saturating_sub(tally.succeeded + lost)),
        // After a work queue's first success, its other pods are left to end.
        None if tally.succeeded > 0 => return Places::default(),
        None => job.parallelism().saturating_sub(lost),
    } as usize;
    let mut places = Places { surplus: surplus(scene, tally, room), ..Places::default() };

    // A pod that is made now would be stopped at once, and count as one more failure.
    let undecided = scene.count(|pod| pod.tracked && matches!(&pod.state, State::Undecided(decided) if decided.counts));
    if job.is_over_backoff_limit(tally.failed + undecided) {
        return places;
    }
    let has_place = |pod: &&&Member| match pod.state {
        State::Live | State::Lingering | State::Undecided(_) if pod.tracked => true,
        State::Live if pod.is_active() => true,
        // Its deletion is still to be asked for, or must be over.
        _ => !pod.has_ended() && (job.replaces_only_ended_pods() || !(pod.deleted || pod.halted)),
    };
    let mut taken = scene.creating.clone();
    taken.extend(scene.pods.iter().filter(has_place).map(|pod| pod.pod_id.slot));
    let failed: BTreeMap<_, _> =
        scene.pods.iter().filter(|pod| scene.awaits_replacement(pod)).map(|&pod| (pod.pod_id.slot, pod)).collect();

    let done = tally.completed_indexes.union(&tally.failed_indexes).union(&tally.given_up);
    let slots: Box<dyn Iterator<Item = u32>> = if job.is_indexed() {
        Box::new(done.missing(job.completions().unwrap_or(0)))
    } else {
        // A create that may have landed goes again under its name, before any other could take its place.
        let tried = scene.tried.iter().copied();
        let retried = failed.keys().copied().filter(|slot| !scene.tried.contains(slot));
        let used = [scene.pod_ids.last().map(|pod_id| &pod_id.slot), scene.tried.last(), scene.creating.last()];
        let fresh = used.into_iter().flatten().max().map_or(0, |slot| slot.saturating_add(1));
        Box::new(tried.chain(retried).chain(fresh..u32::MAX))
    };
    // A slot that waits out its delay keeps its place, so that a failing Job slows down.
    for slot in slots.filter(|slot| !taken.contains(slot)).take(room.saturating_sub(taken.len())) {
        let failed = failed.get(&slot);
        match failed.and_then(|pod| pod.decided()?.retry_at).filter(|at| *at > scene.now) {
            Some(at) => places.next_retry_at = Some(places.next_retry_at.map_or(at, |next| next.min(at))),
            None => places.launches.push(NewPod {
                pod_id: PodId { slot, launch: scene.last_launch(slot).saturating_add(1) },
                replaces: failed.map(|pod| pod.uid.clone()),
            }),
        }
        if places.launches.len() == MOST_LAUNCHES {
            break;
        }
    }
    places
}

/// Keeps one pod for each slot that has work left, and of those the ones that have come furthest.
fn surplus<'a>(scene: &Scene<'a>, tally: &Tally, room: usize) -> BTreeSet<&'a str> {
    let mut active: Vec<_> = scene.pods.iter().copied().filter(|pod| pod.is_active()).collect();
    active.sort_by_key(|pod| (std::cmp::Reverse(pod.progress), pod.pod_id));
    let mut kept = BTreeSet::new();
    active.retain(|pod| {
        let is_done = tally.is_moot(pod) || tally.completed_indexes.contains(pod.pod_id.slot);
        is_done || kept.len() >= room || !kept.insert(pod.pod_id.slot)
    });
    active.into_iter().map(|pod| pod.uid.as_str()).collect()
}
