//! What a decision does to a Job, and which rule wins.

use serde_json::json;

use super::fixture::{Install, Job, memory_of};
use crate::harness::{GATE, assert_holds, repository, wait_for};

#[test]
#[ignore = "needs a cluster"]
fn each_action_maps_onto_a_job() {
    let install = Install::namespaced();
    let _controller = install.controller(&[]);
    // Index 0 fails once while index 1 runs, and index 2 waits for a place.
    let script = format!("case $index in 0) meet 2; ! first;; 1) meet 2; {GATE};; esac");
    let actions = ["retry", "ignore", "finish", "terminate"];
    for action in actions {
        install.ready_strategy(action, json!({"source": {"action": action}}));
    }
    install.submit(actions.map(|it| Job::new(it, &script).strategy(it).indexed(3).spec(json!({"parallelism": 2}))));

    for (job, reason) in [("retry", "Retry"), ("ignore", "Ignore"), ("finish", "Finish")] {
        install.tells(job, reason, "");
        let names = install.kubectl(&["get", "pods", "--output=jsonpath={.items[*].metadata.name}"]);
        let pod = names.split(' ').find(|pod| pod.starts_with(&format!("{job}-1-"))).expect("index 1 goes on");
        wait_for("the gate", || install.is_at_gate(pod).then_some(()));
        install.open_gate_of(pod);
    }
    assert_holds(&install.ends("retry", "Complete"), json!({"failed": 1, "completedIndexes": "0-2"}));
    assert_holds(&install.ends("ignore", "Failed"), json!({"failed": 1, "completedIndexes": "1,2"}));
    assert_holds(&install.ends("finish", "Failed"), json!({"failed": 1, "completedIndexes": "1"}));
    assert_eq!(install.pods_of("finish").len(), 2, "nothing new should start");
    assert_holds(&install.ends("terminate", "Failed"), json!({"succeeded": null, "failed": 2}));
    install.tells("terminate", "Terminate", "");
    install.wait_for_no_finalizers();
}

#[test]
#[ignore = "needs a cluster"]
fn the_rules_of_the_job_and_the_host_outrank_the_strategy() {
    let install = Install::namespaced();
    let _controller = install.controller(&["--default-retry-delay", "1s"]);
    let probe = install.config_map("probe", &repository("host/sandbox/tests/sandbox/probe.wasm"));
    let (terminate, retry) = (json!({"action": "terminate"}), json!({"action": "retry"}));
    install.ready_strategy("never", json!({"source": terminate}));
    install.ready_strategy("once", json!({"source": retry, "maxRetries": 1}));
    install.ready_strategy("always", json!({"source": retry}));
    install.ready_strategy("oom", json!({"source": terminate, "retryOn": ["OOMKilled"], "growByAttempt": ["memory"]}));
    install.ready_strategy("faulty", json!({"source": probe}));
    install.ready_strategy("strict", json!({"source": probe, "onFault": "terminate"}));

    let policy = |action, code| {
        let rule = json!({"action": action, "onExitCodes": {"operator": "In", "values": [code]}});
        json!({"podFailurePolicy": {"rules": [rule]}})
    };
    install.submit([
        Job::new("aborted", &format!("if first; then {GATE}; fi")).strategy("never").spec(json!({"backoffLimit": 0})),
        Job::hungry("retry-on").strategy("oom"),
        Job::hungry("policy-over-retry-on").strategy("oom").spec(policy("FailJob", 137)),
        Job::new("policy-over-strategy", "! first").strategy("never").spec(policy("Ignore", 1)),
        Job::new("max-retries", "exit 1").strategy("once"),
        Job::new("no-max-retries", "exit 1").strategy("always").spec(json!({"backoffLimit": 4})),
        // The probe faults for these two names.
        Job::hungry("panic").strategy("faulty"),
        Job::hungry("error").strategy("strict"),
    ]);

    install.runs("aborted", 1);
    let pod = install.pods_of("aborted")[0]["metadata"]["name"].as_str().unwrap().to_owned();
    wait_for("the gate", || install.is_at_gate(&pod).then_some(()));
    install.evict(&pod);
    assert_holds(&install.ends("aborted", "Complete"), json!({"succeeded": 1, "failed": null}));
    install.tells("aborted", "Retry", "Evict");

    install.ends("retry-on", "Complete");
    assert_eq!(memory_of(&install.pods_of("retry-on")), ["100Mi", "200Mi"]);
    assert_eq!(install.ends("policy-over-retry-on", "Failed: PodFailurePolicy")["failed"], 1);
    assert_holds(&install.ends("policy-over-strategy", "Complete"), json!({"succeeded": 1, "failed": null}));
    assert_eq!(install.ends("max-retries", "Failed")["failed"], 2);
    install.tells("max-retries", "Terminate", "maxRetries");
    assert_eq!(install.ends("no-max-retries", "Failed: BackoffLimitExceeded")["failed"], 5);

    install.ends("panic", "Complete");
    assert_eq!(memory_of(&install.pods_of("panic")), ["100Mi", "200Mi"], "the operator's default should answer");
    assert_eq!(install.ends("error", "Failed")["failed"], 1);
    install.tells("error", "Terminate", "no idea");
}

#[test]
#[ignore = "needs a cluster"]
fn failures_hold_back_the_whole_job_until_a_pod_succeeds() {
    let install = Install::namespaced();
    let _controller = install.controller(&[]);
    install.ready_strategy("default", json!({"source": {"action": "ignore"}, "retryDelay": "30m"}));
    let script = format!("case $index in 0) {GATE};; 1 | 2) meet 2; exit 1;; esac");
    install.submit([Job::new("wide", &script).indexed(5).spec(json!({"parallelism": 3}))]);

    install.job_when("wide", "count two failures", |job| job["status"]["failed"] == 2);
    install.tells("wide", "RetryDelay", "creates no pod");
    let mut names = install.pods_of("wide").into_iter().map(|pod| pod["metadata"]["name"].as_str().unwrap().to_owned());
    assert_eq!(names.len(), 3, "indexes 3 and 4 should wait, though there is room for them");
    let pod = names.find(|name| name.starts_with("wide-0-")).unwrap();
    wait_for("the gate", || install.is_at_gate(&pod).then_some(()));
    install.open_gate_of(&pod);
    assert_eq!(install.ends("wide", "Failed: FailedIndexes")["completedIndexes"], "0,3,4");
}
