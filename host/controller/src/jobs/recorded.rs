//! Reads decisions back from the marks on a pod, for `explain`. Pure.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::Pod;
use retrial_core::{
    case::PastFailure,
    decision::{Decision, Rule},
    failure::{Class, Failure, Limit},
    reason,
};
use retrial_kubernetes::{
    explain::Snapshot,
    observe,
    pod::{
        setup_of,
        status::{finished_at, phase},
    },
};
use serde_json::json;

use super::{
    marks::{self, StoredOutcome, StoredStanding, VERDICT},
    template::PodId,
};

/// What the controller has recorded on a pod, if it has decided on a failure.
pub fn recorded_decision(snapshot: &Snapshot) -> Option<(Failure, Decision)> {
    let (pod, seen) = (snapshot.pod(), snapshot.observation.verdict());
    let StoredOutcome::Failed(decided) = marks::read(pod, VERDICT)? else { return None };
    // A retry's history ends with this failure, and has its message too. The first release kept no other copy.
    let history = decided.next.as_ref().filter(|_| decided.rule != Rule::Remembered).map(|next| &next.history);
    let stored = history.and_then(|history| Some(&history.last()?.failure)).or(decided.failure.as_ref());
    let failure = match (stored.cloned(), seen) {
        (Some(stored), Some(observe::Verdict::Failed(seen))) if stored.message.is_none() => {
            stored.saying(seen.message.as_deref().unwrap_or_default())
        }
        (Some(stored), _) => stored,
        (None, Some(observe::Verdict::Failed(failure))) => failure.clone(),
        // Only an eviction for a storage limit fails a pod that has succeeded.
        (None, _) if phase(pod) == "Succeeded" => Failure::over(Limit::Disk),
        (None, _) => Failure::new(Class::Infrastructure, reason::UNKNOWN),
    };
    let next = decided.next.map(|next| {
        let mut setup = setup_of(pod, None);
        setup.apply(&next.changes);
        setup.volumes = next.volumes;
        let mut launch = json!(setup);
        let times = decided.retry_at.zip(finished_at(pod));
        let delay = times.map_or(0, |(retry_at, ended)| retry_at.duration_since(ended).as_secs().max(0));
        (launch["attempt"], launch["delayMs"]) = (json!(next.attempt), json!(delay.saturating_mul(1000)));
        launch
    });
    let step = json!({"rule": decided.rule, "action": decided.action, "detail": decided.message});
    let decision = json!({"action": decided.action, "rule": decided.rule, "trail": [step], "next": next});
    Some((failure, serde_json::from_value(decision).ok()?))
}

/// The failures of a Job's pods that are gone, such as evicted ones, by the name of the first later pod that recalls each.
pub fn vanished_launches<'a>(pods: impl Iterator<Item = &'a Pod>) -> BTreeMap<&'a str, Vec<PastFailure>> {
    let by_id: BTreeMap<_, _> = pods.filter_map(|pod| Some((PodId::of(pod.metadata.name.as_ref()?)?, pod))).collect();
    // Each failure raises the attempt or the aborts, so those two tell a task's launches apart.
    let (mut told, mut vanished) = (BTreeSet::new(), BTreeMap::new());
    for (PodId { slot, .. }, pod) in by_id {
        let StoredStanding { attempt, aborts, history, .. } = StoredStanding::of(pod);
        let mut aborts_before = 0;
        let is_new =
            |past: &PastFailure| told.insert((slot, past.attempt, std::mem::replace(&mut aborts_before, past.aborts)));
        vanished.insert(pod.metadata.name.as_deref().unwrap_or_default(), history.into_iter().filter(is_new).collect());
        told.insert((slot, attempt, aborts));
    }
    vanished
}
