//! What the controller writes on pods, and reads back as input from a tenant. Pure.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use retrial_core::{
    answer::{Action, Answer},
    case::{Case, HISTORY, PastFailure, Standing},
    decision::{Decision, Rule},
    failure::Failure,
    lesson::Remembered,
    policy::Policy,
    setup::{Bounds, ChangeKind, Changes, Resources, Setup},
    text::shortened,
    units::Bytes,
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

/// The built-in controller's finalizer. It frees the pods of a deleted Job, even after we are uninstalled.
pub(crate) const FINALIZER: &str = "batch.kubernetes.io/job-tracking";
/// The label by which our pods are watched. Its value is the bucket of their namespace.
pub(crate) const LABEL: &str = "retrial.dev/bucket";
/// Holds a [`StoredOutcome`].
pub(super) const VERDICT: &str = "retrial.dev/verdict";
/// Holds a [`StoredStanding`].
pub(super) const STANDING: &str = "retrial.dev/standing";
/// Says that the Job's status has counted a pod whose finalizer must stay a while yet.
pub(super) const COUNTED: &str = "retrial.dev/counted";

/// A pod has two standings, its own and that of its retry, and its annotations may hold 256 KiB in all.
const LARGEST_STANDING: usize = 32 * 1024;
const LONGEST_PAST_MESSAGE: usize = 256;
/// As many entries as an answer may have in a list.
const LONGEST_LIST: usize = 64;

/// A pod's outcome, written on it where a new leader could not tell it from the status alone.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "outcome", rename_all = "camelCase")]
pub(super) enum StoredOutcome {
    /// Its own containers succeeded, and a sidecar had to be stopped.
    Succeeded,
    /// We took it back.
    Withdrawn,
    Failed(Box<StoredDecision>),
}

/// As much of a decision as it takes to act on it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct StoredDecision {
    pub(super) action: Action,
    pub(super) rule: Rule,
    /// Whether the pod counts in `status.failed`.
    pub(super) counts: bool,
    /// The decision in words.
    pub(super) message: String,
    pub(super) retry_at: Option<Timestamp>,
    pub(super) next: Option<StoredStanding>,
    /// What was decided on, without the platform's message. Older marks lack it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) failure: Option<Failure>,
}

/// A task's [`Standing`] as it is stored on its pod, with changes to the template in place of a whole setup.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct StoredStanding {
    pub(super) attempt: u32,
    pub(super) aborts: u32,
    /// How many earlier failures stayed out of `status.failed`.
    pub(super) excused: u32,
    /// How the pod differs from the template, which may change while the Job is suspended.
    pub(super) changes: Changes,
    pub(super) history: Vec<PastFailure>,
    /// As in a [`Setup`].
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) volumes: BTreeMap<String, Bytes>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) defaults: BTreeMap<String, Bounds>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) remembered: Option<Box<Remembered>>,
}

impl Default for StoredStanding {
    fn default() -> Self {
        let (changes, history, volumes, defaults) = Default::default();
        Self { attempt: 1, aborts: 0, excused: 0, changes, history, volumes, defaults, remembered: None }
    }
}

/// The patch that takes our finalizer off a pod.
pub(super) fn release() -> Value {
    json!({"metadata": {"$deleteFromPrimitiveList/finalizers": [FINALIZER]}})
}

pub(super) fn annotation<'a>(pod: &'a Pod, key: &str) -> Option<&'a str> {
    pod.metadata.annotations.as_ref()?.get(key).map(String::as_str)
}

/// What cannot be read counts as missing: a verdict is then reached again, and a standing starts over.
pub(super) fn read<T: DeserializeOwned>(pod: &Pod, key: &str) -> Option<T> {
    serde_json::from_str(annotation(pod, key).filter(|text| text.len() <= 2 * LARGEST_STANDING)?).ok()
}

impl StoredStanding {
    pub(super) fn of(pod: &Pod) -> Self {
        read::<Self>(pod, STANDING).unwrap_or_default().bounded()
    }

    /// The standing of a pod that was given this setup.
    pub(super) fn standing(&self, setup: Setup) -> Standing {
        let mut standing = Standing::new(setup);
        (standing.attempt, standing.aborts) = (self.attempt, self.aborts);
        (standing.history, standing.remembered) = (self.history.clone(), self.remembered.clone());
        standing
    }

    /// What the pod after this one gets, if the decision is to have one.
    pub(super) fn after(&self, case: &Case, decision: &Decision) -> Option<Self> {
        let next = case.standing_after(decision)?;
        let Standing { attempt, aborts, setup, history, remembered, .. } = next;
        let excused = self.excused.saturating_add((!case.is_own()).into());
        Some(
            Self { attempt, aborts, excused, history, remembered, ..self.changed(&case.standing.setup, setup) }
                .bounded(),
        )
    }

    /// The same standing, with the changes that make `had` into `has` on top of its own.
    pub(super) fn changed(&self, had: &Setup, has: Setup) -> Self {
        let mut changes = self.changes.clone();
        changes.resources = has.resources.changed_from(&had.resources).or(&changes.resources);
        let dropped = had.resources.other.keys().filter(|name| !has.resources.other.contains_key(*name));
        changes.resources.other.extend(dropped.map(|name| (name.clone(), 0)));
        for key in had.node_selector.keys().chain(has.node_selector.keys()) {
            if had.node_selector.get(key) != has.node_selector.get(key) {
                changes.node_selector.insert(key.clone(), has.node_selector.get(key).cloned());
            }
        }
        (changes.tolerations, changes.env, changes.avoid_nodes) = (has.tolerations, has.env, has.avoid_nodes);
        Self { changes, volumes: has.volumes, defaults: has.defaults, ..self.clone() }
    }

    /// Whether a strategy or a lesson grew the pod to the size `given`, and there is a smaller size to go back to.
    pub(super) fn is_grown(&self, given: &Resources) -> bool {
        let (chosen, mut setup) = (&self.changes.resources, Setup::default());
        setup.resources = chosen.changed_from(&chosen.changed_from(given));
        self.standing(setup).is_grown()
    }

    /// Whether the pod has a remembered size that the task itself has not been seen to need.
    pub(super) fn is_sized_by_others(&self) -> bool {
        self.remembered.is_some() && self.attempt == 1
    }

    /// The oldest history goes first, and then the variables.
    pub(super) fn bounded(mut self) -> Self {
        fn keep_newest<T>(list: &mut Vec<T>, most: usize) {
            list.drain(..list.len().saturating_sub(most));
        }
        self.attempt = self.attempt.max(1);
        keep_newest(&mut self.changes.avoid_nodes, LONGEST_LIST);
        keep_newest(&mut self.changes.tolerations, LONGEST_LIST);
        keep_newest(&mut self.history, HISTORY);
        for message in self.history.iter_mut().filter_map(|past| past.failure.message.as_mut()) {
            *message = shortened(message, LONGEST_PAST_MESSAGE).into_owned();
        }
        while serde_json::to_vec(&self).is_ok_and(|text| text.len() > LARGEST_STANDING) {
            match self.history.len() {
                0 if self.changes.env.is_empty() => {
                    (self.changes, self.volumes, self.defaults, self.remembered) = Default::default();
                }
                0 => self.changes.env.clear(),
                length => keep_newest(&mut self.history, length * 3 / 4),
            }
        }
        self
    }

    /// The template's setup with as much of the changes as an answer could have made under `policy`.
    pub(super) fn held_to(&self, policy: &Policy, template: &Setup) -> Setup {
        let mut changes = Answer::retry(self.changes.clone()).checked().map(|it| it.changes).unwrap_or_default();
        for &kind in &policy.forbidden_changes {
            changes.drop_kind(kind);
        }
        // A template that was raised while the Job was suspended wins.
        let first = self.history.first().map(|first| first.resources.clone()).unwrap_or_default();
        changes.resources = changes.resources.at_least(&template.resources.changed_from(&first));
        let mut setup = template.clone();
        setup.apply(&changes);
        setup.resources = setup.resources.at_most(&policy.resource_limits.admitting(&template.resources));
        if !policy.forbidden_changes.contains(&ChangeKind::Disk) {
            let most = policy.resource_limits.disk.unwrap_or(Bytes(u64::MAX));
            setup.volumes = self.volumes.iter().map(|(name, size)| (name.clone(), most.min(*size))).collect();
        }
        setup
    }
}

#[cfg(test)]
mod tests {
    use retrial_core::decision::decide;
    use serde_json::from_value;

    use super::*;

    #[test]
    fn forged_changes_are_held_to_the_operators_word_and_the_template_is_not() {
        let mut policy = Policy::default();
        policy.resource_limits = from_value(json!({"memoryBytes": 200, "millicpus": 1})).unwrap();
        policy.forbidden_changes = vec![ChangeKind::Env];
        let template = from_value(json!({"resources": {"memoryBytes": 100, "millicpus": 4}})).unwrap();
        let held = |changes| {
            json!(from_value::<StoredStanding>(json!({"changes": changes})).unwrap().held_to(&policy, &template))
        };
        assert_eq!(
            held(json!({"resources": {"memoryBytes": 999, "millicpus": 9}, "env": {"A": "b"}})),
            json!({"resources": {"memoryBytes": 200, "millicpus": 4}})
        );
        assert_eq!(held(json!({"resources": {"memoryBytes": 0}})), json!(template));
    }

    #[test]
    fn a_template_that_was_raised_meanwhile_wins_and_is_not_called_grown() {
        let memory = |bytes: u64| json!({"resources": {"memoryBytes": bytes}});
        let mut past = PastFailure::new(Failure::from_exit(137), 1);
        past.resources.memory = Some(Bytes(100));
        let next = |changed_to, template| {
            let stored: StoredStanding = from_value(json!({"changes": memory(changed_to), "history": [past]})).unwrap();
            let given = stored.held_to(&Policy::default(), &from_value(memory(template)).unwrap()).resources;
            (given.memory.unwrap().0, stored.is_grown(&given))
        };
        assert_eq!([next(200, 100), next(200, 150), next(200, 300)], [(200, true), (200, true), (300, false)]);
        assert_eq!(next(50, 100), (50, false));
    }

    /// Pods outlive a release, so every later one must read these.
    #[test]
    fn the_annotations_of_the_first_release_are_read_whole() {
        let failure = json!({
            "class": "application", "terminationReason": "OOMKilled", "exitStatus": 137, "started": true,
            "limit": "memory", "container": null, "node": "n", "message": null, "runTimeMs": 5,
        });
        let past = json!({
            "failure": failure, "attempt": 1, "aborts": 0, "resources": {"memoryBytes": 1}, "nodeSelector": {},
            "action": "retry", "note": "why",
        });
        let changes = json!({"resources": {"memoryBytes": 2}, "nodeSelector": {"a": null}, "avoidNodes": ["n"]});
        let standing = json!({"attempt": 2, "aborts": 1, "excused": 1, "changes": changes, "history": [past]});
        let failed = json!({
            "outcome": "failed", "action": "retry", "rule": "retryOn", "counts": true, "message": "why",
            "retryAt": "2026-01-01T00:00:00Z", "next": standing,
        });
        for verdict in [failed, json!({"outcome": "succeeded"}), json!({"outcome": "withdrawn"})] {
            let annotations =
                json!({"retrial.dev/verdict": verdict.to_string(), "retrial.dev/standing": standing.to_string()});
            let pod = from_value(json!({"metadata": {"annotations": annotations}})).unwrap();
            assert_eq!(json!(read::<StoredOutcome>(&pod, VERDICT)), verdict);
            assert_eq!(json!(StoredStanding::of(&pod)), standing);
        }
    }

    #[test]
    fn changes_add_up_from_pod_to_pod_and_the_history_stays_small() {
        let template: Setup =
            from_value(json!({"resources": {"millicpus": 4}, "nodeSelector": {"spot": "y"}})).unwrap();
        let mut case = Case::new("job", Failure::from_exit(1).saying(&"x".repeat(2000)));
        case.policy.max_retries = None;
        let mut stored = StoredStanding::default();
        for round in 0..120 {
            let changes = match round {
                0 => json!({"resources": {"memoryBytes": 7}, "nodeSelector": {"spot": null}}),
                _ => json!({"avoidNodes": [format!("node-{round}")]}),
            };
            case.standing.setup = stored.held_to(&case.policy, &template);
            (case.standing.attempt, case.standing.history) = (stored.attempt, stored.history.clone());
            stored = stored.after(&case, &decide(&case, &Ok(Answer::retry(from_value(changes).unwrap())))).unwrap();
        }
        assert_eq!(json!(stored.changes.resources), json!({"memoryBytes": 7}));
        assert_eq!(json!(stored.changes.node_selector), json!({"spot": null}));
        assert_eq!(stored.changes.avoid_nodes.last().unwrap(), "node-119");
        assert_eq!((stored.attempt, stored.history.last().unwrap().attempt), (121, 120));
        assert!(json!(stored).to_string().len() <= LARGEST_STANDING);
    }
}
