//! Runs each task file of `tests/cases` on both backends, against the `# expect:` comment at its top.

use std::{collections::BTreeMap, fs};

use serde::Deserialize;
use serde_json::Value;

use crate::harness::{Scratch, on_both_backends, repository};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Expected {
    /// More arguments for `retrial run`.
    #[serde(default)]
    flags: Vec<String>,
    exit: i32,
    /// Words that standard error holds.
    #[serde(default)]
    says: Vec<String>,
    /// A part of every task of the result, by name.
    #[serde(default)]
    tasks: BTreeMap<String, Value>,
    /// The whole log of a task's last launch.
    #[serde(default)]
    logs: BTreeMap<String, String>,
}

fn expectation(case: &str) -> Expected {
    let mut comment = case.lines().skip_while(|line| !line.starts_with("# expect:"));
    let first = comment.next().expect("a case has an `# expect:` comment");
    let lines = [first].into_iter().chain(comment.take_while(|line| line.starts_with("#  ")));
    let yaml: String = lines.map(|line| format!("{}\n", &line[2..])).collect();
    serde_saphyr::from_str::<BTreeMap<String, Expected>>(&yaml).unwrap().remove("expect").unwrap()
}

fn check(scratch: &Scratch, file: &str) {
    let case = repository("tests/cases").join(file);
    let text = fs::read_to_string(&case).unwrap();
    let (expected, backend) =
        (expectation(&text), if text.contains("\nkind:") { scratch.names_backend() } else { &[] });
    let run = scratch.run_file(case).args(backend).args(&expected.flags).finish();

    run.exits(expected.exit);
    for words in &expected.says {
        run.says(words);
    }
    if expected.exit == 2 {
        let launches = fs::read_dir(scratch.path("state/logs")).map_or(0, Iterator::count);
        assert_eq!(launches, 0, "bad input should be refused before any task starts\n{run}");
    } else {
        let result = run.json();
        assert_eq!(result["status"], if expected.exit == 0 { "succeeded" } else { "failed" }, "{run}");
        assert_eq!(result["tasks"].as_array().unwrap().len(), expected.tasks.len(), "the number of tasks\n{run}");
    }
    for (name, task) in expected.tasks {
        run.has_task(&name, task);
    }
    for (name, log) in expected.logs {
        assert_eq!(scratch.log(run.launches(&name).last().unwrap()), log, "the log of {name}");
    }
    scratch.assert_no_pods();
}

macro_rules! case {
    ($name:ident, $file:literal) => {
        on_both_backends!($name, |scratch| check(scratch, $file));
    };
}
include!(concat!(env!("OUT_DIR"), "/cases.rs"));
