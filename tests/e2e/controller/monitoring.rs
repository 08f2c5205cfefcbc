//! The controller's metrics of Jobs, and the files of `examples/monitoring/`.

use std::{collections::BTreeSet, fs, process::Command};

use serde_json::{Value, json};

use super::fixture::{Controller, Install, Job};
use crate::harness::{Scratch, http_get, repository, wait_until};

fn example(name: &str) -> Value {
    serde_saphyr::from_str(&fs::read_to_string(repository("examples/monitoring").join(name)).unwrap()).unwrap()
}

/// The gauges that speak of a namespace.
fn gauges(controller: &Controller) -> Vec<String> {
    let (_, text) = http_get(controller.logged("listening")[0]["address"].as_str().unwrap(), "/metrics");
    text.lines().filter(|line| line.contains("{namespace=") && !line.contains("_total{")).map(Into::into).collect()
}

#[test]
#[ignore = "needs promtool"]
fn the_alerts_fire_when_they_should() {
    // Not in the scratch folder, whose commands have a cache of their own.
    let found = Command::new(repository("tests/promtool")).output().unwrap();
    assert!(found.status.success(), "{}", String::from_utf8_lossy(&found.stderr));
    let (scratch, path) = (Scratch::new(), String::from_utf8(found.stdout).unwrap());
    let promtool = |verb, file| scratch.program(path.trim()).args([verb, "rules"]).args([repository(file)]).finish();
    promtool("check", "examples/monitoring/alerts.yaml").exits(0);
    promtool("test", "tests/e2e/controller/alerts.yaml").exits(0);
}

#[test]
fn the_scrape_config_and_the_pod_monitor_select_the_port_of_the_deployments_pods() {
    let printed = Scratch::new().retrial(&["controller", "manifests"]).finish();
    let objects: Vec<Value> = serde_saphyr::from_multiple(&printed.exits(0).stdout).unwrap();
    let deployment = &objects.iter().find(|object| object["kind"] == "Deployment").unwrap()["spec"];
    let labels = &deployment["selector"]["matchLabels"];
    let port = &deployment["template"]["spec"]["containers"][0]["ports"][0]["name"];

    let monitor = &example("podmonitor.yaml")["spec"];
    assert_eq!((&monitor["selector"]["matchLabels"], &monitor["podMetricsEndpoints"][0]["port"]), (labels, port));
    let scrape = &example("prometheus.yaml")["scrape_configs"][0];
    let selector = scrape["kubernetes_sd_configs"][0]["selectors"][0]["label"].as_str().unwrap();
    let selected: Value = selector.split(',').map(|term| term.split_once('=').unwrap()).collect();
    assert_eq!((&selected, &scrape["relabel_configs"][0]["regex"]), (labels, port));
    assert_eq!(labels[monitor["jobLabel"].as_str().unwrap()], scrape["job_name"]);
}

#[test]
#[ignore = "needs a cluster"]
fn jobs_that_wait_are_counted_by_why_until_the_lease_or_the_job_goes() {
    let install = Install::namespaced();
    let mut controller = install.controller(&["--default-retry-delay", "10m", "--lease-duration", "1m"]);
    let wait_for_count = |controller: &Controller, reason, count| {
        let labels = [("namespace", &*install.name), ("reason", reason)];
        wait_until(&format!("{count} Jobs to wait for {reason}"), || {
            controller.metric("retrial_jobs_waiting", &labels) == f64::from(count)
        });
    };
    let probe = install.config_map("probe", &repository("host/sandbox/tests/sandbox/probe.wasm"));
    install.ready_strategy("faulty", json!({"source": probe}));
    install.strategy("broken", json!({"source": {"configMap": {"name": "missing", "key": "strategy.wasm"}}}));
    install.submit([
        Job::new("undecided", "exit 1").strategy("broken"),
        // The probe faults for this name.
        Job::new("panic", "exit 1").strategy("faulty"),
        Job::new("no-node", "true").pod(json!({"nodeSelector": {"retrial.dev/no-such-node": "true"}})),
        Job::new("no-secret", "true").container(json!({"envFrom": [{"secretRef": {"name": "missing"}}]})),
        Job::new("runs", "hold").indexed(1),
        Job::new("suspended", "true").spec(json!({"suspend": true})),
    ]);
    wait_for_count(&controller, "strategy", 1);
    install.kubectl(&["delete", "job", "undecided"]);
    install.runs("runs", 1);
    install.submit([Job::new("denied", "true").pod(json!({"priorityClassName": "missing"}))]);
    for reason in ["retryDelay", "unscheduled", "podStuck", "denied"] {
        wait_for_count(&controller, reason, 1);
    }
    install.kubectl(&["delete", "job", "denied"]);
    install.limit_pods(1);
    // A Job that has a running pod does not wait, though the quota refuses its next.
    install.patch_job("runs", &json!({"completions": 2, "parallelism": 2}));
    install.tells("runs", "WaitingForQuota", "");
    install.submit((0..8).map(|number| Job::new(&format!("no-room-{number}"), "true")));
    wait_for_count(&controller, "quota", 8);
    assert_eq!(controller.metric("retrial_jobs_waiting", &[]), 11.0, "{:#?}", gauges(&controller));

    let rules = example("alerts.yaml").to_string();
    let words = rules.split(|c: char| !c.is_alphanumeric() && c != '_');
    let named: BTreeSet<_> = words.filter(|word| word.starts_with("retrial_")).collect();
    assert_eq!(named.len(), 5, "{named:?}");
    for name in named {
        wait_until(&format!("{name}, which an alert reads"), || controller.metric(name, &[]) > 0.0);
    }
    assert_eq!(controller.metric("retrial_controller_strategies", &[("state", "unusable")]), 1.0);
    let faults = [("namespace", &*install.name), ("kind", "trap")];
    assert_eq!(controller.metric("retrial_strategy_faults_total", &faults), 1.0);

    let give_lease_to = |holder: Value| {
        let patch = json!({"spec": {"holderIdentity": holder, "leaseDurationSeconds": 3600}}).to_string();
        install.kubectl(&["patch", "lease", "retrial-controller", "--type=merge", "--patch", &patch]);
    };
    give_lease_to(json!("another"));
    controller.wait_to_log("standing by");
    wait_until("the gauges to go with the Lease", || gauges(&controller).is_empty());
    give_lease_to(Value::Null);
    wait_for_count(&controller, "quota", 8);
    wait_until("Backoff", || controller.metric("retrial_backoff_active", &[]) == 1.0);
    install.kubectl(&["delete", "jobs", "--all"]);
    wait_until("the gauges to go with the Jobs", || gauges(&controller).is_empty());
}

#[test]
#[ignore = "needs a cluster"]
fn a_job_is_rescued_if_it_completes_with_a_change_or_a_remembered_size() {
    let install = Install::namespaced();
    // A Job that ends as the Lease is lost may go uncounted, so a busy machine must not cost the Lease.
    let controller = install.controller(&["--default-retry-delay", "0s", "--lease-duration", "10m"]);
    let shared = json!({"annotations": {"retrial.dev/remember-as": "hungry"}});
    let hungry = |name| Job::hungry(name).merged("/metadata", shared.clone());
    // What the template itself sets is no change.
    let flaky = Job::new("flaky", "! first").container(json!({"resources": {"limits": {"memory": "50Mi"}}}));
    let flaky = flaky.pod(json!({"tolerations": [{"key": "own", "operator": "Exists"}]}));
    install.submit([hungry("grown"), flaky, Job::new("fails", "exit 1").spec(json!({"backoffLimit": 0}))]);
    install.ends("grown", "Complete");
    install.submit([hungry("remembered")]);

    let count = |name, labels: &[_]| controller.metric(name, &[labels, &[("namespace", &*install.name)]].concat());
    wait_until("four Jobs to end", || count("retrial_jobs_ended_total", &[]) == 4.0);
    let ended = |condition, reason| count("retrial_jobs_ended_total", &[("condition", condition), ("reason", reason)]);
    assert_eq!([ended("Complete", "CompletionsReached"), ended("Failed", "BackoffLimitExceeded")], [3.0, 1.0]);
    let rescued =
        ["newSize", "rememberedSize", "otherChange"].map(|by| count("retrial_jobs_rescued_total", &[("by", by)]));
    assert_eq!(rescued, [1.0, 1.0, 0.0]);
    assert_eq!(["retrial_failures_total", "retrial_decisions_total"].map(|name| count(name, &[])), [3.0; 2]);
}
