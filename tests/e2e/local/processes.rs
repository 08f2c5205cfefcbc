//! No child outlives its task, and no task its run.

use rustix::process::Signal;
use serde_json::json;

use crate::harness::{GATE, Invocation, Running, Scratch, wait_until};

/// Leaves children in every way that a script might, and lists all its processes in `pids`.
const FAMILY: &str = r#"
stay='echo $$ >> pids; exec sleep 300'
echo $$ >> pids
sh -c "$stay" &
(sh -c "$stay" &)
(trap '' HUP INT TERM; sh -c "$stay") &
(perl -MPOSIX -e 'setsid; exec @ARGV' sh -c "$stay" >/dev/null 2>&1 &)
until test "$(wc -l < pids)" -eq 5; do sleep 0.1; done
touch started
"#;

/// Runs `check` with whatever this machine offers, which for root is a cgroup, and again with watching.
fn in_both_ways(last_line: &str, more: &str, check: impl Fn(&Scratch, Invocation)) {
    for watch in [false, true] {
        eprintln!("watching is forced: {watch}");
        let scratch = Scratch::new();
        let run = scratch.run(&family(last_line, more));
        check(&scratch, if watch { run.env("RETRIAL_MEMORY_LIMIT", "watch") } else { run });
    }
}

fn family(last_line: &str, more: &str) -> String {
    format!("tasks:\n  - name: family\n    memory: 1Gi\n    script: {}\n{more}", json!(format!("{FAMILY}{last_line}")))
}

fn once_started(scratch: &Scratch, run: Invocation) -> Running {
    let mut run = run.start();
    run.wait_for("the task's children", |_| scratch.path("started").exists().then_some(()));
    assert_eq!(survivors(scratch).len(), 5);
    run
}

fn survivors(scratch: &Scratch) -> Vec<String> {
    let pids = scratch.read("pids").lines().collect::<Vec<_>>().join(",");
    let listed = scratch.program("ps").args(["-o", "stat=", "-o", "pid=", "-o", "command=", "-p", &pids]).finish();
    // A zombie is dead, and it is not retrial that has yet to collect it.
    listed.stdout.lines().filter(|line| !line.trim_start().starts_with('Z')).map(str::to_owned).collect()
}

#[track_caller]
fn assert_all_gone(scratch: &Scratch) {
    assert_eq!(survivors(scratch), [""; 0]);
}

#[test]
fn children_end_with_their_task_and_not_only_with_the_run() {
    let next = format!("  - name: next\n    needs: [family]\n    script: touch next; {GATE}");
    in_both_ways("exit 0", &next, |scratch, run| {
        let mut run = run.start();
        run.wait_for("the next task", |_| scratch.path("next").exists().then_some(()));
        wait_until("the children to end", || survivors(scratch).is_empty());
        scratch.open_gate(&mut run);
        run.finish().exits(0);
    });
}

#[test]
fn a_time_limit_ends_the_children_too() {
    in_both_ways("wait", "    time: 4s", |scratch, run| {
        run.finish().exits(1).has_task("family", json!({"launches": [{"terminationReason": "TimeLimitExceeded"}]}));
        assert_all_gone(scratch);
    });
}

#[test]
fn a_signal_cancels_the_run_and_leaves_no_process() {
    for (signal, status) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        in_both_ways("wait", "    strategy: retry", |scratch, run| {
            let run = once_started(scratch, run);
            run.signal(signal);
            let cancelled = json!({"status": "cancelled", "launches": [{"outcome": "cancelled"}]});
            run.finish().exits(status).has_task("family", cancelled);
            assert_all_gone(scratch);
        });
    }
}

#[test]
fn ctrl_c_on_a_terminal_is_not_taken_for_a_failure_of_the_task() {
    let scratch = Scratch::new();
    scratch.write("tasks.yaml", family("wait", "    strategy: retry"));
    let mut terminal = once_started(&scratch, scratch.retrial_on_terminal("run tasks.yaml"));
    terminal.send("\x03");

    let terminal = terminal.finish();
    assert!(terminal.exits(130).stdout.contains("1 cancelled") && !terminal.stdout.contains("retried"), "{terminal}");
    assert_all_gone(&scratch);
}

#[test]
fn killing_retrial_leaves_no_process() {
    in_both_ways("wait", "", |scratch, run| {
        let run = once_started(scratch, run);
        run.signal(Signal::KILL);
        assert_eq!(run.finish().signal, Some(9));
        wait_until("the task's processes to end", || survivors(scratch).is_empty());
    });
}

#[test]
fn closing_the_terminal_leaves_no_process() {
    let scratch = Scratch::new();
    scratch.write("tasks.yaml", family("wait", ""));
    drop(once_started(&scratch, scratch.retrial_on_terminal("run tasks.yaml")));
    wait_until("the task's processes to end", || survivors(&scratch).is_empty());
}
