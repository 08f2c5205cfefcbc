//! `run --watch`: a strategy's file changes under a run.

use std::fs;

use serde_json::{Value, json};

use crate::harness::{Finished, GATE, Running, Scratch, digest, shipped};

/// `before` fails and is retried under the first version. Then `after` waits at the gate, and fails once too.
fn start(scratch: &Scratch, flags: &[&str]) -> Running {
    scratch.write("build/s.wasm", shipped("nf-core"));
    let fail_once = "test $RETRIAL_ATTEMPT = 2 || exit 104";
    let tasks = json!({"defaults": {"strategy": "build/s.wasm"}, "tasks": [
        {"name": "before", "script": fail_once},
        {"name": "after", "needs": ["before"], "script": format!("touch waiting; {GATE}; {fail_once}")},
    ]});
    let mut run = scratch.run(&tasks.to_string()).args(flags).start();
    run.wait_for("the second task", |_| scratch.path("waiting").exists().then_some(()));
    run
}

fn finish(scratch: &Scratch, mut run: Running) -> Finished {
    scratch.open_gate(&mut run);
    run.finish()
}

fn reloaded(name: &str) -> String {
    format!("s.wasm` was reloaded: {}", digest(&shipped(name)))
}

fn decided(name: &str, action: &str) -> Value {
    json!({"strategy": {"digest": digest(&shipped(name))}, "decision": {"action": action}})
}

#[test]
fn a_changed_component_takes_over_and_each_decision_names_its_version() {
    let scratch = Scratch::new();
    let mut run = start(&scratch, &["--watch"]);
    scratch.write("build/s.wasm", shipped("adaptive"));
    run.wait_to_say(&reloaded("adaptive"));
    finish(&scratch, run)
        .exits(1)
        .has_task("before", json!({"launches": [decided("nf-core", "retry"), {"outcome": "succeeded"}]}))
        .has_task("after", json!({"launches": [{"strategy": {"digest": digest(&shipped("adaptive"))}}]}));
}

#[test]
fn a_broken_version_leaves_the_last_good_one_with_a_warning() {
    let scratch = Scratch::new();
    let mut run = start(&scratch, &["--watch"]);
    scratch.write("build/s.wasm", &shipped("adaptive")[..5000]);
    run.wait_to_say("keeps its last good version");
    finish(&scratch, run)
        .exits(0)
        .says("WARN")
        .says("cut off")
        .never_says("was reloaded")
        .has_task("after", json!({"launches": [decided("nf-core", "retry"), {"outcome": "succeeded"}]}));
}

#[test]
fn the_watch_outlives_a_clean_build() {
    let scratch = Scratch::new();
    let mut run = start(&scratch, &["--watch"]);
    fs::remove_dir_all(scratch.path("build")).unwrap();
    run.wait_to_say("keeps its last good version");
    for name in ["adaptive", "nf-core"] {
        scratch.write("build/s.wasm", shipped(name));
        run.wait_to_say(&reloaded(name));
    }
    finish(&scratch, run).exits(0).has_task("after", json!({"launches": [decided("nf-core", "retry"), {}]}));
}

#[test]
fn without_the_flag_a_run_keeps_the_version_that_it_loaded() {
    let scratch = Scratch::new();
    let run = start(&scratch, &[]);
    scratch.write("build/s.wasm", shipped("adaptive"));
    finish(&scratch, run).exits(0).has_task("after", json!({"launches": [decided("nf-core", "retry"), {}]}));
}
