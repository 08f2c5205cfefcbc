//! `retrial explain`, on the pods of `tests/pods` and on the cluster.

use std::fs;

use serde_json::{Value, json};

use crate::harness::{Finished, Namespace, Scratch, assert_holds, repository, wait_until};

fn sample(name: &str) -> Value {
    serde_json::from_slice(&fs::read(repository(&format!("tests/pods/{name}.json"))).unwrap()).unwrap()
}

fn explain(input: impl ToString, flags: &[&str]) -> Finished {
    Scratch::new().retrial(&["explain", "-"]).args(flags).finish_with_input(input.to_string())
}

fn decision(name: &str, flags: &[&str]) -> Value {
    explain(sample(name), &[flags, &["--json"]].concat()).exits(0).json()["decision"].clone()
}

fn lines(finished: &Finished) -> Vec<Value> {
    finished.exits(0).stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn spelled(value: &Value) -> String {
    match value {
        Value::Null => "-".into(),
        Value::Bool(holds) => if *holds { "yes" } else { "no" }.into(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

#[test]
fn every_sample_is_classified_as_expected() {
    let folder = repository("tests/pods");
    let table = fs::read_to_string(folder.join("expected.tsv")).unwrap();
    let rows: Vec<Vec<_>> = table.lines().skip(1).map(|row| row.split('\t').collect()).collect();
    let files = fs::read_dir(&folder)
        .unwrap()
        .filter(|file| file.as_ref().unwrap().path().extension() == Some("json".as_ref()));
    assert_eq!(files.count(), rows.len(), "each sample has one row");

    let paths = rows.iter().map(|row| folder.join(row[0]));
    let seen = lines(&Scratch::new().retrial(&["explain", "--json"]).args(paths).finish());
    assert_eq!(seen.len(), rows.len());
    let mut wrong = Vec::new();
    for (row, seen) in rows.iter().zip(&seen) {
        let keys = ["outcome", "class", "terminationReason", "limit", "exitStatus", "started"];
        for (key, expected) in keys.into_iter().zip(&row[1..]) {
            if *expected != "*" && *expected != spelled(&seen[key]) {
                wrong.push(format!("{}: {key} is {}, not {expected}", row[0], seen[key]));
            }
        }
        assert_eq!(seen["aborted"] == true, seen["class"] == "infrastructure", "{}", row[0]);
        assert_eq!(seen["decision"].is_object(), seen["outcome"] == "failed", "{}", row[0]);
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn every_reason_of_the_samples_is_documented_and_known_to_retry_on() {
    let page = fs::read_to_string(repository("docs/reference/classification.md")).unwrap();
    let table = fs::read_to_string(repository("tests/pods/expected.tsv")).unwrap();
    let reasons = table.lines().skip(1).filter_map(|row| row.split('\t').nth(3));
    let reasons: Vec<_> = reasons.filter(|reason| !matches!(*reason, "-" | "*")).collect();
    for reason in &reasons {
        assert!(page.contains(&format!("`{reason}`")), "{reason} is not documented");
    }
    explain(sample("captured-oom"), &["--retry-on", &reasons.join(",")]).exits(0).never_says("WARN");
}

#[test]
fn pods_are_read_from_lists_streams_and_yaml() {
    let (first, second) = (sample("captured-oom"), sample("captured-success"));
    let bare = |pod: &Value| json!({"metadata": pod["metadata"], "spec": pod["spec"], "status": pod["status"]});
    let yaml = |pod| serde_saphyr::to_string(pod).unwrap();
    for input in [
        json!({"kind": "List", "items": [first, {"kind": "Service"}, second]}).to_string(),
        json!({"kind": "PodList", "items": [bare(&first), bare(&second)]}).to_string(),
        json!([first, second]).to_string(),
        format!("{first:#}\n{second:#}\n"),
        format!("{}\n{}\n", json!({"type": "ADDED", "object": first}), json!({"type": "ADDED", "object": second})),
        format!("\u{feff}---\n{}---\n{}", yaml(&first), yaml(&second)).replace('\n', "\r\n"),
    ] {
        let expected = json!([{"pod": "oom", "terminationReason": "OOMKilled"}, {"outcome": "succeeded"}]);
        assert_holds(&lines(&explain(input, &["--json"])).into(), expected);
    }
}

#[test]
fn the_flags_reach_the_decision() {
    assert_holds(&decision("captured-oom", &[]), json!({"action": "terminate"}));
    assert_holds(&decision("captured-drained", &[]), json!({"rule": "aborted", "next": {"attempt": 1}}));
    let listed = ["--retry-on", "Evicted, oomkilled"];
    assert_holds(&decision("captured-oom", &listed), json!({"rule": "retryOn", "next": {"attempt": 2}}));
    let spent = ["--strategy", "retry", "--attempt", "4"];
    assert_holds(&decision("captured-oom", &spent), json!({"action": "terminate", "rule": "maxRetries"}));
    assert_holds(
        &decision("captured-oom", &["--strategy", "adaptive"]),
        json!({"next": {"resources": {"memoryBytes": 200 << 20}}}),
    );
    let rules = ["--strategy", "rules", "--params", "rules: [{exitStatus: 1, action: ignore}]"];
    assert_holds(&decision("captured-exit-1", &rules), json!({"action": "ignore", "rule": "strategy"}));
    let helper = explain(sample("sidecar-oom-main-ok"), &["--json", "--container", "helper"]);
    assert_holds(&helper.json(), json!({"terminationReason": "OOMKilled", "container": null}));
}

#[test]
fn a_pod_that_retrial_made_says_which_attempt_it_was() {
    let mut pod = sample("captured-oom");
    pod["metadata"]["annotations"] = json!({"retrial.dev/attempt": "3"});
    assert_eq!(explain(pod, &["--json", "--strategy", "retry"]).json()["decision"]["next"]["attempt"], 4);
}

#[test]
fn people_are_told_what_happened_and_what_follows() {
    let told = explain(sample("captured-oom-unreported"), &["--retry-on", "OOMKilled,Evictd"]);
    told.exits(0).says("[reason: OOMKilled(exit137)]").says("application").says("the strategy answered terminate");
    told.says("list both").says("did you mean `Evicted`?");
    assert_eq!(told.stdout, "");
    explain(sample("captured-unschedulable"), &[]).exits(0).says("has not started").says("Insufficient memory");
    explain("kind: Pod\nspec: {containers: [{name: a}]}", &[]).exits(0).says("no status");
    explain(json!({"kind": "List", "items": []}), &[]).exits(0).says("lists no pods");
}

#[test]
fn a_strategy_that_faults_is_what_to_mend() {
    let told = explain(sample("captured-oom"), &["--strategy", "adaptive", "--params", "factr: 3"]);
    told.exits(0).says("unknown field `factr`").says("Mend the strategy or its `params`");
    assert!(!told.stderr.contains("strategy: adaptive"), "{}", told.stderr);
}

#[test]
fn a_pods_text_cannot_command_the_terminal() {
    let mut pod = sample("captured-out-of-cpu");
    pod["metadata"]["name"] = "a\x1b[2J".into();
    pod["status"]["message"] = "b\x1b]0;title\x07".into();
    explain(pod, &[]).exits(0).says("title").never_says("\x1b");
}

#[test]
fn bad_input_is_named_with_its_place_and_prints_no_result() {
    let status = |status: &str| format!("kind: Pod\nspec: {{containers: [{{name: main}}]}}\nstatus:\n  {status}\n");
    let good = sample("captured-oom");
    for (input, flags, words) in [
        (String::new(), &[][..], "is empty"),
        ("NAME READY STATUS\noom 0/1 Error".into(), &[], "not a pod"),
        ("kind: Job\nmetadata: {name: align}".into(), &[], "job-name=align"),
        (format!("{good}\n{}", json!({"kind": "Pod"})), &[], "no `spec.containers`"),
        (status("startTime: noon"), &[], "standard input:4:14"),
        (status("containerStatuses: [{name: main, state: {terminated: {reason: Error}}}]"), &[], "no `exitCode`"),
        (status("container_statuses: []"), &[], "Python client"),
        (good.to_string(), &["--container", "mian"], "one of main"),
    ] {
        assert_eq!(explain(input, &[flags, &["--json"]].concat()).exits(2).says(words).stdout, "");
    }
    let file = repository("tests/pods/captured-oom.json");
    let with = |flags: &[&str]| Scratch::new().retrial(&["explain"]).args([&file]).args(flags).finish();
    with(&["--params", "{a: ["]).exits(2).says("--params:1");
    with(&["--strategy", "adaptiv"]).exits(2).says("`adaptive`");
    with(&["--attempt", "0"]).exits(2).says("--attempt");
    with(&["absent.json"]).exits(2).says("no file `absent.json`");
}

#[test]
#[ignore = "needs a cluster"]
fn a_pod_on_the_cluster_is_explained_with_its_log() {
    let namespace = Namespace::new();
    let main = json!({"name": "main", "image": "busybox:1.36", "command": ["sh", "-c", "echo heap is full; exit 104"]});
    namespace.create_object(json!({
        "apiVersion": "v1", "kind": "Pod", "metadata": {"name": "broken"},
        "spec": {"restartPolicy": "Never", "containers": [main]},
    }));
    wait_until("the pod to fail", || {
        namespace.find("pod/broken").is_some_and(|pod| pod["status"]["phase"] == "Failed")
    });

    let flags = ["--strategy", "rules", "--params", "rules: [{log: heap is full, action: ignore}]"];
    let explain = || namespace.retrial(&["explain", "pod/broken"]).args(flags);
    let expected = json!({
        "pod": "broken", "outcome": "failed", "class": "application", "exitStatus": 104,
        "decision": {"action": "ignore"},
    });
    assert_holds(&explain().args(["--json"]).finish().exits(0).json(), expected);
    explain().finish().exits(0).says("End of log:   heap is full");
    let by_status = namespace.retrial(&["explain", "pod/broken", "--strategy", "nf-core", "--json"]).finish();
    assert_holds(&by_status.exits(0).json(), json!({"decision": {"action": "retry"}}));
    namespace.retrial(&["explain", "pod/absent"]).finish().exits(2).says("no pod `absent`").says(&namespace.name);
}
