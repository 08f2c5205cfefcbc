//! Causes that only a log shows: where they are told, and how a failure becomes a test case.

mod capture;
mod programs;

use serde_json::json;

use crate::harness::{GATE, Namespace, Scratch, assert_holds, repository};

const HEAP: &str = "Exception in thread \"main\" java.lang.OutOfMemoryError: Java heap space";
const POD: &str = "tests/pods/captured-exit-1.json";

/// A Go program's end: the cause, and then 600 kB of goroutines.
const LONG_DUMP: &str = r#"
tasks:
  - name: work
    image: busybox:1.36
    script: |
      echo 'fatal error: runtime: out of memory'
      awk 'BEGIN { for (i = 1; i <= 5000; i++) printf "\ngoroutine %d [chan receive]:\nmain.worker(0xc000112000)\n\t/src/example.com/pipeline/internal/worker/pool.go:71 +0x4c\n", i }'
      exit 2
"#;

fn failing_with_heap() -> String {
    json!({"tasks": [{"name": "work", "script": format!("echo '{HEAP}'; exit 1")}]}).to_string()
}

#[test]
fn a_cause_shows_in_the_error_block_in_json_and_in_reports() {
    let scratch = Scratch::new();
    let run = scratch.run(&failing_with_heap()).finish();
    let launch =
        json!({"class": "application", "terminationReason": null, "limit": null, "cause": "heap", "causeLine": HEAP});
    run.exits(1).has_task("work", json!({"launches": [launch]}));
    run.says("[cause: heap]").says(&format!("Cause:\n  heap\n  {HEAP}")).says("MaxRAMPercentage");

    let report = |format| scratch.retrial(&["report", "state", "--format", format]).finish().exits(0).stdout.clone();
    assert!(report("table").contains("exit 1 (heap)"));
    assert!(report("html").contains("The line that shows the cause"));
    let column: Vec<_> = report("tsv").lines().map(|line| line.split('\t').nth(25).unwrap().to_owned()).collect();
    assert_eq!(column, ["cause", "heap"]);
}

#[test]
fn a_cause_shows_in_a_note_and_in_the_metrics() {
    let scratch = Scratch::new();
    let script = format!("test $RETRIAL_ATTEMPT = 2 || {{ echo '{HEAP}'; exit 1; }}; {GATE}");
    let tasks = json!({"tasks": [{"name": "work", "strategy": "retry", "script": script}]}).to_string();
    let mut run = scratch.run(&tasks).args(["--metrics-addr", "127.0.0.1:0"]).start();
    run.wait_to_say("NOTE: Task `work` terminated with an error exit status (1) [cause: heap]");
    run.wait_for("the count", |run| {
        run.metrics().contains("retrial_failure_causes_total{cause=\"heap\"} 1").then_some(())
    });
}

fn finds_the_cause_above_a_long_dump(scratch: &Scratch) {
    let run = scratch.run(LONG_DUMP).finish();
    let launch = json!({"cause": "memory", "causeLine": "fatal error: runtime: out of memory"});
    run.exits(1).has_task("work", json!({"launches": [launch]}));
    assert!(scratch.log(&run.launches("work")[0]).len() > 500_000);
    assert!(scratch.read("state/journal.jsonl").len() < 30_000, "the journal keeps 16 KiB of the log");
}

#[test]
fn the_cause_is_found_above_a_long_dump() {
    finds_the_cause_above_a_long_dump(&Scratch::new());
}

#[test]
#[ignore = "needs a cluster"]
fn the_cause_is_found_above_a_long_dump_of_a_pod() {
    // Alone, since a busy kubelet may not send the log within the 2 s that a decision waits.
    finds_the_cause_above_a_long_dump(&Namespace::alone());
}

#[test]
fn replay_gives_the_strategy_the_recorded_cause() {
    let scratch = Scratch::new();
    scratch.run(LONG_DUMP).finish().exits(1);
    std::fs::remove_dir_all(scratch.path("state/logs")).unwrap();
    let params = "{rules: [{cause: memory, action: ignore}]}";
    let replay = scratch.retrial(&["replay", "state", "--strategy", "rules", "--params", params, "--json"]).finish();
    let changed = json!({"cause": "memory", "replayed": {"decision": {"action": "ignore"}}});
    assert_holds(&replay.exits(0).json(), json!({"changed": [changed]}));
}

#[test]
fn explain_takes_a_saved_log_and_says_when_it_had_none() {
    let scratch = Scratch::new();
    let explain = |args: &[&str]| scratch.retrial(&["explain"]).args([repository(POD)]).args(args).finish();
    explain(&[]).exits(0).says("--log FILE");
    assert_holds(&explain(&["--json"]).json(), json!({"cause": null, "hasLog": false}));

    // Larger than what is read of it, and as PowerShell saves it.
    let log = format!("{}{HEAP}\n", "a line of progress\n".repeat(150_000));
    let utf_16: Vec<u8> =
        format!("\u{feff}{}", log.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [log.into_bytes(), utf_16] {
        scratch.write("pod.log", saved);
        explain(&["--log", "pod.log"]).exits(0).says("Cause:        heap").never_says("--log FILE");
        let line = explain(&["--log", "pod.log", "--json"]).json();
        assert_holds(&line, json!({"cause": "heap", "causeLine": HEAP, "hasLog": true}));
    }
    explain(&["--log", "missing.log"]).exits(2).says("cannot read the log missing.log");
    explain(&[repository(POD).to_str().unwrap(), "--log", "pod.log"]).exits(2).says("2 have failed");
}
