//! `retrial explain job/NAME`.

use serde_json::json;

use super::fixture::{Install, Job};
use crate::harness::{assert_holds, wait_until};

#[test]
#[ignore = "needs a cluster"]
fn a_jobs_story_has_each_launch_even_one_whose_pod_is_gone() {
    let install = Install::namespaced();
    let _controller = install.controller(&[]);
    let script = "test $RETRIAL_ATTEMPT = 2 || { echo MemoryError; exit 1; }; first || exit 0; hold";
    let ours = Job::new("align", script).container(json!({"resources": {"limits": {"memory": "64Mi"}}}));
    let theirs = Job::new("theirs", "exit 3").spec(json!({"managedBy": null, "backoffLimit": 0}));
    install.submit([ours, theirs]);
    install.job_when("align", "hold", |job| job["status"]["failed"] == 1 && job["status"]["ready"] == 1);
    let second = install.pods_of("align")[1]["metadata"]["name"].as_str().unwrap().to_owned();
    wait_until("the second pod to hold", || install.kubectl(&["logs", &second]).contains("holding"));
    install.evict(&second);
    install.ends("align", "Complete");
    install.ends("theirs", "Failed");
    install.kubectl(&["wait", "--for=delete", "pod", &second]);

    let launches = json!([
        {"attempt": 1, "reason": "exit 1 (memory)", "decision": "retried with memory 128Mi"},
        {"attempt": 2, "pod": null, "terminationReason": "EvictionByEvictionAPI"},
        {"attempt": 2, "outcome": "succeeded", "resources": {"memoryBytes": 128 << 20}},
    ]);
    let story = install.retrial(&["explain", "job.batch/align", "--json"]).finish().json();
    assert_holds(&story, json!({"status": "Complete", "managed": true, "unknownFailures": 0, "launches": launches}));

    let told = install.retrial(&["explain", "job/align", "job/theirs"]).finish();
    let other = "Job `theirs`, which retrial does not run, is Failed (BackoffLimitExceeded)";
    for words in ["(gone)", "Cost: 2 failures", other, "would be left failed, by backoffLimit"] {
        assert!(told.exits(0).stdout.contains(words), "{words}\n{told}");
    }
    install.retrial(&["explain", "job/missing"]).finish().exits(2).says("has no Job `missing`").says("audit log");
    install.retrial(&["explain", "cronjob/missing"]).finish().exits(2).says("no Job of a CronJob `missing`");
    install.retrial(&["explain", "job/../secrets"]).finish().exits(2).says("cannot name a Job");
    install.retrial(&["explain", "job/align", "--strategy", "retry"]).finish().exits(2).says("pod/NAME");
}
