//! Remembered sizes in a local run. `kubernetes` and `controller` have them on a cluster.

use std::fs;

use serde_json::{Value, json};

use crate::{
    harness::{Finished, GATE, Scratch, assert_holds, repository},
    resume::{kill_when_it_ran, ran, resume},
};

/// Stands in for a kill, where the test is not about the kill itself.
const NEEDS_500: &str = "test $RETRIAL_MEMORY_MB -ge 500 || exit 137";

fn group(count: usize, more: &str) -> String {
    format!(
        "tasks: [{{name: align, count: {count}, memory: 100Mi, strategy: adaptive, script: '{NEEDS_500}', {more}}}]"
    )
}

fn launches(run: &Finished) -> Vec<Value> {
    let tasks = run.exits(0).json()["tasks"].as_array().unwrap().clone();
    tasks.iter().flat_map(|task| task["launches"].as_array().unwrap().clone()).collect()
}

/// The memory of each launch in Mi, when the tasks run one at a time.
fn sizes(scratch: &Scratch, tasks: &str) -> Vec<u64> {
    let run = scratch.run(tasks).args(["--parallel", "1"]).finish();
    launches(&run).iter().map(|launch| launch["memoryBytes"].as_u64().unwrap() >> 20).collect()
}

#[test]
#[ignore = "needs the right to make a cgroup"]
fn a_thousand_tasks_that_outgrow_their_cgroups_are_seldom_killed() {
    let scratch = Scratch::new();
    let task = "command: [dd, if=/dev/zero, of=/dev/null, bs=19M, count=1]";
    let tasks = format!("tasks: [{{name: align, count: 1000, memory: 4Mi, strategy: adaptive, {task}}}]");
    let kills = [(); 2].map(|()| {
        let run = crate::local::run_with_cgroups(&scratch, &tasks).args(["--parallel", "16"]).finish_slowly();
        run.says("align: declared 4Mi, needs ");
        launches(&run).iter().filter(|launch| launch["terminationReason"] == "OOMKilled").count()
    });
    eprintln!("kills in the first run and the second: {kills:?}");
    assert!((3..=100).contains(&kills[0]) && kills[1] <= 20, "{kills:?}");
}

#[test]
fn later_tasks_and_runs_start_with_what_the_first_needed_and_everyone_is_told() {
    let (scratch, advice) = (Scratch::new(), "align: declared 100Mi, needs 800Mi of memory");
    assert_eq!(sizes(&scratch, &group(2, "")), [100, 200, 400, 800, 800]);
    let second = scratch.run(&group(1, "")).finish();
    second
        .says("starts with memory 800Mi in place of 100Mi, remembered from 2 successes of group `align`")
        .says(advice);
    let [declared, needs] = [100, 800].map(|size| json!({"memoryBytes": size << 20}));
    assert_holds(&launches(&second)[0], json!({"attempt": 1, "remembered": {"sizes": needs, "insteadOf": declared}}));

    let listed = json!([{"name": "align", "declared": declared, "needs": needs}]);
    assert_eq!(second.json()["sizes"], listed);
    assert_eq!(scratch.retrial(&["sizes", "state", "--json"]).finish().json(), listed);
    for (format, words) in
        [("table", advice), ("html", advice), ("table", "800Mi (remembered)"), ("tsv", "remembered from")]
    {
        let report = scratch.retrial(&["report", "state", "--format", format]).finish();
        assert!(report.stdout.contains(words), "{report}");
    }
}

#[test]
fn a_lesson_ends_with_its_declared_size_its_file_its_setting_or_a_command() {
    let taught = || {
        let scratch = Scratch::new();
        sizes(&scratch, &group(1, ""));
        scratch
    };
    assert_eq!(sizes(&taught(), &group(1, "").replace("100Mi", "300Mi")), [300, 600]);
    assert_eq!(sizes(&taught(), &group(2, "remember: false")), [100, 200, 400, 800, 100, 200, 400, 800]);
    assert_eq!(sizes(&taught(), &group(1, "resourceLimits: {memory: 600Mi}")), [600]);

    let scratch = taught();
    scratch.write("other.yaml", group(1, ""));
    assert_eq!(launches(&scratch.run_file("other.yaml").finish()).len(), 4);

    let scratch = taught();
    let report = || scratch.retrial(&["report", "state", "--json"]).finish().json()["endedAt"].clone();
    let ended = report();
    scratch.retrial(&["sizes", "state", "--forget", "align", "--forget", "alig"]).finish().exits(2).says("`align`");
    assert!(scratch.retrial(&["sizes", "state", "--forget-all"]).finish().stdout.starts_with("Forgot align"));
    scratch.retrial(&["sizes", "state"]).finish().exits(0).says("No size is remembered");
    assert_eq!(report(), ended);
    assert_eq!(sizes(&scratch, &group(1, "")), [100, 200, 400, 800]);
}

#[test]
fn an_amount_by_attempt_keeps_its_meaning() {
    let tasks = group(2, "").replace("100Mi", "300Mi * attempt").replace("adaptive", "retry");
    assert_eq!(sizes(&Scratch::new(), &tasks), [300, 600, 300, 600]);
}

#[test]
fn a_probe_that_fails_with_any_error_costs_nothing_and_a_task_that_may_not_retry_gets_none() {
    // At the probe's 600Mi it fails as a bug would, on which `adaptive` gives up.
    let fussy = |count, more| group(count, more).replace("exit 137", "exit 137; test $RETRIAL_MEMORY_MB != 600");
    let scratch = Scratch::new();
    assert_eq!(sizes(&scratch, &fussy(4, "")), [100, 200, 400, 800, 800, 800, 800]);
    for setting in ["maxRetries: 0", "maxErrors: 0"] {
        assert_eq!(sizes(&scratch, &fussy(1, setting)), [800]);
    }
    assert_eq!(sizes(&scratch, &fussy(1, "").replace("adaptive", "ignore")), [800]);
    let probed = json!([
        {"attempt": 1, "memoryBytes": 600 << 20, "exitStatus": 1, "strategy": null, "decision": {"rule": "remembered"}},
        {"attempt": 1, "memoryBytes": 800 << 20, "outcome": "succeeded"},
    ]);
    assert_holds(&launches(&scratch.run(&fussy(1, "")).finish()).into(), probed);
    let replayed = scratch.retrial(&["replay", "state", "--strategy", "terminate", "--json"]).finish();
    assert_holds(&replayed.json(), json!({"decisions": 1, "changed": []}));
}

#[test]
fn a_resume_after_a_kill_keeps_the_lesson() {
    let script =
        format!("{NEEDS_500}; echo $RETRIAL_ITEM $RETRIAL_ATTEMPT >>ran; test -e first || exec touch first; {GATE}");
    let tasks = format!("tasks: [{{name: a, each: [x, y], memory: 100Mi, strategy: adaptive, script: '{script}'}}]");
    let scratch = Scratch::new();
    let mut run = scratch.run(&tasks).args(["--parallel", "1"]).start();
    run.wait_to_say("starts with memory 800Mi");
    scratch.retrial(&["sizes", "state", "--forget-all"]).finish().exits(2).says("once it has ended");
    kill_when_it_ran(&scratch, run, "y 1");
    scratch.write("gate", "");
    resume(&scratch, &tasks).exits(0);
    assert_eq!(ran(&scratch), ["x 4", "y 1", "y 1"]);
}

#[test]
fn a_run_in_format_2_opens_whole_and_hands_its_lesson_on() {
    let scratch = Scratch::new();
    let stored = |name: &str| fs::read_to_string(repository("tests/journals/format-2").join(name)).unwrap();
    scratch.write("state/journal.jsonl", stored("journal.jsonl"));
    let report = scratch.retrial(&["report", "state", "--json"]).finish();
    assert_holds(&report.json(), serde_json::from_str(&stored("report.json")).unwrap());
    assert_eq!(sizes(&scratch, &stored("tasks.yaml"))[0], 800);
}
