//! A strategy's changes appear in the next pod.

use rustix::process::Signal;
use serde_json::json;

use super::task;
use crate::harness::{GATE, Namespace, assert_holds, probe};

#[test]
#[ignore = "needs a cluster"]
fn every_kind_of_change_is_written_into_the_next_pod() {
    let namespace = Namespace::new();
    let tasks = format!("tasks: [{{name: change, image: busybox:1.36, script: exit 1, memory: 64Mi, {}}}]", probe());
    let mut run = namespace.run(&tasks).start();

    // No node has what it asks for, so the second pod stays to be looked at.
    let pod = run.wait_for("the second pod", |_| {
        namespace.pods().into_iter().find(|pod| pod["spec"]["nodeSelector"] == json!({"pool": "big"}))
    });
    let resources = json!({
        "requests": {"memory": "5Gi", "ephemeral-storage": "7Gi", "cpu": "2500m", "nvidia.com/gpu": "2"},
        "limits": {"memory": "5Gi", "ephemeral-storage": null, "nvidia.com/gpu": "2"},
    });
    let spec = &pod["spec"];
    assert_holds(spec, json!({"activeDeadlineSeconds": 90, "containers": [{"resources": resources}]}));
    let toleration =
        json!({"key": "gpu", "operator": "Equal", "value": "a100", "effect": "NoExecute", "tolerationSeconds": 9});
    assert!(spec["tolerations"].as_array().unwrap().contains(&toleration), "{spec:#}");
    let variable = json!({"name": "MODE", "value": "café"});
    assert!(spec["containers"][0]["env"].as_array().unwrap().contains(&variable), "{spec:#}");
    let preferred = spec["affinity"]["nodeAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"].to_string();
    assert!(preferred.contains("NotIn") && preferred.contains("node-1"), "{spec:#}");

    run.signal(Signal::INT);
    run.finish().exits(130);
}

#[test]
#[ignore = "needs a cluster"]
fn adaptive_avoids_the_node_and_leaves_the_spot_pool_after_a_drain() {
    let namespace = Namespace::new();
    // Labels that every node has stand in for those of the two pools.
    let leave =
        "{afterAborts: 1, removeNodeSelector: [kubernetes.io/os], setNodeSelector: {beta.kubernetes.io/os: linux}}";
    let (script, params) = (format!("script: {GATE}"), format!("params: {{leaveSpot: {leave}}}"));
    let spot = "pod: {spec: {nodeSelector: {kubernetes.io/os: linux}}}";
    let mut run = namespace.run(&task(&[&script, "strategy: adaptive", &params, spot])).start();
    let first = namespace.pod_at_gate(&mut run);
    let node = namespace.find(&format!("pod/{first}")).unwrap()["spec"]["nodeName"].to_string();
    namespace.evict(&first);
    namespace.wait_until_gone(&mut run, &first);

    let second = namespace.find(&format!("pod/{}", namespace.pod_at_gate(&mut run))).unwrap();
    assert_eq!(second["spec"]["nodeSelector"], json!({"beta.kubernetes.io/os": "linux"}));
    assert!(second["spec"]["affinity"].to_string().contains(&node), "{second:#}");
    // The avoidance is only a preference, so the one node there is still runs the task.
    namespace.open_gate(&mut run);
    run.finish().exits(0).has_task("work", json!({"launches": [{"aborted": true}, {"attempt": 1, "exitStatus": 0}]}));
}
