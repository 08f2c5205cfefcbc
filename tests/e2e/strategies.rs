//! What a strategy is told in a real run, and what becomes of its faults.

use serde_json::json;

use crate::harness::{Scratch, assert_probe_saw, on_both_backends, probe};

on_both_backends!(a_strategy_is_told_of_the_launch_its_task_and_its_past, |scratch: &Scratch| {
    let tasks = format!(
        "
tasks:
  - name: align
    each: [liver]
    image: busybox:1.36
    script: echo last words of $RETRIAL_ATTEMPT; test $RETRIAL_ATTEMPT = 2 || exit 143; exit 5
    memory: 64Mi * attempt
    resourceLimits: {{memory: 1Gi}}
    retryOn: SignalTerm(exit143)
    params: {{patience: 2}}
    {}",
        probe()
    );
    let run = scratch.run(&tasks).finish();

    run.exits(0).has_task("align[liver]", json!({"status": "ignored"}));
    let failure = ["exit_status: Some(5)", "attempt: 2", "aborted: false", r#"item: Some("liver")"#, "134217728"];
    let context = [r#"{"patience":2}"#, "SignalTerm(exit143)", "last words of 2", "1073741824"];
    assert_probe_saw(&run.launches("align[liver]")[1], &[&failure[..], &context].concat());
});

#[test]
fn a_fault_is_reported_and_on_fault_answers() {
    for (task, words) in [("error", "no idea"), ("panic", "was not foreseen"), ("extension", "colour")] {
        let tasks = format!("tasks: [{{name: {task}, script: exit 1, {}}}]", probe());
        let launch = json!({"strategy": {"answer": null}, "decision": {"action": "terminate", "rule": "onFault"}});
        Scratch::new().run(&tasks).finish().exits(1).says(words).has_task(task, json!({"launches": [launch]}));
    }
    let tasks = format!("tasks: [{{name: error, script: exit 1, onFault: ignore, {}}}]", probe());
    Scratch::new().run(&tasks).finish().exits(0).says("no idea").has_task("error", json!({"status": "ignored"}));
}

#[test]
fn retry_on_still_applies_after_a_trap() {
    let script = "test $RETRIAL_ATTEMPT = 2 || exit 137";
    let tasks = format!("tasks: [{{name: panic, script: {script}, retryOn: OOMKilled(exit137), {}}}]", probe());
    let launches = json!([{"decision": {"trail": [{"rule": "onFault"}, {"rule": "retryOn"}]}}, {"exitStatus": 0}]);
    let run = Scratch::new().run(&tasks).finish();
    run.exits(0).says("was not foreseen").has_task("panic", json!({"launches": launches}));
}

#[test]
fn a_strategys_changes_reach_the_next_process_within_the_ceilings() {
    let scratch = Scratch::new();
    let tasks = format!(
        "
tasks:
  - name: change
    script: echo $MODE $RETRIAL_MEMORY_MB $RETRIAL_CPUS $RETRIAL_TIME_SECONDS; test $RETRIAL_ATTEMPT = 2
    env: {{MODE: plain}}
    memory: 64Mi * attempt
    cpus: 1
    time: 1m
    resourceLimits: {{memory: 1Gi, cpus: 2}}
    {}",
        probe()
    );
    let run = scratch.run(&tasks).finish();

    run.exits(0).says("all of it").says("resourceLimits");
    let logs: Vec<_> = run.launches("change").iter().map(|launch| scratch.log(launch)).collect();
    assert_eq!(logs, ["plain 64 1 60\n", "café 1024 2 90\n"]);
}
