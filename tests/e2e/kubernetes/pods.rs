//! The pods that a run makes, and their end.

use rustix::process::Signal;
use serde_json::json;

use super::task;
use crate::harness::{GATE, Namespace, assert_holds, wait_until};

#[test]
#[ignore = "needs a cluster"]
fn a_pod_has_the_tasks_resources_and_the_users_own_fields() {
    let namespace = Namespace::new();
    let pod = json!({
        "metadata": {"labels": {"team": "lab"}},
        "spec": {
            "volumes": [{"name": "data", "emptyDir": {}}],
            "containers": [{"name": "main", "volumeMounts": [{"name": "data", "mountPath": "/data"}]}],
        },
    });
    let (script, pod) = (format!("script: touch /data/file; {GATE}"), format!("pod: {pod}"));
    let mut run =
        namespace.run(&task(&[&script, &pod, "memory: 64 MB", "cpus: 0.1", "disk: 1 GB", "time: 1h"])).start();

    let pod = namespace.find(&format!("pod/{}", namespace.pod_at_gate(&mut run))).unwrap();
    let resources = json!({
        "requests": {"memory": "64Mi", "ephemeral-storage": "1Gi", "cpu": "100m"},
        "limits": {"memory": "64Mi", "ephemeral-storage": "1Gi", "cpu": null},
    });
    let spec = json!({
        "restartPolicy": "Never", "activeDeadlineSeconds": 3600, "terminationGracePeriodSeconds": 2,
        "containers": [{"name": "main", "image": "busybox:1.36", "resources": resources}],
    });
    assert_holds(&pod, json!({"metadata": {"labels": {"team": "lab"}}, "spec": spec}));
    namespace.open_gate(&mut run);
    run.finish().exits(0);
}

#[test]
#[ignore = "needs a cluster"]
fn an_eviction_for_the_tasks_own_disk_is_no_abort() {
    let namespace = Namespace::new();
    let script = "script: dd if=/dev/zero of=/tmp/big bs=1M count=20; sleep 300";
    let launch = json!({"terminationReason": "DiskLimitExceeded", "limit": "disk", "aborted": false});
    namespace.run(&task(&[script, "disk: 5 MB"])).finish().exits(1).has_task("work", json!({"launches": [launch]}));
}

#[test]
#[ignore = "needs a cluster"]
fn a_dead_stage_of_a_pipe_is_no_success() {
    let namespace = Namespace::new();
    let run = namespace.run(&task(&["script: sh -c 'exit 3' | cat"])).finish();
    run.exits(1).has_task("work", json!({"launches": [{"exitStatus": 3}]}));
}

#[test]
#[ignore = "needs a cluster"]
fn a_sidecar_does_not_keep_a_finished_task_running() {
    let namespace = Namespace::new();
    let sidecar = "pod: {spec: {containers: [{name: proxy, image: busybox:1.36, command: [sleep, '300']}]}}";
    let run = namespace.run(&task(&["script: echo done", sidecar])).finish();
    assert_eq!(namespace.log(&run.exits(0).launches("work")[0]), "done\n");
    namespace.assert_no_pods();
}

#[test]
#[ignore = "needs a cluster"]
fn ctrl_c_leaves_no_pod_whether_it_runs_or_waits() {
    let namespace = Namespace::new();
    let waits = "  - {name: waits, script: 'true', pod: {spec: {nodeSelector: {no-such: node}}}}";
    let mut run = namespace.run(&(task(&[&format!("script: {GATE}"), "strategy: retry"]) + waits)).start();
    namespace.pod_at_gate(&mut run);
    wait_until("both pods", || namespace.pods().len() == 2);
    run.signal(Signal::INT);

    let run = run.finish();
    let cancelled = json!({"status": "cancelled", "launches": [{"outcome": "cancelled"}]});
    run.exits(130).has_task("work", cancelled.clone()).has_task("waits", cancelled);
    namespace.assert_no_pods();
    assert_eq!(namespace.log(&run.launches("work")[0]), "ready\n");
}

#[test]
#[ignore = "needs a cluster"]
fn two_runs_in_one_namespace_leave_each_other_alone() {
    let namespace = Namespace::new();
    let mut first = namespace.run(&task(&[&format!("script: {GATE}")])).start();
    let pod = namespace.pod_at_gate(&mut first);

    namespace.write("tasks.yaml", task(&["script: 'true'"]));
    namespace.retrial(&["run", "tasks.yaml", "--backend", "kubernetes", "--state-dir", "second"]).finish().exits(0);
    namespace.open_gate(&mut first);
    first.finish().exits(0).has_task("work", json!({"launches": [{"name": pod, "outcome": "succeeded"}]}));
}
