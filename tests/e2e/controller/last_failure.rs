//! What a failed Job's condition and the controller's log say of a failure.

use rustix::process::Signal;
use serde_json::json;

use super::fixture::{Install, Job};
use crate::harness::{GATE, assert_holds, wait_until};

#[test]
#[ignore = "needs a cluster"]
fn the_condition_and_the_log_name_the_failure_and_quote_no_log_even_under_a_new_leader() {
    let install = Install::namespaced();
    let first = install.controller(&["--lease-duration", "10m"]);
    // The words are put together in the pod, so that its spec does not hold them.
    let fails = "echo torch.OutOfMemoryError: CUDA out of memory. at sample'-'4711; exit 3";
    let quoting = json!({"terminationMessagePolicy": "FallbackToLogsOnError"});
    let in_place = json!({"restartPolicy": "OnFailure", "volumes": [{"name": "shared", "emptyDir": {}}]});
    install.submit([
        Job::hungry("hungry").spec(json!({"backoffLimit": 0})),
        Job::new("in-place", "exit 4").pod(in_place).spec(json!({"backoffLimit": 0})),
        Job::new("indexes", &format!("case $index in 0) {fails};; 1) {GATE};; esac"))
            .container(quoting)
            .indexed(2)
            .spec(json!({"backoffLimitPerIndex": 0})),
    ]);
    let pod = |job, number: usize| {
        let names = install.pods_of(job).into_iter().map(|pod| pod["metadata"]["name"].as_str().unwrap().to_owned());
        names.filter(|name| name.starts_with(&format!("{job}-{number}-"))).min().unwrap()
    };
    let says = |job, reason: &str, start: &str, signs: &str| {
        let status = install.ends(job, &format!("Failed: {reason}"));
        for condition in status["conditions"].as_array().unwrap() {
            assert_eq!(condition["message"], format!("{start}. Last failure: pod {} ({signs})", pod(job, 0)));
        }
    };
    let spent = "Job has reached the specified backoff limit";
    says("hungry", "BackoffLimitExceeded", spent, "OOMKilled, exit status 137");
    // The pod is deleted when this Job fails.
    let status = install.ends("in-place", "Failed: BackoffLimitExceeded");
    assert!(status["conditions"][1]["message"].as_str().unwrap().ends_with("-1 (exit status 4)"), "{status:#}");

    install.job_when("indexes", "give up an index", |job| job["status"]["failed"] == 1);
    wait_until("both decisions to be logged", || first.logged("decided").len() == 2);
    let line = first.logged("decided").into_iter().find(|line| line["job"] == "indexes").unwrap();
    let fields = json!({
        "namespace": install.name, "index": "0", "pod": pod("indexes", 0), "attempt": 1, "class": "application",
        "exit_status": 3, "cause": "gpu-memory", "strategy": "adaptive", "action": "ignore",
        "rule": "backoffLimitPerIndex",
    });
    assert_holds(&line, fields);
    first.stop(Signal::TERM).exits(0).never_says("sample-4711");

    let second = install.controller(&["--lease-duration", "10m"]);
    let gated = pod("indexes", 1);
    wait_until("the gate", || install.is_at_gate(&gated));
    install.open_gate_of(&gated);
    says("indexes", "FailedIndexes", "Job has failed indexes", "exit status 3, cause gpu-memory");
    let ended = |labels: &[_]| second.metric("retrial_jobs_ended_total", labels);
    wait_until("the Job to be counted", || ended(&[("reason", "FailedIndexes")]) == 1.0);
    assert_eq!((ended(&[]), second.logged("decided").len()), (1.0, 0), "nothing should be counted or decided again");
}
