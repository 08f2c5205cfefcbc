//! Prepares for the classifier a pod that a workflow engine made, even one that is gone. Pure.

use std::time::Duration;

use retrial_core::reason;
use serde_json::{Value, json};

use crate::observe::TIME_ANNOTATION;

/// Marks the pod's deadline as the task's own, if it is the `time` that the task declared.
pub fn claim_deadline(pod: &mut Value, time: Option<Duration>) {
    let deadline = pod["spec"]["activeDeadlineSeconds"].as_u64();
    let is_own = |seconds: &u64| time.is_some_and(|time| time.abs_diff(Duration::from_secs(*seconds)).as_secs() == 0);
    if let Some(seconds) = deadline.filter(is_own)
        && pod["metadata"].is_object()
        && matches!(pod["metadata"]["annotations"], Value::Null | Value::Object(_))
    {
        pod["metadata"]["annotations"][TIME_ANNOTATION] = seconds.to_string().into();
    }
}

/// The last state of a pod that is gone, if its Events show that the platform stopped it.
pub fn stopped_pod(events: &[Value], exit_status: Option<i32>, time: Option<Duration>) -> Option<Value> {
    // An earlier pod may have had the same name.
    let newest = events.iter().max_by_key(|event| event["metadata"]["creationTimestamp"].as_str())?;
    let about = &newest["involvedObject"];
    let events = Vec::from_iter(events.iter().filter(|event| event["involvedObject"]["uid"] == about["uid"]));
    let told = |name: &str| events.iter().find(|event| event["reason"] == name);

    // The kubelet gives a pod that it stops or refuses the reason of its Event.
    let by_kubelet =
        ["Evicted", "DeadlineExceeded", "Preempting", "Shutdown"].into_iter().find_map(told).or_else(|| {
            let is_refusal = |name: &str| name.starts_with("OutOf") || name.ends_with("AdmissionError");
            events.iter().find(|event| event["reason"].as_str().is_some_and(is_refusal))
        });
    // A drain or a deletion leaves only the Event of the kill, which a sidecar's ordinary end leaves too.
    let was_killed = told("Killing").filter(|_| matches!(exit_status, None | Some(137 | 143)));
    let disruptions = [
        (told("Preempted"), "PreemptionByScheduler"),
        (told("TaintManagerEviction").filter(|_| was_killed.is_some()), "DeletionByTaintManager"),
        (was_killed, reason::DELETED),
    ];
    let mut status = match (by_kubelet, disruptions.into_iter().find_map(|(event, name)| Some((event?, name)))) {
        (Some(event), _) => json!({"reason": event["reason"], "message": event["message"]}),
        (None, Some((event, name))) => {
            json!({"conditions": [{"type": "DisruptionTarget", "status": "True", "reason": name, "message": event["message"]}]})
        }
        (None, None) => return None,
    };

    let container = events.iter().find_map(|event| {
        event["involvedObject"]["fieldPath"].as_str()?.strip_prefix("spec.containers{")?.strip_suffix('}')
    });
    let container = container.unwrap_or("main");
    status["phase"] = "Failed".into();
    if exit_status.is_some() || told("Started").is_some() {
        let started = &told("Started").unwrap_or(&newest)["metadata"]["creationTimestamp"];
        let state = match exit_status {
            Some(code) => json!({"terminated": {"exitCode": code, "reason": "Error", "startedAt": started}}),
            None => json!({"running": {"startedAt": started}}),
        };
        status["containerStatuses"] = json!([{"name": container, "state": state}]);
    }
    let node = events.iter().find_map(|event| event["source"]["host"].as_str());
    let deadline = time.map(|time| time.as_secs().max(1));
    Some(json!({
        "metadata": {"name": about["name"], "namespace": about["namespace"]},
        "spec": {"nodeName": node, "activeDeadlineSeconds": deadline, "containers": [{"name": container}]},
        "status": status,
    }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{explain::Snapshot, observe::Verdict};

    fn judged(told: &[(&str, &str)], exit_status: Option<i32>, time: Option<Duration>) -> Option<String> {
        let event = |(name, message): &(&str, &str)| {
            let metadata = json!({"creationTimestamp": "2026-01-01T00:00:00Z"});
            json!({"metadata": metadata, "involvedObject": {"name": "p", "uid": "u"}, "reason": name, "message": message})
        };
        let mut events = Vec::from_iter([("Started", "")].iter().chain(told).map(event));
        events.push(json!({"metadata": {"creationTimestamp": "2025-01-01T00:00:00Z"}, "reason": "Evicted"}));
        let mut pod = stopped_pod(&events, exit_status, time)?;
        claim_deadline(&mut pod, time);
        let pod = Snapshot::of(&pod, None).unwrap();
        let Some(Verdict::Failed(failure)) = pod.observation.verdict() else { panic!("{pod:?}") };
        Some(format!("{} {}", failure.class.name(), failure.reason.as_deref().unwrap_or_default()))
    }

    #[test]
    fn a_kill_that_the_events_explain_is_never_out_of_memory() {
        let (killing, minute) = (("Killing", "Stopping container main"), Some(Duration::from_secs(60)));
        for (event, expected) in [
            (("Evicted", "The node was low on resource: memory."), "infrastructure Evicted"),
            (("Evicted", "Pod ephemeral local storage usage exceeds the total limit"), "application DiskLimitExceeded"),
            (("DeadlineExceeded", "Pod was active on the node longer"), "application TimeLimitExceeded"),
            (("Preempted", "Preempted by pod x"), "infrastructure PreemptionByScheduler"),
            (("TaintManagerEviction", "Marking for deletion"), "infrastructure DeletionByTaintManager"),
            (killing, "infrastructure Deleted"),
        ] {
            for status in [Some(137), Some(143), None] {
                assert_eq!(judged(&[killing, event], status, minute).as_deref(), Some(expected), "{status:?}");
            }
        }
        assert_eq!(judged(&[("DeadlineExceeded", "")], Some(143), None).unwrap(), "infrastructure DeadlineExceeded");
        assert_eq!([judged(&[], Some(137), None), judged(&[killing], Some(1), None)], [None, None]);
    }
}
