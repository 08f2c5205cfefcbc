//! `retrial survey`, under a role that can only read.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::fixture::{Install, Job, Tenant};
use crate::harness::{Invocation, Namespace, SimulatedNode, assert_holds, blocks, wait_for, wait_until};

const PAGE: &str = "docs/cluster/survey.md";

/// Writes the kubeconfig `reader`, of an account that has Kubernetes' role `view`.
fn add_reader(tenant: &Tenant) {
    tenant.kubectl(&["create", "serviceaccount", "reader"]);
    let account = format!("--serviceaccount={}:reader", tenant.name);
    tenant.kubectl(&["create", "rolebinding", "reader", "--clusterrole=view", &account]);
    let token = tenant.kubectl(&["create", "token", "reader"]);
    let reader = tenant.kubeconfig_with("reader", |config| config["users"][0]["user"] = json!({"token": token.trim()}));
    let may = |verb| tenant.try_kubectl(&["auth", "can-i", verb, "pods"]).env("KUBECONFIG", &reader).finish().status;
    wait_until("the role to take effect", || may("list") == Some(0));
    assert_eq!([may("create"), may("patch")], [Some(1); 2]);
}

fn survey(tenant: &Tenant, flags: &[&str]) -> Invocation {
    tenant.retrial(&["survey"]).args(flags).env("KUBECONFIG", tenant.path("reader"))
}

fn built_in(job: Job) -> Job {
    job.spec(json!({"managedBy": null}))
}

/// Each row as `OWNER REASON FAILURES: DECISION`.
fn rows(result: &Value) -> Vec<String> {
    let row = |group: &Value| {
        let [owner, reason, decision] =
            [&group["owner"], &group["reason"], &group["decisions"][0]["decision"]].map(|it| it.as_str().unwrap());
        format!("{owner} {reason} {}: {decision}", group["failures"])
    };
    result["groups"].as_array().unwrap().iter().map(row).collect()
}

/// Ends each new pod of the Job as a kubelet would, after so many minutes, until `count` have failed.
fn fail_pods(tenant: &Tenant, job: &str, count: usize, minutes: u32, mut end: Value) {
    end["startedAt"] = json!("2026-01-01T00:00:00Z");
    end["finishedAt"] = json!(format!("2026-01-01T{:02}:{:02}:00Z", minutes / 60, minutes % 60));
    let main = json!({"name": "main", "state": {"terminated": end}, "image": "", "imageID": "", "ready": false});
    let patch = json!({"status": {"phase": "Failed", "containerStatuses": [main]}}).to_string();
    for _ in 0..count {
        let is_new = |pod: &Value| pod["status"]["phase"] == "Pending" && pod["spec"]["nodeName"].is_string();
        let pod = wait_for("a new pod", || tenant.pods_of(job).into_iter().find(is_new));
        let name = pod["metadata"]["name"].as_str().unwrap();
        tenant.kubectl(&["patch", "pod", name, "--subresource=status", "--patch", &patch]);
    }
}

/// The Jobs of the manual's table. Their node is simulated, so that the times are exact.
fn plant(tenant: &Tenant, node: &SimulatedNode, managed_by: &Value) {
    let job = |name, retries: u32| {
        let job = Job::new(name, "").container(json!({"resources": {"limits": {"memory": "1Gi"}}}));
        job.pod(node.placement()).spec(json!({"backoffLimit": retries, "managedBy": managed_by}))
    };
    tenant.create_cron_job("nightly", job("night", 2));
    tenant.kubectl(&["create", "job", "night", "--from=cronjob/nightly"]);
    tenant.submit([job("load", 1), job("once", 0), job("calm", 6)]);
    fail_pods(tenant, "night", 3, 60, json!({"exitCode": 137, "reason": "OOMKilled"}));
    fail_pods(tenant, "load", 2, 10, json!({"exitCode": 1, "message": "503 Service Unavailable"}));
    fail_pods(tenant, "once", 1, 6, json!({"exitCode": 3}));
}

fn words(table: &str) -> Vec<&str> {
    table.split_whitespace().collect()
}

#[test]
#[ignore = "needs a cluster"]
fn the_counts_are_those_that_were_planted() {
    let tenant = Tenant::new(Namespace::new());
    let node = SimulatedNode::new(&tenant, 65_536);
    add_reader(&tenant);
    plant(&tenant, &node, &Value::Null);

    let (table, shown) = (survey(&tenant, &[]).finish(), blocks(PAGE, "text")[0].replace("lab", &tenant.name));
    assert!(words(&table.exits(0).stdout).starts_with(&words(&shown)), "{table}");
    assert!(table.stdout.contains("3 owners: 6 failures, which lost 3h 26m and 3.43 GiB-hours."), "{table}");
    let worst = json!({"owner": "cronjob/nightly", "terminationReason": "OOMKilled", "timeLostMs": 10_800_000, "gibHours": 3.0});
    let result = survey(&tenant, &["--json"]).finish().json();
    assert_holds(&result, json!({"failures": 6, "unreadLogs": 1, "groups": [worst, {"cause": "transient"}, {}]}));

    survey(&tenant, &["-A"]).finish().exits(2).says("forbidden").says("role `view`");
    tenant.retrial(&["survey", "-n", "no-such-namespace"]).finish().exits(2).says("has no namespace");
    survey(&tenant, &["--for", "24h", "-o", "missing/survey.html"]).finish().exits(2).says("cannot write");
}

#[test]
#[ignore = "needs a cluster"]
fn a_watch_catches_the_pods_that_vanish_and_each_restart() {
    let tenant = Tenant::new(Namespace::new());
    add_reader(&tenant);
    let mut watch = survey(&tenant, &["--for", "1h", "--json"]).start();
    watch.wait_to_say("Watching");
    let restarts = Job::new("restarts", "first || exit 0; sleep 1; echo MemoryError; exit 1");
    let restarts = restarts.container(json!({"resources": {"limits": {"memory": "64Mi"}}}));
    let held = ["drained", "suspended"].map(|name| Job::new(name, "hold"));
    tenant.submit(held.into_iter().chain([restarts.pod(json!({"restartPolicy": "OnFailure"}))]).map(built_in));
    ["drained", "suspended"].into_iter().for_each(|job| tenant.runs(job, 1));
    let pods =
        ["drained", "suspended"].map(|job| tenant.pods_of(job)[0]["metadata"]["name"].as_str().unwrap().to_owned());
    tenant.evict(&pods[0]);
    tenant.patch_job("suspended", &json!({"suspend": true}));
    pods.iter().for_each(|pod| tenant.wait_until_gone(&mut watch, pod));
    tenant.ends("restarts", "Complete");

    watch.signal(Signal::INT);
    let mut rows = rows(&watch.finish().exits(0).json());
    rows.sort();
    let expected = [
        "job/drained EvictionByEvictionAPI 1: would be retried at no cost to its retries",
        "job/restarts exit 1 (memory) 1: would be retried with memory 128Mi",
    ];
    assert_eq!(rows, expected);
}

#[test]
#[ignore = "needs a cluster"]
fn the_audit_log_answers_once_the_jobs_are_gone() {
    let install = Install::namespaced();
    let node = SimulatedNode::new(&install, 65_536);
    let controller = install.controller(&["--audit-dir", "audit", "--default-retry-delay", "0s"]);
    install.strategy("default", json!({"source": {"action": "retry"}}));
    plant(&install, &node, &json!("retrial.dev/controller"));
    ["night", "load", "once"].into_iter().for_each(|job| _ = install.ends(job, "Failed"));
    let surveyed = rows(&install.retrial(&["survey", "--json"]).finish().json());
    controller.stop(Signal::TERM);
    install.kubectl(&["delete", "cronjobs,jobs", "--all", "--wait=false"]);

    let reported = install.retrial(&["report", "audit", "--json"]).finish().json();
    let counts = |rows: &[String]| Vec::from_iter(rows.iter().map(|row| row.split(':').next().unwrap().to_owned()));
    assert_eq!(
        counts(&rows(&reported)),
        ["cronjob/nightly OOMKilled 3", "job/load exit 1 (transient) 2", "job/once exit 3 1"]
    );
    assert_eq!(counts(&rows(&reported)), counts(&surveyed));
    let nightly = install.retrial(&["report", "audit", "--owner", "nightly", "--json"]).finish().json();
    let decisions = ["retried", "retried", "left failed, by backoffLimit"].map(|words| json!({"decision": words}));
    assert_holds(&nightly, json!({"failures": 3, "launches": decisions}));
    install.retrial(&["report", "audit", "--owner", "cronjob/nighty"]).finish().exits(2).says("`cronjob/nightly`");
    install.retrial(&["report", "audit", "-n", "other"]).finish().exits(2).says("no failure of `other`");
    let replayed = install.retrial(&["replay", "audit", "--strategy", "adaptive", "--group", "nightly", "--json"]);
    assert_holds(&replayed.finish().json(), json!({"decisions": 3}));

    let own = format!("-n {}", install.name);
    let page = install.page(PAGE, &[("-A", &own), ("-n lab", &own), ("24h", "1s")]).finish();
    assert!(page.exits(0).stdout.ends_with("1 owner: 3 failures, which lost 3h and 3.00 GiB-hours.\n"), "{page}");
    assert!(install.read("survey.html").contains("<h1>Failed pods in"));
}
