use std::time::Duration;

use retrial_core::{answer::Action, settings::Timeouts};
use retrial_engine::plan::Command;
use serde_json::json;

use super::*;

const fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

fn task(keys: &str) -> String {
    format!("tasks:\n- {{name: a, script: x, {keys}}}")
}

#[test]
fn the_example_reads_as_its_comments_say() {
    let file = file(EXAMPLE);
    warned(&file, &[]);
    assert_eq!((file.backend, file.plan.graph.task_count()), (Some(BackendKind::Local), 6));
    let [index, align, ..] = &file.plan.groups[..] else { panic!() };
    assert_eq!(index.command, Command::Program(["sh", "-c", "echo indexing"].map(String::from).into()));
    assert_eq!((align.task_name(1).as_str(), align.image.as_deref()), ("align[lung]", Some("busybox:1.36")));
    assert_eq!((align.strategy.as_str(), &*align.params), ("./triage.wasm", r#"{"patience":2}"#));
    assert_eq!(align.policy.retry_on, ["OOMKilled", "OOMKilled(exit137)"]);
    let amounts = [&align.setup.resources, &align.policy.per_attempt, &align.policy.resource_limits];
    assert_eq!(amounts.map(ToString::to_string), ["memory 2Gi", "memory 2Gi", "memory 64Gi"]);
    assert_eq!(align.pod, Some(json!({"metadata": {}, "spec": {"serviceAccountName": "lab"}})));
    assert_eq!(file.strategy_error(1, "missing").position(), Some((3, 13)));
}

#[test]
fn a_bare_task_has_the_stated_defaults() {
    let group = group(&task(""));
    assert_eq!((group.strategy.as_str(), &*group.params), ("terminate", "{}"));
    let Timeouts { start_timeout, grace, max_submit_await } = group.timeouts;
    assert_eq!((start_timeout, grace, max_submit_await), (seconds(900), seconds(30), None));
    assert_eq!((&group.policy, group.container.as_deref()), (&Default::default(), Some("main")));
}

#[test]
fn each_key_reaches_its_field() {
    let keys = "maxRetries: 1, maxErrors: 2, maxAborts: '3', retryDelay: 4s, maxRetryDelay: 5s, onExhausted: Ignore, \
        onFault: finish, maxSubmitAwait: 6s, startTimeout: 7s, grace: 0, count: 2, retryOn: 'Evicted, Deleted', \
        cpus: 0.5, disk: task.attempt*1.GB, time: 1h * attempt, resourceLimits: {nvidia.com/gpu: 2, time: 2h}";
    let top = "failOnIgnore: yes\nbackend: Kubernetes\nnamespace: lab\nbackoff: {enabled: false, threshold: 1, \
        window: 2s, initialDelay: 3s, maxDelay: 4s, creationTimeout: 5s, jitter: 0.5}\n";
    let file = file(&format!("{top}{}", task(keys)));
    let (group, policy, backoff) = (&file.plan.groups[0], &file.plan.groups[0].policy, &file.backoff);
    assert_eq!((policy.max_retries, policy.max_errors, policy.max_aborts), (Some(1), Some(2), 3));
    let Timeouts { start_timeout, grace, max_submit_await } = group.timeouts;
    let waits = [policy.retry_delay, policy.max_retry_delay, max_submit_await.unwrap(), start_timeout];
    assert_eq!((waits, grace), ([4, 5, 6, 7].map(seconds), Duration::ZERO));
    assert_eq!((policy.on_exhausted, policy.on_fault), (Action::Ignore, Action::Finish));
    assert_eq!((group.task_name(1), policy.retry_on.join(" ")), ("a[1]".into(), "Evicted Deleted".into()));
    assert_eq!(
        [&group.setup.resources, &policy.per_attempt, &policy.resource_limits].map(ToString::to_string),
        ["cpus 500m, disk 1Gi, time 1h", "disk 1Gi, time 1h", "time 2h, nvidia.com/gpu 2"]
    );
    assert_eq!((file.backend, file.namespace.as_deref()), (Some(BackendKind::Kubernetes), Some("lab")));
    assert_eq!((file.plan.fail_on_ignore, backoff.enabled, backoff.threshold, backoff.jitter), (true, false, 1, 0.5));
    let waits = [backoff.window, backoff.initial_delay, backoff.max_delay, backoff.creation_timeout];
    assert_eq!(waits, [2, 3, 4, 5].map(seconds));
}

#[test]
fn lists_and_ceilings_are_read_as_in_an_error_strategy() {
    let group =
        group(&task("retryOn: ['Evicted, Deleted,', ' OOMKilled'], resourceLimits: {cpu: 2, ephemeral-storage: 1Gi}"));
    assert_eq!(group.policy.retry_on, ["Evicted", "Deleted", "OOMKilled"]);
    assert_eq!(group.policy.resource_limits.to_string(), "cpus 2, disk 1Gi");
}

#[test]
fn a_default_ceiling_gives_way_to_a_longer_delay() {
    assert_eq!(group(&task("retryDelay: 2h")).policy.max_retry_delay, seconds(7200));
    assert_eq!(file(&format!("backoff: {{initialDelay: 1m}}\n{}", task(""))).backoff.max_delay, seconds(60));
}

#[test]
fn text_keeps_its_spelling() {
    let group = group("tasks: [{name: 007, command: [true, 1.10, ~], each: [no, 1e3, null], env: {A: 010, B: Off}}]");
    assert_eq!([0, 1, 2].map(|index| group.task_name(index)), ["007[no]", "007[1e3]", "007[null]"]);
    assert_eq!(group.command, Command::Program(["true", "1.10", "~"].map(String::from).into()));
    assert_eq!(pairs(&*group.env), ["A=010", "B=Off"]);
}

#[test]
fn a_task_is_laid_over_the_defaults() {
    let file = file(
        "
x-env: &env {B: own, C: null}
.unused: 1
defaults: {script: x, count: 2, memory: 1 GB, needs: setup, env: {A: a, B: b, C: c}, params: {p: {q: 1}, r: [1]}}
tasks:
  - {name: setup, command: [y], each: [i], memory: null, env: *env, params: {p: {s: null}, r: [2]}}
  - {name: plain}",
    );
    let [setup, plain] = &file.plan.groups[..] else { panic!() };
    assert_eq!([&setup.command, &plain.command], [&Command::Program(vec!["y".into()]), &Command::Script("x".into())]);
    assert_eq!((setup.task_name(0), plain.task_name(1)), ("setup[i]".into(), "plain[1]".into()));
    assert_eq!([setup, plain].map(|group| group.setup.resources.to_string()), ["", "memory 1Gi"]);
    assert_eq!(pairs(&*setup.env), ["A=a", "B=own"]);
    assert_eq!(&*setup.params, r#"{"p":{"q":1,"s":null},"r":[2]}"#);
}

pub(super) const PODS: &str = "
defaults:
  image: busybox
  script: x
  resourceLimits: {cpus: 2}
  pod:
    spec:
      tolerations: [{key: a}]
      nodeSelector: {spot: true, zone: a}
      volumes: [{name: data, emptyDir: {}}, {name: keys, secret: {secretName: s}}]
      containers:
        - name: main
          resources: {limits: {memory: 1Gi, cpu: 4, nvidia.com/gpu: 1}}
          env: [{name: A, value: a}, {name: B, value: b}]
          volumeMounts: [{name: data, mountPath: /a}]
tasks:
  - name: a
    memory: 3 GB
    pod:
      spec:
        tolerations: [{key: b}]
        nodeSelector: {zone: null}
        volumes: [{name: data, hostPath: {path: /d}}, {name: keys, secret: {defaultMode: 0400}}]
        containers:
          - {name: proxy, image: envoy}
          - name: main
            image: python
            command: [echo, $(A)]
            env: [{name: B, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
            volumeMounts: [{name: data, mountPath: /b}, {mountPath: /a, readOnly: yes}]
";

#[test]
fn a_pods_lists_are_merged_by_name() {
    let file = file(PODS);
    let group = &file.plan.groups[0];
    let spec = &group.pod.as_ref().unwrap()["spec"];
    assert_eq!(spec["tolerations"], json!([{"key": "b"}]));
    assert_eq!(
        spec["volumes"],
        json!([
            {"name": "data", "hostPath": {"path": "/d"}},
            {"name": "keys", "secret": {"secretName": "s", "defaultMode": 256}},
        ])
    );
    assert_eq!(
        spec["containers"][0]["volumeMounts"],
        json!([{"name": "data", "mountPath": "/a", "readOnly": true}, {"name": "data", "mountPath": "/b"}])
    );
    assert_eq!(
        (&spec["containers"][0]["env"][1]["value"], &spec["containers"][1]["name"]),
        (&json!(null), &json!("proxy"))
    );
    assert_eq!(
        (group.image.as_deref(), &group.command),
        (Some("python"), &Command::Pod(vec!["echo".into(), "a".into()]))
    );
    assert_eq!(group.setup.resources.to_string(), "memory 3Gi, cpus 2, nvidia.com/gpu 1");
    assert_eq!(pairs(&group.setup.node_selector), ["spot=true"]);
    warned(&file, &["f:17:11: this task asks for cpus 4, and `resourceLimits` holds it to cpus 2"]);
}

#[test]
fn a_script_does_not_take_the_pods_arguments() {
    let group = group(&task("pod: {spec: {containers: [{name: main, args: [x]}]}}"));
    assert_eq!(group.pod.as_ref().unwrap()["spec"]["containers"], json!([{"name": "main"}]));
}

#[test]
fn flags_win_over_the_file() {
    let overrides = Overrides {
        strategy: Some("own.wasm".into()),
        params: Some("a: 1".into()),
        retry_on: vec!["Evictd".into()],
        container: None,
    };
    let file = try_with(EXAMPLE, &overrides).unwrap();
    let group = &file.plan.groups[0];
    assert_eq!(Path::new(&group.strategy), std::env::current_dir().unwrap().join("own.wasm"));
    assert_eq!((&*group.params, &group.policy.retry_on), (r#"{"a":1}"#, &overrides.retry_on));
    assert_eq!(file.strategy_error(0, "missing").to_string(), "missing");
    warned(&file, &["did you mean `Evicted`?"]);
}

#[test]
fn a_doubtful_default_is_warned_of_once() {
    let file = file("defaults: {script: x, retryOn: OOMKiled}\ntasks: [{name: a}, {name: b}]");
    warned(&file, &["f:1:32: `OOMKiled` is not a termination reason"]);
}

#[test]
fn a_bad_key_of_a_task_is_shown_with_its_cure() {
    for (keys, words) in [
        ("‸maxRetry: 2", "did you mean `maxRetries`?"),
        ("‸maxRetrys: 2", "did you mean `maxRetries`?"),
        ("‸max_retries: null", "did you mean `maxRetries`?"),
        ("‸errorStrategy: retry", "write `strategy`"),
        ("‸zzz: 1", "its keys are name, command"),
        ("‸memory:2GB", "a space after the colon"),
        ("command: ‸echo hello", "write `script`"),
        ("command: ‸[]", "names no program"),
        ("memory: ‸100m", "ambiguous"),
        ("memory: ‸0 GB * attempt", "cannot be zero"),
        ("memory: ‸2 GB * 2", "`2 GB * attempt`"),
        ("memory: ‸{ 2.GB * task.attempt }", "no braces"),
        ("time: ‸90", "has no unit"),
        ("startTimeout: ‸0s", "cannot be zero"),
        ("maxRetries: ‸-1", "whole number"),
        ("onExhausted: ‸retry", "no retry is left"),
        ("onFault: ‸stop", "not an action"),
        ("count: ‸0", "cannot be zero"),
        ("count: ‸1000001", "at most 1000000 tasks"),
        ("each: [x], count: ‸2", "not both"),
        ("each: ‸samples.csv", "{csv: samples.csv}"),
        ("each: [x, ‸x]", "the item `x` is on line 2 too"),
        ("each: [‸{x: 1}]", "an item is one name"),
        ("each: {csv: ‸none.csv}", "there is no file `/work/none.csv`"),
        ("env: {‸RETRIAL_ITEM: x}", "only retrial's own"),
        ("env: {A: ‸\"\\0\"}", "NUL"),
        ("env: ‸[A=b]", "{NAME: value}"),
        ("labels: {‸a: two words}", "cannot be `two words`"),
        ("needs: [‸b]", "no task is named `b`"),
        ("needs: ‸a", "cycle"),
        ("needs: {task: a, ‸partal: true}", "did you mean `partial`?"),
        ("resourceLimits: {‸gpu: 1}", "nvidia.com/gpu"),
        ("pod: {‸volumes: []}", "put it under `spec`"),
        ("pod: {spec: {containers: [‸{name: app}]}}", "name it `main`"),
    ] {
        refused(&task(keys), words);
    }
}

#[test]
fn a_bad_file_is_shown_with_its_cure() {
    for (text, words) in [
        ("‸- name: a", "write `tasks:`"),
        ("‸task: []", "did you mean `tasks`?"),
        ("‸image: x", "under `defaults`"),
        ("tasks: ‸[]", "no tasks"),
        ("tasks: ‸{a: {script: x}}", "`tasks` is a list"),
        ("tasks: [‸{script: x}]", "no `name`"),
        ("tasks: [{name: ‸a, image: x}]", "nothing to run"),
        ("tasks: [{name: ‸'a[1]', script: x}]", "has a bracket"),
        ("defaults: {script: x}\ntasks:\n- name: a\n- name: ‸a", "line 3 is named `a` too"),
        ("defaults: {‸name: a}", "move it out of `defaults`"),
        ("defaults: {cpus: ‸many}\ntasks: [{name: a, script: x, cpus: 1}]", "not a number of cpus"),
        ("defaults: {script: x}\ntasks: [{name: a}, {name: ‸b, count: 1000000}]", "at most 1000000 tasks"),
        ("backend: ‸slurm", "`local` or `kubernetes`"),
        ("backoff: {jitter: ‸NaN}", "from 0 to 1"),
        ("backoff: {initialDelay: 2s, maxDelay: ‸1s}", "raise it"),
        ("tasks: []\n---\n‸tasks: []", "one document"),
    ] {
        refused(text, words);
    }
}
