//! A tenant can write anything in its pods' annotations.

use std::collections::BTreeSet;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use retrial_core::{failure::Failure, policy::Policy, setup::ChangeKind, units::Bytes};
use serde_json::json;

use super::{
    indexes::Indexes,
    job::Job,
    judge,
    last_failure::LastFailure,
    marks::{FINALIZER, STANDING, StoredStanding, VERDICT},
    plan::{PlanInput, plan},
    summary::PodSummary,
    template,
};
use crate::catalog;

#[test]
fn no_annotation_stops_the_plan_or_gets_a_pod_past_the_operator() {
    let main = json!({"name": "main", "image": "busybox", "resources": {"limits": {"memory": "100Mi"}}});
    let spec = json!({
        "completionMode": "Indexed", "completions": 3, "parallelism": 2, "backoffLimit": 9, "backoffLimitPerIndex": 2,
        "template": {"spec": {"containers": [main]}},
    });
    let job = Job::with(spec, json!({}));
    let (mut policy, strategy) = (Policy::default(), catalog::tests::operators());
    policy.resource_limits.memory = Some(Bytes::mebibytes(512));
    policy.forbidden_changes = vec![ChangeKind::NodeSelector];

    let past = json!({
        "failure": Failure::from_exit(137).saying("it was killed"), "attempt": 1, "aborts": 0, "action": "retry",
        "resources": {"memoryBytes": 100 << 20}, "nodeSelector": {}, "note": "more memory",
    });
    let changes = json!({
        "resources": {"memoryBytes": 200 << 20, "millicpus": 500, "timeMs": 1000, "other": {"nvidia.com/gpu": 1}},
        "nodeSelector": {"pool": "large"}, "env": {"MODE": "safe"}, "avoidNodes": ["node-1"],
        "tolerations": [{"key": "gpu", "value": "yes", "effect": "NoExecute", "seconds": 5}],
    });
    let standing = json!({
        "attempt": 2, "aborts": 1, "excused": 1, "changes": changes, "history": [past],
        "volumes": {"scratch": 20 << 20}, "defaults": {"memory": {"request": 1 << 20, "limit": 50 << 20}},
    });
    let verdict = |action, rule| {
        let mut verdict =
            json!({"outcome": "failed", "action": action, "rule": rule, "counts": true, "message": "why"});
        (verdict["retryAt"], verdict["next"]) = (json!("2020-01-01T00:00:00Z"), standing.clone());
        verdict["failure"] = past["failure"].clone();
        json!({"name": "job-1-0a1b2c-2", "standing": standing, "verdict": verdict})
    };

    retrial_fuzz::trees(&[verdict("retry", "strategy"), verdict("ignore", "backoffLimit")], |given| {
        let annotations = json!({STANDING: given["standing"].to_string(), VERDICT: given["verdict"].to_string()});
        let metadata =
            json!({"name": given["name"], "uid": "u", "finalizers": [FINALIZER], "annotations": annotations});
        let pod = json!({"metadata": metadata, "spec": {"containers": [main]}, "status": {"phase": "Failed"}});
        let Ok(pod) = serde_json::from_value::<Pod>(pod) else { return false };
        let Some(member) = PodSummary::of(&pod) else { return false };

        let (pod_ids, none) = (&BTreeSet::from([member.pod_id]), &BTreeSet::new());
        let (pods, now) = (vec![&member], Timestamp::now());
        let (creating, tried, is_held_up, is_namespace_going) = (none, none, false, false);
        let last_failure = LastFailure::of(&pod, &member);
        let planned = plan(&PlanInput {
            job: &job,
            pods,
            pod_ids,
            creating,
            tried,
            over_pod_count: Vec::new(),
            is_held_up,
            is_namespace_going,
            last_failure: last_failure.as_ref().map(|last| last.words.as_str()),
            now,
        });
        assert!(planned.launches.len() <= 2 && planned.launches.iter().all(|launch| launch.pod_id.slot < 3));

        let afresh = judge::provisional_decision(&job, &strategy, &pod, member.pod_id, Failure::from_exit(1));
        let recorded = member.decided().and_then(|decided| decided.next.clone());
        for stored in [Some(StoredStanding::of(&pod)), afresh.next, recorded].into_iter().flatten() {
            let next = template::build(&job, member.pod_id, &stored.bounded(), &policy, &[]).unwrap();
            let setup = retrial_kubernetes::pod::setup_of_json(&next, None).unwrap();
            assert!(setup.resources.memory <= policy.resource_limits.memory && setup.node_selector.is_empty());
        }
        member.decided().is_some()
    });
}

/// An input is two sets of indexes, with `;` between them.
#[test]
fn any_indexes_print_as_themselves_and_count_as_a_plain_set_does() {
    retrial_fuzz::texts(&["0,1,4,6-7;1-5", "9-8,11-4000000000;3,39"], |bytes| {
        let text = String::from_utf8_lossy(bytes);
        let (left, right) = text.split_once(';').unwrap_or((&text, ""));
        let all = Indexes::parse(Some(left), u32::MAX);
        assert_eq!(Indexes::parse(Some(&all.to_string()), u32::MAX), all);

        let [left, right] = [left, right].map(|text| Indexes::parse(Some(text), 40));
        let plain = |set: &Indexes| (0..40).filter(|&index| set.contains(index)).collect::<BTreeSet<_>>();
        let (ours, theirs) = (plain(&left), plain(&right));
        assert_eq!((&ours, ours.len()), (&plain(&all), left.len() as usize));
        assert_eq!(plain(&left.union(&right)), &ours | &theirs);
        assert_eq!(left.shared_with(&right) as usize, (&ours & &theirs).len());
        assert!(left.missing(40).eq((0..40).filter(|index| !ours.contains(index))));
        !ours.is_empty()
    });
}
