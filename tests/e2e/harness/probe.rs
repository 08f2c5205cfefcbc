//! The strategy of `plugins/probe`. The task's name chooses its answer; for most it logs all that it is told.

use serde_json::{Value, json};

use super::repository;

/// The line of a task file that names the probe.
pub(crate) fn probe() -> String {
    format!("strategy: {}", json!(repository("host/sandbox/tests/sandbox/probe.wasm")))
}

/// The probe's log for a launch of `run --json` holds each of `facts`.
#[track_caller]
pub(crate) fn assert_probe_saw(launch: &Value, facts: &[&str]) {
    let lines: Vec<_> = launch["strategy"]["log"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
    for fact in facts {
        assert!(lines.iter().any(|line| line.contains(fact)), "the strategy should have seen {fact:?} in {launch:#}");
    }
}
