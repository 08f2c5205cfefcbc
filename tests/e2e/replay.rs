//! `retrial replay`.

use serde_json::json;

use crate::harness::{Finished, Scratch, assert_holds, probe};

const TASKS: &str = r#"
defaults:
  memory: 100 MB
  strategy: rules
  params: {rules: [{log: OutOfMemoryError, action: retry, memoryFactor: 2}], otherwise: ignore}
tasks:
  - {name: heap, script: test $RETRIAL_ATTEMPT = 3 || (echo java.lang.OutOfMemoryError; exit 1)}
  - {name: bug, script: exit 2}
"#;

fn recorded() -> Scratch {
    let scratch = Scratch::new();
    scratch.run(TASKS).args(["--parallel", "1"]).finish().exits(0);
    scratch
}

fn replay(scratch: &Scratch, args: &[&str]) -> Finished {
    scratch.retrial(&["replay", "state"]).args(args).finish()
}

#[test]
fn the_same_strategy_changes_nothing_though_the_logs_are_gone() {
    let scratch = recorded();
    std::fs::remove_dir_all(scratch.path("state/logs")).unwrap();
    let same = replay(&scratch, &["--strategy", "rules", "--json"]);
    assert_holds(
        &same.exits(0).says("would change 0 of 3").json(),
        json!({"decisions": 3, "changed": [], "timedOut": []}),
    );
}

#[test]
fn another_action_or_another_next_launch_is_a_change() {
    let scratch = recorded();
    let ignoring = replay(&scratch, &["--strategy", "ignore", "--json"]).exits(0).json();
    let change = |attempt: u32| json!({"task": "heap", "attempt": attempt, "recorded": {"decision": {"action": "retry"}}, "replayed": {"decision": {"action": "ignore"}}});
    assert_holds(&ignoring, json!({"changed": [change(1), change(2)]}));

    let params = "{rules: [{log: OutOfMemoryError, action: retry, memoryFactor: 3}], otherwise: ignore}";
    replay(&scratch, &["--strategy", "rules", "--params", params])
        .exits(0)
        .says("recorded: retry, by strategy; memory 200Mi")
        .says("replayed: retry, by strategy; memory 300Mi")
        .says("would change 2 of 3");
}

#[test]
fn one_group_can_be_replayed_and_a_wrong_name_is_refused() {
    let scratch = recorded();
    replay(&scratch, &["--strategy", "retry", "--group", "bug"]).exits(0).says("would change 1 of 1");
    replay(&scratch, &["--strategy", "retry", "--group", "bugs"]).exits(2).says("no group `bugs`");
    scratch.retrial(&["replay", ".", "--strategy", "retry"]).finish().exits(2).says("such as ./state");
}

#[test]
fn a_recorded_time_out_is_reported_as_such() {
    let (scratch, tasks) = (Scratch::new(), format!("tasks:\n- name: spin\n  script: exit 1\n  {}", probe()));
    scratch.run(&tasks).args(["--strategy-limit", "fuel=1_000_000_000_000_000,time=100ms"]).finish().exits(1);
    let found = replay(&scratch, &["--strategy", "retry", "--json"]);
    assert_holds(&found.exits(0).says("1 timed out").json(), json!({"changed": [], "timedOut": [{"task": "spin"}]}));
}
