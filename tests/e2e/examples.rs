//! The task files in `examples/` do what they say.

use serde_json::json;

use crate::harness::{Finished, Scratch, on_both_backends, repository};

#[track_caller]
fn assert_oom_example(run: &Finished) {
    let killed = json!({
        "attempt": 1, "memoryBytes": 100 << 20, "limit": "memory", "exitStatus": 137, "aborted": false,
        "strategy": {"answer": {"action": "terminate"}, "log": ["align ran out of memory on attempt 1"]},
        "decision": {"action": "retry", "trail": [{"rule": "strategy"}, {"rule": "retryOn"}]},
    });
    let fits = json!({"attempt": 2, "memoryBytes": 200 << 20, "outcome": "succeeded"});
    run.exits(0).has_task("align", json!({"status": "succeeded", "launches": [killed, fits]}));
    run.says("align ran out of memory on attempt 1").says("Execution is retried (1) with memory 200Mi");
}

on_both_backends!(oom, |scratch: &Scratch| {
    assert_oom_example(&scratch.run_file(repository("examples/oom.yaml")).finish());
});

#[test]
fn oom_with_memory_watched() {
    let scratch = Scratch::new();
    let run = scratch.run_file(repository("examples/oom.yaml")).env("RETRIAL_MEMORY_LIMIT", "watch").finish();
    assert_oom_example(run.says("[reason: OOMKilled]"));
}

on_both_backends!(adaptive, |scratch: &Scratch| {
    let launches =
        json!([{"memoryBytes": 100 << 20, "limit": "memory"}, {"memoryBytes": 200 << 20, "outcome": "succeeded"}]);
    scratch
        .run_file(repository("examples/adaptive.yaml"))
        .finish()
        .exits(0)
        .has_task("align", json!({"launches": launches}));
});

on_both_backends!(pipeline, |scratch: &Scratch| {
    scratch
        .run_file(repository("examples/pipeline.yaml"))
        .finish()
        .exits(0)
        .has_task("align[lung]", json!({"status": "succeeded", "launches": [{"exitStatus": 104}, {"exitStatus": 0}]}))
        .has_task("align[kidney]", json!({"status": "ignored"}))
        .has_task("sort[lung]", json!({"status": "succeeded"}))
        .has_task("sort[kidney]", json!({"status": "skipped"}))
        .has_task("merge", json!({"status": "succeeded"}));
});

on_both_backends!(rules, |scratch: &Scratch| {
    let launches = json!([
        {"memoryBytes": 100 << 20, "decision": {"note": "the server was away", "next": {"delayMs": 1000}}},
        {"memoryBytes": 100 << 20, "terminationReason": null, "decision": {"note": "the heap was full"}},
        {"memoryBytes": 200 << 20, "outcome": "succeeded"},
    ]);
    let run = scratch.run_file(repository("examples/rules.yaml")).finish();
    run.exits(0).says("the heap was full").has_task("call-variants", json!({"launches": launches}));
});
