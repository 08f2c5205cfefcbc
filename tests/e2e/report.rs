//! `retrial report`.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::harness::{GATE, Scratch, assert_holds};

/// A name, a note and a log that a page, a terminal or a spreadsheet would each like to obey.
const TASKS: &str = r#"
tasks:
  - name: =cmd|<b>x</b>
    script: printf '</pre><script>alert(1)</script>\033[2J\n'; test $RETRIAL_ATTEMPT = 2 || exit 3
    memory: 100 MB * attempt
    strategy: rules
    params: {rules: [{exitStatus: 3, action: retry, note: "@SUM(1)\t\"><img src=x>\e[31m"}]}
  - {name: optional, command: [no-such-program], strategy: ignore}
  - {name: after, script: "true", needs: optional}
  - {name: fine, script: "true"}
"#;

fn recorded() -> (Scratch, Value) {
    let scratch = Scratch::new();
    let result = scratch.run(TASKS).finish().exits(0).json();
    (scratch, result)
}

fn report(scratch: &Scratch, args: &[&str]) -> String {
    scratch.retrial(&["report", "state"]).args(args).finish().exits(0).stdout.clone()
}

#[test]
fn json_is_what_the_run_printed() {
    let (scratch, result) = recorded();
    assert_eq!(serde_json::from_str::<Value>(&report(&scratch, &["--json"])).unwrap(), result);
}

#[test]
fn the_table_has_every_launch_and_the_time_lost() {
    let table = report(&recorded().0, &[]);
    let lines: Vec<_> = table.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    for start in [
        "=cmd|<b>x</b> 1 failed exit 3 memory 100Mi",
        "=cmd|<b>x</b> 2 succeeded memory 200Mi",
        "optional 1 failed StartError",
        "after skipped",
        "exit 3 application 1",
        "StartError configuration 1",
    ] {
        assert!(lines.iter().any(|line| line.starts_with(start)), "no line starts with {start:?} in\n{table}");
    }
    assert!(table.contains(r"\u{1b}[31m") && !table.contains('\x1b'), "{table}");
}

#[test]
fn tsv_keeps_its_shape_and_holds_no_formula() {
    let tsv = report(&recorded().0, &["--format", "tsv"]);
    let rows: Vec<Vec<_>> = tsv.lines().map(|line| line.split('\t').collect()).collect();
    assert!(rows.len() == 6 && rows.iter().all(|row| row.len() == rows[0].len()), "{tsv}");
    let first: HashMap<_, _> = rows[0].iter().zip(&rows[1]).collect();
    let expected = json!({
        "task": "'=cmd|<b>x</b>", "attempt": "1", "outcome": "failed", "exitStatus": "3", "memoryBytes": "104857600",
        "action": "retry", "rule": "strategy", "note": r#"'@SUM(1)\t"><img src=x>\u{1b}[31m"#,
    });
    assert_holds(&json!(first), expected);
}

#[test]
fn the_page_shows_markup_as_text_and_loads_nothing() {
    let (scratch, _) = recorded();
    report(&scratch, &["--output", "report.html"]);
    let page = scratch.read("report.html");
    for shown in ["=cmd|&lt;b&gt;x&lt;/b&gt;", "&lt;/pre&gt;&lt;script&gt;alert(1)", "&quot;&gt;&lt;img src=x&gt;"] {
        assert!(page.contains(shown), "{shown}");
    }
    for absent in ["<b>", "<script", "<img", "<link", "http:", "https:", "\x1b"] {
        assert!(!page.contains(absent), "{absent}");
    }
    assert_eq!(page.matches(r#"<tr class="succeeded calm""#).count(), 1, "one task had no trouble");
    assert_eq!(page.matches("href=\"#row-").count(), 4, "the timeline has a bar for each launch");
}

#[test]
fn a_run_can_be_reported_while_it_goes_on() {
    let scratch = Scratch::new();
    let mut run = scratch.run(&format!("tasks:\n- name: a\n  script: {GATE}")).start();
    let seen = run.wait_for("a launch in the report", |_| {
        let seen: Value =
            serde_json::from_str(&scratch.retrial(&["report", "state", "--json"]).finish().stdout).ok()?;
        (seen["tasks"][0]["launches"][0]["started"] == true).then_some(seen)
    });
    assert_holds(
        &seen,
        json!({"status": "pending", "tasks": [{"status": "pending", "launches": [{"outcome": "pending"}]}]}),
    );
    scratch.open_gate(&mut run);
    run.finish().exits(0);
}

#[test]
fn the_journal_is_not_written_over() {
    let (scratch, _) = recorded();
    let journal = scratch.read("state/journal.jsonl");
    scratch.retrial(&["report", "state", "-o", "./state/journal.jsonl"]).finish().exits(2).says("the journal itself");
    assert_eq!(scratch.read("state/journal.jsonl"), journal);
}
