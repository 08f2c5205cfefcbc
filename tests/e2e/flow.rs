//! Which tasks run, and in what order.

use serde_json::json;

use crate::harness::{GATE, Scratch, on_both_backends};

on_both_backends!(finish_lets_running_tasks_end_and_starts_no_more, |scratch: &Scratch| {
    let tasks = format!(
        "
defaults: {{image: busybox:1.36}}
tasks:
  - name: running
    script: {GATE}
  - {{name: broken, script: exit 42, strategy: finish}}
  - {{name: later, script: 'true'}}"
    );
    let mut run = scratch.run(&tasks).args(["--parallel", "2"]).start();
    run.wait_to_say("(42)");
    scratch.open_gate(&mut run);

    run.finish()
        .exits(1)
        .has_task("running", json!({"status": "succeeded"}))
        .has_task("broken", json!({"status": "failed", "launches": [{"decision": {"action": "finish"}}]}))
        .has_task("later", json!({"status": "cancelled", "launches": []}));
});

on_both_backends!(max_errors_is_shared_by_the_tasks_of_a_group, |scratch: &Scratch| {
    let tasks = "
defaults: {image: busybox:1.36, strategy: retry, maxErrors: 2, onExhausted: ignore}
tasks:
  - {name: flaky, count: 4, script: test $RETRIAL_ATTEMPT = 2}
  - {name: other, script: test $RETRIAL_ATTEMPT = 2}";
    let run = scratch.run(tasks).finish();

    run.exits(0).has_task("other", json!({"status": "succeeded"}));
    let mut statuses = [0, 1, 2, 3].map(|item| run.task(&format!("flaky[{item}]"))["status"].clone());
    statuses.sort_by_key(ToString::to_string);
    assert_eq!(statuses, ["ignored", "ignored", "succeeded", "succeeded"], "{run}");
});

on_both_backends!(every_launch_keeps_its_whole_log, |scratch: &Scratch| {
    // The gate keeps the container until its output is in the log: containerd 1.6 drops what it has yet to read.
    let tasks = format!(
        "
tasks:
  - name: chatty
    image: busybox:1.36
    strategy: retry
    maxRetries: 1
    script: test $RETRIAL_ATTEMPT = 2 || {{ echo not yet >&2; exit 1; }}; seq 50000; {GATE}"
    );
    let mut run = scratch.run(&tasks).start();
    scratch.open_gate(&mut run);

    let launches = run.finish().exits(0).launches("chatty");
    assert_eq!(scratch.log(&launches[0]), "not yet\n");
    let (log, numbers) = (scratch.log(&launches[1]), (1..=50_000).map(|n| format!("{n}\n")).collect::<String>());
    assert!(log == numbers + "ready\n", "{} lines, the last of them {:?}", log.lines().count(), log.lines().last());
});

#[test]
fn a_task_starts_only_after_all_that_it_needs() {
    let scratch = Scratch::new();
    let tasks = "
tasks:
  - {name: merge, needs: [align], script: echo merge >> order}
  - {name: align, needs: [index], count: 3, script: sleep 0.2; echo align >> order}
  - {name: index, script: sleep 0.2; echo index >> order}";
    scratch.run(tasks).args(["--parallel", "8"]).finish().exits(0);
    assert_eq!(scratch.read("order"), "index\nalign\nalign\nalign\nmerge\n");
}

#[test]
fn a_same_item_need_does_not_wait_for_the_other_items() {
    let tasks = format!(
        "
tasks:
  - name: align
    each: [slow, quick]
    script: test $RETRIAL_ITEM = slow || exit 0; {GATE}
  - {{name: sort, each: [slow, quick], needs: ['align[item]'], script: touch gate}}"
    );
    Scratch::new().run(&tasks).args(["--parallel", "2"]).finish().exits(0);
}

#[test]
fn no_more_tasks_run_at_once_than_parallel_allows() {
    let scratch = Scratch::new();
    // The first tasks wait for one another, which shows that the allowance is used as well.
    let tasks = "
tasks:
  - name: step
    count: 9
    time: 1m
    script: echo + >> steps; until test $(wc -l < steps) -ge 3; do sleep 0.1; done; sleep 0.2; echo - >> steps";
    scratch.run(tasks).args(["--parallel", "3"]).finish().exits(0);

    let steps = scratch.read("steps");
    let running = steps.lines().scan(0, |running, step| {
        *running += if step == "+" { 1 } else { -1 };
        Some(*running)
    });
    assert_eq!(running.max(), Some(3), "{steps}");
}
