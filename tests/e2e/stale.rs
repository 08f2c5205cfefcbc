//! A result is reused only while it still stands, and only for the file that it belongs to.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use serde_json::json;

use crate::{
    harness::{GATE, Scratch, binary},
    resume::{kill_when_it_ran, ran, resume},
};

fn chain(version: &str, use_: &str) -> String {
    format!(
        r#"
defaults: {{script: echo $RETRIAL_TASK >>ran}}
tasks:
  - {{name: make, env: {{VERSION: {version}}}}}
  - {{name: other}}
  - name: use
    needs: [make, other]
    script: echo use >>ran; {use_}
  - {{name: pack, needs: use}}
"#
    )
}

#[test]
fn whatever_needs_a_task_that_ran_again_runs_again() {
    let scratch = &Scratch::new();
    scratch.run(&chain("1", "")).finish().exits(0);
    ran(scratch);
    let resumed = resume(scratch, &chain("2", ""));
    resumed.exits(0).says("3 ran now, 1 reused");
    resumed.has_task("other", json!({"reused": true})).has_task("pack", json!({"reused": false}));
    assert_eq!(ran(scratch), ["make", "pack", "use"]);

    resume(scratch, &chain("2", "")).exits(0).says("0 ran now, 4 reused");
    scratch.run(&chain("2", "")).args(["--resume", "--rerun", "use"]).finish().exits(0);
    assert_eq!(ran(scratch), ["pack", "use"]);
    scratch.run(&chain("2", "")).args(["--resume", "--rerun", "mkae"]).finish().exits(2).says("`make`?");
}

#[test]
fn that_holds_across_a_kill() {
    let (scratch, waiting) = (&Scratch::new(), GATE);
    scratch.write("gate", "");
    scratch.run(&chain("1", waiting)).finish().exits(0);
    fs::remove_file(scratch.path("gate")).unwrap();
    ran(scratch);
    kill_when_it_ran(scratch, scratch.run(&chain("2", waiting)).args(["--resume"]).start(), "use");
    assert_eq!(ran(scratch), ["make", "use"]);
    scratch.write("gate", "");
    resume(scratch, &chain("2", waiting)).exits(0);
    assert_eq!(ran(scratch), ["pack", "use"]);
}

/// No kill can be aimed at each of these moments, so the journal is cut back to them.
#[test]
fn that_holds_whichever_record_was_the_last() {
    let (scratch, journal) = (&Scratch::new(), "state/journal.jsonl");
    scratch.run(&chain("1", "")).finish().exits(0);
    let first = scratch.read(journal).lines().count();
    resume(scratch, &chain("2", "")).exits(0);
    let whole = scratch.read(journal);
    let lines: Vec<_> = whole.split_inclusive('\n').collect();
    let last_success = lines.iter().rposition(|line| line.contains(r#""type":"succeeded""#)).unwrap();
    for kept in first..=last_success {
        scratch.write(journal, lines[..kept].concat());
        ran(scratch);
        resume(scratch, &chain("2", "")).exits(0);
        let ran = ran(scratch);
        assert!(ran.contains(&"pack".into()) && !ran.contains(&"other".into()), "after {kept} lines: {ran:?}");
    }
}

#[test]
fn a_row_that_comes_or_goes_outdates_the_merge() {
    let tasks = r#"
defaults: {script: echo $RETRIAL_TASK >>ran}
tasks:
  - {name: align, each: {csv: samples.csv}}
  - {name: sort, each: {csv: samples.csv}, needs: "align[item]"}
  - {name: merge, needs: sort}
"#;
    let scratch = &Scratch::new();
    for (sheet, expected) in [
        ("id\na\n", &["align[a]", "merge", "sort[a]"][..]),
        ("id\na\nb\n", &["align[b]", "merge", "sort[b]"]),
        ("id\nb\na\n", &[]),
        ("id\nb\n", &["merge"]),
    ] {
        scratch.write("samples.csv", sheet);
        resume(scratch, tasks).exits(0);
        assert_eq!(ran(scratch), expected, "{sheet}");
    }
}

const MARKS_ITS_FOLDER: &str = "tasks: [{name: a, script: echo ran >>mark}]";

#[test]
fn one_files_state_is_not_taken_for_anothers() {
    for flags in [&["--resume"][..], &["--resume", "--state-dir", "state"]] {
        let scratch = Scratch::new();
        for file in ["a/tasks.yaml", "b/tasks.yaml"] {
            scratch.write(file, MARKS_ITS_FOLDER);
            scratch.retrial(&["run", file]).args(flags).finish().exits(0);
        }
        assert_eq!([scratch.read("a/mark"), scratch.read("b/mark")], ["ran\n"; 2], "{flags:?}");
    }
}

#[test]
fn files_of_one_name_each_keep_their_state_when_the_project_moves() {
    let scratch = Scratch::new();
    let run_both = |project: &str| {
        for file in ["a/tasks.yaml", "b/tasks.yaml"] {
            let run = scratch.retrial(&["run", file, "--resume"]);
            run.with(|command| _ = command.current_dir(scratch.path(project))).finish().exits(0);
        }
    };
    scratch.write("old/a/tasks.yaml", MARKS_ITS_FOLDER);
    scratch.write("old/b/tasks.yaml", MARKS_ITS_FOLDER);
    run_both("old");
    fs::rename(scratch.path("old"), scratch.path("new")).unwrap();
    run_both("new");
    assert_eq!([scratch.read("new/a/mark"), scratch.read("new/b/mark")], ["ran\n"; 2]);
}

#[test]
fn only_its_owner_can_read_the_state() {
    fn assert_private(path: &Path) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{}", path.display());
        path.read_dir().into_iter().flatten().for_each(|entry| assert_private(&entry.unwrap().path()));
    }
    let scratch = Scratch::new();
    scratch.write("tasks.yaml", "tasks: [{name: a, script: 'echo secret; touch output'}]");
    let twice = r#"umask 022; "$0" run tasks.yaml && "$0" run tasks.yaml"#;
    scratch.program("sh").args(["-c", twice]).args([binary()]).finish().exits(0);
    assert_private(&scratch.path(".retrial"));
    assert_eq!(scratch.path("output").metadata().unwrap().permissions().mode() & 0o777, 0o644, "a task's own file");
}
