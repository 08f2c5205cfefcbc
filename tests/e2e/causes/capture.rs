//! `retrial strategy case`.

use std::fs;

use serde_json::{Value, json};

use super::{HEAP, POD};
use crate::harness::{Scratch, assert_holds, repository};

fn capture(scratch: &Scratch, args: &[&str]) -> String {
    scratch.retrial(&["strategy", "case"]).args(args).finish().exits(0).stdout.clone()
}

fn test(scratch: &Scratch, strategy: &str, cases: &str) -> Value {
    scratch.write("cases.yaml", cases);
    scratch.retrial(&["strategy", "test", strategy, "cases.yaml", "--json"]).finish().json()
}

#[test]
fn each_failure_of_a_run_becomes_a_case_that_its_strategy_passes() {
    let scratch = Scratch::new();
    let heap = format!("printf '  \\033[31mred\\r\\n\\ttab: #1 \\n\\n'; echo '{HEAP}'; exit 1");
    let tasks = json!({
        "defaults": {"strategy": "adaptive", "params": {"otherwise": "ignore"}, "onExhausted": "ignore"},
        "tasks": [
            {"name": "heap", "each": ["liver"], "memory": "100 MB", "cpus": 0.5, "labels": {"on": "no"}, "script": heap},
            {"name": "slow", "time": "50ms", "resourceLimits": {"time": "150ms"}, "script": "sleep 60"},
            {"name": "missing", "command": ["no-such-program"]},
        ],
    });
    let run = scratch.run(&tasks.to_string()).finish();
    let failures = ["heap[liver]", "slow", "missing"].map(|task| run.exits(0).launches(task).len());
    assert!(failures[0] > 1 && failures[1] > 1, "some cases should have a history");

    // Appended to a file whose last line has no line break.
    let own = "cases:\n  - {failure: {exitStatus: 1}, expect: terminate}";
    let tested = test(&scratch, "adaptive", &(own.to_owned() + &capture(&scratch, &["state", "--all"])));
    assert_holds(&tested, json!({"passed": failures.iter().sum::<usize>() + 1, "failed": 0}));

    let last = capture(&scratch, &["state", "--task", "slow"]);
    let name = &run.launches("slow")[failures[1] - 1]["name"];
    assert_holds(&test(&scratch, "adaptive", &last), json!({"cases": [{"name": name}]}));
    scratch.retrial(&["strategy", "case", "state", "--task", "other"]).finish().exits(2).says("no failure of `other`");
}

#[test]
fn a_case_holds_the_log_exactly() {
    let scratch = Scratch::new();
    let rules = json!({"rules": [{"log": "^  \\x1b\\[31mred\\r\\n\\ttab: #1 \\n\\n$", "action": "ignore"}]});
    let task = json!({"name": "work", "strategy": "rules", "params": rules, "script": "printf '  \\033[31mred\\r\\n\\ttab: #1 \\n\\n'; exit 1"});
    scratch.run(&json!({"tasks": [task]}).to_string()).finish().exits(0);
    let tested = test(&scratch, "rules", &capture(&scratch, &["state/journal.jsonl"]));
    assert_holds(&tested, json!({"cases": [{"passed": true, "answer": {"action": "ignore"}}]}));
}

#[test]
fn a_saved_pod_and_its_log_become_a_case() {
    let scratch = Scratch::new();
    scratch.write("pod.log", "MemoryError\n");
    let cases = capture(&scratch, &[repository(POD).to_str().unwrap(), "--log", "pod.log"]);
    assert!(cases.contains("cause: memory") && cases.contains("logTail:"), "{cases}");
    assert_holds(&test(&scratch, "nf-core", &cases), json!({"cases": [{"name": "exit-1"}]}));
}

#[test]
fn every_saved_pod_that_failed_becomes_a_case_that_can_be_read() {
    let scratch = Scratch::new();
    let mut written = 0;
    for path in fs::read_dir(repository("tests/pods")).unwrap().map(|entry| entry.unwrap().path()) {
        let captured = scratch.retrial(&["strategy", "case"]).args([&path]).finish();
        if !captured.stdout.is_empty() {
            assert_eq!(test(&scratch, "adaptive", &captured.stdout)["cases"].as_array().unwrap().len(), 1, "{path:?}");
            written += 1;
        }
    }
    assert!(written > 50, "{written}");
}
