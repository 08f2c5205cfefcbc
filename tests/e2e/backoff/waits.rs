//! Pods that wait: the user is told why, and a timer ends the wait.

use rustix::process::Signal;
use serde_json::json;

use super::DEFAULTS;
use crate::harness::{Finished, GATE, Namespace, Running};

const NO_NODE: &str = "pod: {spec: {nodeSelector: {retrial.dev/no-such-node: 'true'}}}";

fn start(namespace: &Namespace, keys: &str) -> Running {
    namespace.run(&format!("{DEFAULTS}\ntasks: [{{name: work, script: 'true', {keys}}}]")).start()
}

#[track_caller]
fn times_out(keys: &str, reason: &str) -> Finished {
    let namespace = Namespace::new();
    let run = start(&namespace, &format!("maxAborts: 0, {keys}")).finish();
    let launch = json!({"class": "infrastructure", "terminationReason": reason, "started": false});
    run.exits(1).says(reason).has_task("work", json!({"status": "failed", "launches": [launch]}));
    namespace.assert_no_pods();
    run
}

#[test]
#[ignore = "needs a cluster"]
fn a_pod_that_no_node_takes_says_why_and_has_not_failed() {
    let namespace = Namespace::new();
    let mut run = start(&namespace, NO_NODE);
    run.wait_to_say("didn't match Pod's node affinity/selector");
    run.signal(Signal::TERM);

    let run = run.finish();
    run.exits(143).says("WAIT: Task `work` waits").has_task("work", json!({"launches": [{"outcome": "cancelled"}]}));
    namespace.assert_no_pods();
}

#[test]
#[ignore = "needs a cluster"]
fn a_missing_volume_is_told_from_the_events_and_can_be_mended() {
    let namespace = Namespace::new();
    let spec = json!({
        "volumes": [{"name": "data", "configMap": {"name": "reference"}}],
        "containers": [{"name": "main", "volumeMounts": [{"name": "data", "mountPath": "/data"}]}],
    });
    let mut run = start(&namespace, &format!("grace: 1h, pod: {{spec: {spec}}}"));
    run.wait_to_say("configmap \"reference\" not found");
    assert!(!namespace.pods()[0]["status"].to_string().contains("not found"), "the status should be silent");
    namespace.kubectl(&["create", "configmap", "reference"]);

    let run = run.finish();
    run.exits(0).says("WAIT: Task `work` waits").has_task("work", json!({"launches": [{"outcome": "succeeded"}]}));
}

#[test]
#[ignore = "needs a cluster"]
fn max_submit_await_gives_unschedulable() {
    times_out(&format!("maxSubmitAwait: 3s, {NO_NODE}"), "Unschedulable").says("within maxSubmitAwait (3s)");
}

#[test]
#[ignore = "needs a cluster"]
fn start_timeout_ends_a_pod_whose_init_container_hangs() {
    let init = "{name: fetch, image: 'busybox:1.36', command: [sleep, '600']}";
    let pod = format!("{{spec: {{terminationGracePeriodSeconds: 1, initContainers: [{init}]}}}}");
    times_out(&format!("startTimeout: 5s, pod: {pod}"), "StartTimeout").says("within startTimeout (5s)");
}

#[test]
#[ignore = "needs a cluster"]
fn a_pod_that_a_finalizer_holds_gets_its_verdict_and_is_named_at_the_end() {
    let namespace = Namespace::new();
    let mut run = namespace.run(&format!("{DEFAULTS}\ntasks:\n  - name: work\n    script: {GATE}")).start();
    let pod = namespace.pod_at_gate(&mut run);
    let set_finalizers = |finalizers| {
        let patch = json!({"metadata": {"finalizers": finalizers}}).to_string();
        namespace.kubectl(&["patch", "pod", &pod, "--type=merge", "--patch", &patch]);
    };
    set_finalizers(json!(["example.com/hold"]));
    namespace.kubectl(&["delete", "pod", &pod, "--grace-period=1", "--wait=false"]);
    run.wait_to_say("[reason: Deleted]");
    let second = format!("{}2", pod.strip_suffix('1').unwrap());
    run.wait_for("the second pod", |_| namespace.is_at_gate(&second).then_some(()));
    namespace.open_gate_of(&second);

    let run = run.finish();
    set_finalizers(json!(null));
    let launches = json!([{"terminationReason": "Deleted", "aborted": true}, {"attempt": 1, "outcome": "succeeded"}]);
    run.exits(0).has_task("work", json!({"launches": launches}));
    run.says(&format!("{pod} (held by the finalizer example.com/hold)"));
}
