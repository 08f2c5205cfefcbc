//! Reads a decision back from the marks on a pod, for `explain`. Pure.

use retrial_core::{
    decision::Decision,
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

use super::marks::{self, StoredOutcome, VERDICT};

/// What the controller has recorded on a pod, if it has decided on a failure.
pub fn recorded_decision(snapshot: &Snapshot) -> Option<(Failure, Decision)> {
    // The marks keep the failure itself only for a retry.
    let (pod, seen) = (snapshot.pod(), snapshot.observation.verdict());
    let StoredOutcome::Failed(decided) = marks::read(pod, VERDICT)? else { return None };
    let failure = match (decided.next.as_ref().and_then(|next| next.history.last()), seen) {
        (Some(past), _) => past.failure.clone(),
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
