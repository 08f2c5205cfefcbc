//! The journal and `--resume`, on the local backend. `faults` has the same on a cluster.

use std::{fs, thread, time::Duration};

use rustix::process::Signal;
use serde_json::json;

use crate::harness::{Finished, GATE, Running, Scratch, assert_holds, binary, repository};

const JOURNAL: &str = "state/journal.jsonl";

pub(crate) fn resume(scratch: &Scratch, tasks: &str) -> Finished {
    scratch.run(tasks).args(["--resume"]).finish()
}

/// The lines that tasks have added to the file `ran` since it was last asked for, sorted.
pub(crate) fn ran(scratch: &Scratch) -> Vec<String> {
    let text = fs::read_to_string(scratch.path("ran")).unwrap_or_default();
    scratch.write("ran", "");
    let mut lines: Vec<_> = text.lines().map(str::to_owned).collect();
    lines.sort();
    lines
}

pub(crate) fn kill_when_it_ran(scratch: &Scratch, mut run: Running, line: &str) {
    run.wait_for(line, |_| fs::read_to_string(scratch.path("ran")).ok()?.contains(line).then_some(()));
    run.signal(Signal::KILL);
    run.finish();
}

#[test]
fn a_mended_file_repeats_only_what_changed_or_did_not_succeed() {
    let file = |value: &str, broken: &str, more: &str| {
        format!(
            r#"
defaults: {{script: echo $RETRIAL_TASK $RETRIAL_ATTEMPT >>ran}}
tasks:
  - {{name: same, maxRetries: {value}}}
  - {{name: changed, env: {{VALUE: {value}}}}}
  - {{name: optional, script: echo optional >>ran; exit 1, strategy: ignore}}
  - {{name: broken, script: "echo broken $RETRIAL_ATTEMPT >>ran; {broken}", strategy: retry, maxErrors: 1,
     needs: [same, changed, {{task: optional, partial: true}}]}}
  - {{name: after, needs: broken}}
{more}"#
        )
    };
    let scratch = &Scratch::new();
    scratch.run(&file("1", "test -e mended", "")).finish().exits(1).has_task("after", json!({"status": "skipped"}));
    assert_eq!(ran(scratch), ["broken 1", "broken 2", "changed 1", "optional", "same 1"]);

    // Unmended, it fails again, but only after a fresh budget.
    resume(scratch, &file("1", "test -e mended", "")).exits(1);
    assert_eq!(ran(scratch), ["broken 1", "broken 2"]);

    let mended = file("2", "true", "  - {name: new}");
    resume(scratch, &mended).exits(0).has_task("optional", json!({"status": "ignored"}));
    assert_eq!(ran(scratch), ["after 1", "broken 1", "changed 1", "new 1"]);

    resume(scratch, &mended).exits(0);
    assert_eq!(ran(scratch), [""; 0]);
    scratch.run(&mended).args(["--resume", "--rerun-ignored"]).finish().exits(0);
    assert_eq!(ran(scratch), ["after 1", "broken 1", "optional"]);
}

fn growing(disk: &str) -> String {
    format!(
        r#"
tasks:
  - name: grows
    script: |
      echo "$RETRIAL_ATTEMPT with $RETRIAL_MEMORY_MB and $RETRIAL_DISK_MB" >>ran
      if test $RETRIAL_ATTEMPT = 2; then {GATE}; fi
      exit 1
    memory: 100 MB
    disk: {disk}
    maxRetries: 2
    strategy: rules
    params: {{rules: [{{exitStatus: 1, action: retry, memoryFactor: 2}}]}}
"#
    )
}

#[test]
fn a_killed_run_keeps_attempts_budgets_and_grown_resources_and_takes_mended_ones() {
    let scratch = Scratch::new();
    kill_when_it_ran(&scratch, scratch.run(&growing("9 GB * attempt")).start(), "2 with");
    assert_eq!(ran(&scratch), ["1 with 100 and 9216", "2 with 200 and 18432"]);

    scratch.write("gate", "");
    let launches = json!([{"attempt": 1}, {"attempt": 2, "outcome": "cancelled"}, {"attempt": 2}, {"attempt": 3}]);
    resume(&scratch, &growing("1 GB * attempt"))
        .exits(1)
        .says("maxRetries")
        .has_task("grows", json!({"launches": launches}));
    assert_eq!(ran(&scratch), ["2 with 200 and 2048", "3 with 400 and 3072"]);
}

/// A kill meets this moment only by luck, so the journal is cut back to it.
#[test]
fn a_launch_that_ran_before_its_start_was_recorded_is_reported() {
    let scratch = Scratch::new();
    scratch.run(ONE_TASK).finish().exits(0);
    let whole = scratch.read(JOURNAL);
    let until_started = whole.split_inclusive('\n').take_while(|line| !line.contains(r#""type":"started""#));
    scratch.write(JOURNAL, until_started.collect::<String>());

    let launches = json!([{"attempt": 1, "outcome": "cancelled"}, {"attempt": 1, "outcome": "succeeded"}]);
    let resumed = resume(&scratch, ONE_TASK);
    resumed.exits(0).has_task("a", json!({"launches": launches}));
    assert_eq!(scratch.read(resumed.launches("a")[0]["log"].as_str().unwrap()), "logged\n");
    assert_eq!(ran(&scratch), ["a", "a"]);
}

#[test]
fn the_delay_of_a_retry_outlasts_an_interrupt() {
    let (scratch, tasks) =
        (Scratch::new(), "tasks: [{name: a, script: echo a >>ran; exit 1, strategy: retry, retryDelay: 1h}");
    let mut run = scratch.run(&format!("{tasks}]")).start();
    run.wait_to_say("after 1h");
    run.signal(Signal::INT);
    run.finish().exits(130);

    let stopped = resume(&scratch, &format!("{tasks}, {{name: b, script: exit 1}}]"));
    stopped.exits(1).has_task("a", json!({"status": "cancelled", "launches": [{"attempt": 1}]}));
    assert_eq!(ran(&scratch), ["a"]);
}

#[test]
fn fifty_kills_lose_no_task_and_repeat_none_that_had_ended() {
    // Each task fails once. The last waits for the gate, so that every kill finds a run to kill.
    let tasks = format!(
        r#"
tasks:
  - name: work
    count: 150
    script: echo $RETRIAL_TASK >>ran; sleep 0.02; test $RETRIAL_ATTEMPT = 2
    strategy: retry
    maxRetries: 1
  - name: last
    needs: work
    script: {GATE}
"#
    );
    let (scratch, mut random) = (Scratch::new(), fastrand::Rng::with_seed(3));
    for _ in 0..50 {
        let mut run = scratch.run(&tasks).args(["--resume", "--parallel", "3"]).start();
        run.wait_to_say("with state and logs in");
        thread::sleep(Duration::from_micros(random.u64(..80_000)));
        run.signal(Signal::KILL);
        assert_eq!(run.finish().signal, Some(9));
    }
    scratch.write("gate", "");
    let (result, ran) = (resume(&scratch, &tasks).exits(0).json(), ran(&scratch));

    for task in result["tasks"].as_array().unwrap().iter().filter(|task| task["group"] == "work") {
        let launches = task["launches"].as_array().unwrap();
        let ended = launches.iter().filter(|launch| launch["outcome"] != "cancelled");
        let expected = json!([{"attempt": 1, "outcome": "failed"}, {"attempt": 2, "outcome": "succeeded"}]);
        assert_holds(&ended.cloned().collect(), expected);
        let runs = ran.iter().filter(|name| task["name"] == **name).count();
        assert!((2..=launches.len()).contains(&runs), "it ran {runs} times, and the report says {task}");
    }
    assert!(scratch.read(JOURNAL).contains(r#""type":"cancelled""#), "no kill met a running task");
}

const ONE_TASK: &str = "tasks: [{name: a, script: echo a >>ran; echo logged}]";

#[test]
fn a_torn_last_record_is_dropped() {
    let scratch = Scratch::new();
    scratch.run(ONE_TASK).finish().exits(0);
    let whole = scratch.read(JOURNAL);
    scratch.write(JOURNAL, &whole[..whole.len() - 20]);
    resume(&scratch, ONE_TASK).exits(0).says("last record was cut short");
    resume(&scratch, ONE_TASK).exits(0).never_says("cut short");
    assert_eq!(ran(&scratch), ["a"]);
}

#[test]
fn other_damage_is_named_and_left_alone_and_its_cure_works() {
    let scratch = Scratch::new();
    scratch.run(ONE_TASK).finish().exits(0);
    let damaged = scratch.read(JOURNAL).replace(r#""attempt":1"#, r#""attempt":7"#);
    scratch.write(JOURNAL, &damaged);
    for command in
        [scratch.run(ONE_TASK).args(["--resume"]), scratch.run(ONE_TASK), scratch.retrial(&["report", "state"])]
    {
        command.finish().exits(2).says("line 3 of the journal").says("first 2 lines");
        assert_eq!(scratch.read(JOURNAL), damaged);
    }
    scratch.write(JOURNAL, damaged.split_inclusive('\n').take(2).collect::<String>());
    resume(&scratch, ONE_TASK).exits(0);
}

/// A limit on the size of files stands in for a full disk, which only root could make.
#[test]
fn a_journal_that_cannot_grow_stops_the_run_and_loses_nothing() {
    let (scratch, tasks) = (Scratch::new(), "tasks: [{name: a, count: 40, script: echo $RETRIAL_ITEM >>ran}]");
    scratch.write("tasks.yaml", tasks);
    let limited = r#"trap '' XFSZ; ulimit -f 8; exec "$0" run tasks.yaml --state-dir state --parallel 1"#;
    scratch
        .program("sh")
        .args(["-c", limited])
        .args([binary()])
        .finish()
        .exits(1)
        .says("cannot write the journal")
        .says("--resume");
    let mut all = ran(&scratch);
    assert!((1..40).contains(&all.len()), "{all:?}");

    resume(&scratch, tasks).exits(0);
    all.extend(ran(&scratch));
    assert!(all.len() <= 41, "only the task that was running may run again: {all:?}");
    assert!((0..40).all(|item| all.contains(&item.to_string())), "{all:?}");
}

#[test]
fn a_folder_in_use_or_with_a_run_that_was_cut_off_takes_no_new_run() {
    let (scratch, tasks) = (Scratch::new(), format!("tasks:\n- name: a\n  script: echo a >>ran; {GATE}"));
    let mut first = scratch.run(&tasks).start();
    first.wait_to_say("Running");
    scratch.run_file("tasks.yaml").args(["--resume"]).finish().exits(2).says("another retrial is running");
    kill_when_it_ran(&scratch, first, "a");

    let journal = scratch.read(JOURNAL);
    scratch.run(&tasks).finish().exits(2).says("was cut off").says("--resume");
    assert_eq!(scratch.read(JOURNAL), journal);
}

#[test]
fn a_new_run_moves_a_finished_one_aside_and_says_where() {
    let scratch = Scratch::new();
    let first = scratch.run(ONE_TASK).finish().json();
    let second = scratch.run(ONE_TASK).finish();
    let aside = second.exits(0).stderr.lines().find_map(|line| line.split_once("moved to ")).unwrap().1;
    let kept = scratch.retrial(&["report", aside, "--json"]).finish().exits(0).json();
    assert_eq!(kept["run"], first["run"]);
    assert_eq!(scratch.read(kept["tasks"][0]["launches"][0]["log"].as_str().unwrap()), "logged\n");
    assert_eq!(ran(&scratch), ["a", "a"]);
}

#[test]
fn a_folder_with_logs_of_its_own_is_not_taken_over() {
    let scratch = Scratch::new();
    scratch.write("state/logs/mine.log", "precious");
    scratch.run(ONE_TASK).finish().exits(2).says("--state-dir");
    assert_eq!(ran(&scratch), [""; 0]);
}

/// The folder was written by the first release. It is never written anew.
#[test]
fn a_run_in_format_1_opens_whole_and_resumes() {
    let scratch = Scratch::new();
    let stored = |name: &str| fs::read_to_string(repository("tests/journals/format-1").join(name)).unwrap();
    scratch.write(JOURNAL, stored("journal.jsonl"));
    assert_holds(
        &scratch.retrial(&["report", "state", "--json"]).finish().json(),
        serde_json::from_str(&stored("report.json")).unwrap(),
    );
    let replayed = scratch.retrial(&["replay", "state", "--strategy", "rules", "--group", "grows", "--json"]).finish();
    assert_holds(&replayed.json(), json!({"decisions": 1, "changed": []}));

    scratch.write("gate", "");
    let launches = json!([{"attempt": 1}, {"outcome": "cancelled"}, {"attempt": 2, "memoryBytes": 200 << 20, "outcome": "succeeded"}]);
    resume(&scratch, &stored("tasks.yaml")).exits(0).has_task("grows", json!({"launches": launches}));
    assert_eq!(ran(&scratch), ["grows"]);
}
