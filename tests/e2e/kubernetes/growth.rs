//! A retry that is given more is valid, gets what it lacked, and finds room.

use rustix::process::Signal;
use serde_json::json;

use super::task;
use crate::harness::{FILLS_ITS_DISK, Namespace};

const ADAPTIVE: &str = "strategy: adaptive";

fn with_resources(resources: &str) -> String {
    format!("pod: {{spec: {{containers: [{{name: main, resources: {resources}}}]}}}}")
}

/// The task's script succeeds on attempt 2 if it can then take so many MB.
fn takes(megabytes: u32) -> String {
    format!("script: test $RETRIAL_ATTEMPT = 2 || exit 137; dd if=/dev/zero of=/dev/null bs={megabytes}M count=1")
}

fn memory(mebibytes: u64) -> serde_json::Value {
    json!({"memoryBytes": mebibytes << 20})
}

#[test]
#[ignore = "needs a cluster"]
fn a_request_never_becomes_a_limit() {
    let tasks = task(&[&takes(150), ADAPTIVE, &with_resources("{requests: {memory: 16Mi}}")]);
    Namespace::new().run(&tasks).finish().exits(0).has_task("work", json!({"launches": [memory(16), memory(32)]}));
}

#[test]
#[ignore = "needs a cluster"]
fn a_limit_ranges_default_grows_up_to_its_maximum() {
    let namespace = Namespace::new();
    namespace.limit_range(json!({"max": {"memory": "90Mi"}, "default": {"memory": "50Mi"}}));
    let run = namespace.run(&task(&[&takes(70), ADAPTIVE, &with_resources("{requests: {memory: 16Mi}}")])).finish();
    run.exits(0).says("with memory 90Mi").has_task("work", json!({"launches": [{"attempt": 1}, memory(90)]}));
}

#[test]
#[ignore = "needs a cluster"]
fn a_quotas_total_caps_a_formula_and_the_task_fails_for_its_own_error_alone() {
    let namespace = Namespace::new();
    namespace.set_quota("limits.memory=100Mi");
    let keys = ["script: exit 104", "strategy: nf-core", "memory: 64Mi * attempt", "maxRetries: 2"];
    let run = namespace.run(&task(&keys)).finish();
    run.exits(1).says("the cluster caps").never_says("CreateRefused");
    run.has_task("work", json!({"launches": [memory(64), memory(100), memory(100)]}));
}

#[test]
#[ignore = "needs a cluster"]
fn a_ceiling_that_comes_after_the_decision_costs_the_task_nothing() {
    let namespace = Namespace::new();
    let tasks = task(&[&takes(1), ADAPTIVE, "memory: 50Mi", "retryDelay: 20s", "maxRetries: 1", "maxAborts: 0"]);
    let mut run = namespace.run(&tasks).start();
    run.wait_to_say("with memory 100Mi");
    // The run stands still, so that its delay cannot end first.
    run.signal(Signal::STOP);
    namespace.limit_range(json!({"max": {"memory": "60Mi"}}));
    run.signal(Signal::CONT);
    let refused = json!({"attempt": 2, "terminationReason": "TooLarge"});
    run.finish().exits(0).has_task("work", json!({"launches": [memory(50), refused, memory(50)]}));
}

#[test]
#[ignore = "needs a cluster"]
fn a_size_that_no_node_could_hold_is_taken_back_at_no_cost() {
    let namespace = Namespace::new();
    let size = format!("memory: {}", namespace.share_of_the_node(6));
    let run = namespace.run(&task(&[&takes(1), ADAPTIVE, &size, "maxRetries: 1", "maxAborts: 0"])).start();
    namespace.pass_time_without_a_node("retrial.dev/run", "Preemption is not helpful", 5);

    let run = run.finish();
    let first = json!({"attempt": 2, "memoryBytes": run.exits(0).launches("work")[0]["memoryBytes"].as_u64().unwrap()});
    run.has_task("work", json!({"launches": [{"attempt": 1}, {"terminationReason": "TooLarge"}, first]}));
}

#[test]
#[ignore = "needs a cluster"]
fn an_empty_dir_that_was_full_grows() {
    let pod = "pod: {spec: {volumes: [{name: scratch, emptyDir: {sizeLimit: 10Mi}}], \
        containers: [{name: main, workingDir: /scratch, volumeMounts: [{name: scratch, mountPath: /scratch}]}]}}";
    // The second attempt stays for longer than the kubelet takes to measure a volume.
    let script = format!("script: {FILLS_ITS_DISK}; sleep 25 & wait");
    let run = Namespace::new().run(&task(&[&script, ADAPTIVE, pod])).finish();
    let launches = json!([{"terminationReason": "DiskLimitExceeded"}, {"outcome": "succeeded"}]);
    run.exits(0).says("with volume `scratch` 20Mi").has_task("work", json!({"launches": launches}));
}
