//! What a user gets with no flag and no ErrorStrategy, and from the examples.

use std::fs;

use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;
use serde_json::json;

use super::fixture::{Install, Job, memory_of};
use crate::harness::{assert_holds, repository, wait_for, wait_until};

#[test]
#[ignore = "needs a cluster"]
fn a_job_that_needs_more_memory_gets_it_and_the_usual_tools_work() {
    let install = Install::namespaced();
    let controller = install.controller(&["--audit-dir", "audit"]);
    install.submit([
        Job::hungry("hungry"),
        Job::new("flaky", "! first"),
        Job::new("brief", "true").spec(json!({"ttlSecondsAfterFinished": 0})),
    ]);

    install.kubectl(&["wait", "--for=condition=complete", "--timeout=110s", "job/hungry"]);
    assert_holds(&install.job("hungry")["status"], json!({"succeeded": 1, "failed": 1}));
    assert_eq!(memory_of(&install.pods_of("hungry")), ["100Mi", "200Mi"]);
    wait_until("`kubectl describe` to tell the story", || {
        let described = install.kubectl(&["describe", "job", "hungry"]);
        let story = described.split_once("Events:").unwrap().1;
        ["SuccessfulCreate", "Retry", "OOMKilled", "200Mi", "Completed"].iter().all(|words| story.contains(words))
    });

    let killed = format!("pod/{}", install.pods_of("hungry")[0]["metadata"]["name"].as_str().unwrap());
    let explain = |flags: &[&str]| install.retrial(&["explain", &killed, "--json"]).args(flags).finish().json();
    let recorded = json!({"action": "retry", "next": {"attempt": 2, "resources": {"memoryBytes": 200 << 20}}});
    assert_holds(&explain(&[]), json!({"terminationReason": "OOMKilled", "decision": recorded}));
    assert_holds(&explain(&["--strategy", "ignore"]), json!({"decision": {"action": "ignore"}}));

    assert_holds(&install.ends("flaky", "Complete"), json!({"succeeded": 1, "failed": 1}));
    install.tells("flaky", "Retry", "10s");

    wait_until("the TTL to remove the Job", || install.find("job/brief").is_none());
    wait_until("its pod to go", || install.pods_of("brief").is_empty());
    install.wait_for_no_finalizers();

    assert_eq!(controller.metric("retrial_decisions_total", &[("action", "retry")]), 2.0);
    assert_eq!(controller.metric("retrial_failures_total", &[("reason", "OOMKilled")]), 1.0);
    controller.stop(Signal::TERM);
    let file = install.path("audit").read_dir().unwrap().next().unwrap().unwrap().path();
    for path in [install.path("audit"), file] {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{}", path.display());
        let report = install.retrial(&["report"]).args([path]).finish();
        assert!(report.exits(0).never_says("damaged").stdout.contains("TIME LOST"), "{report}");
    }
    let replay = |strategy| install.retrial(&["replay", "audit", "--json", "--strategy", strategy]).finish();
    assert_holds(&replay("adaptive").exits(0).json(), json!({"decisions": 2, "changed": []}));
    // The default's `retryOn` lists OOMKilled, so that retry stands, but with no more memory.
    let [oom, error] = [json!({"action": "retry", "rule": "retryOn"}), json!({"action": "terminate"})];
    let changed =
        [("hungry", oom), ("flaky", error)].map(|(task, now)| json!({"task": task, "replayed": {"decision": now}}));
    let mut replayed = replay("terminate").exits(0).json()["changed"].take();
    replayed.as_array_mut().unwrap().sort_by_key(|change| change["task"] != "hungry");
    assert_holds(&replayed, json!(changed));
}

#[test]
#[ignore = "needs a cluster"]
fn a_job_made_by_a_cron_job_gets_more_memory_too() {
    let install = Install::namespaced();
    let _controller = install.controller(&[]);
    let template = json!({"spec": Job::hungry("nightly").manifest()["spec"]});
    let spec = json!({"schedule": "* * * * *", "concurrencyPolicy": "Forbid", "jobTemplate": template});
    install.create_object(
        json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "nightly"}, "spec": spec}),
    );

    let job = wait_for("the CronJob's first Job", || install.list(&["jobs"]).into_iter().next());
    install.kubectl(&["patch", "cronjob", "nightly", "--patch", r#"{"spec": {"suspend": true}}"#]);
    let status = install.ends(job["metadata"]["name"].as_str().unwrap(), "Complete");
    assert_holds(&status, json!({"succeeded": 1, "failed": 1}));
    wait_until("the CronJob to note the success", || {
        install.find("cronjob/nightly").unwrap()["status"]["lastSuccessfulTime"].is_string()
    });
}

#[test]
#[ignore = "needs a cluster"]
fn the_examples_complete() {
    let install = Install::namespaced();
    let _controller = install.controller(&[]);
    let files = fs::read_dir(repository("examples/jobs")).unwrap().map(|entry| entry.unwrap().path());
    for file in files.filter(|file| file.extension().is_some_and(|extension| extension == "yaml")) {
        install.kubectl(&["apply", "--filename", file.to_str().unwrap()]);
    }
    let names = |kind| install.kubectl(&["get", kind, "--output=jsonpath={.items[*].metadata.name}"]);
    for cron_job in names("cronjobs").split_whitespace() {
        install.kubectl(&["create", "job", &format!("{cron_job}-now"), &format!("--from=cronjob/{cron_job}")]);
    }

    install.kubectl(&["wait", "--for=condition=ready", "--timeout=110s", "errorstrategies", "--all"]);
    let jobs = names("jobs");
    assert_ne!(jobs, "");
    for job in jobs.split_whitespace() {
        assert_eq!(install.job(job)["spec"]["managedBy"], "retrial.dev/controller", "{job}");
        install.ends(job, "Complete");
    }
}
