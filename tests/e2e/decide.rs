//! `retrial decide`.

use std::{fs, thread};

use serde_json::{Value, json};

use crate::harness::{Finished, Namespace, Scratch, assert_holds, blocks, repository, wait_until};

pub(crate) fn call(scratch: &Scratch, flags: &[&str], request: &Value) -> Finished {
    scratch.retrial(&["decide"]).args(flags).finish_with_input(request.to_string())
}

fn alone(scratch: &Scratch, request: Value) -> Value {
    call(scratch, &[], &request).exits(0).json()
}

fn kept(scratch: &Scratch, request: Value) -> Value {
    call(scratch, &["--state-dir", "state"], &request).exits(0).json()
}

fn retry(attempt: u32, resources: Value) -> Value {
    json!({"action": "retry", "next": {"attempt": attempt, "resources": resources}})
}

#[test]
fn the_manual_runs() {
    let page = "docs/engines/decide.md";
    let run = Scratch::new().page(page, &[("((status == 0)) && exit", "if ((status == 0)); then exit; fi")]).finish();
    run.exits(0).says("Execution is retried (2) with memory 4Gi");
    assert!(run.stdout.starts_with(&blocks(page, "json")[0]) && run.stdout.contains("2 failures of 1 task"), "{run}");
}

#[test]
fn a_pod_gets_the_same_keys_and_values_as_from_explain() {
    let scratch = Scratch::new();
    let file = repository("tests/pods/captured-oom.json");
    let explained = scratch.retrial(&["explain", "--json", "--strategy", "adaptive"]).args([&file]).finish().json();
    let pod: Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    assert_holds(&alone(&scratch, json!({"pod": pod, "exitStatus": 1})), explained);
}

#[test]
fn an_engines_formulas_grow_what_the_strategy_leaves_and_nothing_after_an_abort() {
    let scratch = Scratch::new();
    let decision = |reason: &str, class: &str| {
        let (had, formulas) =
            (json!({"memory": "1Mi", "cpus": 2, "time": "1s"}), json!({"memory": "3Mi", "cpus": 1, "time": "3s"}));
        let mut request = json!({"terminationReason": reason, "class": class, "nextAttempt": formulas});
        request.as_object_mut().unwrap().extend(had.as_object().unwrap().clone());
        alone(&scratch, request)["decision"].take()
    };
    let sizes = |mebibytes: u32, ms: u32| json!({"memoryBytes": mebibytes << 20, "millicpus": 2000, "timeMs": ms});
    assert_holds(&decision("OOMKilled", "application"), retry(2, sizes(2, 3000)));
    assert_holds(&decision("Evicted", "infrastructure"), retry(1, sizes(1, 1000)));
}

#[test]
fn settings_have_their_usual_names_and_flags_outrank_them() {
    let scratch = Scratch::new();
    let oom = |more: Value| {
        let mut request = json!({"exitStatus": 137, "memoryBytes": 100 << 20});
        request.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        request
    };
    let decision = |more| alone(&scratch, oom(more))["decision"].clone();
    assert_holds(&decision(json!({"params": {"factor": 3}})), retry(2, json!({"memoryBytes": 300 << 20})));
    assert_holds(
        &decision(json!({"resourceLimits": {"memory": "150Mi"}})),
        retry(2, json!({"memoryBytes": 150 << 20})),
    );
    assert_holds(&decision(json!({"attempt": 4})), json!({"action": "terminate", "rule": "maxRetries"}));
    assert_holds(&decision(json!({"strategy": "ignore", "retryOn": "OOMKilled(exit137)"})), json!({"rule": "retryOn"}));
    let flagged = call(&scratch, &["--strategy", "finish"], &oom(json!({"strategy": "ignore"}))).json();
    assert_eq!(flagged["decision"]["action"], "finish");
}

#[test]
fn slurms_messages_grow_the_right_resource() {
    let scratch = Scratch::new();
    let next = |line: &str| {
        let log = format!("working\nslurmstepd: error: {line}\n");
        alone(&scratch, json!({"exitStatus": 143, "log": log, "memory": "1Gi", "time": "1h"}))["decision"].clone()
    };
    let cancelled = |why| format!("*** JOB 7 ON n1 CANCELLED AT 2026-01-01T10:00:00 DUE TO {why} ***");
    assert_holds(&next(&cancelled("TIME LIMIT")), retry(2, json!({"memoryBytes": 1 << 30, "timeMs": 7_200_000})));
    assert_holds(&next(&cancelled("PREEMPTION")), retry(1, json!({"memoryBytes": 1 << 30, "timeMs": 3_600_000})));
    let killed = "Detected 1 oom_kill event in StepId=7.batch. Some of the step tasks have been OOM Killed.";
    assert_holds(&next(killed), retry(2, json!({"memoryBytes": 2u64 << 30, "timeMs": 3_600_000})));
}

#[test]
fn the_folder_keeps_count_and_a_repeated_call_counts_once() {
    let scratch = Scratch::new();
    let name = "../$(touch x) \u{1b}[31m🧬[a]";
    let oom = |attempt| json!({"task": name, "attempt": attempt, "exitStatus": 137});
    let first = json!({"task": name, "attempt": 1, "exitStatus": 137, "memory": "1Gi"});
    let reply = kept(&scratch, first.clone());
    assert_eq!(kept(&scratch, first.clone()), reply);
    assert!(!reply["summary"].as_str().unwrap().contains('\u{1b}'));
    let evicted =
        json!({"task": name, "attempt": 2, "terminationReason": "Evicted", "class": "infrastructure", "node": "n"});
    assert_holds(
        &kept(&scratch, evicted),
        json!({"attempt": 2, "decision": retry(2, json!({"memoryBytes": 2u64 << 30}))}),
    );

    // The index is only a copy.
    fs::remove_dir_all(scratch.path("state/journal.index")).unwrap();
    let third = kept(&scratch, oom(3));
    assert_holds(&third, json!({"attempt": 2, "decision": {"next": {"attempt": 3, "avoidNodes": ["n"]}}}));
    for file in fs::read_dir(scratch.path("state/journal.index")).unwrap().map(|entry| entry.unwrap().path()) {
        fs::write(&file, if file.ends_with("covered") { fs::read(&file).unwrap() } else { b"[1,3]".into() }).unwrap();
    }
    assert_eq!(kept(&scratch, first), reply);
    scratch.write("state/journal.jsonl", scratch.read("state/journal.jsonl") + r#"{"at":"cut sh"#);
    assert_holds(&kept(&scratch, oom(4))["decision"], retry(4, json!({"memoryBytes": 8u64 << 30})));
    assert_holds(&kept(&scratch, oom(5))["decision"], json!({"action": "terminate", "rule": "maxRetries"}));
    assert_holds(&kept(&scratch, oom(6)), json!({"attempt": 1}));

    let report = scratch.retrial(&["report", "state", "--json"]).finish();
    let attempts = [1, 2, 2, 3, 4, 1].map(|attempt| json!({"attempt": attempt, "log": null}));
    report.has_task(name, json!({"launches": attempts}));
    let replayed = scratch.retrial(&["replay", "state", "--strategy", "adaptive", "--json"]).finish();
    assert_holds(&replayed.json(), json!({"decisions": 6, "changed": []}));
}

#[test]
fn calls_at_the_same_time_spend_a_budget_exactly() {
    let scratch = Scratch::new();
    let ask = |task: usize| {
        let request =
            json!({"task": format!("a[{task}]"), "launch": "1", "exitStatus": 1, "strategy": "retry", "maxErrors": 5});
        kept(&scratch, request)["decision"]["action"].clone()
    };
    let actions: Vec<_> = thread::scope(|scope| {
        let calls = Vec::from_iter((0..24).map(|call| scope.spawn(move || ask(call / 2))));
        calls.into_iter().map(|call| call.join().unwrap()).collect()
    });
    assert!(actions.chunks(2).all(|pair| pair[0] == pair[1]), "{actions:?}");
    assert_eq!(actions.iter().filter(|action| *action == "retry").count(), 10);
    assert_eq!(scratch.read("state/journal.jsonl").lines().count(), 13);
}

#[test]
fn a_bad_request_names_the_place_and_the_cure_and_the_schema_refuses_it_too() {
    let scratch = Scratch::new();
    let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
    compiler.add_resource("urn:request", scratch.retrial(&["schema", "decide"]).finish().json()).unwrap();
    let schema = compiler.compile("urn:request", &mut schemas).unwrap();
    assert!(
        schemas.validate(&json!({"exitStatus": 1, "pod": {}, "retryOn": ["Evicted"], "task": null}), schema).is_ok()
    );
    for (request, words) in [
        (json!({}), "does not say what happened"),
        (json!([1]), "give one failure as JSON"),
        (json!({"exitCode": 1}), "write `exitStatus`"),
        (json!({"exitStatus": 1, "maxRetrys": 1}), "`maxRetries`"),
        (json!({"exitStatus": 1, "memoryBytes": "much"}), "whole number"),
        (json!({"kind": "Pod", "status": {}}), "this is a pod"),
    ] {
        let refused = call(&scratch, &[], &request);
        assert_eq!(refused.exits(2).says("standard input").says(words).stdout, "");
        assert!(schemas.validate(&request, schema).is_err(), "{request}");
    }
    call(&scratch, &[], &json!({"logFile": "missing"})).exits(2).says("cannot read this log");
    call(&scratch, &[], &json!({"exitStatus": 1, "params": {"facter": 2}})).exits(2).says("facter");
    call(&scratch, &["--state-dir", "state"], &json!({"exitStatus": 1})).exits(2).says("`attempt` or `launch`");
}

#[test]
fn a_run_and_an_engine_never_share_a_folder() {
    let (scratch, request) = (Scratch::new(), json!({"exitStatus": 1, "attempt": 1}));
    kept(&scratch, request.clone());
    scratch.run("tasks: [{name: a, script: 'true'}]").args(["--resume"]).finish().exits(2).says("retrial decide");
    scratch.retrial(&["run", "tasks.yaml"]).finish().exits(0);
    call(&scratch, &["--state-dir", ".retrial/tasks"], &request).exits(2).says("name another folder");
}

#[test]
#[ignore = "needs a cluster"]
fn a_pod_or_a_job_is_read_by_name_and_one_that_is_gone_by_its_events() {
    let namespace = Namespace::new();
    let spec = |script: &str| {
        let limits = json!({"limits": {"memory": "64Mi"}});
        let main =
            json!({"name": "work", "image": "busybox:1.36", "command": ["sh", "-c", script], "resources": limits});
        json!({"restartPolicy": "Never", "terminationGracePeriodSeconds": 1, "containers": [main]})
    };
    let object = |version, kind, name, spec| json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec});
    namespace.create_object(object("v1", "Pod", "drained", spec("sleep 900")));
    let failing = json!({"backoffLimit": 0, "template": {"spec": spec("echo MemoryError; exit 1")}});
    namespace.create_object(object("batch/v1", "Job", "hungry", failing));
    namespace.kubectl(&["wait", "--for=condition=Ready", "--timeout=5m", "pod/drained"]);
    namespace.evict("drained");
    namespace.kubectl(&["wait", "--for=condition=Failed", "--timeout=5m", "job/hungry"]);
    let is_killed = ["events", "--field-selector=reason=Killing"];
    wait_until("the pod to go", || namespace.find("pod/drained").is_none() && !namespace.list(&is_killed).is_empty());

    let grown = retry(2, json!({"memoryBytes": 128 << 20}));
    assert_holds(&alone(&namespace, json!({"job": "hungry"})), json!({"cause": "memory", "decision": grown}));
    let gone = alone(&namespace, json!({"pod": "drained", "exitStatus": 137, "memory": "64Mi"}));
    assert_holds(
        &gone,
        json!({"aborted": true, "limit": null, "decision": retry(1, json!({"memoryBytes": 64 << 20}))}),
    );
    assert_holds(&alone(&namespace, json!({"pod": "unheard-of", "exitStatus": 3})), json!({"exitStatus": 3}));
    call(&namespace, &[], &json!({"pod": "unheard-of"})).exits(2).says("no trace");
}
