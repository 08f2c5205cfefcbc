//! The platform takes a running pod away.

use serde_json::{Value, json};

use super::task;
use crate::harness::{Finished, GATE, Namespace, assert_holds, assert_probe_saw, probe};

/// Runs a task that allows no retry of its own, and lets `disrupt` at its first pod.
#[track_caller]
fn survives(namespace: &Namespace, keys: &[&str], reason: &str, disrupt: impl FnOnce(&str)) -> Finished {
    let script = format!("script: trap 'echo saving; exit ${{WHEN_STOPPED-143}}' TERM; {GATE}");
    let strategy = probe();
    let own = [&script, &strategy, "maxRetries: 0", "memory: 64Mi * attempt"];
    let mut run = namespace.run(&task(&[&own, keys].concat())).start();
    let first = namespace.pod_at_gate(&mut run);
    disrupt(&first);
    namespace.wait_until_gone(&mut run, &first);
    namespace.open_gate(&mut run);

    let run = run.finish();
    let aborted = json!({
        "name": first, "attempt": 1, "outcome": "failed", "class": "infrastructure", "terminationReason": reason,
        "aborted": true, "started": true,
        "strategy": {"answer": {"action": "ignore"}}, "decision": {"action": "retry", "rule": "aborted"},
    });
    let again = json!({"attempt": 1, "memoryBytes": 64 << 20, "outcome": "succeeded"});
    run.exits(0).says(&format!("[reason: {reason}]")).has_task("work", json!({"launches": [aborted, again]}));
    assert_probe_saw(&run.launches("work")[0], &["aborted: true", "attempt: 1", "aborts: 1", reason]);
    namespace.assert_no_pods();
    run
}

/// Two such requests do not fit on the node together.
fn most_of_the_node(namespace: &Namespace) -> String {
    let cpus = namespace.kubectl(&["get", "nodes", "--output=jsonpath={.items[*].status.allocatable.cpu}"]);
    let cpus: u32 = cpus.parse().expect("preemption is tested on a cluster of one node, with whole cores");
    format!("{}m", cpus * 500 + 10)
}

fn critical_pod(cpus: &str, node: Value) -> Value {
    let container =
        json!({"name": "main", "image": "busybox:1.36", "command": ["true"], "resources": {"requests": {"cpu": cpus}}});
    json!({
        "apiVersion": "v1", "kind": "Pod", "metadata": {"name": "rival"},
        "spec": {
            "restartPolicy": "Never", "priorityClassName": "system-node-critical", "nodeName": node,
            "containers": [container],
        },
    })
}

/// A critical pod takes the task's place: by the scheduler, or by the kubelet if it names the node.
fn survives_preemption(keys: &[&str], reason: &str, names_the_node: bool) {
    let namespace = Namespace::alone();
    let cpus = most_of_the_node(&namespace);
    survives(&namespace, &[&[format!("cpus: {cpus}").as_str()], keys].concat(), reason, |pod| {
        let pod = namespace.find(&format!("pod/{pod}")).unwrap();
        let node = if names_the_node { pod["spec"]["nodeName"].clone() } else { Value::Null };
        namespace.create_object(critical_pod(&cpus, node));
        namespace.kubectl(&["wait", "pod/rival", "--for=jsonpath={.status.phase}=Succeeded", "--timeout=100s"]);
        namespace.kubectl(&["delete", "pod/rival"]);
    });
}

#[test]
#[ignore = "needs a cluster"]
fn a_drained_pod_is_retried_as_the_same_attempt_and_keeps_its_last_words() {
    let namespace = Namespace::new();
    let run = survives(&namespace, &["env: {WHEN_STOPPED: 0}"], "EvictionByEvictionAPI", |pod| namespace.evict(pod));

    // The task caught SIGTERM and exited cleanly, which is still no success.
    let drained = &run.launches("work")[0];
    assert_holds(drained, json!({"exitStatus": 0}));
    assert_eq!(namespace.log(drained), "ready\nsaving\n");
}

#[test]
#[ignore = "needs a cluster"]
fn a_pod_preempted_by_the_scheduler_is_retried_as_the_same_attempt() {
    survives_preemption(&[], "PreemptionByScheduler", false);
}

#[test]
#[ignore = "needs a cluster"]
fn a_pod_preempted_by_the_kubelet_is_retried_as_the_same_attempt() {
    survives_preemption(&[], "Preempting", true);
}

/// The kubelet then calls the pod a success and drops its reason, so only the condition tells.
#[test]
#[ignore = "needs a cluster"]
fn a_pod_preempted_by_the_kubelet_is_retried_even_if_it_exits_cleanly() {
    survives_preemption(&["env: {WHEN_STOPPED: 0}"], "TerminationByKubelet", true);
}

#[test]
#[ignore = "needs a cluster"]
fn a_deadline_set_by_someone_else_is_retried_as_the_same_attempt() {
    // A declared time does not make every deadline the task's own.
    for keys in [&[][..], &["time: 1h"]] {
        let namespace = Namespace::new();
        survives(&namespace, keys, "DeadlineExceeded", |pod| {
            namespace.kubectl(&["patch", "pod", pod, r#"--patch={"spec": {"activeDeadlineSeconds": 1}}"#]);
        });
    }
}

#[test]
#[ignore = "needs a cluster"]
fn a_deleted_pod_is_retried_as_the_same_attempt() {
    for how in [&["--wait=false"][..], &["--force", "--grace-period=0"]] {
        let namespace = Namespace::new();
        survives(&namespace, &[], "Deleted", |pod| _ = namespace.kubectl(&[&["delete", "pod", pod], how].concat()));
    }
}

#[test]
#[ignore = "needs a cluster"]
fn an_abort_beyond_max_aborts_is_the_tasks_own_failure() {
    let namespace = Namespace::new();
    let mut run = namespace.run(&task(&[&format!("script: {GATE}"), "maxAborts: 1"])).start();
    let first = namespace.pod_at_gate(&mut run);
    namespace.evict(&first);
    namespace.wait_until_gone(&mut run, &first);
    namespace.evict(&namespace.pod_at_gate(&mut run));

    // Killed at the end of its grace period, the pod exits as one that ran out of memory does.
    let evicted = |action, rule| {
        json!({
            "terminationReason": "EvictionByEvictionAPI", "exitStatus": 137,
            "decision": {"action": action, "rule": rule},
        })
    };
    let launches = [evicted("retry", "aborted"), evicted("terminate", "maxAborts")];
    run.finish().exits(1).says("maxAborts").has_task("work", json!({"status": "failed", "launches": launches}));
}
